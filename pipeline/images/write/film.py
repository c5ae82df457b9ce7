"""A file of many frames, which appears whole under its name after the last, or not at all."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..header import FilmWriter, Header
from ..stamp import PENDING_STAMP, restamp
from .atomic import AtomicFile
from .formats import open_film_writer


class FilmFile(AtomicFile[FilmWriter]):
    """A film that is being written under a temporary name."""

    def __init__(
        self, path: Path, header: Header, frames: Sequence[int], threads: int, cache_folder: Path
    ) -> None:
        """`header` is that of the first of `frames`."""
        header = replace(header, fingerprint=PENDING_STAMP)
        open = partial(open_film_writer, header=header, frames=frames, threads=threads)
        super().__init__(path, header, open, lambda: None, cache_folder)

    def add(self, planes: Sequence[np.ndarray]) -> None:
        with self.writing() as writer:
            writer.write(planes)

    def commit_as(self, stamp: str | None) -> None:
        """Only the last frame tells what the film is made from."""
        self.header = replace(self.header, fingerprint=stamp)
        self.commit()

    def _seal(self, path: Path, stamp: str) -> None:
        restamp(path, self.header.extension, stamp)
        super()._seal(path, stamp)
