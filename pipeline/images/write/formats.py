"""What each output format can hold, and which writer it takes."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from ...base.errors import JobError
from ...base.limits import MAX_SIDE
from ...base.temporary import scratch_file
from ...color.standards import NAMED
from ..codecs.exr_chunks import BLOCK_ROWS
from ..codecs.tools import Codecs
from ..conventions import CONVENTIONS, convention_of
from ..header import (
    JPEG_2000,
    JXL_CURVES,
    LATENT_EXTENSION,
    RAW_PIXELS,
    TEXTURE,
    TIFF,
    TIFF_ALIASES,
    FilmWriter,
    Header,
    Writer,
)
from ..movies.catalog import CODECS, CONTAINERS
from ..settings import oiio
from . import png
from .multipart import MultiPartWriter


class FileFormat(NamedTuple):
    """What one kind of output file can hold."""

    # OpenImageIO's name for it, which is the key to its convention.
    name: str
    depths: tuple[int | str, ...] = (8,)  # the first is the default
    alpha: bool = True
    # The first is the default. OpenImageIO would silently take an unknown name for its own default.
    compressions: tuple[str, ...] = ()
    # The rows that its writer holds at once; None for the whole picture.
    held_rows: int | None = None
    max_side: int = MAX_SIDE
    pixel_aspect: bool = False
    # Whether it has a field of its own for each, which an input's fills unasked.
    timecode: bool = False
    reel: bool = False
    # Whether it takes `quality`.
    lossy: bool = False

    def holds(self, count: int) -> bool:
        """Whether it can have that many channels."""
        if self.name in ("openexr", "npy") or count == 3:
            return True
        return self.alpha if count == 4 else self.name in _GREY.get(count, ())

    def is_straight(self, depth: int | str) -> bool:
        """Whether it keeps alpha straight, unless the output says otherwise."""
        if self.name == "tiff" and isinstance(depth, str):
            return False
        return convention_of(self.name).alpha == "straight"


# The formats that are written as grey, and as grey with alpha.
_GREY = {1: ("png", "tiff", "jpeg", "jpegxl", "jpeg2000", "pnm"), 2: ("png", "tiff")}
_EXR = ("zip", "none", "rle", "zips", "piz", "pxr24", "b44", "b44a", "dwaa", "dwab")
# These need a newer OpenImageIO than the oldest that we run on.
_NEWER_EXR = ("htj2k32", "htj2k256", "zstd", "lj2k")
_TIFF = ("zip", "none", "lzw", "packbits")
_JPEG = ("jpg", "jpeg", "jpe", "jif", "jfif", "jfi")
# An estimate of what each writer of animations holds, for each pixel of a frame.
_ANIMATION_BYTES = {"gif": 16, "apng": 32, "webp": 32, "avif": 300}
_SRGB_CURVE = 13
_ALL_DEPTHS = (8, 16, "half", "float")
# Each format under its extensions, of which the first is the usual one.
_FORMATS = {
    ("exr",): FileFormat(
        "openexr", ("half", "float"), True, _EXR + _NEWER_EXR, 32, pixel_aspect=True, timecode=True
    ),
    ("png",): FileFormat("png", (8, 16), True, png.COMPRESSIONS, 1, pixel_aspect=True),
    ("npy",): FileFormat("npy", ("float", "half", 8, 16), held_rows=0),
    (TEXTURE,): FileFormat("tiff", _ALL_DEPTHS, True, _TIFF, 32, pixel_aspect=True),
    ("tif", "tiff"): FileFormat("tiff", _ALL_DEPTHS, True, _TIFF, 32, pixel_aspect=True),
    _JPEG: FileFormat(
        "jpeg", (8,), False, ("jpeg",), max_side=65500, pixel_aspect=True, lossy=True
    ),
    ("webp",): FileFormat("webp", max_side=16383, lossy=True),
    ("avif",): FileFormat("avif", max_side=16384, lossy=True),
    ("apng",): FileFormat("png", (8, 16), True, png.COMPRESSIONS, 1, pixel_aspect=True),
    ("dpx",): FileFormat("dpx", (10, 8, 12, 16), False, pixel_aspect=True, timecode=True),
    ("jxl",): FileFormat("jpegxl", _ALL_DEPTHS, lossy=True),
    JPEG_2000: FileFormat("jpeg2000"),
    ("hdr", "rgbe"): FileFormat("hdr", ("float",), False),
    ("tga", "tpic"): FileFormat("targa", max_side=65535, pixel_aspect=True),
    ("bmp", "dib"): FileFormat("bmp"),
    ("gif",): FileFormat("gif", alpha=False, max_side=32768),
    ("ico",): FileFormat("ico", max_side=256),
    ("ppm", "pnm", "pgm", "pbm"): FileFormat("pnm", (8, 16), False),
    ("pfm",): FileFormat("pnm", ("float",), False),
    ("sgi", "rgb", "rgba", "bw", "int", "inta"): FileFormat("sgi", (8, 16), max_side=65535),
    ("rla",): FileFormat("rla", (8, 16), max_side=32767, pixel_aspect=True),
    ("fits",): FileFormat("fits"),
    TIFF_ALIASES: FileFormat("tiff", pixel_aspect=True),
}
_BY_EXTENSION = {name: format for names, format in _FORMATS.items() for name in names}
# Of the formats that OpenImageIO has a writer for, these are not files or are not sound.
_REFUSED = ("null", "term", "zfile", "iff")


def file_format(extension: str) -> FileFormat:
    if extension in _BY_EXTENSION and _has_writer(extension):
        return _BY_EXTENSION[extension]
    if unlisted := _unlisted_format(extension):
        return unlisted
    stills = (names[0] for names in _FORMATS if _has_writer(names[0]))
    choices = ", ".join(f".{name}" for name in (*stills, *CONTAINERS))
    what = f".{extension} files" if extension else "a file with no extension"
    raise JobError(f"cannot write {what}; end the path in one of {choices}")


def movie_format(extension: str, codec: str) -> FileFormat:
    depths, alpha = CODECS[codec].depths, CODECS[codec].alpha != "never"
    has_pixel_aspect = CONTAINERS[extension].has_pixel_aspect
    return FileFormat(codec, depths, alpha, pixel_aspect=has_pixel_aspect, timecode=True, reel=True)


def _library_writer(extension: str) -> Any:
    writer = oiio.ImageOutput.create(f"x.{extension}") if extension.isalnum() else None
    oiio.geterror()
    return writer


def _has_writer(extension: str) -> bool:
    """Not every build of OpenImageIO has JPEG XL."""
    return extension != "jxl" or _library_writer(extension) is not None


def _unlisted_format(extension: str) -> FileFormat | None:
    """One that only another build of OpenImageIO writes, such as HEIF."""
    writer = _library_writer(extension) if extension.isascii() else None
    if writer is None or writer.format_name() in (*_REFUSED, *CONVENTIONS):
        return None
    return FileFormat(writer.format_name(), alpha=bool(writer.supports("alpha")))


def can_compress(compression: str) -> bool:
    """Whether the installed OpenImageIO has this compression. If not, it would write zip."""
    return compression not in _NEWER_EXR or _writes_exr_with(compression)


@cache
def _writes_exr_with(compression: str) -> bool:
    image = oiio.ImageBuf(oiio.ImageSpec(1, 1, 3, "half"))
    image.specmod()["compression"] = compression
    # Its room is taken first, so that a full disk is not mistaken for a missing compression.
    with scratch_file("trial.exr", bytes(1 << 12)) as path:
        if not image.write(str(path)):
            image.geterror()
            return False
        from ..read.opening import open_input

        with closing(open_input(path)) as file:
            return bool(file.spec().get_string_attribute("compression") == compression)


def is_tagged(header: Header) -> bool:
    """Whether other programs will know the file's space, or need not."""
    extension, space = header.extension, header.space
    if extension in CONTAINERS and space.kind != "raw":
        tags = space.standard.cicp if space.standard else None
        # MXF has no label for sRGB's curve.
        return tags is not None and (extension != "mxf" or tags[1] != _SRGB_CURVE)
    if extension in ("exr", "npy") or space.kind == "raw" or space.standard == NAMED["srgb"]:
        return True
    if extension in ("hdr", "rgbe", "pfm"):
        return space.standard == NAMED["linear"]
    cicp = space.standard.cicp if space.standard else None
    if extension == "jxl" and cicp and cicp[1] in JXL_CURVES:
        return True
    if extension in (*TIFF, *_JPEG, "webp", "avif", "jxl"):
        from .general import embedded_profile_of

        return embedded_profile_of(header) is not None
    return extension in ("png", "apng") and bool(png.color_chunks(space))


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
    if header.extension == LATENT_EXTENSION:
        return 0
    if header.film and header.film.codec:
        return CODECS[header.film.codec].bytes_a_pixel * header.window.area
    if header.film and header.film.grid:
        from .sheet import sheet_header

        cells = header.film.grid[0] * header.window.area * header.pixel_bytes
        return cells + writer_overhead(sheet_header(header))
    if header.film:
        return _ANIMATION_BYTES[header.extension] * header.window.area
    if header.tile:
        from .tiled import tiled_overhead

        return tiled_overhead(header)
    row = header.window.width * header.pixel_bytes
    rows = file_format(header.extension).held_rows
    if header.extension == "png":
        rows = png.block_rows(header)
    elif header.extension == "dpx" and header.bits == 10:
        rows = 1
    elif header.extension in _JPEG:
        from . import jpeg

        rows = jpeg.strip_rows(header)
    elif (header.compression or "").startswith(("dwab", "htj2k256", "lj2k")):
        rows = 256
    if rows is None:
        return 2 * row * header.window.height
    return 3 * row * min(rows, header.window.height)


def is_plain_exr(header: Header) -> bool:
    """Whether it is one that `ExrWriter` writes."""
    compression = (header.compression or "").partition(":")[0]
    return header.extension == "exr" and compression in BLOCK_ROWS and not header.tile


def open_writer(path: Path, header: Header, codecs: Codecs) -> Writer:
    open_one = partial(_open_one_part, codecs=codecs)
    return MultiPartWriter(path, header, open_one) if header.part else open_one(path, header)


def _open_one_part(path: Path, header: Header, codecs: Codecs) -> Writer:
    """A writer is imported only for a job that needs it."""
    if header.extension == RAW_PIXELS:
        from .raw import RawWriter

        return RawWriter(path)
    if header.extension == LATENT_EXTENSION:
        from .latent import LatentWriter

        return LatentWriter(path, header)
    if header.tile:
        from .tiled import TiledWriter

        return TiledWriter(path, header)
    if header.extension == "png":
        return png.PngWriter(path, header, codecs)
    if header.extension == "apng":
        return png.PngWriter(path, replace(header, fingerprint=None), codecs)
    if header.extension in _JPEG:
        from .jpeg import JpegWriter

        return JpegWriter(path, header, codecs)
    if header.extension in (*JPEG_2000, "webp", "avif", "ico"):
        from .pillow import PillowWriter

        return PillowWriter(path, header)
    if header.extension == "dpx" and header.bits == 10:
        from .dpx import DpxWriter

        return DpxWriter(path, header)
    if header.extension in ("bmp", "dib") and header.layout.channels == 4:
        from .bmp import BmpWriter

        return BmpWriter(path, header)
    if is_plain_exr(header):
        from .exr import ExrWriter

        return ExrWriter(path, header, codecs)
    if header.extension == "npy":
        from .npy import NpyWriter

        return NpyWriter(path, header)
    from .general import GeneralWriter

    return GeneralWriter(path, header)


def open_film_writer(path: Path, header: Header, frames: Sequence[int], threads: int) -> FilmWriter:
    """`frames` are the numbers of all that it will be given, and `header` is the first one's."""
    assert header.film
    if header.film.codec:
        from ..movies.writer import MovieWriter

        return MovieWriter(path, header, frames, threads)
    from .animations import ApngWriter, AvifWriter, GifWriter, WebpWriter
    from .sheet import SheetWriter

    # With one thread, the pool is never used.
    codecs = Codecs(Executor())
    if header.film.grid or len(frames) == 1:
        return SheetWriter(header, partial(open_writer, path, codecs=codecs))
    if header.extension == "apng":
        return ApngWriter(path, header, len(frames), codecs)
    if header.extension == "avif":
        return AvifWriter(path, header, len(frames))
    return (GifWriter if header.extension == "gif" else WebpWriter)(path, header, len(frames))
