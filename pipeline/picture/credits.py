"""Which of a job's tables made each node. A render keeps none of this.

Only `plan` and `adjoint` ask.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Literal

from ..base.errors import located
from ..graph.nodes import Node, Packed, Sheet
from ..graph.terms import Term, anatomy
from ..language.values import Table
from .picture import Picture

Role = Literal["fill", "op", "layer", "composite", "output"]
# The terms that stand for pixels. Others, such as numbers, may be shared by chance.
Work = Node | Sheet | Packed


@dataclass(eq=False)
class Credit:
    """One use of a table."""

    role: Role
    # Empty for a composite.
    table: Table
    # The maker of the picture that it was given, even if it then read none of that one's nodes.
    given_by: "Credit | None" = None


class Credits:
    """Is told of each result as it is built, and gives it the nodes that no earlier one has."""

    def __init__(self, is_kept: bool = True) -> None:
        self._is_kept = is_kept
        self.makers: dict[Term, Credit] = {}
        # By an op's result: its input, and what takes weights from the one to the other.
        self.adjoints: dict[Node, tuple[Node, Callable[[Node], Node]]] = {}
        # In the order in which they were built.
        self._credits: dict[Hashable, Credit] = {}

    def __iter__(self) -> Iterator[Credit]:
        return iter(self._credits.values())

    def note(
        self, role: Role, table: Table, result: Picture | Packed, given: Picture | None = None
    ) -> None:
        if self._is_kept:
            self._award(self._credit(object(), role, table, given), result)

    def note_layer(
        self, layer: Table, viewport: int, result: Picture, given: Picture, *more: Sheet
    ) -> None:
        """However a layer is used in a viewport, it has one credit."""
        if self._is_kept:
            credit = self._credit((layer.where, viewport), "layer", layer, given)
            self._award(credit, result, *more)

    def inherit(self, node: Node, replaced: Node) -> None:
        if replaced in self.makers:
            self.makers[node] = self.makers[replaced]

    def note_adjoint(
        self, op: Table, before: Node, after: Node, adjoint: Callable[[Node], Node]
    ) -> None:
        if self._is_kept and after is not before:
            self.adjoints[after] = before, located(op.where)(adjoint)

    def _credit(self, key: Hashable, role: Role, table: Table, given: Picture | None) -> Credit:
        credit = self._credits.setdefault(key, Credit(role, table))
        if given and self.makers.get(given.node, credit) is not credit:
            credit.given_by = self.makers[given.node]
        return credit

    def _award(self, credit: Credit, result: Picture | Packed, *more: Sheet) -> None:
        pending: list[Term] = [*more]
        if isinstance(result, Picture):
            pending += result.node, *(extra.node for extra in result.extras)
        else:
            pending.append(result)
        while pending:
            if (term := pending.pop()) not in self.makers:
                self.makers[term] = credit
                pending += (input for input, _ in inputs_of(term))


NO_CREDITS = Credits(is_kept=False)


def inputs_of(term: Term) -> Iterator[tuple[Term, Term]]:
    """The nearest terms under it that stand for pixels, each with the term that holds it."""
    pending, seen = [term], set[Term]()
    while pending:
        holder = pending.pop()
        for input in anatomy(holder).inputs:
            if isinstance(input, Work):
                yield input, holder
            elif input not in seen:
                seen.add(input)
                pending.append(input)
