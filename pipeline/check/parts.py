"""A file as it is stored: every part, channel and attribute, with no colour management."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..base.errors import RenderError
from ..base.region import Region
from ..images.metadata import TIMECODE_KEY, as_text
from ..images.read.npy import parsing_header
from ..images.read.opening import first_line, open_input
from ..images.read.tags import find_tags
from ..images.stamp import is_stamp
from ..images.timecode import timecode_text

ID_TYPE = "32-bit integer"
_TYPES = {"uint": ID_TYPE, "uint32": ID_TYPE, "float16": "half", "float32": "float"}
_TYPES |= {"uint8": "8-bit", "uint16": "16-bit"}
# Not in the file: the library's own reading of it, which changes with its version.
_DERIVED = ("oiio:", "openexr:chunkcount", "iccprofile:")
# The bits of a timecode's first word that hold its hours, minutes, seconds and frames.
_TIMECODE_DIGITS = 0x3F7F7F3F


class FilePart(NamedTuple):
    """One picture in a file, with its header."""

    name: str
    window: Region
    display: Region
    # Each one's type, by name: "half", "float", "8-bit" and so on, or `ID_TYPE`.
    channels: dict[str, str]
    attributes: dict[str, Any]
    # Rows from and to, by channel: IDs as they are, and the rest as float32 with codes from 0 to 1.
    read: Callable[[int, int], dict[str, np.ndarray]]
    # The smaller levels of its mip-map.
    levels: "tuple[FilePart, ...]" = ()


@contextmanager
def open_parts(path: Path) -> Iterator[list[FilePart]]:
    if path.suffix.lower() == ".npy":
        yield [_tensor(path)]
        return
    if path.suffix.lower() == ".safetensors":
        yield [_latent(path)]
        return
    file = open_input(path)
    try:
        parts: list[FilePart] = []
        try:
            while file.seek_subimage(len(parts), 0):
                levels = [_part(path, file, len(parts), 0)]
                while file.seek_subimage(len(parts), len(levels)):
                    levels.append(_part(path, file, len(parts), len(levels)))
                parts.append(levels[0]._replace(levels=tuple(levels[1:])))
            file.geterror()
        except (OSError, zlib.error, UnicodeDecodeError) as error:
            raise RenderError(f"cannot read {path}: {error}") from None
        yield parts
    finally:
        file.close()


def _part(path: Path, file: Any, index: int, level: int) -> FilePart:
    spec = file.spec(index, level)
    if spec.deep or spec.depth > 1:
        raise RenderError(f"cannot read {path}: it is a deep or volume image")
    bits = spec.get_int_attribute("oiio:BitsPerSample")
    channels = {}
    for i, name in enumerate(as_text(tuple(spec.channelnames))):
        type = str(spec.channelformat(i))
        is_packed = bits and type in ("uint8", "uint16")
        channels[name] = f"{bits}-bit" if is_packed else _TYPES.get(type, type)
    return FilePart(
        spec.get_string_attribute("oiio:subimagename") or str(index),
        Region.of_size(spec.width, spec.height, spec.x, spec.y),
        Region.of_size(spec.full_width, spec.full_height, spec.full_x, spec.full_y),
        channels,
        _attributes(path, str(file.format_name()), spec),
        partial(_rows, path, file, (index, level), spec, channels),
    )


def _attributes(path: Path, format: str, spec: Any) -> dict[str, Any]:
    found = {
        as_text(attribute.name): as_text(attribute.value)
        for attribute in spec.extra_attribs
        if not attribute.name.lower().startswith(_DERIVED) and not is_stamp(attribute.value)
    }
    if isinstance(words := found.get(TIMECODE_KEY), tuple):
        flags, user = words
        flags &= ~_TIMECODE_DIGITS
        more = f" (flags {flags:x}, user {user:x})" if flags or user else ""
        found[TIMECODE_KEY] = timecode_text(words) + more
    if format == "png":
        # The library drops some of these chunks, and makes others up.
        found |= {f"colour tag {tag[0]}": tag[1] for tag in find_tags(path, format, spec)}
    if spec.tile_width:
        found["the size of tiles"] = f"{spec.tile_width}x{spec.tile_height}"
    if spec.alpha_channel >= 0:
        is_straight = spec.get_int_attribute("oiio:UnassociatedAlpha")
        found["alpha"] = "straight" if is_straight else "premultiplied"
    return found | {"format": format}


def _rows(
    path: Path,
    file: Any,
    place: tuple[int, int],
    spec: Any,
    channels: dict[str, str],
    first: int,
    end: int,
) -> dict[str, np.ndarray]:
    """`place` is the part and the level."""
    start, stop = first, end
    if step := spec.tile_height:
        start -= (first - spec.y) % step
        stop = min(end + (spec.y - end) % step, spec.y + spec.height)

    def decode(low: int, high: int, type: str) -> np.ndarray:
        if step:
            across = (spec.x, spec.x + spec.width)
            pixels = file.read_tiles(*place, *across, start, stop, 0, 1, low, high, type)
        else:
            pixels = file.read_scanlines(*place, start, stop, 0, low, high, type)
        if (message := file.geterror()) or pixels is None:
            raise RenderError(f"cannot read {path}: {first_line(message)}")
        return np.reshape(pixels, (stop - start, spec.width, -1))[first - start : end - start]

    floats = decode(0, spec.nchannels, "float")
    return {
        name: decode(i, i + 1, "uint")[..., 0] if type == ID_TYPE else floats[..., i]
        for i, (name, type) in enumerate(channels.items())
    }


def _latent(path: Path) -> FilePart:
    from ..diffusion.latent_files import read_latent

    latent = read_latent(path)
    window, names = Region.of_size(*latent.shape[:0:-1]), list(map(str, range(len(latent))))

    def read(first: int, end: int) -> dict[str, np.ndarray]:
        return dict(zip(names, latent[:, first:end], strict=True))

    return FilePart("0", window, window, dict.fromkeys(names, "float"), {}, read)


def _tensor(path: Path) -> FilePart:
    def mapped() -> np.ndarray:
        try:
            with parsing_header:
                array = np.load(path, mmap_mode="r")
        except (OSError, ValueError, EOFError):
            raise RenderError(f"cannot read {path}: it is not a whole NumPy array") from None
        # An output has a batch axis, which other programs' arrays may lack.
        return np.atleast_3d(array)[np.newaxis] if array.ndim in (2, 3) else array

    shape, element = (array := mapped()).shape, array.dtype.name
    if len(shape) != 4 or shape[0] != 1 or not array.size:
        raise RenderError(f"cannot read {path}: its shape, {shape}, is not that of one picture")
    if element not in _TYPES:
        raise RenderError(f"cannot read {path}: it holds {element}")
    # Nothing says where the channels are. Where 3 or 4 do not give them away, they are the fewer.
    axis = 2 if min((3, 1), key=lambda i: 0 if shape[i] in (3, 4) else shape[i]) == 3 else 0
    height, width, count = np.moveaxis(array[0], axis, 2).shape
    names = list("RGBA"[:count] if count in (3, 4) else map(str, range(count)))
    top = {"uint8": 255, "uint16": 65535}.get(element, 1)

    def read(first: int, end: int) -> dict[str, np.ndarray]:
        # Mapped anew, so that the pages of earlier bands are let go.
        rows = np.moveaxis(mapped()[0], axis, 2)[first:end].astype(np.float32) / top
        return {name: rows[..., i] for i, name in enumerate(names)}

    window = Region.of_size(width, height)
    return FilePart(
        "0", window, window, dict.fromkeys(names, _TYPES[element]), {"shape": shape}, read
    )
