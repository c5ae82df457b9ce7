"""Where a run's pictures go."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ..base.temporary import clear_leftovers
from ..execute.sinks import Destination
from ..images.codecs.tools import Codecs
from ..images.header import Header
from ..images.write.atomic import OutputFile
from ..images.write.film import FilmFile


class Destinations:
    """Puts each picture in its file. A frame's `turn` is its place in the run, from 0."""

    def __init__(self, place: Callable[[Path], Path] = lambda path: path) -> None:
        self._place = place

    def tidy(self, paths: Iterable[Path]) -> None:
        """Clears what killed runs left beside these."""
        placed = map(self._place, paths)
        real = (Path(os.path.realpath(path)) if os.path.islink(path) else path for path in placed)
        for folder in {path.parent for path in real}:
            clear_leftovers(folder)

    def name(self, path: Path) -> str:
        """What the report calls the file."""
        return str(path)

    def waiting_bytes(self, header: Header) -> int:
        """The memory in which such a picture could wait for its turn; 0 if it could not."""
        return 0

    def open(
        self,
        turn: int,
        path: Path,
        header: Header,
        codecs: Codecs,
        done: Callable[[], None],
        cache_folder: Path,
        in_memory: bool,
    ) -> Destination:
        """`in_memory` says that there is room for its `waiting_bytes`."""
        return OutputFile(self._place(path), header, codecs, done, cache_folder)

    def open_film(
        self, path: Path, header: Header, frames: Sequence[int], threads: int, cache_folder: Path
    ) -> FilmFile:
        return FilmFile(self._place(path), header, frames, threads, cache_folder)

    def finished(self, turn: int) -> None:
        """Records that the frame has ended, whether or not it failed."""

    def postponed(self, turn: int) -> bool:
        """Records that the frame waits for memory, and returns whether later ones wait for it."""
        return False

    def resumed(self) -> None:
        """Records that the postponed frames are about to be rendered."""
