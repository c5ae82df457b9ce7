"""Turns a job's raw tables into typed ones, for one frame.

Variables and keyframes are resolved here, so fills and ops see plain values. A class's annotations
are its schema. A class that needs more has `parse(raw)`, or `from_job(raw, decoder, where)`.
If it takes text with the variables still in it, it has `from_text(text, decoder, where)`.
"""

import contextlib
import math
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from ..base.errors import JobError, Problem, Problems, Where, located, suggestion
from ..base.text import plain
from .clock import Clock
from .easing import parse_ease
from .keyframes import Keyframe, mean_between, value_at
from .paths import Pattern
from .source import Section, toml_value
from .values import Above, Averaged, Fixed, Range, Table, is_number
from .variables import VARYING, Namespace, Untyped, Verbatim, substitute

T = TypeVar("T", bound=Table)
# By a place and a way to decode it: the type, what is written there, and its value.
Constants = dict[tuple[Where, str], tuple[Any, Any, Any]]


@cache
def keys_of(cls: type[Table]) -> dict[str, msgspec.structs.FieldInfo]:
    return {f.name: f for f in msgspec.structs.fields(cls) if f.name not in ("where", "animated")}


def _shown(raw: Any) -> str:
    if isinstance(raw, dict | list):
        return "a table" if isinstance(raw, dict) else f"a list of {len(raw)}"
    return str(raw).lower() if isinstance(raw, bool) else repr(raw)[:60]


@dataclass
class Decoder:
    """Decodes values under one set of variables."""

    namespace: Namespace = field(default_factory=lambda: Namespace({}))
    clock: Clock = field(default_factory=Clock)
    # The job's own named op lists.
    presets: Mapping[str, Any] = field(default_factory=dict)
    # The values that read nothing that varies. They are decoded only once.
    constants: Constants = field(default_factory=dict)
    # For the keys of fills and ops that hold a layer's table.
    layer_class: Any = None
    # The op lists that are being decoded, outermost first.
    open_presets: list[str] = field(default_factory=list)

    def under(self, namespace: Namespace) -> "Decoder":
        return Decoder(
            namespace, self.clock, self.presets, self.constants, self.layer_class, self.open_presets
        )

    def apart_at(self, frame: int) -> "Decoder":
        """For another frame. It may be used later, and on any thread."""
        namespace = self.namespace.apart().at(frame)
        return Decoder(namespace, self.clock, self.presets, self.constants, self.layer_class)

    def _has_read_frame(self, since: int) -> bool:
        return "frame" in self.namespace.read[since:]

    def table(
        self, cls: type[T], raw: Any, where: Where, also: Sequence[str] = (), **given: Any
    ) -> T:
        """`also` names keys that someone else reads."""
        section = self.section(raw, where)
        keys, problems, animated = keys_of(cls), Problems(), set()
        missed = [key for key in keys if key not in section and key not in given]
        for key, value in section.items():
            if key in keys and key not in given:
                before = len(self.namespace.read)
                try:
                    given[key] = self.value(keys[key].type, value, section.place(key))
                except JobError as error:
                    problems.found += error.problems
                if self._has_read_frame(before):
                    animated.add(key)
            elif key not in keys and key not in also:
                hint = suggestion(key, [*keys, *also])
                missed = [other for other in missed if hint != f"did you mean {other}?"]
                known = "" if hint.endswith("?") else "unknown key; "
                problems.add(known + hint, section.place(key))
        for key in missed:
            if keys[key].required:
                problems.add(f"{key} is required", section.where)
        problems.raise_any()
        with located(section.where):
            return cls(**given, where=section.where, animated=frozenset(animated))

    def section(self, raw: Any, where: Where) -> Section:
        if not isinstance(raw, Section):
            raise JobError(Problem(f"expected a table, not {_shown(raw)}", where))
        return raw

    def choice(self, names: Sequence[str], raw: Any, where: Where) -> str:
        with located(where):
            return str(self._literal(names, self.value(str, raw, where)))

    def value(self, type: Any, raw: Any, where: Where) -> Any:
        try:
            return self._once(self._value, type, raw, where)
        except JobError:
            with located(where):
                raise

    def _once(
        self, decode: Callable[[Any, Any, Where], Any], type: Any, raw: Any, where: Where
    ) -> Any:
        known = self.constants.get(key := (where, decode.__name__))
        if known and known[0] is type and known[1] is raw:
            return known[2]
        before = len(self.namespace.read)
        value = decode(type, raw, where)
        if VARYING.isdisjoint(self.namespace.read[before:]):
            self.constants[key] = type, raw, value
        return value

    def _value(self, type: Any, raw: Any, where: Where) -> Any:
        declared, (type, marks, options) = type, unwrapped(type)
        if isinstance(raw, str) and options and _takes_paths(options[-1]):
            # A path is substituted in its own way, so it needs the text as it was written.
            for option in options[:-1]:
                with contextlib.suppress(JobError):
                    return self._value(option, raw, where)
            type = options[-1]
        if isinstance(raw, str) and hasattr(type, "from_text"):
            return type.from_text(raw, self, where)
        if type is Pattern:
            if not isinstance(raw, str):
                raise JobError(f"expected a path, not {_shown(raw)}")
            return Pattern.parse(raw, self.namespace, self.clock)
        before = len(self.namespace.read)
        if isinstance(raw, str):
            raw = substitute(raw, self.namespace)
        if isinstance(raw, Untyped) and type is not str:
            raw = _typed(raw)
        if isinstance(raw, dict) and "keys" in raw and typing.get_origin(type) is not dict:
            if Fixed in marks:
                raise JobError("this sets a size, so it cannot be keyframed")
            return _clamped(self._keyframed(declared, raw, where), marks)
        value = self._either(options, raw, where) if options else self._plain(type, raw, where)
        if Fixed in marks and self._has_read_frame(before):
            raise JobError("this sets a size, so it cannot change from frame to frame")
        return _checked(value, marks)

    def _either(self, options: Sequence[Any], raw: Any, where: Where) -> Any:
        errors = []
        for option in options:
            try:
                return self._value(option, Verbatim(raw) if isinstance(raw, str) else raw, where)
            except JobError as error:
                errors.append(error)
        # The complaint that says most comes from an option of the right shape.
        complaints = list(zip(options, errors, strict=True))
        for option, complaint in reversed(complaints) if _holds_picture(raw) else complaints:
            origin = typing.get_origin(unwrapped(option)[0])
            if (origin is tuple) == isinstance(raw, list) and option is not bool:
                raise complaint
        raise errors[0]

    def _plain(self, type: Any, raw: Any, where: Where) -> Any:
        origin, args = typing.get_origin(type), typing.get_args(type)
        if origin is Literal:
            return self._literal(args, raw)
        if origin is tuple:
            return self._tuple(args, raw, where)
        if origin is dict:
            section = self.section(raw, where)
            return {key: self.value(args[1], v, section.place(key)) for key, v in section.items()}
        if type is Any:
            return raw
        if hasattr(type, "from_job"):
            return type.from_job(raw, self, where)
        if hasattr(type, "parse"):
            return type.parse(self._inner(raw) if isinstance(raw, list) else raw)
        if issubclass(type, Table):
            return self.table(type, raw, where)
        return _scalar(type, raw)

    def _inner(self, items: list[Any]) -> list[Any]:
        """A colour's numbers may be variables."""
        found = [substitute(i, self.namespace) if isinstance(i, str) else i for i in items]
        return [_typed(item) if isinstance(item, Untyped) else item for item in found]

    def _literal(self, choices: Sequence[Any], raw: Any) -> Any:
        for choice in choices:
            if plain(str(choice)) == plain(str(raw)):
                return choice
        hint = suggestion(str(raw), map(str, choices))
        raise JobError(f"{_shown(raw)} is not known: {hint}")

    def _tuple(self, types: Sequence[Any], raw: Any, where: Where) -> tuple[Any, ...]:
        any_length = types[-1] is Ellipsis
        if not isinstance(raw, list) or not (any_length or len(raw) == len(types)):
            wanted = "a list" if any_length else f"a list of {len(types)}"
            raise JobError(f"expected {wanted}, not {_shown(raw)}")
        problems, items = Problems(), []
        for i, item in enumerate(raw):
            with problems.gathering():
                items.append(self.value(types[0 if any_length else i], item, where.child(i)))
        problems.raise_any()
        return tuple(items)

    def _keyframed(self, type: Any, raw: Any, where: Where) -> Any:
        keys = self._once(self._keyframes, type, raw, where)
        if "frame" not in self.namespace.values:
            raise JobError("this cannot be keyframed")
        frame = self.namespace.value("frame")
        if Averaged in unwrapped(type)[1]:
            return mean_between(keys, self.clock.first, frame)
        return value_at(keys, frame)

    def _keyframes(self, type: Any, raw: Any, where: Where) -> list[Keyframe]:
        table = self.table(Keyframed, raw, where)
        if not table.keys or any(len(key) not in (2, 3) for key in table.keys):
            raise table.error("keys", "expected [[time, value], ...]")
        keys = []
        for i, key in enumerate(self.value(Any, raw["keys"], where)):
            place = where.child("keys").child(i)
            with located(place):
                time = self._inner(key[:1])[0]
                ease = parse_ease(self.value(str, key[2], place) if key[2:] else table.ease)
                keys.append(
                    Keyframe(self.clock.frame_at(time), self.value(type, key[1], place), ease)
                )
        return keys


class Keyframed(Table, frozen=True):
    """A keyframed value, as it is written."""

    keys: tuple[tuple[Any, ...], ...]
    ease: str = "linear"


@cache
def unwrapped(type: Any) -> tuple[Any, tuple[Any, ...], tuple[Any, ...]]:
    """The type without None and annotations, the annotations, and its options if it is a union."""
    if typing.get_origin(type) is Annotated:
        inner, marks, options = unwrapped(type.__origin__)
        return inner, (*marks, *type.__metadata__), options
    if typing.get_origin(type) in (types.UnionType, typing.Union):
        options = tuple(arg for arg in typing.get_args(type) if arg is not types.NoneType)
        return unwrapped(options[0]) if len(options) == 1 else (type, (), options)
    return type, (), ()


def _takes_paths(type: Any) -> bool:
    """Such a type comes last in a union."""
    return type is Pattern or hasattr(type, "from_text")


def _holds_picture(raw: Any) -> bool:
    """Whether it is, or lists, a layer's table or a name. Their types come last in a union."""
    if isinstance(raw, list):
        return any(map(_holds_picture, raw))
    return "keys" not in raw if isinstance(raw, dict) else isinstance(raw, str) and raw[:1] == "@"


def _typed(text: str) -> Any:
    literal = text.literal() if isinstance(text, Untyped) else text
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(literal)
    if isinstance(value := toml_value(literal), bool | list):
        return value
    return Verbatim(text)


def _scalar(type: Any, raw: Any) -> Any:
    if type is str and (isinstance(raw, str) or is_number(raw)):
        return str(raw)
    if type is bool and isinstance(raw, bool):
        return raw
    if type in (int, float) and is_number(raw) and (type is float or raw == math.floor(raw)):
        return type(raw)
    wanted = {str: "text", bool: "true or false", int: "a whole number", float: "a finite number"}
    quoted = type is not str and isinstance(raw, str) and not isinstance(_typed(raw), str)
    hint = "; drop the quotes" if quoted else ""
    raise JobError(f"expected {wanted[type]}, not {_shown(raw)}{hint}")


def _checked(value: Any, marks: Sequence[Any]) -> Any:
    for mark in marks:
        if isinstance(mark, Range) and not mark.low <= value <= mark.high:
            limit = f"at least {mark.low}" if value < mark.low else f"at most {mark.high}"
            raise JobError(f"must be {limit}, not {value}")
        if isinstance(mark, Above) and not value > mark.low:
            raise JobError(f"must be above {mark.low}, not {value}")
    return value


def _clamped(value: Any, marks: Sequence[Any]) -> Any:
    """An ease may overshoot its keys."""
    for mark in marks:
        if isinstance(mark, Range):
            value = type(value)(min(max(value, mark.low), mark.high))
        if isinstance(mark, Above):
            value = max(value, mark.low + 1e-6)
    return value
