"""Decodes a file's rows once for all that read them, each taking its own channels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...base.errors import RenderError
from ...base.region import Region
from ..codecs.dpx_words import Words
from ..movies.pictures import Movie
from .dpx import DpxInput
from .movie import MovieInput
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
    by_pillow: bool = False
    # The ICC profile that Little CMS converts the pixels from, to sRGB; empty for none.
    profile: bytes = b""
    animation: Animation | None = None
    movie: Movie | None = None
    # If it is the usual kind of DPX.
    words: Words | None = None


class _Span(NamedTuple):
    """The channels that one decode gives, in the file's order, and their type."""

    indices: tuple[int, ...]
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
        between = range(min(chosen), max(chosen) + 1)
        # Holding much of what lies between would take memory that the plan has not counted.
        is_dense = len(between) <= max(4, 2 * len(chosen))
        spans.append(_Span(tuple(between if is_dense else sorted(chosen)), type))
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
        self._counted: list[Channels] = []
        self._kept: dict[_Span, np.ndarray] = {}
        self._file: Any = None

    @contextmanager
    def reading(
        self, channels: Channels, is_counted: bool = False
    ) -> Iterator[Callable[[int, int], np.ndarray]]:
        """`is_counted` says whether NaN and infinity are counted in those channels."""
        self._readers.append(channels)
        if is_counted:
            self._counted.append(channels)
        self._kept = {}
        try:
            yield lambda first, end: self._read(channels, first, end)
        finally:
            self._readers.remove(channels)
            if is_counted:
                self._counted.remove(channels)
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
        if first >= self._end or not self._counted:
            return
        self._counted_to = self._end
        if any(has_nonfinite(rows[first - self._first :]) for rows in self._kept.values()):
            types = {index: type for indices, type in self._counted for index in indices}
            for index, type in types.items():
                self.tally(self._gathered(Channels((index,), type), first, self._end))

    def tally(self, pixels: np.ndarray) -> None:
        self.nan += int(np.isnan(pixels).sum())
        self.infinite += int(np.isinf(pixels).sum())

    def _gathered(self, channels: Channels, first: int, end: int) -> np.ndarray:
        indices, type = channels
        rows = slice(first - self._first, end - self._first)
        homes = [self._home(index, type) for index in indices]
        if len(set(homes)) == 1 and indices == tuple(range(indices[0], indices[-1] + 1)):
            low = homes[0].indices.index(indices[0])
            pixels = self._kept[homes[0]][rows, :, low : low + len(indices)]
        else:
            pairs = zip(homes, indices, strict=True)
            planes = [self._kept[home][rows, :, home.indices.index(i)] for home, i in pairs]
            pixels = np.stack(planes, 2)
        if homes[0].type == type:
            return pixels
        if has_nonfinite(pixels) and np.isnan(pixels).any():
            # The way through float may have changed the bits of a NaN.
            start = first - (first - self.storage.window.y0) % self.storage.block_rows
            exact = [self._decode(_Span((i,), type), start, self._end) for i in indices]
            return np.concatenate(exact, 2)[first - start : end - start]
        return pixels.astype(np.float16)

    def _home(self, index: int, type: str) -> _Span:
        types = (type, "float") if type == "half" else (type,)
        return next(s for s in self._kept if index in s.indices and s.type in types)

    def _decode(self, span: _Span, first: int, end: int) -> np.ndarray:
        """The library gives only runs of channels. A sparse run is taken a few rows at a time."""
        indices, type = span
        run = range(indices[0], indices[-1] + 1)
        if len(run) == len(indices):
            return self._decode_run(run, type, first, end)
        block, places = self.storage.block_rows, [index - run.start for index in indices]
        step = block * max(1, (end - first) * len(indices) // (len(run) * block))
        pixels = np.empty((end - first, self.storage.window.width, len(indices)), ELEMENTS[type])
        for top in range(first, end, step):
            rows = self._decode_run(run, type, top, min(top + step, end))
            pixels[top - first :][:step] = rows[:, :, places]
        return pixels

    def _decode_run(self, run: range, type: str, first: int, end: int) -> np.ndarray:
        span = run.start, run.stop, type
        storage = self.storage
        path, part, window, tiled = storage.path, storage.part, storage.window, storage.tiled
        if self._file is None and storage.by_pillow:
            self._file = PillowInput(path, storage.profile, part, storage.animation)
        elif self._file is None and storage.words:
            self._file = DpxInput(path, storage.words, window.width)
        elif self._file is None:
            self._file = MovieInput(storage.movie) if storage.movie else open_input(path)
        if tiled:
            pixels = self._file.read_tiles(part, 0, *window.span(0), first, end, 0, 1, *span)
        else:
            pixels = self._file.read_scanlines(part, 0, first, end, 0, *span)
        # A JPEG that is cut short comes back whole, padded with grey.
        if (message := self._file.geterror()) or pixels is None:
            raise RenderError(f"cannot read {path}: {first_line(message)}")
        shape = (end - first, window.width, len(run))
        if pixels.size != np.prod(shape):
            raise RenderError(f"{path} changed while it was being read")
        return np.reshape(pixels, shape)
