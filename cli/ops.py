import shutil
import textwrap
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from . import flags
from .display import print_json, print_text

if TYPE_CHECKING:
    from ..pipeline.reference.entries import ReferenceEntry

_WIDEST = 100
_FOOTNOTES = {
    "op": "Every op also takes the keys of `tensor-render ops op`.",
    "fill": "A fill's keys stand among those of `tensor-render ops layer`.",
}


def ops(
    name: Annotated[
        str | None,
        Argument(metavar="[NAME]", help="An op, a fill, or a table such as layer or output."),
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """List the ops and fills, or show the keys of one."""
    from ..pipeline.reference.entries import all_entries, entries_named

    entries = all_entries() if name is None else entries_named(name)
    if as_json:
        print_json([_as_data(entry) for entry in entries])
    elif name is None:
        print_text(_listing(entries))
    else:
        print_text("\n\n".join(map(_page, entries)))


def _as_data(entry: "ReferenceEntry") -> dict[str, Any]:
    keys = [
        {
            "name": key.name,
            "takes": key.form.noun,
            "required": key.is_required,
            "default": key.default,
            "help": key.help,
        }
        for key in entry.keys
    ]
    return {"kind": entry.kind, "name": entry.name, "summary": entry.summary, "keys": keys}


def _listing(entries: "list[ReferenceEntry]") -> str:
    lines, column = [], max(len(entry.name) for entry in entries) + 2
    for kind in ("op", "fill", "table"):
        lines.append(f"{kind.capitalize()}s")
        lines += [_row(each.name, each.summary, column) for each in entries if each.kind == kind]
        lines.append("")
    return "\n".join([*lines, "For the keys of one: tensor-render ops NAME"])


def _page(entry: "ReferenceEntry") -> str:
    title = entry.name if entry.kind == "table" else f'{entry.kind} = "{entry.name}"'
    lines = [title, _row("", entry.summary, 0), ""]
    column = max((len(key.name) for key in entry.keys), default=0) + 2
    for key in entry.keys:
        note = "required" if key.is_required else key.default_text and f"default {key.default_text}"
        lines.append(_row(key.name, "; ".join(filter(None, (key.form.noun, note))), column))
        if key.help:
            lines.append(_row("", key.help, column))
    if entry.kind in _FOOTNOTES:
        lines += ["", _row("", _FOOTNOTES[entry.kind], 0)]
    return "\n".join(lines).replace("\n\n\n", "\n\n")


def _row(label: str, markdown: str, column: int) -> str:
    from ..pipeline.reference.keys import without_links

    start = f"  {label:{column}}"
    wrapped = textwrap.fill(
        without_links(markdown).replace("`", ""),
        max(column + 30, min(_WIDEST, shutil.get_terminal_size().columns)),
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_on_hyphens=False,
    )
    return wrapped or start.rstrip()
