"""The standard streams, any of which may be closed or lead to a full disk."""

import atexit
import io
import os
import sys
from functools import cache
from typing import Any

from ..pipeline.base.escapes import escaped_lines


class _Log(io.FileIO):
    """Standard error in a file or a pipe. A render goes on when it can take no more."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data) or len(data)
        except OSError:
            return len(data)


def prepare_streams() -> None:
    # A picture that took a closed stream's number would be sent what libraries print there.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    if sys.stderr is None or not sys.stderr.isatty():
        encoding, log = sys.stderr.encoding if sys.stderr else "utf-8", _Log(2, "w", closefd=False)
        sys.stderr = io.TextIOWrapper(log, encoding, "backslashreplace", write_through=True)
    # As on standard error, a name that the encoding lacks is shown with escapes.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def say(text: str) -> None:
    """On standard error, and in one piece, as several threads may be speaking."""
    sys.stderr.write(f"{escaped_lines(text)}\n")


@cache
def say_color_warnings() -> None:
    """OpenColorIO would print them itself, with a config's text as it is."""
    import PyOpenColorIO as ocio

    ocio.SetLoggingFunction(lambda message: say(message.rstrip("\n")))
    # If the library still held a Python function, it would wait for the interpreter for ever.
    atexit.register(ocio.ResetToDefaultLoggingFunction)
