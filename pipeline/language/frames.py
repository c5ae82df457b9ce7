"""Sets of frames, as `1001-1048` or `1-100x2,200`."""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from ...shaders.compiler.records import record
from ..base.errors import JobError, Where
from ..base.limits import MAX_FRAMES
from .decoder import Decoder

_PART = re.compile(r"(-?\d{1,9})(?:-(-?\d{1,9})(?:([xy:])([1-9]\d{0,8}))?)?")
_ENDLESS = re.compile(r"-?\d{1,9}-")


class Frames:
    """Frame numbers in the order given, each once. A plain range costs nothing for its length."""

    def __init__(self, order: Sequence[int] = ()) -> None:
        self.order = order

    @classmethod
    def parse(cls, raw: Any) -> "Frames":
        """Empty for `auto`."""
        text = ",".join(map(str, raw)) if isinstance(raw, list) else str(raw)
        return cls() if text.lower() == "auto" else parse_frames(text)

    @cached_property
    def _members(self) -> range | frozenset[int]:
        return self.order if isinstance(self.order, range) else frozenset(self.order)

    @cached_property
    def span(self) -> tuple[int, int]:
        """The lowest and the highest."""
        ends = (self.order[0], self.order[-1]) if isinstance(self.order, range) else self.order
        return min(ends), max(ends)

    def __contains__(self, frame: object) -> bool:
        return frame in self._members

    def __iter__(self) -> Iterator[int]:
        return iter(self.order)

    def __len__(self) -> int:
        return len(self.order)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Frames) and self.order == other.order

    def __hash__(self) -> int:
        return hash(self.order)

    def among(self, frames: Iterable[int]) -> Iterator[int]:
        """Those of `frames` that are in this set."""
        return filter(self._members.__contains__, frames)

    def not_among(self, frames: Iterable[int]) -> Iterator[int]:
        """Those of `frames` that are not."""
        return itertools.filterfalse(self._members.__contains__, frames)


class FramesOfJob(Frames):
    """Some of a job's frames. A range with no end, as `1001-`, ends where the job does."""

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> Frames:
        def closed(part: str) -> str:
            is_open = _ENDLESS.fullmatch(part)
            return f"{part}{max(int(part[:-1]), decoder.clock.last)}" if is_open else part

        parts = [closed(part) for part, _ in _parts(raw, decoder, where)]
        return Frames.parse(parts)


def _parts(raw: Any, decoder: Decoder, where: Where) -> Iterator[tuple[str, bool]]:
    """The ranges in a key's value, and for each whether it was given as text."""
    values = decoder.value(tuple[Any, ...], raw, where) if isinstance(raw, list) else [raw]
    for value in values:
        for part in "".join(str(value).split()).split(","):
            yield part, isinstance(value, str)


@record
class OpenFrames:
    """A set of frames that may have no start or no end, as `1001-`."""

    # In rising order.
    listed: Sequence[int] = ()
    # All frames up to this one, and all from that one.
    until: int | None = None
    since: int | None = None

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "OpenFrames":
        """`"-10"` has no start, unless the job has frames below 0 and so it may be one of them."""
        closed, ends, starts = [], [], []
        for part, is_text in _parts(raw, decoder, where):
            may_end = is_text and decoder.clock.first >= 0
            if _ENDLESS.fullmatch(part):
                starts.append(int(part[:-1]))
            elif re.fullmatch(r"-\d{1,9}" if may_end else r"--\d{1,9}", part):
                ends.append(int(part[1:]))
            else:
                closed.append(part)
        listed = parse_frames(",".join(closed)).order if closed or not (ends or starts) else ()
        is_rising = isinstance(listed, range) and listed.step > 0
        return cls(
            listed if is_rising else tuple(sorted(listed)),
            max(ends, default=None),
            min(starts, default=None),
        )

    def __contains__(self, frame: int) -> bool:
        return self.nearest(frame) == frame

    def nearest(self, frame: int) -> int:
        """Of two that are as near, the earlier."""
        place = bisect.bisect_left(self.listed, frame)
        near = list(self.listed[max(place - 1, 0) : place + 1])
        if self.until is not None:
            near.append(min(frame, self.until))
        if self.since is not None:
            near.append(max(frame, self.since))
        return min(near, key=lambda other: (abs(other - frame), other))


def parse_frames(text: str | int) -> Frames:
    compact = "".join(str(text).split())
    found = [_PART.fullmatch(part) for part in compact.split(",")]
    parts = [part for part in found if part]
    if len(parts) < len(found):
        raise JobError(f'{str(text)!r} is not a frame range; write "1001-1048" or "1-100x2,200"')
    if sum(abs(int(part[2] or part[1]) - int(part[1])) + 1 for part in parts) > MAX_FRAMES:
        raise JobError(f"a job may span at most {MAX_FRAMES} frames")
    runs = list(map(_run, parts))
    order = runs[0] if len(runs) == 1 else tuple(dict.fromkeys(itertools.chain(*runs)))
    if not order:
        raise JobError(f"{compact!r} holds no frame")
    return Frames(order)


def _run(part: re.Match[str]) -> Sequence[int]:
    if part[3] in ("y", ":"):
        # Fileseq's own orders: the frames between the steps, and ever finer steps.
        import fileseq

        return tuple(map(int, fileseq.FrameSet(part[0])))
    first, last = int(part[1]), int(part[2] or part[1])
    direction = 1 if first <= last else -1
    return range(first, last + direction, direction * int(part[4] or 1))


def frames_text(frames: Iterable[int]) -> str:
    """As a job would write them."""
    import fileseq

    return str(fileseq.FrameSet(frames))
