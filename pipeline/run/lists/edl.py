"""A CMX 3600 edit decision list.

The adapter is given one edit at a time, as a cut. Given the whole list, it names no line in its
errors, overlooks `FCM: DROP FRAME`, and drops the first half of a dissolve.
"""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import opentimelineio as otio
from otio_cmx3600_adapter import cmx_3600

from ...base.errors import JobError, Problems, Where, located
from .clips import checked_timecode, clip_row, library_errors, slope_offset_power, timecode_rate
from .rows import ShotRow, at_line

_EDIT = re.compile(
    r"(?P<event>\d+) (?P<reel>.{1,255}?) (?P<channels>[ABV][AV\d/]*|NONE) "
    r"(?:C|D|W\d+|K ?[BO]?)(?: \(F\))?(?: \d+)? (?P<times>\S+ \S+ \S+ \S+)",
    re.IGNORECASE,
)
_MOTION = re.compile(r"M2 (?P<reel>.{1,255}?) (?P<rate>[-+]?\d+(?:\.\d*)?) \S+")
_GRADE = re.compile(r"\*?\s*ASC_SOP:?(.*)")
_GENERATED = ("BL", "BLK", "BLACK", "BARS")


class _Edit(NamedTuple):
    """A line with four times. A dissolve or a key has two, which share their comments."""

    line: int
    text: str
    comments: list[str]
    source_drops: bool
    record_drops: bool


def edl_rows(text: str, file: str, fps: Fraction) -> Iterator[ShotRow]:
    with located(Where(file)):
        rate = timecode_rate(fps)
    problems, edits = Problems(), _edits(text)
    for edit, following in zip(edits, [*edits[1:], None], strict=False):
        where = at_line(file, edit.line)
        with problems.gathering(), library_errors(where):
            if not (fields := _EDIT.fullmatch(edit.text)):
                raise JobError(
                    "expected an event's number, reel, channels, transition and four timecodes"
                )
            if _has_picture(fields):
                is_outgoing = bool(following and _is_dissolved_into(following, edit))
                yield from _row(where.file, edit, fields, is_outgoing, fps, rate)
    problems.raise_any()


def _edits(text: str) -> list[_Edit]:
    """The `FCM` above the first event is the record's. Each holds for the sources below it."""
    edits: list[_Edit] = []
    source_drops, record_drops, event = False, None, ""
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.upper().startswith("FCM"):
            source_drops = "DROP" in line.upper() and "NON" not in line.upper()
            if record_drops is None and not edits:
                record_drops = source_drops
        elif line[:1].isdigit():
            words = line.split()
            comments = edits[-1].comments if words[0] == event and not edits[-1].comments else []
            edits.append(_Edit(number, " ".join(words), comments, source_drops, bool(record_drops)))
            event = words[0]
        elif line and edits:
            edits[-1].comments.append(line)
    return edits


def _has_picture(fields: re.Match[str]) -> bool:
    channels = fields["channels"].upper()
    return ("V" in channels or channels == "B") and fields["reel"].upper() not in _GENERATED


def _is_dissolved_into(following: _Edit, edit: _Edit) -> bool:
    fields = _EDIT.fullmatch(following.text)
    return following.comments is edit.comments and bool(fields and _has_picture(fields))


def _row(
    place: str, edit: _Edit, fields: re.Match[str], is_outgoing: bool, fps: Fraction, rate: float
) -> Iterator[ShotRow]:
    """None for an edit of no length, which only tells what a dissolve starts from."""
    drops = [edit.source_drops] * 2 + [edit.record_drops] * 2
    times = [
        _frame(text, rate, drop) for text, drop in zip(fields["times"].split(), drops, strict=True)
    ]
    source_in, source_out, record_in, record_out = times
    if record_in == record_out and source_in == source_out:
        return
    given = {"event": fields["event"], "reel": fields["reel"]}
    comments, is_retimed = [], False
    # Where the comments name two clips or grades, the last wins, and the outgoing one's is first.
    for comment in reversed(edit.comments) if is_outgoing else edit.comments:
        if motion := _MOTION.fullmatch(" ".join(comment.split())):
            if motion["reel"] == fields["reel"]:
                given["speed"], is_retimed = round(float(motion["rate"]) / rate, 3), True
        elif grade := _GRADE.match(comment):
            given |= slope_offset_power(grade[1])
        elif "FREEZE FRAME" in comment and not is_retimed:
            given["speed"], is_retimed = 0.0, True
        elif "TO CLIP NAME" not in comment or not (is_outgoing or _fades_out(comment)):
            comments.append(comment)
    length = record_out - record_in
    if source_out - source_in != length and not is_retimed:
        raise JobError(
            f"at {rate:.5g} frames a second, the source is {source_out - source_in} frames long "
            f"and the record {length}; check the timecodes, and the job's fps"
        )
    if length < 1:
        raise JobError("this event ends before it starts")
    cut = f"{fields['event']} AX V C 0 {length} 0 {length}"
    # A clip's metadata dies with its timeline.
    timeline = cmx_3600.read_from_string("\n".join([cut, *comments]), rate)
    (clip,) = timeline.find_clips()
    start = otio.opentime.RationalTime(source_in, rate)
    clip.source_range = otio.opentime.TimeRange(start, clip.duration())
    yield clip_row(place, clip, fps, record_in, given)


def _fades_out(comment: str) -> bool:
    return comment.rpartition(":")[2].strip().upper() in _GENERATED


def _frame(text: str, rate: float, drops: bool) -> int:
    """Some programs write frame numbers in the place of timecodes."""
    if text.isdigit():
        return int(text)
    return round(otio.opentime.from_timecode(checked_timecode(text, rate, drops), rate).value)
