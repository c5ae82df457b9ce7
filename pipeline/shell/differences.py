"""Compares two files, or two sequences frame by frame, as `check` does."""

from collections.abc import Iterator
from pathlib import Path

from ...shaders.compiler.records import record
from ..base.errors import JobError
from ..check.comparison import Leeway, compare_files
from ..images.settings import any_size
from ..language.frames import parse_frames
from .paths import FileSet


@record
class ComparedPair:
    """Two files, and how the second differs from the first."""

    a: Path
    b: Path
    frame: int | None
    same: bool
    differences: list[str]


def compare_paths(a: str, b: str, leeway: Leeway, frames: str | None) -> Iterator[ComparedPair]:
    """The paths are checked at once, and each pair is compared when it is asked for."""
    first, second = FileSet(a), FileSet(b)
    if first.is_sequence != second.is_sequence:
        sequence, file = (a, b) if first.is_sequence else (b, a)
        raise JobError(f"{sequence} is a sequence and {file} is one file; give two of a kind")
    if not first.is_sequence:
        if frames:
            raise JobError("--frames needs two sequences")
        return iter([_compared(first.first, second.first, None, leeway)])
    numbers = sorted({*first.frames, *second.frames})
    if frames and not (numbers := list(parse_frames(frames).among(numbers))):
        raise JobError(f"--frames: neither sequence has any of {frames}")
    return (_compared(first.at(frame), second.at(frame), frame, leeway) for frame in numbers)


def _compared(a: Path, b: Path, frame: int | None, leeway: Leeway) -> ComparedPair:
    differences = [f"{path} does not exist" for path in (a, b) if not path.exists()]
    if not differences:
        with any_size():
            differences = compare_files(a, b, leeway).differences
    return ComparedPair(a, b, frame, not differences, differences)
