"""Shortens a run of colour steps without changing what it does."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..graph.makers import affine
from ..graph.nodes import Affine, Conversion, Step

# Told of each rewrite, for `plan`.
Log = Callable[[str], None]
# Well below what float32 resolves, and well above the error of a matrix times its inverse.
_IDENTITY_TOLERANCE = 1e-9


def rewrite(steps: Sequence[Step], log: Log) -> list[Step]:
    return _fold_matrices(list(_expanded(_cancel_conversions(steps, log))), log)


def _is_identity(step: Step) -> bool:
    if not isinstance(step, Affine):
        return False
    return bool(np.abs(step.rows - np.eye(3, 4)).max() < _IDENTITY_TOLERANCE)


def _cancel_conversions(steps: Sequence[Step], log: Log) -> list[Step]:
    kept: list[Step] = []
    for step in steps:
        last = kept[-1] if kept else None
        if _is_identity(step):
            log(f"dropped {step.label}, an identity")
        elif isinstance(step, Conversion) and isinstance(last, Conversion) and last.undone_by(step):
            log(f"cancelled {kept.pop().label} and {step.label}")
        elif isinstance(last, Affine) and isinstance(step, Affine):
            kept[-1:] = _fold_matrices([kept[-1], step], log)
        else:
            kept.append(step)
    return kept


def _expanded(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield from step.steps if isinstance(step, Conversion) else (step,)


def _fold_matrices(steps: Sequence[Step], log: Log) -> list[Step]:
    kept: list[Step] = []
    for step in steps:
        first = kept[-1] if kept else None
        if isinstance(first, Affine) and isinstance(step, Affine):
            labels = dict.fromkeys((*kept.pop().label.split(" + "), step.label))
            if step.label not in first.label:
                log(f"folded {first.label} and {step.label} into one matrix")
            product = np.array(step.rows) @ np.vstack([first.rows, (0, 0, 0, 1)])
            step = affine(" + ".join(labels), product)
        if _is_identity(step):
            log(f"dropped {step.label}, an identity")
        else:
            kept.append(step)
    return kept
