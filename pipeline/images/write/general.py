"""Writes EXR, and the other formats of OpenImageIO."""

import os
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ...color.icc import profile_of
from ...color.interop import UNKNOWN
from ...color.standards import NAMED
from .. import xmp
from ..header import FINGERPRINT_KEY, INTEROP_KEY, JXL_CURVES, TIFF, Header
from ..metadata import WRAP_KEY
from ..read.opening import JXL_MIN_BYTES
from ..settings import oiio
from .attributes import as_texts, exif_fields, header_fields, xmp_packet
from .jxl import add_xmp_box
from .tiff import finish_tiff

_TYPES = {"float16": "half", "float32": "float", "uint32": "uint"}
_DPX_NAME = range(36, 136)
# Beyond this a file might not fit the offsets of a TIFF that is not a BigTIFF.
_MOST_TILED_BYTES = 1 << 31


def embedded_profile_of(header: Header) -> bytes | None:
    """A grey file cannot take a profile of RGB."""
    return None if header.is_grey else profile_of(header.space)


def _spec(header: Header, format_name: str) -> Any:
    layout, space = header.layout, header.space
    types = [_TYPES.get(element, element) for _, element in header.channels]
    spec = oiio.ImageSpec(*header.window.size, len(types), types[0])
    if header.extension == "exr" and (header.extras or header.names):
        names = [name for name, _ in header.channels]
        spec.channelnames, spec.alpha_channel = names, names.index("A") if "A" in names else -1
    elif layout.channels == 2:
        spec.channelnames, spec.alpha_channel = ["Y", "A"], 1
    if header.is_mixed:
        spec.channelformats = tuple(map(oiio.TypeDesc, types))
    # Else the time of writing is stamped in, and no two runs give the same bytes.
    spec["DateTime"] = ""
    if header.extension == "exr":
        spec.x, spec.y = header.window.corner
        spec.full_x, spec.full_y = header.display.corner
        spec.full_width, spec.full_height = header.display.size
        for name, (type, value) in header.metadata.items():
            spec.attribute(name, type, value)
        if header.fingerprint:
            spec[FINGERPRINT_KEY] = header.fingerprint
        if space.kind != "raw":
            spec[INTEROP_KEY] = space.interop or UNKNOWN
        if space.standard and space.standard.curve == 1.0:
            spec.attribute("chromaticities", "float[8]", space.standard.primaries)
    else:
        spec["oiio:BitsPerSample"] = header.bits
        if header.fingerprint and header.extension in (*TIFF, "dpx"):
            spec["Software"] = header.fingerprint
        # Only TIFF records which it is. Any other writer would divide what is not called straight.
        is_tiff = format_name == "tiff"
        spec["oiio:UnassociatedAlpha"] = int(header.straight or not is_tiff)
        for name, (type, value) in header_fields(format_name, header.metadata).items():
            spec.attribute(name, type, value)
        for name, text in exif_fields(header.metadata).items() if is_tiff else ():
            spec[name] = text
        # There is none to write, and libtiff can fail on the empty directory.
        spec["tiff:write_exif"] = 0
        if space.standard == NAMED["srgb"]:
            spec["oiio:ColorSpace"] = "srgb_rec709_scene"
        cicp = space.standard.cicp if space.standard else None
        if header.extension == "jxl" and cicp and cicp[1] in JXL_CURVES:
            spec.attribute("CICP", "int[4]", (*cicp, 0, 1))
        elif header.extension in (*TIFF, "jxl") and (profile := embedded_profile_of(header)):
            spec.attribute("ICCProfile", f"uint8[{len(profile)}]", profile)
    if header.compression:
        spec["compression"] = header.compression
    if header.extension == "jxl" and header.quality is not None:
        spec["compression"] = f"jpegxl:{max(round(header.quality), 1)}"
    spec["PixelAspectRatio"] = header.pixel_aspect
    if header.pixels_per_metre:
        spec["XResolution"], spec["YResolution"] = (d * 0.0254 for d in header.pixels_per_metre)
        spec["ResolutionUnit"] = "in"
    if header.tile:
        _add_tiles(spec, header)
    return spec


def _add_tiles(spec: Any, header: Header) -> None:
    assert header.tile
    spec.tile_width, spec.tile_height, spec.tile_depth = *header.tile, 1
    if header.extension != "exr":
        spec["tiff:half"], spec["tiff:bigtiff"] = 1, int(spec.image_bytes() > _MOST_TILED_BYTES)
    if header.wrap_modes:
        spec["textureformat"], spec[WRAP_KEY] = "Plain Texture", header.wrap_modes
    if header.mipmap:
        # Its two windows are one, and only the origin is in the same place on every level.
        spec.x = spec.y = spec.full_x = spec.full_y = 0


class GeneralWriter:
    """Writes a file with OpenImageIO, and checks that it is whole."""

    def __init__(self, path: Path, header: Header) -> None:
        file = oiio.ImageOutput.create(f"x.{header.extension}")
        assert file is not None
        self._file: Any = file
        self._path, self._format_name = path, file.format_name()
        self._spec = _spec(header, self._format_name)
        self._next, self._header = self._spec.y, header
        try:
            self._check(self._file.open(str(path), self._spec))
        except TypeError:
            raise OSError("its name is not UTF-8") from None

    def _check(self, succeeded: bool) -> None:
        if (message := self._file.geterror()) or not succeeded:
            self._fail(message)

    def _fail(self, message: str) -> NoReturn:
        # The library seldom names the cause. If it is the disk, a write of our own will.
        with self._path.open("ab") as file:
            file.write(bytes(1 << 16))
        raise OSError(message.strip().partition("\n")[0] or "the file is not whole")

    def _as_one_type(self, rows: np.ndarray) -> np.ndarray:
        if not self._header.is_mixed:
            return rows
        pixels = np.ascontiguousarray(rows).view(self._header.record)[..., 0]
        return np.stack([pixels[name] for name, _ in self._header.channels], 2, dtype="f4")

    def write(self, rows: np.ndarray) -> None:
        rows = self._as_one_type(rows)
        first, self._next = self._next, self._next + len(rows)
        self._check(self._file.write_scanlines(first, self._next, 0, np.ascontiguousarray(rows)))

    def finish(self) -> None:
        """The loss of the last buffer is reported as a success, so this reads the end back."""
        self._check(self._file.close())
        # An EXR with a mip-map is closed only when its writer goes.
        self._file = None
        # Some formats end in bytes that no reader misses. If one more fits, none was refused.
        with self._path.open("ab", buffering=0) as end:
            if self._header.extension == "jxl" and not self._header.metadata:
                end.write(bytes(max(JXL_MIN_BYTES - end.tell(), 0)))
            size = end.tell()
            end.write(b"\0")
            end.truncate(size)
        if self._header.extension == "dpx":
            # The library puts the temporary path in the header.
            with self._path.open("r+b") as raw:
                raw.seek(_DPX_NAME.start)
                raw.write(bytes(len(_DPX_NAME)))
        if self._header.extension == "jxl" and self._header.metadata:
            add_xmp_box(self._path, xmp.packet(as_texts(self._header.metadata)))
        if self._format_name == "tiff":
            finish_tiff(self._path, xmp_packet(self._header.metadata))
        file = oiio.ImageInput.open(os.fspath(self._path))
        if file is None:
            self._fail(oiio.geterror())
        last = self._read_end(file)
        message = file.geterror()
        file.close()
        if message or last is None:
            self._fail(message)

    def _read_end(self, file: Any) -> Any:
        return file.read_scanline(self._next - 1)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file.geterror()
            self._file = None
