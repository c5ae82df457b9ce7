"""A file that appears whole under its name, or not at all."""

import contextlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from ...base.errors import RenderError
from ...base.temporary import Temporary, TemporaryInMemory
from ..codecs.tools import Codecs
from ..header import FilmWriter, Header, Writer
from ..stamp import seal
from .formats import open_writer
from .multipart import MultiPartWriter

AnyTemporary = Temporary | TemporaryInMemory
AnyWriter = TypeVar("AnyWriter", bound=Writer | FilmWriter)


class AtomicFile(Generic[AnyWriter]):
    """An output that is being written under a temporary name."""

    def __init__(
        self,
        path: Path,
        header: Header,
        open: Callable[[Path], AnyWriter],
        done: Callable[[], None],
        cache_folder: Path | None,
    ) -> None:
        """The cache keeps the fingerprint if the file cannot."""
        self.path, self.header, self._done, self._cache_folder = path, header, done, cache_folder
        # Through a link, it is the file linked to that is replaced.
        self._final = Path(os.path.realpath(path)) if os.path.islink(path) else path
        self._writer: AnyWriter | None = None
        self._temporary: AnyTemporary | None = None
        with self._failing():
            self._temporary = self._new_temporary()
            self._writer = open(self._temporary.path)

    def _new_temporary(self) -> AnyTemporary:
        try:
            return Temporary(self._final)
        except FileNotFoundError:
            self._final.parent.mkdir(parents=True, exist_ok=True)
            return Temporary(self._final)

    @contextlib.contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.discard()
            if not isinstance(error, OSError):
                raise
            in_the_way = isinstance(error, FileExistsError | NotADirectoryError)
            cause = (
                "a file is in the place of its folder" if in_the_way else error.strerror or error
            )
            raise RenderError(f"cannot write {self.path}: {cause}") from None

    @contextlib.contextmanager
    def writing(self) -> Iterator[AnyWriter]:
        assert self._writer
        with self._failing():
            yield self._writer

    def commit(self) -> None:
        assert self._writer and self._temporary
        with self._failing():
            self._writer.finish()
            if self.header.fingerprint:
                self._seal(self._temporary.path, self.header.fingerprint)
            self._publish(self._temporary)
        self._done()

    def _seal(self, path: Path, stamp: str) -> None:
        seal(path, self.header.extension, stamp, self._cache_folder)

    def _publish(self, whole: AnyTemporary) -> None:
        assert isinstance(whole, Temporary)
        whole.rename(self._final)

    def discard(self) -> None:
        if self._writer:
            with contextlib.suppress(OSError):
                self._writer.close()
        if self._temporary:
            self._temporary.remove()


class OutputFile(AtomicFile[Writer]):
    """The file of one picture."""

    def __init__(
        self,
        path: Path,
        header: Header,
        codecs: Codecs,
        done: Callable[[], None],
        cache_folder: Path | None = None,
    ) -> None:
        open = partial(open_writer, header=header, codecs=codecs)
        super().__init__(path, header, open, done, cache_folder)

    def write(self, rows: np.ndarray, part: int = 0) -> None:
        with self.writing() as writer:
            (writer.parts[part] if isinstance(writer, MultiPartWriter) else writer).write(rows)
