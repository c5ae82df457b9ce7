"""Some channels of an image file, as a source."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import field
from typing import Any

import numpy as np

from ....shaders.compiler.records import record
from ...base import files
from ...base.digests import file_digest
from ...base.errors import Problem, RenderError
from ...graph.sources import Overhead, Reading, Rows, Source
from ...graph.terms import Term
from ..codecs.exr_chunks import Chunks
from .decoding import Channels, RowDecoder, has_nonfinite
from .reader import ImageFile


@record(eq=False, repr=False)
class FileVersion(Term):
    """One part of one version of a file."""

    image: ImageFile
    version: files.Version | None
    # The file's digest once that is known, by each version that is known to have it.
    digests: dict[files.Version | None, str] = field(default_factory=dict)
    bound = ("image", "version", "digests")

    def contents(self) -> tuple[Any, ...]:
        if self.version not in self.digests:
            digest = file_digest(self.image.path)
            files.verify(self.image.path, self.version)
            self.digests[self.version] = digest
        storage = self.image.storage
        return self.digests[self.version], storage.part, bool(storage.profile)

    def verify(self) -> None:
        """A file that has only been touched, linked to or given another mode is still the same."""
        path, found = self.image.path, files.version_of(self.image.path)
        if found == self.version or found in self.digests:
            return
        if found and self.digests and (digest := file_digest(path)) == self.digests[self.version]:
            files.verify(path, found)
            self.digests[found] = digest
        else:
            files.verify(path, self.version)

    def decoder(self, reading: Reading) -> RowDecoder:
        """One for all the sources that read it in a frame."""
        if self not in reading.shared:
            reading.shared[self] = RowDecoder(self.image.storage)
        return reading.shared[self]

    def report_nonfinite(self, reading: Reading) -> None:
        decoder = self.decoder(reading)
        if decoder.nan or decoder.infinite:
            reading.recorder.found_nonfinite(str(self.image.path), decoder.nan, decoder.infinite)


@record(eq=False, repr=False)
class FileSource(Source):
    """Some channels of a file."""

    file: FileVersion
    channels: Channels
    # Whether they are a picture's own, in which NaN and infinity are counted.
    is_picture: bool = False
    # Whether to give their bits, as 16-bit words.
    as_words: bool = False
    # Whether a NaN or an infinity is an error.
    finite: bool = False
    # If they can be read as planes, without OpenImageIO.
    chunks: Chunks | None = None
    bound = incidental = ("chunks",)

    def binds_as(self, other: "FileSource") -> bool:
        return self.chunks is other.chunks

    @property
    def origin(self) -> Term:
        return self.file

    @property
    def has_planes(self) -> bool:
        return self.chunks is not None

    def overhead(self, as_planes: bool) -> Overhead:
        if not (as_planes and self.chunks):
            image = self.file.image
            return Overhead(4, image.kept_bytes(self.channels), shared_bytes=image.overhead)
        # Staged for the device, and parted into words. With all the file's channels, as stored and
        # as decoded; and the library has buffers of its own.
        row_bytes, spare_chunks = self.chunks.row_bytes, 6 if self.chunks.needs_library else 3
        rows = spare_chunks * min(self.chunks.rows, self.chunks.window.height)
        return Overhead(2 if self.as_words else 1, 0, 2 * row_bytes, rows * row_bytes)

    def verify(self) -> None:
        self.file.verify()

    def check_finite(self, first: int, pixels: np.ndarray) -> None:
        if self.finite and has_nonfinite(pixels):
            y, x, _ = np.unravel_index(np.isfinite(pixels).argmin(), pixels.shape)
            storage = self.file.image.storage
            raise RenderError(
                f"{storage.path} has a NaN or an infinity at "
                f'({storage.window.x0 + x}, {first + y}), and nonfinite is "error"'
            )

    @contextmanager
    def open(self, reading: Reading) -> Iterator[Rows]:
        def rows(first: int, end: int) -> np.ndarray:
            self.check_finite(first, pixels := read(first, end))
            return np.ascontiguousarray(pixels).view(np.uint16) if self.as_words else pixels

        with self.file.decoder(reading).reading(self.channels, self.is_picture) as read:
            yield rows
        self.file.report_nonfinite(reading)


@record(eq=False, repr=False)
class NoPicture(Source):
    """The picture of a file that has none. Its channels can be used, but nothing may read this."""

    problem: Problem
