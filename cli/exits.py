"""Turns errors and signals into a message and an exit code."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

import typer

from ..backends.errors import OutOfMemory, Unavailable
from ..pipeline.base.errors import JobError, RenderError
from .streams import say

_CODES = {RenderError: 1, JobError: 2, OutOfMemory: 3, MemoryError: 3, Unavailable: 4}
# The code after a signal is its number more than this.
SIGNAL_CODES = 128
_MOST_LINES = 40


class _Signalled(BaseException):
    """SIGINT or SIGTERM has come. Its argument is the signal's number."""


def _interrupt(number: int, frame: FrameType | None) -> None:
    # The first signal lets the run remove its temporary files; a second ends it at once.
    signal.signal(number, signal.SIG_DFL)
    raise _Signalled(number)


@contextmanager
def exit_codes(failed: Callable[[str], None] = lambda message: None) -> Iterator[None]:
    """Every command runs in this. One that must record a failure enters it again with `failed`."""
    before = {
        number: signal.signal(number, _interrupt) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
        return
    except _Signalled as stop:
        message = f"stopped by {signal.Signals(stop.args[0]).name}"
        code = SIGNAL_CODES + stop.args[0]
    except tuple(_CODES) as error:
        message = str(error) or "out of memory; set --memory"
        code = next(code for kind, code in _CODES.items() if isinstance(error, kind))
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    lines = message.split("\n")
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more"]
    for line in lines:
        say(f"error: {line}")
    failed(message)
    raise typer.Exit(code)
