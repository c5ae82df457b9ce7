"""Decodes a file's rows once for all that read them, each taking its own channels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...base.errors import RenderError
from ...base.region import Region
from .opening import first_line, open_input
from .pillow import Animation, PillowInput

# By OpenImageIO's name. A channel of any other type is read as float.
ELEMENTS = {"uint8": "uint8", "uint16": "uint16", "half": "float16", "float": "float32"}
ELEMENTS |= {"uint": "uint32"}


class Channels(NamedTuple):
    """Some of a file's channels, and the type that they are read as."""

    indices: tuple[int, ...]
    type: str


class Storage(NamedTuple):
    """Where a picture's pixels lie, and how they are decoded."""

    path: Path
    part: int
    window: Region
    tiled: bool
    block_rows: int  # those that are compressed together
    # The picture's own channels, in which NaN and infinity are counted.
    picture: Channels
    by_pillow: bool = False
    # The ICC profile that Little CMS converts the pixels from, to sRGB; empty for none.
    profile: bytes = b""
    animation: Animation | None = None


class _Span(NamedTuple):
    """What one call to the library decodes."""

    low: int
    high: int
    type: str


def _spans(wanted: list[Channels]) -> list[_Span]:
    by_type: dict[str, set[int]] = {}
    for indices, type in wanted:
        by_type.setdefault(type, set()).update(indices)
    # The library gives one type a call. A float holds any half, but not any uint.
    if "float" in by_type:
        by_type["float"] |= by_type.pop("half", set())
    spans: list[_Span] = []
    for type, chosen in by_type.items():
        low, high = min(chosen), max(chosen) + 1
        if high - low <= max(4, 2 * len(chosen)):
            spans.append(_Span(low, high, type))
            continue
        # Holding all that lies between would take memory that the plan has not counted.
        starts = sorted(i for i in chosen if i - 1 not in chosen)
        ends = sorted(i + 1 for i in chosen if i + 1 not in chosen)
        spans += (_Span(*ends, type) for ends in zip(starts, ends, strict=True))
    return spans


def has_nonfinite(pixels: np.ndarray) -> bool:
    """By the bits, since NumPy's own test of halves is slower than decoding them."""
    if pixels.dtype.kind != "f":
        return False
    signed, unsigned = f"i{pixels.itemsize}", f"u{pixels.itemsize}"
    positive, negative = np.array([np.inf, -np.inf], pixels.dtype).view(unsigned).tolist()
    return bool(pixels.view(signed).max() >= positive or pixels.view(unsigned).max() >= negative)


class RowDecoder:
    """Keeps the rows last asked for, so readers that go in step share each decode."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.nan = self.infinite = 0
        self._counted_to = self._first = self._end = storage.window.y0
        self._readers: list[Channels] = []
        self._kept: dict[_Span, np.ndarray] = {}
        self._file: Any = None

    @contextmanager
    def reading(self, channels: Channels) -> Iterator[Callable[[int, int], np.ndarray]]:
        self._readers.append(channels)
        self._kept = {}
        try:
            yield lambda first, end: self._read(channels, first, end)
        finally:
            self._readers.remove(channels)
            if not self._readers and self._file is not None:
                self._file.close()
                self._file, self._kept = None, {}

    def _read(self, channels: Channels, first: int, end: int) -> np.ndarray:
        if not (self._kept and self._first <= first and end <= self._end):
            self._advance(first, end)
        return self._gathered(channels, first, end)

    def _advance(self, first: int, end: int) -> None:
        window, block = self.storage.window, self.storage.block_rows
        if self._kept and self._first <= first < self._end:
            tails = {span: rows[first - self._first :].copy() for span, rows in self._kept.items()}
            self._first, start = first, self._end
        else:
            tails = {}
            self._first = start = first - (first - window.y0) % block
        self._kept, self._end = {}, min(end + (window.y0 - end) % block, window.y1)
        kept = {}
        for span in tails or _spans(self._readers):
            rows = self._decode(span, start, self._end)
            kept[span] = np.concatenate([tails[span], rows]) if tails else rows
        self._kept = kept
        self._count(max(start, self._counted_to))

    def _count(self, first: int) -> None:
        indices, type = self.storage.picture
        wanted = {i for reader in self._readers for i in reader.indices if reader.type == type}
        if first >= self._end or not wanted >= set(indices):
            return
        self._counted_to = self._end
        if any(has_nonfinite(rows[first - self._first :]) for rows in self._kept.values()):
            self.tally(self._gathered(Channels(tuple(set(indices)), type), first, self._end))

    def tally(self, pixels: np.ndarray) -> None:
        self.nan += int(np.isnan(pixels).sum())
        self.infinite += int(np.isinf(pixels).sum())

    def _gathered(self, channels: Channels, first: int, end: int) -> np.ndarray:
        indices, type = channels
        rows = slice(first - self._first, end - self._first)
        homes = [self._home(index, type) for index in indices]
        if len(set(homes)) == 1 and indices == tuple(range(indices[0], indices[-1] + 1)):
            low = indices[0] - homes[0].low
            pixels = self._kept[homes[0]][rows, :, low : low + len(indices)]
        else:
            pairs = zip(homes, indices, strict=True)
            pixels = np.stack([self._kept[home][rows, :, i - home.low] for home, i in pairs], 2)
        if homes[0].type == type:
            return pixels
        if has_nonfinite(pixels) and np.isnan(pixels).any():
            # The way through float may have changed the bits of a NaN.
            start = first - (first - self.storage.window.y0) % self.storage.block_rows
            exact = [self._decode(_Span(i, i + 1, type), start, self._end) for i in indices]
            return np.concatenate(exact, 2)[first - start : end - start]
        return pixels.astype(np.float16)

    def _home(self, index: int, type: str) -> _Span:
        types = (type, "float") if type == "half" else (type,)
        return next(s for s in self._kept if s.low <= index < s.high and s.type in types)

    def _decode(self, span: _Span, first: int, end: int) -> np.ndarray:
        storage = self.storage
        path, part, window, tiled = storage.path, storage.part, storage.window, storage.tiled
        if self._file is None and storage.by_pillow:
            self._file = PillowInput(path, storage.profile, part, storage.animation)
        elif self._file is None:
            self._file = open_input(path)
        if tiled:
            pixels = self._file.read_tiles(part, 0, *window.span(0), first, end, 0, 1, *span)
        else:
            pixels = self._file.read_scanlines(part, 0, first, end, 0, *span)
        # A JPEG that is cut short comes back whole, padded with grey.
        if (message := self._file.geterror()) or pixels is None:
            raise RenderError(f"cannot read {path}: {first_line(message)}")
        shape = (end - first, window.width, span.high - span.low)
        if pixels.size != np.prod(shape):
            raise RenderError(f"{path} changed while it was being read")
        return np.reshape(pixels, shape)
