"""Finds out whether two graphs have one form, looking only at the parts that they do not share."""

from collections.abc import Mapping, Sequence

from ..graph.terms import Term, anatomy


def counterparts(
    old_root: Term, new_root: Term, numbers: Mapping[Term, int], use_counts: Sequence[int]
) -> dict[Term, Term] | None:
    """For each term of the old graph that the new one lacks, the term in its place.

    None if the graphs differ in form, or in which terms they use twice, since a term that is used
    twice is computed once. `numbers` and `use_counts` are those of the old graph.
    """
    found: dict[Term, Term] = {}
    taken: set[Term] = set()
    visits: dict[Term, int] = {}
    pending = [] if old_root is new_root else [(old_root, new_root)]
    while pending:
        old, new = pending.pop()
        if old in found:
            if found[old] is not new:
                return None
            visits[old] += 1
            continue
        (old_form, old_inputs), (new_form, new_inputs) = anatomy(old), anatomy(new)
        if old_form != new_form or new in taken or new in numbers:
            return None
        found[old], visits[old] = new, 0 if old is old_root else 1
        taken.add(new)
        pending += [(a, b) for a, b in zip(old_inputs, new_inputs, strict=True) if a is not b]
    # With fewer visits, a part that the graphs share still uses the old term.
    if any(count != use_counts[numbers[old]] for old, count in visits.items()):
        return None
    return found
