"""Some channels of a file, as the rows of a node."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ...base.errors import RenderError
from ..codecs.exr_chunks import Planes
from .decoding import Channels, RowDecoder, has_nonfinite


@dataclass(frozen=True, eq=False)
class FileRows:
    """Some channels of a file."""

    decoder: RowDecoder
    channels: Channels
    overhead: int
    # Whether to give their bits, as 16-bit words.
    as_words: bool = False
    # Whether a NaN or an infinity is an error.
    finite: bool = False
    # If they can be read without the library.
    planes: Planes | None = None

    def identity(self) -> tuple[object, ...]:
        decoder = self.decoder
        return decoder.digest(), decoder.storage.part, self.channels, self.as_words, self.finite

    def check_finite(self, first: int, pixels: np.ndarray) -> None:
        if self.finite and has_nonfinite(pixels):
            y, x, _ = np.unravel_index(np.isfinite(pixels).argmin(), pixels.shape)
            storage = self.decoder.storage
            raise RenderError(
                f"{storage.path} has a NaN or an infinity at "
                f'({storage.window.x0 + x}, {first + y}), and nonfinite is "error"'
            )

    @contextmanager
    def open(self) -> Iterator[Callable[[int, int], np.ndarray]]:
        def rows(first: int, end: int) -> np.ndarray:
            self.check_finite(first, pixels := read(first, end))
            return np.ascontiguousarray(pixels).view(np.uint16) if self.as_words else pixels

        with self.decoder.reading(self.channels) as read:
            yield rows
