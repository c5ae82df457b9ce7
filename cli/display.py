"""Consoles and tables. Users' text is never taken for markup."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
    out: "Console",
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
        table.add_row(*map(str, row))
    with out.capture() as captured:
        out.print(table)
    out.file.write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))


def write_data(name: str | None, data: bytes, what: str) -> None:
    """To the file, if one is named; - is standard output."""
    from ..pipeline.base.errors import RenderError

    try:
        if name == "-":
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        elif name:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(data)
    except BrokenPipeError:
        # Else what is left in the buffer would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        raise RenderError(f"cannot write {what} {name}: {error.strerror}") from None


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2))
