"""What each format's pixels mean, as OpenImageIO hands them over. `CONVENTIONS` is the table."""

import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..color.profiles import primaries_of
from ..color.standards import NAMED, REC709, Standard

Alpha = Literal["straight", "premultiplied", "none", "data"]
# What a file may say of its own alpha. A spare byte is straight alpha, unless all are 0.
FileAlpha = Literal["straight", "premultiplied", "none", "spare"]


class OpenImage(NamedTuple):
    """One part of a file: the file's path, and the part's header as OpenImageIO gives it."""

    path: Path
    spec: Any

    def bytes_at(self, start: int, count: int) -> bytes:
        """Zeros stand in for those past the end."""
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(count).ljust(count, b"\0")


class Convention(NamedTuple):
    """One format's answers. A function gives the answer where it differs from file to file."""

    # How the format keeps alpha, and so how it is written.
    alpha: Alpha
    file_alpha: Callable[[OpenImage], FileAlpha] | None = None
    # The space of the pixels if the reader has converted them, so that the tags no longer hold.
    decoded: Callable[[OpenImage], Standard | None] | None = None
    # Whether some version of the reader gets the pixels wrong, so that Pillow must read them.
    is_misread: Callable[[OpenImage], bool] | None = None
    # Whether the reader has turned the picture upright.
    is_upright: bool = False
    # The memory that the reader holds, as a multiple of the whole picture's; 0 if it goes by rows.
    copies: float | Callable[[OpenImage], float] = 0


def _as_reported(image: OpenImage) -> FileAlpha:
    is_straight = image.spec.get_int_attribute("oiio:UnassociatedAlpha")
    return "straight" if is_straight else "premultiplied"


def _bmp_masks(image: OpenImage) -> tuple[int, ...] | None:
    """The bits that hold red, green, blue and alpha; None if the file does not say."""
    header_bytes, compression, *masks = struct.unpack("<I12xI20x4I", image.bytes_at(14, 56))
    if compression not in (3, 6):
        return None
    has_alpha_mask = header_bytes >= 56 or compression == 6
    return (*masks[:3], masks[3] if has_alpha_mask else 0)


def _bmp_alpha(image: OpenImage) -> FileAlpha:
    if (masks := _bmp_masks(image)) is None:
        return "spare"
    return "straight" if masks[3] else "none"


def _bmp_is_shuffled(image: OpenImage) -> bool:
    """Before version 3.2, the reader takes any four bytes for blue, green, red and alpha."""
    masks = _bmp_masks(image) if image.spec.nchannels == 4 else None
    return masks is not None and masks[0] in (0xFF, 0xFF000000)


def _targa_alpha(image: OpenImage) -> FileAlpha:
    kinds: dict[int, FileAlpha] = {1: "none", 2: "none", 3: "straight", 4: "premultiplied"}
    if kind := kinds.get(image.spec.get_int_attribute("targa:alpha_type")):
        return kind
    alpha_bits = image.bytes_at(17, 1)[0] & 15
    return "straight" if alpha_bits else "spare"


def _dds_alpha(image: OpenImage) -> FileAlpha:
    """The reader itself divides DXT2 and DXT4, which are stored premultiplied."""
    header = image.bytes_at(0, 148)
    modes: dict[int, FileAlpha] = {2: "premultiplied", 3: "none"}
    return modes.get(header[144] & 7, "straight") if header[84:88] == b"DX10" else "straight"


def _gain_map_applied(image: OpenImage) -> Standard | None:
    """An Ultra HDR JPEG comes as linear light, in the primaries of its gain map's profile.

    The gain map is the file's last picture. If it has no profile, the first picture's holds.
    """
    if str(image.spec.format) != "half":
        return None
    _, mark, profile = image.path.read_bytes().rpartition(b"ICC_PROFILE\0\1\1")
    return Standard((primaries_of(profile[: 1 << 16]) if mark else None) or REC709, 1.0)


def _tiff_as_rgb(image: OpenImage) -> Standard | None:
    """libtiff converts these models for a screen."""
    model = image.spec.get_string_attribute("tiff:ColorSpace")
    return NAMED["srgb"] if model in ("CIELAB", "ICCLAB", "ITULAB", "LOGL", "LOGLUV") else None


def _tiff_copies(image: OpenImage) -> float:
    spec = image.spec
    if spec.get_string_attribute("tiff:ColorSpace") not in ("", "CMYK"):
        return 2
    if spec.get_string_attribute("compression") == "none":
        return 0
    # A strip is inflated whole, and it may be the whole picture.
    return float(min(spec.get_int_attribute("tiff:RowsPerStrip") / spec.height, 1))


def _png_copies(image: OpenImage) -> float:
    is_interlaced = image.bytes_at(28, 1) != b"\0"
    return 1 if is_interlaced else 0


def _jpeg_copies(image: OpenImage) -> float:
    """A progressive file's coefficients are all kept, and an Ultra HDR file is decoded whole."""
    if str(image.spec.format) == "half":
        return 2.5
    with image.path.open("rb") as file:
        file.seek(2)
        while len(head := file.read(4)) == 4 and head[0] == 0xFF and head[1] != 0xDA:
            if head[1] in (0xC2, 0xCA):
                return 2
            file.seek(max(int.from_bytes(head[2:]) - 2, 0), 1)
    return 0


def _bmp_copies(image: OpenImage) -> float:
    return 1 if image.spec.get_string_attribute("compression").startswith("rle") else 0


# By OpenImageIO's name for the format.
CONVENTIONS = {
    "bmp": Convention("straight", _bmp_alpha, is_misread=_bmp_is_shuffled, copies=_bmp_copies),
    "cineon": Convention("premultiplied"),
    "dds": Convention("straight", _dds_alpha, copies=1),
    "dpx": Convention("premultiplied"),
    "fits": Convention("straight"),
    "gif": Convention("straight", copies=1),
    "hdr": Convention("none"),
    "ico": Convention("straight", copies=1),
    "iff": Convention("premultiplied", copies=1),
    "jpeg": Convention("none", decoded=_gain_map_applied, copies=_jpeg_copies),
    "jpeg2000": Convention("straight", copies=4.5),
    "jpegxl": Convention("straight", is_upright=True, copies=2),
    "movie": Convention("straight"),
    "npy": Convention("premultiplied"),
    "openexr": Convention("premultiplied"),
    "png": Convention("straight", copies=_png_copies),
    "pnm": Convention("none", copies=1),
    "psd": Convention("straight"),
    "rla": Convention("premultiplied"),
    "sgi": Convention("straight"),
    "softimage": Convention("premultiplied"),
    "svg": Convention("straight", decoded=lambda image: NAMED["srgb"], copies=3),
    "targa": Convention("straight", _targa_alpha, copies=1),
    "tiff": Convention("straight", _as_reported, _tiff_as_rgb, copies=_tiff_copies),
    "webp": Convention("straight", copies=1),
    "zfile": Convention("none"),
}
# For the formats that only other builds of OpenImageIO have.
_UNLISTED = Convention("straight", _as_reported, copies=1)


def convention_of(format_name: str) -> Convention:
    return CONVENTIONS.get(format_name, _UNLISTED)
