"""Sends one output's frames down a stream, whole and in order."""

import io
import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal, get_args

from ..base.errors import (
    Cancelled,
    JobError,
    Problem,
    RenderError,
    Where,
    is_closed_pipe,
    suggestion,
)
from ..base.temporary import TemporaryInMemory, clear_leftovers, temporary_folder
from ..execute.sinks import Destination
from ..images.codecs.tools import Codecs
from ..images.header import Header
from ..images.write.atomic import AnyTemporary, OutputFile
from ..job.output import Output
from ..language.paths import Pattern
from .destinations import Destinations
from .turns import Turns

PipeFormat = Literal["png", "exr", "rgb24", "rgba", "rgb48le"]
# ffmpeg's names, with the depth and channels of the PNG that would hold the same numbers.
_RAW = {"rgb24": (8, "rgb"), "rgba": (8, "rgba"), "rgb48le": (16, "rgb")}
_POLL_SECONDS = 0.05
# What a file may add to a row of pixels that will not shrink.
_ROW_BYTES = 64
_BLOCK_BYTES, _ALL = 1 << 20, 1 << 30


class PipeClosed(Exception):
    """The reader wants no more."""


def check_format(name: str) -> None:
    if name not in (known := get_args(PipeFormat)):
        hint = suggestion(name, known)
        raise JobError(Problem(f"{name!r} is not known: {hint}", Where("--stdout")))


def piped(output: Output, name: str) -> Output:
    """The output in that format. Keys that were meant for another format are dropped."""
    if output.split:
        raise output.error("split", "panels cannot go to standard output")
    extension = "exr" if name == "exr" else "png"
    path = Pattern((f"standard output.{extension}",), output.path.frame, output.path.clock)
    changes: dict[str, object] = {"path": path}
    if not str(output.path).lower().endswith(f".{extension}"):
        output = output.bare()
        depths = ("half", "float") if name == "exr" else (8, 16)
        changes |= {"compression": None, "depth": output.depth if output.depth in depths else None}
    if name in _RAW:
        output = output.bare()
        changes["depth"], changes["channels"] = _RAW[name]
        if changes["channels"] == "rgb" or output.alpha == "none":
            # The stream's format decides whether there is a fourth channel.
            changes["alpha"] = None
    return output.as_still(**changes)


class Pipe(Destinations):
    """Sends frames down a stream. Each waits until it is whole, so one that fails sends nothing."""

    def __init__(self, stream: BinaryIO, format: str, stop: threading.Event) -> None:
        self._stream, self._format, self._stop = stream, format, stop
        self._turns = Turns(stop)
        self._size: tuple[int, int] | None = None
        # Whether the stream is a pipe that can be lent a file's pages, in place of a copy.
        self._splices = False
        if sys.platform == "linux":
            import fcntl

            # The usual 64 KB would make both ends wake each other many times a frame.
            with suppress(OSError, AttributeError, ValueError):
                fcntl.fcntl(stream.fileno(), fcntl.F_SETPIPE_SZ, _BLOCK_BYTES)
                self._splices = isinstance(stream, io.FileIO) and os.get_blocking(stream.fileno())

    def tidy(self, paths: Iterable[Path]) -> None:
        clear_leftovers(temporary_folder())

    def name(self, path: Path) -> str:
        return "-"

    def waiting_bytes(self, header: Header) -> int:
        # Parts and the levels of a mip-map are put together from files beside the output.
        if header.part or header.mipmap or not TemporaryInMemory.is_possible():
            return 0
        return header.window.area * header.pixel_bytes + _ROW_BYTES * header.window.height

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
        if self._format in _RAW:
            header = header.as_raw()
        send = partial(self._send, turn, header.window.size)
        beside = None if in_memory else temporary_folder() / "frame"
        return _Spool(beside, header, codecs, done, send)

    def finished(self, turn: int) -> None:
        self._turns.finished(turn)

    def postponed(self, turn: int) -> bool:
        self._turns.postponed(turn)
        return True

    def resumed(self) -> None:
        self._turns.resumed()

    def _send(self, turn: int, size: tuple[int, int], file: Path) -> None:
        self._turns.wait(turn)
        self._size = self._size or size
        if self._format in _RAW and size != self._size:
            raise RenderError(
                "a frame of {}x{} follows one of {}x{}, and raw frames have no header to say "
                "so; resize them, or send png".format(*size, *self._size)
            )
        failures: list[Exception] = []
        # On a thread that can be left behind, as a reader that stalls must not hold up a signal.
        copier = threading.Thread(target=self._copy, args=(file, failures), daemon=True)
        copier.start()
        while copier.is_alive():
            copier.join(_POLL_SECONDS)
            if self._stop.is_set() and copier.is_alive():
                raise Cancelled
        for failure in failures:
            # Part of the frame may have gone, so nothing can follow it.
            self._stop.set()
            if not isinstance(failure, OSError):
                raise RenderError(f"cannot write to the stream: {failure}") from failure
            if is_closed_pipe(failure):
                raise PipeClosed
            raise RenderError(f"cannot write to standard output: {failure.strerror or failure}")
        # The next frame need not wait until this one's file has been freed.
        self._turns.finished(turn)

    def _copy(self, file: Path, failures: list[Exception]) -> None:
        try:
            with file.open("rb") as source:
                # Not every system or file system can lend pages. A write then takes the rest, or
                # meets the same error.
                with suppress(OSError, AttributeError):
                    while self._splices and os.splice(source.fileno(), self._stream.fileno(), _ALL):
                        pass
                while block := source.read(_BLOCK_BYTES):
                    self._write(memoryview(block))
            self._stream.flush()
        except Exception as error:
            failures.append(error)

    def _write(self, block: memoryview) -> None:
        # With no count, a raw stream has taken nothing, and any other has taken it all.
        uncounted = 0 if isinstance(self._stream, io.RawIOBase) else len(block)
        while block:
            count: int | None = self._stream.write(block)
            block = block[uncounted if count is None else count :]


class _Spool(OutputFile):
    """A frame's file, in memory unless it is `beside` a path. It is sent instead of renamed."""

    def __init__(
        self,
        beside: Path | None,
        header: Header,
        codecs: Codecs,
        done: Callable[[], None],
        send: Callable[[Path], None],
    ) -> None:
        self._send, self._beside = send, beside
        super().__init__(beside or Path("standard output"), header, codecs, done)

    def _new_temporary(self) -> AnyTemporary:
        return super()._new_temporary() if self._beside else TemporaryInMemory()

    def _publish(self, whole: AnyTemporary) -> None:
        self._send(whole.path)
        whole.remove()
