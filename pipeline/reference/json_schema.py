"""The JSON Schema of a job.

A validator can point at a wrong key only if it knows which alternative was meant. So alternatives
are told apart with `if`, or by keywords that apply to one type alone, and not with `anyOf`.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..fills.registry import FILLS
from ..job.layer import Layer
from ..job.output import OutputPart
from ..job.schema import Settings
from ..language.decoder import Keyframed, keys_of
from ..language.values import Above, Range, Table
from ..ops.base import Op
from ..ops.registry import OPS
from ..picture.keys import Mask
from .entries import all_entries
from .forms import AnyNumber, AnyText, KeysOf, ListOf, NamesOf, OneOf, Truth, ValueForm
from .keys import DescribedKey, described_keys, summary_of, without_links

Schema = dict[str, Any]
# A string with a variable in it may stand for any value.
_VARIABLE = r"\{"
# Nothing passes it. With `false` in its place, taplo would mark every line of the table.
_UNKNOWN = {"not": {"title": "unknown key"}}


def schema_text() -> str:
    return json.dumps(job_schema(), indent=1) + "\n"


def job_schema() -> Schema:
    tables = [entry.table for entry in all_entries() if entry.table is not Settings]
    tables.append(Keyframed)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A tensor-render job",
        "type": "object",
        **_closed(Settings),
        "definitions": {table.__name__: _definition(table) for table in tables},
    }


def _definition(table: type[Table]) -> Schema:
    if table is Op:
        return _op()
    if table is Layer:
        return _layer()
    if table in (Mask, OutputPart):
        # With no `picture`, it is a layer's table, among whose keys a mask's own may stand.
        inline = _layer(described_keys(Mask)[1:]) if table is Mask else _reference(Layer)
        return {"if": {"required": ["picture"]}, "then": _closed(table), "else": inline}
    if table in OPS.values() or table in FILLS.values():
        return {"properties": _properties(described_keys(table))}
    return _closed(table)


def _reference(table: type[Table]) -> Schema:
    return {"$ref": f"#/definitions/{table.__name__}"}


def _closed(table: type[Table]) -> Schema:
    """No key is required, since a preset, an include or `--set` may give it."""
    return {"properties": _properties(described_keys(table)), "additionalProperties": _UNKNOWN}


def _only(names: Iterable[str]) -> Schema:
    return {"properties": {name: {} for name in names}, "additionalProperties": _UNKNOWN}


def _op() -> Schema:
    choice = _value(ValueForm("", "", (OneOf(tuple(OPS)),)))
    cases = []
    for name, op in OPS.items():
        required = [key for key, field in keys_of(op).items() if field.required]
        rules = _only(["op", *keys_of(op)]) | {"required": required, "allOf": [_reference(op)]}
        cases.append(_when("op", _loosely([name]), rules))
    properties = _hints(OPS) | {"op": choice | {"description": _summaries(OPS)}}
    return {"required": ["op"], "properties": properties, "allOf": cases}


def _layer(more: Sequence[DescribedKey] = ()) -> Schema:
    own, hints = _properties([*described_keys(Layer), *more]), _hints(FILLS)
    own["fill"]["description"] += f"\n\n{_summaries(FILLS)}"
    cases = [_when("fill", "^@", _only(own))]
    for name, fill in FILLS.items():
        rules = _only([*own, *keys_of(fill)]) | {"allOf": [_reference(fill)]}
        cases.append(_when("fill", _loosely([name]), rules))
    # It also holds with no `fill`, which a preset may give.
    is_unknown = {"properties": {"fill": {"pattern": f"^[^@]*{_VARIABLE}"}}}
    cases.append({"if": is_unknown, "then": _only([*own, *hints])})
    return {"properties": hints | own, "allOf": cases}


def _when(key: str, pattern: str, rules: Schema) -> Schema:
    condition = {"required": [key], "properties": {key: {"type": "string", "pattern": pattern}}}
    return {"if": condition, "then": rules}


def _summaries(kinds: Mapping[str, type[Table]]) -> str:
    return "\n".join(f"- `{name}`: {without_links(summary_of(kinds[name]))}" for name in kinds)


def _hints(kinds: Mapping[str, type[Table]]) -> Schema:
    """The keys of all the kinds, unchecked, for editors whose completion does not follow `if`."""
    users: dict[str, dict[str, list[str]]] = {}
    for name, kind in kinds.items():
        for key in described_keys(kind):
            users.setdefault(key.name, {}).setdefault(without_links(key.help), []).append(name)
    return {
        key: {"description": "\n".join(f"- {', '.join(helps[help])}: {help}" for help in helps)}
        for key, helps in users.items()
    }


def _properties(keys: Iterable[DescribedKey]) -> Schema:
    properties = {}
    for key in keys:
        properties[key.name] = {"description": without_links(key.help), **_value(key.form)}
        if key.default is not None:
            properties[key.name]["default"] = key.default
    return properties


def _value(form: ValueForm) -> Schema:
    if not form.ways:
        return {}
    ways = [*form.ways, *([KeysOf(Keyframed)] if form.takes_keyframes else [])]
    choices = [value for way in ways if isinstance(way, OneOf) for value in way.values]
    patterns = [_VARIABLE, *(way.pattern for way in ways if isinstance(way, AnyText))]
    by_type: dict[str, list[Schema]] = {"string": [_string(patterns, choices)]}
    if numbers := [choice for choice in choices if isinstance(choice, int)]:
        by_type["number"] = [{"if": {"type": "number"}, "then": {"enum": numbers}}]
    for way in ways:
        if not isinstance(way, AnyText | OneOf):
            kind, rules = _typed(way)
            if rules not in by_type.setdefault(kind, []):
                by_type[kind].append(rules)
    parts = [
        found[0] if len(found) == 1 else {"if": {"type": kind}, "then": {"anyOf": found}}
        for kind, found in by_type.items()
        if {} not in found
    ]
    if choices:
        # It always holds. Editors offer what it lists.
        parts.append({"anyOf": [{"enum": choices}, {}]})
    return {"type": list(by_type)} | ({"allOf": parts} if parts else {})


def _string(patterns: Sequence[str], choices: Sequence[str | int]) -> Schema:
    if "" in patterns:
        return {}
    if not choices:
        return {"pattern": "|".join(patterns)}
    is_known = {"pattern": "|".join([*patterns, _loosely(map(str, choices))])}
    return {"if": is_known, "else": {"enum": list(choices)}}


def _loosely(names: Iterable[str]) -> str:
    """A pattern for these in any letter case, and with `_` or nothing for a `-`."""

    def either_case(letter: str) -> str:
        if letter in "-_":
            return "[-_]?"
        return f"[{letter.lower()}{letter.upper()}]" if letter.isalpha() else re.escape(letter)

    return f"^({'|'.join(''.join(map(either_case, name)) for name in names)})$"


def _typed(way: AnyNumber | Truth | ListOf | NamesOf | KeysOf) -> tuple[str, Schema]:
    """Its JSON type, and keywords that say nothing of any other type."""
    match way:
        case AnyNumber(is_whole, marks):
            rules: Schema = {"multipleOf": 1} if is_whole else {}
            for mark in marks:
                if isinstance(mark, Range):
                    rules |= {"minimum": mark.low, "maximum": mark.high}
                elif isinstance(mark, Above):
                    rules["exclusiveMinimum"] = mark.low
            return "number", rules
        case Truth():
            return "boolean", {}
        case ListOf(items, repeats):
            if repeats:
                return "array", {"items": _value(items[0])}
            each = _value(items[0]) if len(set(items)) == 1 else list(map(_value, items))
            return "array", {"items": each, "minItems": len(items), "maxItems": len(items)}
        case NamesOf(value):
            return "object", {"additionalProperties": _value(value)}
        case KeysOf(table):
            return "object", _reference(table)
