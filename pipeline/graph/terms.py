"""What every part of a graph has: a form, inputs, and a digest.

A term's form is all that decides which kernels compute it. Two frames whose graphs have one form
share a template, and differ only in their bound fields. A field is part of the form, and of the
digest, unless its class says otherwise, so a new field can cost time but not give a wrong picture.
"""

import dataclasses
from collections.abc import Iterator
from functools import cache
from typing import Any, ClassVar, NamedTuple

import xxhash

from ...shaders.compiler.records import record

# The digest of a picture that is not the one asked for, or whose pixels are not known.
NO_DIGEST = ""
_ANATOMY, _DIGEST = "_anatomy", "_digest"


@record(eq=False, repr=False)
class Term:
    """A part of a graph. It never changes, and is equal only to itself."""

    # The fields that a template takes anew from each frame. They hold no terms.
    bound: ClassVar[tuple[str, ...]] = ()
    # The fields that shape no pixel, or that follow from the others.
    incidental: ClassVar[tuple[str, ...]] = ()

    def contents(self) -> tuple[Any, ...] | None:
        """What the digest is taken of: plain data, and terms. None gives `NO_DIGEST`."""
        return tuple(_values(self, self.incidental))

    def traits(self) -> object:
        """What its bound fields add to its form all the same."""
        return None

    def binds_as(self, other: Any) -> bool:
        """Whether another term of its form has the same bound fields."""
        return all(getattr(self, name) == getattr(other, name) for name in self.bound)


class Anatomy(NamedTuple):
    """A term's own form, in which each of its inputs is a blank, and those inputs."""

    form: list[object]
    inputs: list[Term]


@cache
def _fields(kind: type, left_out: tuple[str, ...]) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if field.name not in left_out]


def _values(term: Term, left_out: tuple[str, ...]) -> list[Any]:
    kind: type = type(term)
    return [getattr(term, name) for name in _fields(kind, left_out)]


def anatomy(term: Term) -> Anatomy:
    found: Anatomy | None = vars(term).get(_ANATOMY)
    if found is None:
        found = Anatomy([type(term), term.traits()], [])
        _dissect(_values(term, term.bound), *found)
        vars(term)[_ANATOMY] = found
    return found


def _dissect(values: Any, form: list[object], inputs: list[Term]) -> None:
    for value in values:
        if isinstance(value, Term):
            form.append(Term)
            inputs.append(value)
        elif type(value) is tuple:
            form.append((len(value),))
            _dissect(value, form, inputs)
        else:
            # To Python, 1, 1.0 and True are equal. To a kernel they are not.
            form.append((type(value), value))


def walk(root: Term) -> Iterator[Term]:
    """Each term of the graph, once."""
    seen, pending = {root}, [root]
    while pending:
        term = pending.pop()
        yield term
        for input in anatomy(term).inputs:
            if input not in seen:
                seen.add(input)
                pending.append(input)


def digest_of(root: Term) -> str:
    """Each term keeps its own, so a part that lasts from frame to frame costs nothing again."""
    # A loop rather than recursion, since a graph may be thousands deep.
    pending = [root]
    while pending:
        term = pending[-1]
        if _DIGEST not in vars(term):
            inputs = anatomy(term).inputs
            waiting = [input for input in inputs if _DIGEST not in vars(input)]
            if waiting:
                pending += waiting
                continue
            vars(term)[_DIGEST] = _own_digest(term, inputs)
        pending.pop()
    return str(vars(root)[_DIGEST])


def _own_digest(term: Term, inputs: list[Term]) -> str:
    contents = term.contents()
    if contents is None or NO_DIGEST in [vars(input)[_DIGEST] for input in inputs]:
        return NO_DIGEST
    return xxhash.xxh3_128_hexdigest(f"{type(term).__name__}{_spelled(contents)}".encode())


def _spelled(values: tuple[Any, ...]) -> str:
    words = []
    for value in values:
        if isinstance(value, Term):
            words.append(vars(value)[_DIGEST])
        elif isinstance(value, tuple):
            words.append(_spelled(value))
        elif isinstance(value, float):
            # Enough for a float32, and short of the digits in which machines differ.
            words.append(f"{value:.8e}")
        else:
            words.append(ascii(value))
    return f"({','.join(words)})"
