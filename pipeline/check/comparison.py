"""Compares one file with its golden."""

import filecmp
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import NamedTuple

from ..base.arguments import expect
from ..base.errors import JobError, RenderError
from .difference import DifferencePicture
from .headers import header_differences
from .parts import open_parts
from .pixels import PixelDifference, compare_pixels


@dataclass(frozen=True)
class Leeway:
    """How far a file may be from its golden and still pass."""

    # Relative to max(1, value), where an integer file's top code is 1. None goes by the depth.
    tolerance: float | None = None
    # How many pixels of a picture may be past the tolerance.
    outliers: int = 0
    # Patterns of attributes that are not compared.
    ignore: Sequence[str] = ()

    def __post_init__(self) -> None:
        expect("tolerance", self.tolerance, Real | None, "a number")
        expect("outliers", self.outliers, Real, "a number")
        # No error is greater than NaN, so that would pass every picture.
        if self.tolerance is not None and not self.tolerance >= 0:
            raise JobError(f"--tolerance: expected a number from 0 up, not {self.tolerance}")


class Comparison(NamedTuple):
    """How a file differs from its golden. It passes if there are no differences."""

    differences: list[str]
    # Of the part whose pixels differ most.
    picture: DifferencePicture | None = None


def compare_files(golden: Path, new: Path, leeway: Leeway) -> Comparison:
    try:
        if filecmp.cmp(golden, new, shallow=False):
            return Comparison([])
        return _compare_parts(golden, new, leeway)
    except OSError as error:
        return Comparison([f"cannot read {error.filename or golden}: {error.strerror}"])
    except RenderError as error:
        return Comparison([str(error)])


def _compare_parts(golden: Path, new: Path, leeway: Leeway) -> Comparison:
    differences: list[str] = []
    worst: PixelDifference | None = None
    with open_parts(golden) as before, open_parts(new) as after:
        names = [", ".join(part.name for part in parts) for parts in (before, after)]
        if len(before) != len(after) or names[0] != names[1]:
            differences.append("the parts were {} and are {}".format(*names))
        for old, part in zip(before, after, strict=False):
            found = list(header_differences(old, part, leeway.ignore))
            if old.window == part.window:
                pixels = compare_pixels(old, part, leeway.tolerance)
                if pixels.mismatched or pixels.beyond > leeway.outliers:
                    found.append(str(pixels))
                    if worst is None or pixels.largest > worst.largest:
                        worst = pixels
            prefix = f"part {old.name}: " if len(before) > 1 else ""
            differences += [prefix + text for text in found]
    return Comparison(differences, worst.picture if worst else None)
