"""What each output format can hold, and which writer it takes."""

from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple

import OpenImageIO as oiio

from ..color.space import Space
from ..color.standards import NAMED
from ..errors import JobError
from . import png
from .general import GeneralWriter
from .header import Header, Writer
from .npy import NpyWriter


class FileFormat(NamedTuple):
    depths: tuple[int | str, ...]  # the first is the default
    alpha: bool = True
    # The first is the default. OpenImageIO would silently take an unknown name for its own default.
    compressions: tuple[str, ...] = ()
    # The rows that its writer holds at once; None for the whole picture.
    held_rows: int | None = None


_EXR_COMPRESSIONS = "zip none rle zips piz pxr24 b44 b44a dwaa dwab htj2k32 htj2k256"
_FORMATS = {
    "exr": FileFormat(("half", "float"), True, tuple(_EXR_COMPRESSIONS.split()), 32),
    "png": FileFormat((8, 16), True, png.COMPRESSIONS, 1),
    "npy": FileFormat(("float", "half", 8, 16), True, (), 0),
    "tif": FileFormat((8, 16, "half", "float"), True, ("zip", "none", "lzw", "packbits"), 32),
    "jpg": FileFormat((8,), False, ("jpeg",), 16),
    "dpx": FileFormat((10, 8, 12, 16), False),
    "hdr": FileFormat(("float",), False),
}
_FORMATS |= {"tiff": _FORMATS["tif"], "jpeg": _FORMATS["jpg"]}


def file_format(extension: str) -> FileFormat:
    if extension in _FORMATS:
        return _FORMATS[extension]
    writer = oiio.ImageOutput.create(f"x.{extension}") if extension.isalnum() else None
    if writer is None or writer.format_name() in ("null", "term", "openexr"):
        oiio.geterror()
        raise JobError(f"cannot write .{extension} files; end the path in .exr, .png or .npy")
    return FileFormat((8,), bool(writer.supports("alpha")))


def is_tagged(extension: str, space: Space) -> bool:
    """Whether other programs will know the file's space, or need not."""
    if extension in ("exr", "npy") or space.kind == "raw" or space.standard == NAMED["srgb"]:
        return True
    return extension == "png" and bool(png.color_chunks(space))


def writer_overhead(header: Header) -> int:
    """The bytes that writing takes, besides the rows handed over."""
    row = header.window.width * header.layout.pixel_bytes
    rows = file_format(header.extension).held_rows
    if header.extension == "png":
        rows = -(-png.BLOCK_BYTES // row)
    elif (header.compression or "").startswith(("dwab", "htj2k256")):
        rows = 256
    if rows is None:
        return 2 * row * header.window.height
    return 3 * row * min(rows, header.window.height)


def open_writer(path: Path, header: Header, pool: Executor) -> Writer:
    if header.extension == "png":
        return png.PngWriter(path, header, pool)
    return NpyWriter(path, header) if header.extension == "npy" else GeneralWriter(path, header)
