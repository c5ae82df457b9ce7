"""OpenTimelineIO's own files."""

import itertools
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import opentimelineio as otio

from ...base.errors import JobError, Problem, Problems, Where
from .clips import clip_row, library_errors
from .records import parsed_json
from .rows import ShotRow, places

_CLIP = re.compile(r'"OTIO_SCHEMA"\s*:\s*"Clip\.')


def timeline_rows(text: str, file: str, fps: Fraction) -> Iterator[ShotRow]:
    # This names the line of a syntax error, and refuses depths that would crash the library.
    parsed_json(text, file)
    with library_errors(Where(file)):
        whole = otio.core.deserialize_json_from_string(text)
        if not hasattr(whole, "find_clips"):
            raise JobError(Problem("expected a timeline, a track or a collection", Where(file)))
        clips = list(whole.find_clips())
    problems, end = Problems(), 0
    named = places(file, _lines(text, len(clips)))
    for number, (place, clip) in enumerate(zip(named, clips, strict=True), 1):
        with problems.gathering(), library_errors(Where(place)):
            if _is_shown(clip):
                record_in = _record_in(clip, whole) if clip.parent() is not None else end
                given = {"event": f"{number:03}", **_overlaps(clip)}
                row = clip_row(place, clip, fps, record_in, given)
                end = record_in + row.values["length"]
                yield row
    problems.raise_any()


def _lines(text: str, count: int) -> list[int]:
    """Where each clip starts. If metadata holds clips too, only their order is known."""
    starts = [0, *(found.start() for found in _CLIP.finditer(text))]
    steps = (text.count("\n", *span) for span in itertools.pairwise(starts))
    lines = list(itertools.accumulate(steps, initial=1))[1:]
    return lines if len(lines) == count else [1] * count


def _lineage(item: Any) -> Iterator[Any]:
    while item is not None:
        yield item
        item = item.parent()


def _is_shown(clip: Any) -> bool:
    if isinstance(clip.media_reference, otio.schema.GeneratorReference):
        return False
    sound = otio.schema.TrackKind.Audio
    return all(item.enabled and getattr(item, "kind", "") != sound for item in _lineage(clip))


def _overlaps(clip: Any) -> dict[str, int]:
    """How far the transitions on either side reach beyond the clip."""
    if not isinstance(track := clip.parent(), otio.schema.Track):
        return {}
    rate = clip.trimmed_range().start_time.rate
    times = zip(("overlap_in", "overlap_out"), track.handles_of_child(clip), strict=True)
    return {name: round(time.value_rescaled_to(rate)) for name, time in times if time is not None}


def _record_in(clip: Any, whole: Any) -> int:
    start = clip.trimmed_range().start_time
    time = clip.transformed_time(start, list(_lineage(clip))[-1])
    if (origin := getattr(whole, "global_start_time", None)) is not None:
        time += origin
    return round(time.value_rescaled_to(start.rate))
