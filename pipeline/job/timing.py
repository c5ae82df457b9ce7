"""A layer's `frames` and `frame`: when it is drawn, and which frame of its content it shows."""

import math
from collections.abc import Callable
from dataclasses import field
from typing import Annotated, Any, NamedTuple

from ...shaders.compiler.records import record
from ..base.errors import JobError, Where, located
from ..base.limits import MAX_FRAME_NUMBER
from ..language.decoder import Decoder
from ..language.frames import OpenFrames
from ..language.source import Section
from ..language.values import Range
from ..language.variables import FRAME_IN_PATH

FrameNumber = Annotated[float, Range(-MAX_FRAME_NUMBER, MAX_FRAME_NUMBER)]
# Keyframes may give a hair less than the half that they mean.
_HALF = 0.5 + 1e-6


@record
class Showing:
    """A layer's `frames`, as they stand in one frame."""

    frames: OpenFrames
    # Outside them: the nearest of them, and how many frames after that one this one is.
    nearest: int | None = None
    beyond: int = 0


@record
class Retime:
    """A layer's `frame`, as it stands in one frame."""

    number: int
    # Stands for the job, since another's may agree in this frame and in no other.
    origin: object
    # Gives the number in any frame.
    at: Callable[[int], int] = field(compare=False)


class LayerTime(NamedTuple):
    """Both keys of a layer, and the decoders that they lead to."""

    frames: Showing | None
    frame: Retime | None
    # For the keys that place the layer, and for its fill, ops and mask.
    placing: Decoder
    content: Decoder

    @classmethod
    def of(cls, section: Section, decoder: Decoder) -> "LayerTime":
        frames = frame = None
        placing = decoder
        if "frames" in section:
            frames = _showing(section["frames"], decoder, section.place("frames"))
            if frames.nearest is not None:
                placing = decoder.under(decoder.namespace.at(frames.nearest))
        content = placing
        if "frame" in section:
            frame = _retime(section["frame"], placing, section.place("frame"))
            content = placing.under(placing.namespace.inside(section, frame.number))
        return cls(frames, frame, placing, content)


def _showing(raw: Any, decoder: Decoder, where: Where) -> Showing:
    namespace = decoder.namespace
    before = len(namespace.read)
    with located(where):
        frames = decoder.value(OpenFrames, raw, where)
        if "frame" in namespace.read[before:]:
            raise JobError("this cannot change from frame to frame")
    # As a path does, it differs between frames and animates nothing.
    namespace.read.append(FRAME_IN_PATH)
    frame = namespace.values["frame"]
    nearest = frames.nearest(frame)
    return Showing(frames) if nearest == frame else Showing(frames, nearest, frame - nearest)


def _retime(raw: Any, decoder: Decoder, where: Where) -> Retime:
    def number(decoder: Decoder) -> int:
        time: float = decoder.value(FrameNumber, raw, where)
        return math.floor(time + _HALF)

    scope = decoder.namespace.scope
    origin = scope.origin if scope else None
    return Retime(number(decoder), origin, lambda frame: number(decoder.apart_at(frame)))
