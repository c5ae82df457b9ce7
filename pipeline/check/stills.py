"""Compares a movie's picture with a still, as R'G'B' codes."""

from pathlib import Path

import numpy as np

from ..base.errors import RenderError
from ..base.region import Region
from ..images.movies.pictures import Movie
from .comparison import Leeway, failing_pixels
from .parts import FilePart, open_parts


def differences_from_still(
    movie: Movie, number: int, still: Path, leeway: Leeway, is_movie_first: bool
) -> list[str]:
    """Headers are left out, as the two kinds of file have little of theirs in common."""
    try:
        picture = _as_part(movie, number)
        with open_parts(still) as parts:
            old, new = (picture, parts[0]) if is_movie_first else (parts[0], picture)
            if old.window != new.window:
                return [f"the data window was {old.window} and is {new.window}"]
            differences = []
            if set(old.channels) != set(new.channels):
                names = (", ".join(part.channels) for part in (old, new))
                differences.append("the channels were {} and are {}".format(*names))
            pixels = failing_pixels(old, new, leeway)
            return [*differences, str(pixels)] if pixels else differences
    except RenderError as error:
        return [str(error)]


def _as_part(movie: Movie, number: int) -> FilePart:
    coding, picture = movie.contents.coding, movie.picture(number)
    names, window = "RGBA" if coding.has_alpha else "RGB", Region.of_size(*coding.size)

    def read(first: int, end: int) -> dict[str, np.ndarray]:
        codes = picture.rows(first, end)
        rows = codes / np.float32(np.iinfo(codes.dtype).max)
        return {name: rows[..., i] for i, name in enumerate(names)}

    return FilePart("0", window, window, dict.fromkeys(names, f"{coding.bits}-bit"), {}, read)
