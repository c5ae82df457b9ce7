"""An OpenTimelineIO clip as a row, whichever kind of file it came from."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import opentimelineio as otio

from ...base.errors import JobError, Where, located
from ...language.variables import Verbatim
from .rows import ShotRow

_TIMECODE = re.compile(r"(\d\d?)([:;.])([0-5]\d)([:;.])([0-5]\d)([:;.,])(\d\d)")
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TRIPLE = rf"\(\s*({_NUMBER})[\s,]+({_NUMBER})[\s,]+({_NUMBER})[\s,]*\)\s*"
_NO_GRADE = {"slope": [1.0] * 3, "offset": [0.0] * 3, "power": [1.0] * 3}


@contextmanager
def library_errors(where: Where) -> Iterator[None]:
    """The library and its adapters raise whatever a bad file happens to lead them into."""
    kinds = ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError
    with located(where):
        try:
            yield
        except (otio.exceptions.OTIOError, *kinds) as error:
            raise JobError(f"OpenTimelineIO cannot read this: {str(error)[:300]}") from None


def timecode_rate(fps: Fraction | float) -> float:
    """The library takes 30000/1001, but not 29.97."""
    rate = otio.opentime.RationalTime.nearest_smpte_timecode_rate(float(fps))
    if abs(rate - fps) > 0.01:
        raise JobError(f"timecode does not count {float(fps):g} frames a second; set fps")
    return float(rate)


def checked_timecode(text: str, rate: float, drops: bool = False) -> str:
    """As the library wants it. It would read 75 minutes, or a label that drop-frame skips."""
    if not (found := _TIMECODE.fullmatch(text)):
        raise JobError(f"expected a timecode such as 01:00:00:00, not {text!r}")
    drops = drops or found[6] in ";," or ";" in text
    timecode = f"{found[1]:0>2}:{found[3]}:{found[5]}{';' if drops else ':'}{found[7]}"
    try:
        time = otio.opentime.from_timecode(timecode, rate)
        is_exact = otio.opentime.to_timecode(time, rate, drops) == timecode
    except ValueError:
        is_exact = False
    if not is_exact:
        kind = "drop-frame timecode" if drops else "timecode"
        raise JobError(f"{text} is no {kind} at {rate:.5g} frames a second; check it, and fps")
    return timecode


def slope_offset_power(text: str) -> dict[str, list[float]]:
    """The ALE adapter passes over whole numbers, and the EDL adapter refuses exponents."""
    if not (found := re.match(_TRIPLE * 3, text.strip())):
        raise JobError(f"expected a CDL such as (1 1 1)(0 0 0)(1 1 1), not {text[:99]!r}")
    numbers = list(map(float, found.groups()))
    return {key: numbers[3 * i : 3 * i + 3] for i, key in enumerate(_NO_GRADE)}


def clip_row(
    place: str, clip: Any, fps: Fraction, record_in: int, given: Mapping[str, Any]
) -> ShotRow:
    """`given` has what the file tells better than the clip does: `event` at least."""
    span, grade = clip.trimmed_range(), clip.metadata.get("cdl", {})
    rate, notices = span.start_time.rate, []
    source_in, length = round(span.start_time.value), round(span.duration.value_rescaled_to(rate))
    if length < 1:
        raise JobError(f"this clip is {length} frames long")
    numbers = {**_NO_GRADE, **grade.get("asc_sop", {})}
    speed = given.get("speed", _speed(clip))
    edl = clip.metadata.get("cmx_3600", {})
    values = {
        "clip": clip.name,
        "reel": edl.get("reel") or clip.metadata.get("ALE", {}).get("Tape", ""),
        "source_in": source_in,
        "source_out": source_in + round(length * speed),
        "record_in": record_in,
        "length": length,
        "speed": speed,
        "overlap_in": 0,
        "overlap_out": 0,
        **{key: list(map(float, numbers[key])) for key in _NO_GRADE},
        "saturation": float(grade.get("asc_sat", 1)),
        "marker": next((marker.name for marker in clip.markers), ""),
        "comment": "\n".join(edl.get("comments", ())),
        **given,
    }
    if speed != 1:
        notices.append(f"{place}: this clip plays at {speed:.0%}; a job follows that by {{speed}}")
    for name, side in (("overlap_in", "before its start"), ("overlap_out", "past its end")):
        if values[name]:
            notices.append(
                f"{place}: a transition shows this clip for {values[name]} frames {side}; "
                f"handles must cover that, which a job has as {{{name}}}"
            )
    if round(rate) != round(fps):
        file = place.rpartition(":")[0]
        notices.append(f"{file} counts {rate:.5g} frames a second, and the job {float(fps):.5g}")
    return ShotRow(place, {name: _text_or(value) for name, value in values.items()}, tuple(notices))


def _text_or(value: Any) -> Any:
    if type(value) is str:
        return Verbatim(value.strip()) or None
    return value


def _speed(clip: Any) -> float:
    speed = 1.0
    for effect in clip.effects:
        speed *= getattr(effect, "time_scalar", 1) if getattr(effect, "enabled", True) else 1
    return speed
