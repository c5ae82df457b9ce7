"""Frozen dataclasses that are quick to define.

`dataclass(frozen=True)` compiles six methods for each class, which came to a sixth of a small job.
A record compiles only `__init__`, and shares the code of the rest. It is a dataclass in all else,
so `field`, `fields` and `replace` work. That it never changes is enforced by mypy alone.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform, overload

Class = TypeVar("Class", bound=type)


@overload
def record(cls: Class, /) -> Class: ...
@overload
def record(
    *, eq: bool = True, repr: bool = True, kw_only: bool = False
) -> Callable[[Class], Class]: ...


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: Any = None, /, *, eq: bool = True, repr: bool = True, kw_only: bool = False) -> Any:
    """The options are those of `dataclass`."""

    def define(cls: Any) -> Any:
        dataclass(cls, eq=False, repr=False, kw_only=kw_only)
        methods = (_comparing(cls) if eq else {}) | ({"__repr__": _text} if repr else {})
        for name, method in methods.items():
            if vars(cls).get(name) is None:
                setattr(cls, name, method)
        return cls

    return define if cls is None else define(cls)


def _comparing(cls: Any) -> dict[str, Callable[..., Any]]:
    names = [each.name for each in fields(cls) if each.compare]
    if len(names) == 1:
        # For one name, attrgetter gives no tuple, and a NaN would then differ from itself.
        names *= 2
    values = attrgetter(*names) if names else lambda instance: ()

    def equals(self: Any, other: Any) -> Any:
        return values(self) == values(other) if type(other) is type(self) else NotImplemented

    return {"__eq__": equals, "__hash__": lambda self: hash(values(self))}


def _text(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
