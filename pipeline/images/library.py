"""The image files of one frame. Each is read once, however many layers and outputs use it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..errors import RenderError
from ..graph import Node, Stored
from .reader import ImageFile


@dataclass(frozen=True)
class _Finite:
    """Fails on a NaN or an infinity."""

    file: ImageFile

    @property
    def overhead(self) -> int:
        return self.file.overhead

    @contextmanager
    def open(self) -> Iterator[Callable[[int, int], np.ndarray]]:
        def checked(first: int, end: int) -> np.ndarray:
            rows = read(first, end)
            if not (finite := np.isfinite(rows)).all():
                y, x, _ = np.unravel_index(finite.argmin(), finite.shape)
                raise RenderError(
                    f"{self.file.path} has a NaN or an infinity at "
                    f'({self.file.window.x0 + x}, {first + y}), and nonfinite is "error"'
                )
            return rows

        with self.file.open() as read:
            yield checked


def _node(file: ImageFile, finite: bool) -> Node:
    rows = _Finite(file) if finite else file
    return Stored(file.window, file.format.alpha < 0, f"image {file.path.name}", file.format, rows)


class Images:
    def __init__(self) -> None:
        self.file = cache(ImageFile)
        self.node = cache(_node)
