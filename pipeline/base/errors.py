"""What the pipeline raises. Devices add `Unavailable` and `OutOfMemory`."""

import errno
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ...backends.errors import DeviceError
from ...shaders.compiler.spelling import nearest
from .escapes import escaped, escaped_lines
from .lines import line_of

# A hint lists all of a few choices. Of many, it lists those that hold the name, if any do.
_SHORT_LIST, _LONGEST_LIST = 50, 100


class JobFile(str):
    """A job file's name, with its text, in which a key's line is looked up only for an error."""

    text: str


class Where(NamedTuple):
    """A place in a job file, such as `layer[1].ops[2].stops`. Lists count from 1."""

    file: str = ""
    key: str = ""

    def child(self, key: str | int) -> "Where":
        step = f"[{key + 1}]" if isinstance(key, int) else f".{key}"
        return Where(self.file, (self.key + step).removeprefix("."))


class Problem(NamedTuple):
    """One mistake in a job, and its place if that is known."""

    message: str
    where: Where | None = None

    def __str__(self) -> str:
        file, key = self.where or Where()
        if isinstance(file, JobFile) and (line := line_of(file.text, key)):
            file = f"{file}:{line}"
        return ": ".join(filter(None, (escaped(file), escaped(key), escaped_lines(self.message))))


class JobError(Exception):
    """The job, or a file that it names, is invalid."""

    def __init__(self, *problems: Problem | str) -> None:
        super().__init__(*problems)
        self.problems = [Problem(p) if isinstance(p, str) else p for p in dict.fromkeys(problems)]

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class RenderError(Exception):
    """A valid job could not be rendered: a damaged input, say, or a full disk."""

    def __str__(self) -> str:
        return escaped_lines(super().__str__())


class Cancelled(Exception):
    """The work was stopped: by its caller, by a signal, or because another frame has failed."""


@contextmanager
def located(where: Where) -> Iterator[None]:
    """Gives `where` to the problems that have no place yet."""
    try:
        yield
    except JobError as error:
        error.problems = [Problem(p.message, p.where or where) for p in error.problems]
        raise


@contextmanager
def device_errors() -> Iterator[None]:
    try:
        yield
    except DeviceError as error:
        raise RenderError(str(error)) from None


class Problems:
    """Gathers several errors, so that a user sees them all at once."""

    def __init__(self) -> None:
        self.found: list[Problem] = []

    def add(self, message: str, where: Where) -> None:
        self.found.append(Problem(message, where))

    @contextmanager
    def gathering(self) -> Iterator[None]:
        try:
            yield
        except JobError as error:
            self.found += error.problems

    def raise_any(self) -> None:
        if self.found:
            raise JobError(*self.found)


def suggestion(name: str, known: Iterable[str]) -> str:
    """For a name that is not among `known`: one that is really close, or else the choices."""
    choices = list(dict.fromkeys(known))
    if close := nearest(name, choices):
        return f"did you mean {escaped(close)}?"
    if not choices:
        return "there is none to choose from"
    shown = choices
    if len(choices) > _SHORT_LIST:
        containing = [choice for choice in choices if name.lower() in choice.lower()]
        shown = (containing or choices)[:_LONGEST_LIST]
    more = f" and {len(choices) - len(shown)} more" if len(shown) < len(choices) else ""
    return f"choose from {escaped(', '.join(shown))}{more}"


def is_closed_pipe(error: OSError) -> bool:
    """Whether a write failed because its reader has gone, which Windows reports as EINVAL."""
    if sys.platform == "win32" and error.errno == errno.EINVAL:
        return True
    return isinstance(error, BrokenPipeError | ConnectionResetError)
