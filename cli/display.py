"""All that goes to standard output. Users' text is never taken for markup."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from ..pipeline.base.errors import RenderError, is_closed_pipe
from ..pipeline.base.escapes import escaped, escaped_lines
from ..pipeline.base.temporary import write_named

if TYPE_CHECKING:
    from rich.console import Console


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    result = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    # A log or a pipe has no width to wrap at.
    if not result.is_terminal:
        result.width = 400
    return result


def print_table(
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    numbers: Sequence[str] = (),
) -> None:
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(columns))
    for column in columns:
        table.add_column(column, justify="right" if column in numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*(escaped(str(cell)) for cell in row))
    out = console()
    with output_errors(), out.capture() as captured:
        out.print(table)
    print_text("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_json(data: Any) -> None:
    print_text(_json_text(data, indent=2))


def print_json_list(items: Iterable[Any]) -> None:
    """Prints an item a line, as they come. If making one fails, the list ends before it."""
    line, indent = "[", ""
    try:
        for item in items:
            print_text(f"{line}," if indent else line)
            indent = "  "
            line = indent + _json_text(item)
    finally:
        print_text(f"{line}\n]" if indent else "[]")


def _json_text(data: Any, indent: int | None = None) -> str:
    import json

    import msgspec

    return json.dumps(msgspec.to_builtins(data, enc_hook=str), indent=indent)


def print_text(text: str) -> None:
    with output_errors():
        print(escaped_lines(text), file=_standard_output(), flush=True)


def write_data(name: str | None, data: bytes, what: str) -> None:
    """To the file, if one is named; - is standard output."""
    if name == "-":
        with output_errors():
            _standard_output().buffer.write(data)
            sys.stdout.buffer.flush()
    elif name:
        try:
            write_named(Path(name), data)
        except OSError as error:
            raise RenderError(f"cannot write {what} {name}: {error.strerror}") from None


def _standard_output() -> TextIO:
    if sys.stdout is None:
        raise RenderError("cannot write to standard output: it is closed")
    return sys.stdout


@contextmanager
def output_errors() -> Iterator[None]:
    """A reader that has seen enough, such as `head`, is no failure. A full disk is."""
    try:
        yield
    except OSError as error:
        if not is_closed_pipe(error):
            raise RenderError(f"cannot write to standard output: {error.strerror}") from None
