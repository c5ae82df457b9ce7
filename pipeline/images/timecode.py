"""A timecode as text, as a count of frames, and as the two words that SMPTE ST 12 packs it in."""

import re
from typing import Any, NamedTuple

_TEXT = re.compile(r"([01]\d|2[0-3]):([0-5]\d)[:;]([0-5]\d)([:;.])(\d{2,3})", re.ASCII)
_DIGITS, _DROP_FRAME = 0x3F7F7F3F, 1 << 6
# The words have two bits for the tens of frames.
_MOST_PACKED_FRAMES = 39


class Timecode(NamedTuple):
    """A frame's label. If it `drops`, most minutes start a few labels late."""

    hours: int
    minutes: int
    seconds: int
    frames: int
    drops: bool = False

    @classmethod
    def parse(cls, text: str) -> "Timecode | None":
        if not (found := _TEXT.fullmatch(text.strip())):
            return None
        hours, minutes, seconds, mark, frames = found.groups()
        return cls(int(hours), int(minutes), int(seconds), int(frames), mark != ":")

    def __str__(self) -> str:
        mark = ";" if self.drops else ":"
        return f"{self.hours:02}:{self.minutes:02}:{self.seconds:02}{mark}{self.frames:02}"

    def later(self, count: int, rate: int) -> "Timecode":
        """The label `count` frames on, at `rate` labels a second. It starts again at midnight."""
        dropped = rate // 15 if self.drops else 0
        minute, ten_minutes = 60 * rate - dropped, 600 * rate - 9 * dropped
        minutes = 60 * self.hours + self.minutes
        count += (60 * minutes + self.seconds) * rate + self.frames
        count -= dropped * (minutes - minutes // 10)
        tens, rest = divmod(count % (144 * ten_minutes), ten_minutes)
        rest += dropped * (max(rest - dropped, 0) // minute)
        seconds, frames = divmod(600 * rate * tens + rest, rate)
        return Timecode(seconds // 3600, seconds // 60 % 60, seconds % 60, frames, self.drops)

    def as_attribute(self) -> tuple[str, Any]:
        """Its type and value. One that does not fit the words stays text."""
        if self.frames > _MOST_PACKED_FRAMES:
            return "string", str(self)
        digits = int("".join(f"{number:02}" for number in self[:4]), 16)
        return "timecode", (digits | (_DROP_FRAME if self.drops else 0), 0)


def timecode_text(value: str | tuple[int, int]) -> str:
    """Of an attribute's value, whatever its digits."""
    if isinstance(value, str):
        return value
    # Binary-coded decimal, with flags in the spare bits.
    digits = f"{value[0] & _DIGITS:08x}"
    before_frames = ";" if value[0] & _DROP_FRAME else ":"
    return f"{digits[:2]}:{digits[2:4]}:{digits[4:6]}{before_frames}{digits[6:]}"
