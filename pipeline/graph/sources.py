"""Where the pixels of a `Stored` node come from: a file, an array, or a model."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np
import xxhash

from ...shaders.compiler.records import record
from ..base.report import Recorder
from .terms import Term

# From a first row and an end row to an array of (rows, width, channels).
Rows = Callable[[int, int], np.ndarray]


class Overhead(NamedTuple):
    """The host memory that reading a source takes."""

    bands: int  # copies of a band
    fixed_bytes: int = 0
    # These two count once for all the sources of its origin.
    bytes_a_row: int = 0  # for each row of a band
    shared_bytes: int = 0


@record
class Reading:
    """What a frame's sources have while it is rendered. A source itself keeps no state."""

    recorder: Recorder
    # The pixels that are not in the graph: by name if they are given, else by their source.
    arrays: dict[object, Any] = field(default_factory=dict)
    # What sources of one origin share, by a key that has that origin in it.
    shared: dict[object, Any] = field(default_factory=dict)


@record(eq=False, repr=False)
class Source(Term):
    """Pixels that are read from the top down. Its `contents` must differ whenever they do."""

    def traits(self) -> object:
        return self.has_planes

    @property
    def origin(self) -> Term:
        """Sources with one origin share a decode, and so are read in step."""
        return self

    @property
    def has_planes(self) -> bool:
        """Whether it is quicker to read as planes, if all the sources of its origin are."""
        return False

    def overhead(self, as_planes: bool) -> Overhead:
        # As decoded, rearranged, read ahead, and staged for the device.
        return Overhead(bands=4)

    def array(self, reading: Reading) -> Any | None:
        """All its pixels, as (height, width, channels), if they lie in memory."""
        return None

    @contextmanager
    def open(self, reading: Reading) -> Iterator[Rows]:
        pixels = self.array(reading)
        assert pixels is not None
        yield lambda first, end: pixels[first:end]

    def verify(self) -> None:
        """Raises a RenderError if what has been read may not be what the digest stands for."""


def array_contents(array: np.ndarray) -> tuple[Any, ...]:
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    return array.dtype.str, array.shape, xxhash.xxh3_128_hexdigest(data)


@record(eq=False, repr=False)
class Drawn(Source):
    """Pixels that the host has made while it built the graph."""

    pixels: np.ndarray
    bound = ("pixels",)

    def contents(self) -> tuple[Any, ...]:
        return array_contents(self.pixels)

    def binds_as(self, other: "Drawn") -> bool:
        return self.pixels is other.pixels

    def array(self, reading: Reading) -> np.ndarray:
        return self.pixels


@record(eq=False, repr=False)
class Given(Source):
    """Pixels that a Python program hands over for each frame."""

    name: str

    def contents(self) -> None:
        return None

    def array(self, reading: Reading) -> Any:
        return reading.arrays[self.name]


# Renders a `Part` of another graph to an array; None if a deferred source in it has failed.
PartRenderer = Callable[[Any], np.ndarray | None]


@record(eq=False, repr=False)
class Deferred(Source):
    """Pixels that take long to make. A frame makes them once it is due, before it is planned."""

    @abstractmethod
    def make(self, render: PartRenderer) -> np.ndarray | None:
        """None if that has failed. Building the frame again then degrades it, or says why."""

    def array(self, reading: Reading) -> np.ndarray:
        return reading.arrays[self]
