"""Checks what an output asks of an animation or a sheet: the films that hold a still's pixels."""

from dataclasses import replace

from ..images.header import Film, Header
from ..images.write.animations import FASTEST, SLOWEST
from ..images.write.formats import FileFormat
from ..job.output import Output
from ..picture.context import Context
from .movies import film_rate


def as_film(header: Header, output: Output, format: FileFormat, context: Context) -> Header:
    """The header of one of its frames."""
    if output.grid:
        frame = map(min, header.window.size, output.split or header.window.size)
        width, height = (side * count for side, count in zip(frame, output.grid, strict=True))
        if max(width, height) > format.max_side:
            limit = f".{output.extension} holds at most {format.max_side} pixels a side"
            raise output.error("grid", f"this gives {width}x{height}, and {limit}")
        if header.mipmap or header.tile:
            raise output.error("grid", "a sheet cannot have tiles or a mip-map; convert it after")
    return replace(header, film=Film(film_rate(context.clock.fps), grid=output.grid))


def check_frame_count(film: Film, output: Output, count: int) -> None:
    if film.grid and count > film.grid[0] * film.grid[1]:
        columns, rows = film.grid
        remedy = f"[{columns}, {-(-count // columns)}] would hold them"
        raise output.error("grid", f"{count} frames do not fit {columns * rows} cells; {remedy}")
    if film.grid or film.codec or count < 2:
        return
    if not SLOWEST <= film.rate <= (fastest := FASTEST[output.extension]):
        message = f"an animated .{output.extension} takes an fps of {SLOWEST} to {fastest}"
        raise output.error("path", message)
