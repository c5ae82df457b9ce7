"""The course of a fit: from coarse to fine, and then what can be said of the values."""

import copy
import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..base.errors import JobError, RenderError, device_errors
from ..base.limits import MAX_SIDE
from ..base.report import Observer
from ..images.settings import any_size
from ..run.devices import Devices, Recollection
from ..run.options import Options
from ..run.prepared import PreparedJob
from ..run.shots import JobSource, load_shots
from .problem import FitProblem, FitRequest
from .residuals import Scale, scales_for
from .solver import Effort, Solver, loss, loss_width
from .writing import writers_for

# Wide cells hide detail, so there the damping keeps what they cannot see from drifting.
_COARSE = Effort(iterations=10, tolerance=0.05, least_damping=1e-3, stride=0.7)
# And a change of less than this share of the picture's contrast is left to the finer ones.
_COARSE_CHANGE = 0.004
_FINE = Effort(iterations=50, tolerance=3e-3, least_damping=1e-6, stride=0.1)
# The result is far from the picture if it is typically off by this share of its contrast.
_FAR = 0.25
# One code of eight bits, below which nothing is said.
_CODE = 1 / 255
# A number is not determined if its standard error is above this share of max(1, value).
_MOST_UNCERTAINTY = 0.1
# If all are below this share on a sample of the rows, the other rows are not needed.
_SETTLED = 5e-4


@dataclass
class FitResult:
    """What `fit` has found; its fields are those of `--json`."""

    # By key path.
    values: dict[str, Any]
    error: float
    start_error: float
    converged: bool
    iterations: int
    # The paths of the keys that the picture does not determine.
    undetermined: list[str]
    # The space in which the pictures were compared.
    space: str
    files: list[Path] = field(default_factory=list)
    version: int = 1

    def assignments(self) -> list[str]:
        """As `--set` takes them."""
        return [f"{path}={json.dumps(value)}" for path, value in self.values.items()]


def fit_job(
    source: JobSource, request: FitRequest, options: Options, observer: Observer
) -> FitResult:
    """It writes nothing unless it has converged."""
    (shot,) = load_shots([source], options, default_path="array.npy")
    # In one tile, as far as memory allows, images stay decoded from one render to the next.
    options = replace(options, tile=options.tile or MAX_SIDE)
    with any_size(), device_errors():
        job = PreparedJob(shot, options, observer, Devices(), Recollection(), compiles_ahead=False)
        with closing(job):
            problem = FitProblem(job, shot, request, observer)
            writers = writers_for(request.write, problem, observer)
            is_job_written = any(path.suffix.lower() == ".toml" for path in request.write)
            if is_job_written and (options.overrides or options.variables):
                observer.notice("the job that is written will not hold what --set and --var give")
            values, result = _solved(problem, observer)
            try:
                for writer in writers if result.converged else ():
                    result.files.append(writer.write(values))
            except (JobError, RenderError):
                # The fit is not lost with its file.
                observer.notice(f"the fit has found {' '.join(result.assignments())}")
                raise
    return result


def _solved(problem: FitProblem, observer: Observer) -> tuple[np.ndarray, FitResult]:
    keys, scales = problem.keys, scales_for(problem.box.size)
    observer.started(1)
    start = problem.distance(problem.scene_with(keys.start, as_tracks=True), scales[-1])
    problem.check_overlap(start)
    keeps_pixels = partial(problem.keeps_pixels, start, scales[-1])
    solver = Solver(keys.start, keys.is_whole, problem.allows, keeps_pixels)
    has_converged = _descend(problem, solver, scales, observer)
    solver = _without_idle_moves(problem, solver, scales[-1])
    values = np.array([float(f"{value:z.7g}") for value in solver.values])
    values = values if problem.allows(values) else solver.values
    # Of the job as it would be written, since a key that moves may be rendered a little otherwise.
    end = problem.distance(problem.scene_with(values), scales[-1])
    if end.weight < start.weight / 2:
        observer.notice("with these values, most of the job's result is not finite")
        has_converged = False
    else:
        _tell_if_far(problem, solver.values, scales, observer)
    undetermined = _undetermined(problem, solver, observer)
    found = keys.values(values), end.error, start.error, has_converged, solver.iterations
    return values, FitResult(*found, undetermined, problem.space.name)


def _descend(
    problem: FitProblem, solver: Solver, scales: Sequence[Scale], observer: Observer
) -> bool:
    """Returns whether the finest scale has converged."""
    has_converged, start = False, solver.values
    coarse = _COARSE._replace(least_change=_COARSE_CHANGE * problem.contrast)
    for number, scale in enumerate(scales):
        residuals = partial(problem.residuals, scale=scale)
        if scales[number - 1].is_coarse and not scale.is_coarse:
            # Wide cells of a picture with nothing but fine detail can lead astray.
            before, after = residuals(start), residuals(solver.values)
            width = loss_width(before[before != 0])
            solver.values = start if loss(before, width) < loss(after, width) else solver.values
        advance = partial(observer.stepped, "scales", number, len(scales))
        descend = partial(solver.descend, residuals, coarse if scale.is_coarse else _FINE, advance)
        has_converged = descend()
        # While others were far off, a number may have strayed to where it changes nothing.
        if (is_lost := ~solver.has_effect() & (solver.values != start)).any():
            solver.restart(is_lost, start)
            has_converged = descend()
        observer.advanced(1 / len(scales))
        is_settled = (_relative_uncertainties(solver) < _SETTLED).all()
        if has_converged and is_settled and not scale.is_coarse:
            break
    observer.stepped("scales", len(scales), len(scales))
    return has_converged


def _without_idle_moves(problem: FitProblem, solver: Solver, scale: Scale) -> Solver:
    """A number that did nothing at the start may have moved only to make up for the others.

    The saturation of a grey plate does. If the fit is as good without that, it stays at its start.
    """
    start = problem.keys.start
    if not (has_moved := solver.were_idle & (solver.values != start)).any():
        return solver
    other, residuals = copy.copy(solver), partial(problem.residuals, scale=scale)
    other.restart(has_moved, start)
    other.are_held = has_moved
    has_converged = other.descend(residuals, _FINE, lambda: None)
    moved = residuals(solver.values)
    width = loss_width(moved[moved != 0])
    is_as_good = loss(residuals(other.values), width) <= 1.02 * loss(moved, width)
    return other if has_converged and is_as_good else solver


def _tell_if_far(
    problem: FitProblem, values: np.ndarray, scales: Sequence[Scale], observer: Observer
) -> None:
    """By the median, so that a bare margin or a logo does not count."""

    sparseness = scales[0].sparseness

    def typical(side: int) -> float:
        residuals = problem.residuals(values, Scale(side, sparseness))
        return float(np.median(np.abs(residuals[residuals != 0]))) if residuals.any() else 0.0

    side = scales[-1].side
    if (fine := typical(side)) > max(_FAR * problem.contrast, _CODE):
        observer.notice("the result is still far from the picture; start nearer, or free more keys")
    # Cells four times as wide leave a quarter of noise, and all of a wrong colour.
    elif (wide := typical(4 * max(side, sparseness))) > max(fine / 2, _CODE):
        observer.notice(
            f"the result is typically off by {wide:.2g}, and that is not noise; check the view and "
            "the spaces, mask what was made in another way, or free more keys"
        )


def _relative_uncertainties(solver: Solver) -> np.ndarray:
    return solver.uncertainties() / np.maximum(np.abs(solver.values), 1)


def _undetermined(problem: FitProblem, solver: Solver, observer: Observer) -> list[str]:
    owners, has_effect = np.array(problem.keys.owners), solver.has_effect()
    is_loose = _relative_uncertainties(solver) > _MOST_UNCERTAINTY
    paths = list(dict.fromkeys(owners[is_loose].tolist()))
    for path in paths:
        reason = "other values fit it as well"
        if not (has_effect | solver.are_held)[owners == path].any():
            reason = "it changes no pixel that is compared"
        observer.notice(f"the picture does not determine {path}: {reason}")
    return paths
