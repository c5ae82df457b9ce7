"""An output's `tile` and `mipmap`, and the defaults of a `.tx`."""

from dataclasses import replace

from ..base.errors import JobError, Problem
from ..images.header import TEXTURE, TIFF, Header
from ..images.metadata import WRAP_KEY
from ..job.output import Output
from ..picture.context import Context
from .losses import Original

_DEFAULT_TILE = 64, 64
_TIFF_STEP = 16


def has_mipmap(output: Output) -> bool:
    return output.extension == TEXTURE if output.mipmap is None else output.mipmap


def _tile_of(output: Output) -> tuple[int, int] | None:
    key, tile, extension = "tile" if output.tile else "mipmap", output.tile, output.extension
    if not (tile or output.mipmap or extension == TEXTURE):
        return None
    if extension not in ("exr", *TIFF):
        raise output.error(key, f".{extension} has no tiles; end the path in .exr, .tif or .tx")
    if tile is False:
        raise output.error("tile", "a mip-map and a .tx are always tiled; drop the key")
    if tile is None or tile is True:
        return _DEFAULT_TILE
    width, height = (tile, tile) if isinstance(tile, int) else tile
    if extension != "exr" and (width % _TIFF_STEP or height % _TIFF_STEP):
        raise output.error("tile", f"the sides of a TIFF's tiles are multiples of {_TIFF_STEP}")
    return width, height


def texture_depth(original: Original) -> int | str:
    """That of the first image. Not all renderers read a TIFF of half floats."""
    return "float" if original.is_float or original.bits > 16 else 16 if original.bits > 8 else 8


def as_texture(header: Header, output: Output, context: Context) -> Header:
    """With the tiles, and with what a renderer needs to know of a mip-map."""
    tile, mipmap = _tile_of(output), has_mipmap(output)
    is_texture = mipmap or header.extension == TEXTURE
    stated = output.metadata.values.get(WRAP_KEY, ("", ""))[1]
    if stated and not is_texture:
        message = "only a texture has wrap modes; set mipmap = true"
        raise JobError(Problem(message, output.metadata.places[WRAP_KEY]))
    if tile is None:
        return header
    if ids := [name for name, element in header.channels if element == "uint32"]:
        raise output.error(
            "tile" if output.tile else "mipmap",
            f"32-bit integers cannot be written in tiles; list the channels without {ids[0]}",
        )
    if not is_texture:
        return replace(header, tile=tile)
    # Only a picture that spans a wrapped canvas has no seam.
    wraps = context.spanned(header.window.size) if not output.split else (False, False)
    modes = stated or ",".join("periodic" if each else "black" for each in wraps)
    metadata = {name: each for name, each in header.metadata.items() if name != WRAP_KEY}
    return replace(header, tile=tile, mipmap=mipmap, wrap_modes=modes, metadata=metadata)
