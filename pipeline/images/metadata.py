"""The attributes that pass from an input file to an output."""

import re
from typing import Any

from .stamp import is_stamp

# These describe the input's own storage, colour or channels, and would be false of the output.
_STALE = (
    *("oiio:", "openexr:", "tiff:", "png:", "jpeg:", "dpx:", "iccprofile"),
    *("compression", "textureformat", "wrapmodes", "planarconfig", "orientation", "thumbnail"),
    *("chromaticities", "colorinteropid", "cicp", "acesimagecontainer", "adoptedneutral"),
    *("exif:colorspace", "exif:pixel", "pixelaspectratio"),
    *("xresolution", "yresolution", "resolutionunit", "xdensity"),
)
# These hold only as long as the extra channels do.
OF_EXTRAS = ("cryptomatte/", "multiview")
_OF_PARTS = ("name", "type", "version", "chunkCount")
TIMECODE_KEY = "smpte:TimeCode"
_DROP_FRAME = 1 << 6


def as_text(value: Any) -> Any:
    """Older programs wrote Latin-1, which the library gives back in a form that it cannot take."""
    if isinstance(value, tuple) and value and isinstance(value[0], str):
        return tuple(map(as_text, value))
    if isinstance(value, str) and re.search("[\udc80-\udcff]", value):
        return value.encode(errors="surrogateescape").decode("latin-1")
    return value


def carried_metadata(spec: Any) -> dict[str, tuple[Any, Any]]:
    return {
        as_text(attribute.name): (attribute.type, as_text(attribute.value))
        for attribute in spec.extra_attribs
        if not attribute.name.lower().startswith(_STALE) and attribute.name not in _OF_PARTS
        if attribute.value is not None and not is_stamp(attribute.value)
    }


def timecode_of(spec: Any) -> str | None:
    if not (words := spec.getattribute(TIMECODE_KEY)):
        return None
    # Binary-coded decimal, with flags in the spare bits.
    digits = f"{words[0] & 0x3F7F7F3F:08x}"
    before_frames = ";" if words[0] & _DROP_FRAME else ":"
    return f"{digits[:2]}:{digits[2:4]}:{digits[4:6]}{before_frames}{digits[6:]}"
