"""Compares one file with its golden."""

import filecmp
import itertools
from collections.abc import Generator, Sequence
from contextlib import closing
from numbers import Real
from pathlib import Path
from typing import NamedTuple

from ...shaders.compiler.records import record
from ..base.arguments import expect
from ..base.errors import JobError, RenderError
from ..images.movies.contents import is_movie
from .animations import animation_frames, is_animation
from .difference import DifferencePicture
from .headers import header_differences
from .movies import movie_frames
from .parts import FilePart, open_parts
from .pixels import PixelDifference, compare_pixels


@record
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


_Frames = Generator[FilePart, None, None]


class Comparison(NamedTuple):
    """How a file differs from its golden. It passes if there are no differences."""

    differences: list[str]
    # Of the part whose pixels differ most.
    picture: DifferencePicture | None = None


def compare_files(golden: Path, new: Path, leeway: Leeway) -> Comparison:
    try:
        if filecmp.cmp(golden, new, shallow=False):
            return Comparison([])
        if is_movie(golden) != is_movie(new):
            return Comparison(["only one of them is a movie"])
        if is_movie(golden):
            return _compare_films(movie_frames(golden), movie_frames(new), leeway)
        if is_animation(golden) or is_animation(new):
            return _compare_films(animation_frames(golden), animation_frames(new), leeway)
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
            if pixels := failing_pixels(old, part, leeway):
                found.append(str(pixels))
                if worst is None or pixels.largest > worst.largest:
                    worst = pixels
            found += _level_differences(old, part, leeway) if not pixels else ()
            prefix = f"part {old.name}: " if len(before) > 1 else ""
            differences += [prefix + text for text in found]
    return Comparison(differences, worst.picture if worst else None)


def _level_differences(old: FilePart, new: FilePart, leeway: Leeway) -> list[str]:
    """The first level that differs stands for those made from it."""
    if len(old.levels) != len(new.levels):
        return [f"it had {len(old.levels) + 1} mip levels and has {len(new.levels) + 1}"]
    for number, pair in enumerate(zip(old.levels, new.levels, strict=True), 1):
        if pixels := failing_pixels(*pair, leeway):
            return [f"in mip level {number}, {pixels}"]
    return []


def failing_pixels(old: FilePart, new: FilePart, leeway: Leeway) -> PixelDifference | None:
    if old.window != new.window:
        return None
    pixels = compare_pixels(old, new, leeway.tolerance)
    return pixels if pixels.mismatched or pixels.beyond > leeway.outliers else None


def _compare_films(before: _Frames, after: _Frames, leeway: Leeway) -> Comparison:
    """Of the frames that differ, the worst is described."""
    differences: list[str] = []
    worst: PixelDifference | None = None
    old_count = new_count = failing = worst_place = 0
    with closing(before), closing(after):
        for place, (old, frame) in enumerate(itertools.zip_longest(before, after)):
            old_count += old is not None
            new_count += frame is not None
            if old is None or frame is None:
                continue
            if place == 0:
                differences += header_differences(old, frame, leeway.ignore)
            if pixels := failing_pixels(old, frame, leeway):
                failing += 1
                if worst is None or pixels.largest > worst.largest:
                    worst, worst_place = pixels, place
    if old_count != new_count:
        differences.append(f"it had {old_count} frames and has {new_count}")
    if worst:
        which = f"in frame {worst_place}, counted from 0"
        differences.append(f"{failing} of {new_count} frames differ; {which}, {worst}")
    return Comparison(differences, worst.picture if worst else None)
