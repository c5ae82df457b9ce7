"""How the value of a key is written, going by its annotation: in words, and as JSON Schema.

It follows `Decoder`. What only a class's own parser can judge, such as the text of a colour, is
left to that.
"""

import re
import typing
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

from ...shaders.compiler.records import record
from ..diffusion.locate import ModelName
from ..fills.group import Layers
from ..job.attributes import Attributes
from ..job.layer import Layer
from ..job.op_list import Ops
from ..job.output import ChannelList, Output, OutputPart
from ..job.schema import Bytes, Rate, Viewport
from ..job.timing import Retime, Showing
from ..language.decoder import unwrapped
from ..language.frames import Frames
from ..language.paths import Pattern
from ..language.values import Above, Color, Fixed, Length, Range, Table
from ..ops.base import Op
from ..ops.shuffle import ChannelName
from ..picture.keys import Mask, PathOrPicture, PictureKey
from ..picture.shader_code import ShaderCode

# A limit beyond this is not worth a reader's time.
_LARGEST_SAID = 1 << 31


@record
class AnyText:
    """A string in which that regular expression is found."""

    pattern: str = ""


@record
class OneOf:
    """One of some names or numbers."""

    values: tuple[str | int, ...]


@record
class AnyNumber:
    """A number, within the `Range` and `Above` among its marks."""

    is_whole: bool = False
    marks: tuple[Any, ...] = ()


@record
class Truth:
    """True or false."""


@record
class ListOf:
    """A list of just these items, or with `repeats` of any number like the one."""

    items: tuple["ValueForm", ...]
    repeats: bool = False


@record
class NamesOf:
    """A table whose keys are the user's own."""

    value: "ValueForm"


@record
class KeysOf:
    """A table with the keys of a class. For `Layer` and `Op`, also those of its fill or op."""

    table: type[Table]


Way = AnyText | OneOf | AnyNumber | Truth | ListOf | NamesOf | KeysOf


@record
class ValueForm:
    """The ways to write a value. With none, anything goes."""

    noun: str
    plural: str
    ways: tuple[Way, ...] = ()
    takes_keyframes: bool = False


def _named(noun: str, *ways: Way, takes_keyframes: bool = False) -> ValueForm:
    return ValueForm(noun, f"{noun}s", ways, takes_keyframes)


def _list_of(*ways: Way) -> ListOf:
    return ListOf((ValueForm("", "", ways),), repeats=True)


_ANYTHING = ValueForm("", "values")
_FRAMES = ValueForm("frames", "frames", (AnyText(), AnyNumber(), _list_of(AnyText(), AnyNumber())))
_PICTURE = _named("picture", AnyText(), KeysOf(Layer))
_OP = AnyText(), KeysOf(Op)
# The classes whose keys, if they have any, do not tell how they are written.
_OWN_FORMS: dict[type, ValueForm] = {
    bool: ValueForm("true or false", "truths", (Truth(),)),
    str: ValueForm("text", "texts", (AnyText(), AnyNumber())),
    Length: _named("length", AnyNumber(), AnyText(), takes_keyframes=True),
    Color: _named("colour", AnyText(), _list_of(AnyNumber()), takes_keyframes=True),
    Pattern: _named("path", AnyText()),
    Frames: _FRAMES,
    Showing: _FRAMES,
    Retime: _named("number", AnyNumber(), takes_keyframes=True),
    Rate: _named("rate", AnyNumber(), AnyText()),
    Bytes: _named("size", AnyNumber(), AnyText()),
    PictureKey: _PICTURE,
    PathOrPicture: _PICTURE,
    Mask: _named("picture", AnyText(), KeysOf(Mask)),
    OutputPart: _named("picture", AnyText(), KeysOf(OutputPart)),
    Layer: _named("layer", KeysOf(Layer)),
    Viewport: _named("table", KeysOf(Viewport)),
    Output: _named("table", KeysOf(Output)),
    Layers: ValueForm("list of layers", "lists", (KeysOf(Layer), _list_of(KeysOf(Layer)))),
    Ops: ValueForm("list of ops", "lists of ops", (*_OP, _list_of(*_OP))),
    Attributes: _named("table", NamesOf(_ANYTHING)),
    ChannelList: ValueForm("list of channels", "lists", (_list_of(AnyText(), AnyNumber()),)),
    ChannelName: _named("channel", AnyText()),
    ShaderCode: ValueForm("text", "texts", (AnyText(),)),
    ModelName: _named("model", AnyText()),
}


def form_of(annotation: Any) -> ValueForm:
    kind, marks, options = unwrapped(annotation)
    form = _either(options) if options else _plain(kind, marks)
    return replace(form, takes_keyframes=False) if Fixed in marks else form


def _plain(kind: Any, marks: tuple[Any, ...]) -> ValueForm:
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return _ANYTHING
    if origin is Literal:
        words = _alternatives(f"`{choice}`" for choice in args)
        return ValueForm(words, f"of {words}", (OneOf(args),))
    if origin is tuple:
        return _tuple(args)
    if origin is dict:
        value = form_of(args[1])
        noun = "table" if "or" in value.plural.split() else f"table of {value.plural}"
        return ValueForm(noun, "tables", (NamesOf(value),))
    if kind in (int, float):
        noun, limits = "whole number" if kind is int else "number", _limits(marks)
        return ValueForm(noun + limits, f"{noun}s{limits}", (AnyNumber(kind is int, marks),), True)
    if own := next((base for base in kind.__mro__ if base in _OWN_FORMS), None):
        return _OWN_FORMS[own]
    if not issubclass(kind, Table):
        raise TypeError(f"{kind.__name__} has its own parser; give it a form in {__name__}")
    # A table with a parser of its own also takes a string, for its main key.
    if hasattr(kind, "from_text") or hasattr(kind, "from_job"):
        return ValueForm("text or table", "texts or tables", (AnyText(), KeysOf(kind)))
    return _named("table", KeysOf(kind))


def _tuple(args: Sequence[Any]) -> ValueForm:
    repeats = args[-1] is Ellipsis
    items = tuple(map(form_of, args[:1] if repeats else args))
    if repeats:
        noun, plural = (f"{word} of {items[0].plural}" for word in ("list", "lists"))
    elif len({item.noun for item in items}) == 1:
        noun, plural = f"{len(items)} {items[0].plural}", f"lists of {len(items)} {items[0].plural}"
    else:
        noun = plural = f"[{', '.join(item.noun or 'value' for item in items)}]"
    moves = all(item.takes_keyframes for item in items)
    return ValueForm(noun, plural, (ListOf(items, repeats),), moves)


def _either(options: Sequence[Any]) -> ValueForm:
    forms = [form_of(option) for option in options]
    singles = [option for option in options if typing.get_origin(option) is not tuple]
    alone = [*forms, _either(singles)] if 1 < len(singles) < len(options) else forms
    nouns, lists = [], []
    for form in forms:
        # "length or 2 lengths" is shorter as "length or 2 of them".
        first = form.ways[0]
        if isinstance(first, ListOf) and all(item in alone for item in first.items):
            lists.append(f"{'a list' if first.repeats else len(first.items)} of them")
        else:
            nouns.append(form.noun)
    return ValueForm(
        _alternatives([*nouns, *lists]),
        _alternatives(form.plural for form in forms),
        tuple(way for form in forms for way in form.ways),
        any(form.takes_keyframes for form in forms),
    )


def _alternatives(words: Iterable[str]) -> str:
    *others, last = dict.fromkeys(words)
    if any(re.search(r", | (or|of|from|above) ", word) for word in others) or ", " in last:
        return "; ".join([*others, f"or {last}"]) if others else last
    return f"{', '.join(others)} or {last}" if others else last


def _limits(marks: Sequence[Any]) -> str:
    low = high = ""
    for mark in marks:
        if isinstance(mark, Range) and abs(mark.low) < _LARGEST_SAID:
            low = low or f"from {mark.low:.10g}"
        if isinstance(mark, Range) and abs(mark.high) < _LARGEST_SAID:
            high = f"to {mark.high:.10g}"
        if isinstance(mark, Above):
            low = f"above {mark.low:g}"
    if low.startswith("above") and high:
        high = f"and up {high}"
    return "".join(f" {word}" for word in (low, high) if word)
