"""What each output format can hold, and which writer it takes."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import OpenImageIO as oiio

from ...base.errors import JobError
from ...base.limits import MAX_SIDE
from ...color.icc import profile_of
from ...color.space import Space
from ...color.standards import NAMED
from ..codecs.exr_chunks import BLOCK_ROWS
from ..codecs.tools import Codecs
from ..header import RAW_PIXELS, Header, Writer
from . import png
from .exr import ExrWriter
from .general import TIFF, GeneralWriter
from .npy import NpyWriter
from .pillow import PillowWriter
from .raw import RawWriter


class FileFormat(NamedTuple):
    depths: tuple[int | str, ...]  # the first is the default
    alpha: bool = True
    # The first is the default. OpenImageIO would silently take an unknown name for its own default.
    compressions: tuple[str, ...] = ()
    # The rows that its writer holds at once; None for the whole picture.
    held_rows: int | None = None
    max_side: int = MAX_SIDE


_EXR_COMPRESSIONS = "zip none rle zips piz pxr24 b44 b44a dwaa dwab htj2k32 htj2k256 zstd lj2k"
_FORMATS = {
    "exr": FileFormat(("half", "float"), True, tuple(_EXR_COMPRESSIONS.split()), 32),
    "png": FileFormat((8, 16), True, png.COMPRESSIONS, 1),
    "npy": FileFormat(("float", "half", 8, 16), True, (), 0),
    "tif": FileFormat((8, 16, "half", "float"), True, ("zip", "none", "lzw", "packbits"), 32),
    "jpg": FileFormat((8,), False, ("jpeg",), None, 65500),
    "webp": FileFormat((8,), True, (), None, 16383),
    "dpx": FileFormat((10, 8, 12, 16), False),
    "hdr": FileFormat(("float",), False),
}
_JPEG = ("jpg", "jpeg", "jpe", "jif", "jfif", "jfi")
_FORMATS |= {"tiff": _FORMATS["tif"]} | dict.fromkeys(_JPEG, _FORMATS["jpg"])


def file_format(extension: str) -> FileFormat:
    if extension in _FORMATS:
        return _FORMATS[extension]
    writer = oiio.ImageOutput.create(f"x.{extension}") if extension.isalnum() else None
    if writer is None or writer.format_name() in ("null", "term", "openexr", "zfile"):
        oiio.geterror()
        raise JobError(f"cannot write .{extension} files; end the path in .exr, .png or .npy")
    return FileFormat((8,), bool(writer.supports("alpha")))


def is_tagged(extension: str, space: Space) -> bool:
    """Whether other programs will know the file's space, or need not."""
    if extension in ("exr", "npy") or space.kind == "raw" or space.standard == NAMED["srgb"]:
        return True
    if extension in (*TIFF, *_JPEG, "webp"):
        return profile_of(space) is not None
    return extension == "png" and bool(png.color_chunks(space))


def keeps_data(compression: str, channels: Sequence[tuple[str, str]]) -> bool:
    """Whether an EXR with this compression can be written with those channels unchanged."""
    name, elements = compression.partition(":")[0], {element for _, element in channels}
    if "uint32" in elements:
        return name in BLOCK_ROWS
    if name in ("dwaa", "dwab"):
        # DWA is lossy for what is named like a colour, whatever the layer.
        endings = {channel.rpartition(".")[2].lower() for channel, _ in channels}
        return not endings & {"r", "red", "g", "grn", "green", "b", "blu", "blue", "y", "by", "ry"}
    spoiled = {"pxr24": {"float32"}, "b44": {"float16"}, "b44a": {"float16"}, "lj2k": elements}
    return not elements & spoiled.get(name, set())


def writer_overhead(header: Header) -> int:
    """The bytes that writing takes, besides the rows handed over."""
    row = header.window.width * header.record.itemsize
    rows = file_format(header.extension).held_rows
    if header.extension == "png":
        rows = png.block_rows(header)
    elif (header.compression or "").startswith(("dwab", "htj2k256", "lj2k")):
        rows = 256
    if rows is None:
        return 2 * row * header.window.height
    return 3 * row * min(rows, header.window.height)


def open_writer(path: Path, header: Header, codecs: Codecs) -> Writer:
    if header.extension == RAW_PIXELS:
        return RawWriter(path)
    if header.extension == "png":
        return png.PngWriter(path, header, codecs)
    if header.extension in (*_JPEG, "webp"):
        return PillowWriter(path, header)
    if header.extension == "exr" and (header.compression or "").partition(":")[0] in BLOCK_ROWS:
        return ExrWriter(path, header, codecs)
    return NpyWriter(path, header) if header.extension == "npy" else GeneralWriter(path, header)
