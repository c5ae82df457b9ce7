"""A CMX 3600 edit decision list.

The adapter is given one edit at a time, as a cut. Given the whole list, it names no line in its
errors, overlooks `FCM: DROP FRAME`, and drops the first half of a dissolve.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

import opentimelineio as otio
from otio_cmx3600_adapter import cmx_3600

from ...base.errors import JobError, Problems, Where, located
from .clips import checked_timecode, clip_row, library_errors, slope_offset_power, timecode_rate
from .rows import ShotRow, at_line

_EDIT = re.compile(
    r"(?P<event>\d+) (?P<reel>.{1,255}?) (?P<channels>[ABV][AV\d/]*|NONE) "
    r"(?P<transition>C|D|W\d+|K ?[BO]?)(?: \(F\))?(?: (?P<duration>\d+))? "
    r"(?P<times>\S+ \S+ \S+ \S+)",
    re.IGNORECASE,
)
_MOTION = re.compile(r"M2 (?P<reel>.{1,255}?) (?P<rate>[-+]?\d+(?:\.\d*)?) (?P<entry>\S+)")
_FREEZE = re.compile(r"[*\s]*FREEZE FRAME")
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
    overlaps = _overlaps(edits, rate)
    for edit, following in zip(edits, [*edits[1:], None], strict=False):
        where = at_line(file, edit.line)
        with problems.gathering(), library_errors(where):
            if not (fields := _EDIT.fullmatch(edit.text)):
                raise JobError(
                    "expected an event's number, reel, channels, transition and four timecodes"
                )
            if _has_picture(fields):
                is_outgoing = bool(following and _is_dissolved_into(following, edit))
                given = {"overlap_out": overlaps.get(edit.line, 0)}
                yield from _row(where.file, edit, fields, is_outgoing, fps, rate, given)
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


def _is_video(fields: re.Match[str]) -> bool:
    channels = fields["channels"].upper()
    return "V" in channels or channels == "B"


def _has_picture(fields: re.Match[str]) -> bool:
    return _is_video(fields) and fields["reel"].upper() not in _GENERATED


def _is_dissolved_into(following: _Edit, edit: _Edit) -> bool:
    fields = _EDIT.fullmatch(following.text)
    return following.comments is edit.comments and bool(fields and _has_picture(fields))


def _times(edit: _Edit, fields: re.Match[str], rate: float) -> list[int]:
    """The source's in and out, and the record's."""
    drops = [edit.source_drops] * 2 + [edit.record_drops] * 2
    texts = fields["times"].split()
    return [_frame(text, rate, drop) for text, drop in zip(texts, drops, strict=True)]


def _overlaps(edits: list[_Edit], rate: float) -> dict[int, int]:
    """By an edit's line, the length of the dissolve or wipe that starts where it ends."""
    overlaps: dict[int, int] = {}
    line_ending_at: dict[int, int] = {}
    for edit in edits:
        fields = _EDIT.fullmatch(edit.text)
        # What is wrong with an edit is told when its row is made.
        with suppress(JobError, ValueError):
            if fields and _is_video(fields):
                _, _, record_in, record_out = _times(edit, fields, rate)
                if fields["transition"][0].upper() in "DW" and record_in in line_ending_at:
                    overlaps[line_ending_at[record_in]] = int(fields["duration"] or 0)
                if record_out > record_in:
                    line_ending_at[record_out] = edit.line
    return overlaps


def _speed(stated: float, rate: float) -> float:
    """An M2 line has one decimal, so twice 23.976 is written as 47.9 or 48.0."""
    in_percent = round(stated / rate, 2)
    is_rounded = not rate.is_integer() and abs(in_percent * rate - stated) < 0.1
    return in_percent if is_rounded else stated / rate


def _motion(
    edit: _Edit, fields: re.Match[str], rate: float, is_paired: bool
) -> tuple[float, int] | None:
    """If the edit is retimed, its speed and the first frame that it shows."""
    source_in, source_out, _, _ = _times(edit, fields, rate)
    lines = (_MOTION.fullmatch(" ".join(comment.split())) for comment in edit.comments)
    motions = list(filter(None, lines))
    for motion in (each for each in motions if each["reel"] == fields["reel"]):
        speed = _speed(float(motion["rate"]), rate)
        entry = _frame(motion["entry"], rate, edit.source_drops)
        if min(source_in, source_out) <= entry <= max(source_in, source_out):
            # In reverse, the edit's own times may still run forwards.
            return speed, entry if speed < 0 else source_in
        # Both sides of a dissolve may have one reel, such as AX.
        if not is_paired:
            return speed, source_in
    is_frozen = not motions and any(map(_FREEZE.match, edit.comments))
    return (0.0, source_in) if is_frozen else None


def _row(
    place: str,
    edit: _Edit,
    fields: re.Match[str],
    is_outgoing: bool,
    fps: Fraction,
    rate: float,
    given: dict[str, Any],
) -> Iterator[ShotRow]:
    """None for an edit of no length, which only tells what a dissolve starts from."""
    source_in, source_out, record_in, record_out = _times(edit, fields, rate)
    if record_in == record_out and source_in == source_out:
        return
    given = given | {"event": fields["event"], "reel": fields["reel"]}
    is_paired = is_outgoing or fields["transition"].upper() != "C"
    if motion := _motion(edit, fields, rate, is_paired):
        given["speed"], source_in = motion
    comments = []
    # Where the comments name two clips or grades, the last wins, and the outgoing one's is first.
    for comment in reversed(edit.comments) if is_outgoing else edit.comments:
        if _MOTION.fullmatch(" ".join(comment.split())) or _FREEZE.match(comment):
            continue
        if grade := _GRADE.match(comment):
            given |= slope_offset_power(grade[1])
        elif "TO CLIP NAME" not in comment or not (is_outgoing or _fades_out(comment)):
            comments.append(comment)
    length = record_out - record_in
    if source_out - source_in != length and not motion:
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
