"""Compares one file with its golden."""

import filecmp
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..base.errors import RenderError
from .difference import DifferencePicture
from .headers import header_differences
from .parts import open_parts
from .pixels import PixelDifference, compare_pixels


class Leeway(NamedTuple):
    # Relative to max(1, value), where an integer file's top code is 1. None goes by the depth.
    tolerance: float | None = None
    # How many pixels of a picture may be past the tolerance.
    outliers: int = 0
    # Patterns of attributes that are not compared.
    ignore: Sequence[str] = ()


class Comparison(NamedTuple):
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
                    worst = worst if worst and worst.largest >= pixels.largest else pixels
            differences += [f"part {old.name}: " * (len(before) > 1) + text for text in found]
    return Comparison(differences, worst.picture if worst else None)
