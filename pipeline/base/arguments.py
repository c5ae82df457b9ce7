"""Checks what a Python caller passes, so that a slip is a `JobError` that names the argument."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .errors import JobError


def expect(name: str, value: object, kind: Any, described: str) -> None:
    if not isinstance(value, kind):
        raise JobError(f"{name}: expected {described}, not {type(value).__name__}")


def as_path(name: str, value: Any) -> Path:
    expect(name, value, str | os.PathLike, "a path")
    try:
        is_legal = b"\0" not in os.fsencode(value)
    except UnicodeEncodeError:
        is_legal = False
    if not is_legal:
        raise JobError(f"{name}: no file can be called {value}")
    return Path(value)


def as_names(name: str, value: Any) -> tuple[str, ...]:
    """One text is one name, and not a name for each of its letters."""
    expect(name, value, Iterable, "a list of names")
    return (value,) if isinstance(value, str) else tuple(map(str, value))
