"""A frame's graph in the job's own terms, with the kernels that each part became."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TypedDict

from ..fills.registry import FILLS
from ..graph.nodes import Sampled, Stored
from ..graph.terms import Term
from ..job.layer import Layer
from ..language.decoder import keys_of
from ..language.paths import Pattern
from ..ops.registry import OPS
from ..picture.credits import Credit, Credits, inputs_of
from ..plan.bindings import Bindings


class FlowItem(TypedDict):
    """An entry of the plan's `graph`; see docs/planning.md."""

    id: int
    kind: str
    name: str
    key: str
    pictures: list[str]
    files: list[str]
    inputs: list[int]
    kernels: list[int]
    stored: bool


def flow_of(credits: Credits, bindings: Bindings) -> list[FlowItem]:
    """`bindings` are those of the graph that `credits` saw being built."""
    kernels_of: dict[Term, set[int]] = defaultdict(set)
    for number, launch in enumerate(bindings.template.launches, 1):
        for index in launch.computes:
            kernels_of[bindings.terms[index]].add(number)
    kernels: dict[Credit, set[int]] = defaultdict(set)
    inputs: dict[Credit, set[Credit]] = {}
    stored: set[Credit] = set()
    for term, credit in credits.makers.items():
        if term not in bindings.numbers:
            continue
        kernels[credit] |= kernels_of[term]
        inputs.setdefault(credit, set())
        for input, holder in inputs_of(term):
            if (maker := credits.makers[input]) is not credit:
                inputs[credit].add(maker)
                is_apart = kernels_of[term] and kernels_of[term].isdisjoint(kernels_of[input])
                if is_apart or isinstance(input, Stored) or isinstance(holder, Sampled):
                    stored.add(maker)
    _add_bypassed(inputs)
    ids = {credit: id for id, credit in enumerate((c for c in credits if c in inputs), 1)}
    names: dict[Credit | None, list[str]] = defaultdict(list)
    for credit in credits:
        if credit.role == "layer" and isinstance(credit.table, Layer) and credit.table.name:
            # A layer that adds nothing to its content is left out, and passes its name to that.
            names[credit if credit in ids else credit.given_by].append(credit.table.name)
    return [
        FlowItem(
            id=id,
            kind=credit.role,
            name=name_of(credit),
            key=credit.table.where.key,
            pictures=list(dict.fromkeys(names[credit])),
            files=list(_files_of(credit)),
            inputs=sorted(ids[input] for input in inputs[credit]),
            kernels=sorted(kernels[credit]),
            stored=credit in stored,
        )
        for credit, id in ids.items()
    ]


def _add_bypassed(inputs: dict[Credit, set[Credit]]) -> None:
    """Puts back in its chain an op that left no node, such as a transform merged into the next."""
    working: Mapping[Credit, object] = dict(inputs)
    for credit in working:
        link = credit
        while (before := link.given_by) and before not in working:
            inputs[link].add(before)
            inputs.setdefault(before, set())
            link = before
        if before and link is not credit:
            inputs[link].add(before)
            inputs[credit].discard(before)


def name_of(credit: Credit) -> str:
    table = credit.table
    if credit.role == "op":
        return OPS.name_of(type(table))
    if not isinstance(table, Layer):
        return credit.role
    if credit.role == "fill":
        return "resize" if table.target else FILLS.name_of(type(table.fill))
    return "layer" if table.blend == "normal" else f"layer, {table.blend}"


def _files_of(credit: Credit) -> Iterator[str]:
    table = credit.table
    if credit.role == "fill" and isinstance(table, Layer):
        table = table.fill
    for key in keys_of(type(table)):
        if isinstance(value := getattr(table, key), Pattern):
            yield str(value)
