"""Compares two files, or a sequence with another or with a movie, as `check` does."""

from collections.abc import Iterator
from pathlib import Path

from ...shaders.compiler.records import record
from ..base.errors import JobError
from ..check.comparison import Leeway, compare_files
from ..check.stills import differences_from_still
from ..images.movies.contents import contents_of, is_movie
from ..images.movies.pictures import Movie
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
        if is_movie((second if first.is_sequence else first).first):
            return _with_movie(first, second, leeway, frames)
        raise JobError(f"{sequence} is a sequence and {file} is one file; give two of a kind")
    if not first.is_sequence:
        if frames:
            raise JobError("--frames needs two sequences")
        return iter([_compared(first.first, second.first, None, leeway)])
    numbers = _chosen({*first.frames, *second.frames}, frames)
    return (_compared(first.at(frame), second.at(frame), frame, leeway) for frame in numbers)


def _with_movie(
    first: FileSet, second: FileSet, leeway: Leeway, frames: str | None
) -> Iterator[ComparedPair]:
    """The movie's first picture goes with the sequence's first frame."""
    file, sequence = (second, first) if first.is_sequence else (first, second)
    movie, start = Movie(contents_of(file.first)), sequence.frames[0]
    in_movie = range(start, start + len(movie.contents.times))

    def compared(frame: int) -> ComparedPair:
        number, still = frame - start, sequence.at(frame)
        if frame not in in_movie:
            differences = [f"{file.first} has no picture {number}"]
        elif not still.exists():
            differences = [f"{still} does not exist"]
        else:
            with any_size():
                differences = differences_from_still(movie, number, still, leeway, file is first)
        return ComparedPair(first.at(frame), second.at(frame), frame, not differences, differences)

    return map(compared, _chosen({*in_movie, *sequence.frames}, frames))


def _chosen(known: set[int], frames: str | None) -> list[int]:
    numbers = sorted(known)
    if frames and not (numbers := list(parse_frames(frames).among(numbers))):
        raise JobError(f"--frames: neither sequence has any of {frames}")
    return numbers


def _compared(a: Path, b: Path, frame: int | None, leeway: Leeway) -> ComparedPair:
    differences = [f"{path} does not exist" for path in (a, b) if not path.exists()]
    if not differences:
        with any_size():
            differences = compare_files(a, b, leeway).differences
    return ComparedPair(a, b, frame, not differences, differences)
