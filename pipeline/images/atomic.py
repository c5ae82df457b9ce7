"""A file that appears whole under its name, or not at all."""

import contextlib
import os
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ..errors import RenderError
from .codecs import Codecs
from .formats import open_writer
from .header import Header, Writer


class OutputFile:
    def __init__(
        self, path: Path, header: Header, codecs: Codecs, done: Callable[[Path], None]
    ) -> None:
        self.path, self._done = path, done
        # Through a link, it is the file linked to that is replaced.
        self._final = Path(os.path.realpath(path))
        name = f".{self._final.name[:50]}.{os.getpid()}-{secrets.token_hex(4)}.tmp"
        self._temporary = self._final.with_name(name)
        self._writer: Writer | None = None
        with self._failing():
            self._final.parent.mkdir(parents=True, exist_ok=True)
            self._temporary.touch(exist_ok=False)
            self._writer = open_writer(self._temporary, header, codecs)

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
    def writing(self) -> Iterator[Writer]:
        assert self._writer
        with self._failing():
            yield self._writer

    def write(self, rows: np.ndarray) -> None:
        with self.writing() as writer:
            writer.write(rows)

    def commit(self) -> None:
        assert self._writer
        with self._failing():
            self._writer.finish()
            os.replace(self._temporary, self._final)
        self._done(self.path)

    def discard(self) -> None:
        if self._writer:
            with contextlib.suppress(OSError):
                self._writer.close()
        with contextlib.suppress(OSError):
            self._temporary.unlink()
