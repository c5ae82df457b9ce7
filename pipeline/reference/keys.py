"""The keys of a table's class. A key's help is the string that stands under its field."""

import ast
import inspect
import json
import re
import sys
from fractions import Fraction
from functools import cache
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from ..diffusion.locate import ModelName
from ..fills.registry import FILLS
from ..job.layer import Layer
from ..job.output import Output
from ..job.schema import Settings, Viewport
from ..job.top_level import TopLevel
from ..language.decoder import keys_of
from ..language.presets import built_in
from ..language.values import Color, Length, Table
from .forms import AnyText, ValueForm, form_of

_PRESET_KINDS: dict[type[Table], str] = {Viewport: "viewport", Layer: "layer", Output: "output"}


class DescribedKey(NamedTuple):
    """One key, as a user needs to know it."""

    name: str
    form: ValueForm
    is_required: bool
    # As a job would have it. None if it has none, or if that depends on other things.
    default: Any
    # Markdown, whose links lead to the pages of the manual.
    help: str

    @property
    def default_text(self) -> str:
        return "" if self.default is None else json.dumps(self.default)


@cache
def described_keys(table: type[Table]) -> tuple[DescribedKey, ...]:
    """With those that others read for it: `preset`, and the job's other tables."""
    keys = []
    for name, field in keys_of(table).items():
        if (table, name) == (Layer, "fill"):
            fills = form_of(Literal[tuple(FILLS)])
            form = ValueForm('a fill, or `"@NAME"`', "", (*fills.ways, AnyText("^@")))
        else:
            form = form_of(field.type)
        default = _as_written(field.default)
        keys.append(DescribedKey(name, form, field.required, default, _help(table, name)))
    if table in _PRESET_KINDS:
        names = form_of(Literal[tuple(built_in(_PRESET_KINDS[table]))])
        help = "Built-in defaults for the other keys. `tensor-render presets` lists them."
        keys.append(DescribedKey("preset", ValueForm("name", "", names.ways), False, None, help))
    return (*keys, *(described_keys(TopLevel) if table is Settings else ()))


def summary_of(table: type[Table]) -> str:
    return " ".join((table.__doc__ or "").split())


def without_links(markdown: str) -> str:
    """For a terminal or an editor. The page is still named."""
    return re.sub(r"\[([^][]+)\]\(([\w-]+\.md)[^)]*\)", r"\1 (docs/\2)", markdown)


def _help(table: type[Table], key: str) -> str:
    found = (_helps_in(base.__module__).get((base.__name__, key)) for base in table.__mro__)
    return next(filter(None, found), "")


@cache
def _helps_in(module: str) -> dict[tuple[str, str], str]:
    """By class and field. Python keeps no such string, so a job's start pays nothing for them."""
    if module.partition(".")[0] != __name__.partition(".")[0]:
        return {}
    helps = {}
    for node in ast.parse(inspect.getsource(sys.modules[module])).body:
        for pair in pairwise(node.body) if isinstance(node, ast.ClassDef) else ():
            match node, pair:
                case ast.ClassDef(name=owner), (
                    ast.AnnAssign(target=ast.Name(id=key)),
                    ast.Expr(value=ast.Constant(value=str(text))),
                ):
                    helps[owner, key] = " ".join(text.split())
    return helps


def _as_written(value: Any) -> Any:
    if isinstance(value, Length):
        return f"{value.percent:g}%" if value.percent else _as_written(value.pixels)
    if isinstance(value, Color):
        codes = bytes(round(255 * part) for part in value.parts[0][1].rgba)
        return f"#{(codes[:3] if value.opaque else codes).hex()}"
    if isinstance(value, ModelName):
        return value.text
    if isinstance(value, tuple):
        return [_as_written(item) for item in value] or None
    if isinstance(value, float | Fraction):
        return int(value) if value == int(value) else float(value)
    return value if isinstance(value, bool | int | str) and value != "" else None
