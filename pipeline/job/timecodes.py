"""An image's timecode, and that of a frame before or after it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..base.errors import JobError
from ..images.metadata import TIMECODE_KEY, rate_in
from ..images.timecode import Timecode, timecode_text
from ..language.clock import Clock
from ..picture.inputs import Inputs

if TYPE_CHECKING:
    from ..fills.image import Image

_Metadata = Mapping[str, tuple[Any, Any]]


def image_timecode(image: "Image", inputs: Inputs, beyond: int, clock: Clock) -> str:
    """So many frames after the image's own; if it has none, counted from its frame number."""
    file = image.file(inputs)
    if not file.timecode:
        return clock.timecode(inputs.frame + beyond)
    return str(_later(file.timecode, beyond, file.metadata, clock)) if beyond else file.timecode


def with_later_timecode(metadata: _Metadata, frames: int, clock: Clock) -> _Metadata:
    if TIMECODE_KEY not in metadata:
        return metadata
    text = timecode_text(metadata[TIMECODE_KEY][1])
    return {**metadata, TIMECODE_KEY: _later(text, frames, metadata, clock).as_attribute()}


def _later(text: str, frames: int, metadata: _Metadata, clock: Clock) -> Timecode:
    """It counts at the rate that the file states, else at the job's."""
    rate = max(1, round(rate_in(metadata) or clock.fps))
    timecode = Timecode.parse(text)
    if timecode and timecode.drops and rate % 30:
        rate = 30
    if timecode is None or timecode.frames >= rate:
        raise JobError(f"the timecode {text} is not one of {rate} frames a second; set fps")
    return timecode.later(frames, rate)
