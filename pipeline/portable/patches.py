"""Drops the tests of a pixel's place that a render keeps only so that frames share kernels."""

from dataclasses import fields, replace
from typing import Any, TypeGuard

from ..graph.makers import framed
from ..graph.nodes import Node, Patched
from ..graph.terms import Term, anatomy


def is_needless_patch(term: Term) -> TypeGuard[Patched]:
    """Whether it leaves nothing of its base to be seen."""
    return type(term) is Patched and term.patch.window.covers(term.window)


def without_needless_patches(root: Node) -> Node:
    done: dict[Term, Any] = {}

    def renewed(value: Any) -> Any:
        if isinstance(value, Term):
            return done.get(value, value)
        return tuple(map(renewed, value)) if type(value) is tuple else value

    # A loop rather than recursion, since a graph may be thousands deep.
    pending: list[Term] = [root]
    while pending:
        inputs = anatomy(pending[-1]).inputs
        if waiting := [each for each in inputs if each not in done]:
            pending += waiting
        elif (term := pending.pop()) in done:
            continue
        elif is_needless_patch(term):
            done[term] = framed(done[term.patch], term.window)
        elif all(done[each] is each for each in inputs):
            done[term] = term
        else:
            values = {field.name: renewed(getattr(term, field.name)) for field in fields(term)}
            done[term] = replace(term, **values)
    result: Node = done[root]
    return result
