"""Levenberg-Marquardt with a Geman-McClure loss, on finite differences."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Residuals = Callable[[np.ndarray], np.ndarray]
Check = Callable[[np.ndarray], bool]

# A residual of this many medians has a quarter of the weight of a small one.
_LOSS_WIDTH = 8
# What float32 leaves of a residual of 0.
_ROUNDING = 1e-6
# A finite difference changes the residuals by at least this, to stand clear of rounding.
_LEAST_DIFFERENCE = 3e-4
_FIRST_STEP, _LONGEST_STEP = 1e-3, 32
_STEPS_ON_SAME_SLOPES = 4
# This share of the residuals that a number changes count in full.
_ORDINARY_SLOPES = 0.98
# A number is not determined if the others can undo all but this share of what it does.
_LEAST_OWN_SHARE = 2e-3


class Effort(NamedTuple):
    """When a descent ends, and how boldly it goes."""

    iterations: int
    # It has converged once a step gains less than this share of the loss.
    tolerance: float
    least_damping: float
    # A finite difference aims to change the residuals by this share of their size.
    stride: float
    # It has also converged once a step changes the residuals by less than this.
    least_change: float = _ROUNDING


class _Point(NamedTuple):
    """Some values, and what they give."""

    values: np.ndarray
    residuals: np.ndarray


class _Linearised:
    """The residuals near one point, as a weighted linear function of the values."""

    def __init__(self, slopes: np.ndarray, residuals: np.ndarray) -> None:
        self._affected = slopes.any(axis=0)
        own = residuals[self._affected].astype(np.float64)
        self.count = len(own)
        # The few residuals that one number changes must not all pass for outliers.
        self.width = max(loss_width(residuals[slope != 0]) for slope in slopes)
        self._roots = 1 / (1 + np.square(own / self.width))
        self.squares = float(np.square(own * self._roots).sum())
        self._roots /= _leverage(slopes)[self._affected]
        self._slopes = slopes[:, self._affected] * self._roots
        self.lengths = np.sqrt(np.einsum("ij,ij->i", self._slopes, self._slopes))
        self._slopes /= np.where(self.lengths > 0, self.lengths, 1)[:, np.newaxis]
        self.gram = self._slopes @ self._slopes.T

    def step(self, at: _Point, damping: float, bounds: np.ndarray) -> tuple[np.ndarray, float]:
        """With what it promises to gain. A number that presses on its bound stays there."""
        gradient = self._slopes @ (at.residuals[self._affected] * self._roots)
        is_held = np.where(gradient > 0, at.values <= bounds[0], at.values >= bounds[1])
        is_free = ~is_held & (self.lengths > 0)
        gram, gradient = self.gram[is_free][:, is_free], gradient[is_free]
        own = -np.linalg.solve(gram + damping * np.eye(len(gram)), gradient)
        step = np.zeros(len(at.values))
        step[is_free] = own / self.lengths[is_free]
        return step, float(-own @ (2 * gradient + gram @ own))


def _leverage(slopes: np.ndarray) -> np.ndarray:
    """For each residual: how many times steeper it is than nearly all others, or else 1.

    A pixel that jumps, as where a filter limits ringing, has a slope that holds for no step. At
    full weight, a few of them would keep every step short.
    """
    found = np.ones(slopes.shape[1], np.float32)
    for slope in map(np.abs, slopes):
        if slope.any():
            np.maximum(found, slope / np.quantile(slope[slope > 0], _ORDINARY_SLOPES), out=found)
    return found


def loss(residuals: np.ndarray, width: float) -> float:
    squares = np.square(residuals / width, dtype=np.float64)
    return float((squares / (1 + squares)).sum())


def loss_width(residuals: np.ndarray) -> float:
    typical = float(np.median(np.abs(residuals))) if len(residuals) else 0.0
    return max(_LOSS_WIDTH * typical, _ROUNDING)


class Solver:
    """Holds the best values so far, and what it has learnt of their steps."""

    def __init__(
        self, start: np.ndarray, is_whole: np.ndarray, allows: Check, keeps_pixels: Check
    ) -> None:
        self.values, self.iterations = start, 0
        self._is_whole, self._allows, self._keeps_pixels = is_whole, allows, keeps_pixels
        self._steps = _first_steps(start)
        self._last: _Linearised | None = None
        # The numbers that changed nothing at the start, and those that are kept as they are.
        self.were_idle = self.are_held = np.zeros(len(start), bool)

    def descend(self, residuals: Residuals, effort: Effort, advance: Callable[[], None]) -> bool:
        """Returns whether it has converged."""
        point, damping = _Point(self.values, residuals(self.values)), effort.least_damping
        self._bounds = np.full((2, len(self.values)), [[-np.inf], [np.inf]])
        for _ in range(effort.iterations):
            advance()
            self.iterations += 1
            indices = range(len(self.values))
            slopes = [self._slope(residuals, point.residuals, i, effort.stride) for i in indices]
            self._last = model = _Linearised(np.stack(slopes), point.residuals)
            if self.iterations == 1:
                self.were_idle = ~self.has_effect()
            enough = effort.tolerance * model.squares + effort.least_change**2 * model.count
            is_last = model.step(point, effort.least_damping, self._bounds)[1] <= enough
            while (better := self._walk(residuals, model, point, damping, enough)) is point:
                damping = max(damping * 10, 1e-5)
                if is_last or model.step(point, damping, self._bounds)[1] <= enough / 10:
                    return True
            point, self.values = better, better.values
            if is_last:
                return True
            damping = max(damping / 30, effort.least_damping)
        return False

    def _walk(
        self, residuals: Residuals, model: _Linearised, start: _Point, damping: float, enough: float
    ) -> _Point:
        """The best point of a few steps on the same slopes, which cost a render for each number.

        The first may go uphill: where a valley bends, the second comes back into it.
        """
        best, least, point = start, loss(start.residuals, model.width), start
        for number in range(_STEPS_ON_SAME_SLOPES):
            step, promise = model.step(point, damping, self._bounds)
            if not promise or (number and promise <= enough / 4):
                break
            if (values := self._within_bounds(point.values + step)) is None:
                break
            point = _Point(values, residuals(values))
            # What is not finite leaves a residual of 0, which would pass for a perfect fit.
            has_fewer = np.count_nonzero(point.residuals) < 0.95 * np.count_nonzero(start.residuals)
            if has_fewer and not self._keeps_pixels(values):
                break
            if (found := loss(point.residuals, model.width)) < least:
                best, least = point, found
            elif number:
                break
        return best

    def restart(self, chosen: np.ndarray, start: np.ndarray) -> None:
        """Those numbers go back to the start, if the others allow that."""
        if self._allows(values := np.where(chosen, start, self.values)):
            self.values = values
            self._steps = np.where(chosen, _first_steps(start), self._steps)

    def uncertainties(self) -> np.ndarray:
        """Standard errors, if the residuals are independent noise; infinite if not determined."""
        assert self._last
        model, count = self._last, len(self.values)
        inflation = np.abs(np.linalg.inv(model.gram + 1e-12 * np.eye(count)).diagonal())
        variance = model.squares / max(model.count - count, 1)
        errors = np.sqrt(inflation * variance) / np.maximum(model.lengths, 1e-30)
        return np.where(inflation < _LEAST_OWN_SHARE**-2, errors, np.inf)

    def has_effect(self) -> np.ndarray:
        assert self._last
        return self._last.lengths > 0

    def _moved(self, index: int, to: float) -> np.ndarray:
        values = self.values.copy()
        values[index] = to
        return values

    def _slope(
        self, residuals: Residuals, current: np.ndarray, index: int, stride: float
    ) -> np.ndarray:
        """Nothing tells a key's scale, so each step is set by what the last one did."""
        value, slope = self.values[index], np.zeros_like(current)
        longest: float = _LONGEST_STEP * max(abs(value), 1)
        for _ in range(0 if self.are_held[index] else 6):
            size = self._steps[index]
            size = max(round(size), 1) if self._is_whole[index] else size
            trials = (self._moved(index, value + step) for step in (size, -size))
            if (trial := next(filter(self._allows, trials), None)) is None:
                self._steps[index] = longest = size / 4
                continue
            change = residuals(trial) - current
            is_changed = np.abs(change) > _ROUNDING
            slope = np.where(is_changed, change, 0) / np.float32(trial[index] - value)
            factor = 16.0
            if is_changed.any():
                wanted = max(stride * _size_of(current[is_changed]), _LEAST_DIFFERENCE)
                factor = min(wanted / _root_mean_square(change[is_changed]), factor)
            self._steps[index] = min(size * factor, longest)
            if 0.1 < factor < 4 or self._steps[index] == size or self._is_whole[index]:
                break
        return slope

    def _within_bounds(self, wanted: np.ndarray) -> np.ndarray | None:
        """Bounds are found by bisection, when they are first met."""
        wanted = np.where(self._is_whole, np.round(wanted), wanted).clip(*self._bounds)
        if self._allows(wanted):
            return wanted
        for index, (good, bad) in enumerate(zip(self.values, wanted, strict=True)):
            if self._allows(self._moved(index, bad)):
                continue
            while abs(bad - good) > (1 if self._is_whole[index] else 1e-5 * max(abs(good), 1)):
                middle = _short_number_between(good, bad)
                is_allowed = self._allows(self._moved(index, middle))
                good, bad = (middle, bad) if is_allowed else (good, middle)
            self._bounds[int(bad > good), index] = good
        wanted = wanted.clip(*self._bounds)
        return wanted if self._allows(wanted) else None


def _first_steps(values: np.ndarray) -> np.ndarray:
    return _FIRST_STEP * np.maximum(np.abs(values), 1)


def _short_number_between(one: float, other: float) -> float:
    """Near their middle. Limits are round numbers, which a bisection thus meets exactly."""
    middle, digits = float(one + other) / 2, 0
    while not min(one, other) < round(middle, digits) < max(one, other):
        digits += 1
    return round(middle, digits)


def _size_of(residuals: np.ndarray) -> float:
    """Outliers must not lengthen a finite difference, or its slope is too rough for a valley."""
    return min(_root_mean_square(residuals), loss_width(residuals[residuals != 0]))


def _root_mean_square(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).mean(dtype=np.float64)))
