"""Frames and time."""

import math
import re
from fractions import Fraction
from typing import Any

from ...shaders.compiler.records import record
from ..base.errors import JobError

_TIME = re.compile(r"\s*(-?\d{0,12}\.?\d{1,12})\s*(ms|s)\s*", re.IGNORECASE)


@record
class Clock:
    """A job's time. It counts from the job's first frame, whichever frames are rendered."""

    first: int = 0
    fps: Fraction = Fraction(24)
    period: int | None = None  # frames in a loop
    last: int = 0

    def seconds(self, frame: int) -> float:
        return float((frame - self.first) / self.fps)

    def frames_in(self, duration: Any) -> Fraction:
        """A number of frames, or a time with its unit."""
        if isinstance(duration, str) and (found := _TIME.fullmatch(duration)):
            return Fraction(found[1]) / (1000 if found[2].lower() == "ms" else 1) * self.fps
        if type(duration) in (int, float) and math.isfinite(duration):
            return Fraction(duration)
        raise JobError(
            f'expected a frame number or a time such as "2s" or "200ms", not {duration!r}'
        )

    def frame_at(self, time: Any) -> float:
        """A time is an absolute frame number, or has a unit and counts from the first frame."""
        return float(self.frames_in(time) + (self.first if isinstance(time, str) else 0))

    def timecode(self, frame: int) -> str:
        """Without dropped frames."""
        seconds, frames = divmod(frame, max(1, round(self.fps)))
        return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}:{frames:02}"
