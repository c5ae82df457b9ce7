"""A header's attributes: what they are called, and which pass from an input file to an output."""

import re
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from . import xmp
from .stamp import is_stamp
from .timecode import Timecode, timecode_text

# By name: the type as OpenImageIO calls it, and the value.
Metadata = dict[str, tuple[Any, Any]]

TIMECODE_KEY, REEL_KEY = "smpte:TimeCode", "reelName"
# As OpenEXR spells it. Other programs find it under no other spelling.
RATE_KEY = "framesPerSecond"
ACES_KEY, WRAP_KEY = "acesImageContainerFlag", "wrapmodes"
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
# The names that jobs, OpenEXR and PNG have for what OpenImageIO calls otherwise.
_SYNONYMS = {
    "timecode": TIMECODE_KEY,
    "keycode": "smpte:KeyCode",
    "reel": REEL_KEY,
    "capdate": "DateTime",
    "comments": "ImageDescription",
    "description": "ImageDescription",
    "owner": "Copyright",
    "author": "Artist",
    "title": "DocumentName",
    "exptime": "ExposureTime",
    "aperture": "FNumber",
}


def meaning_of(name: str) -> str:
    """The same for any two names of one attribute."""
    return _SYNONYMS.get(name.lower(), name).lower()


def overlaid(earlier: Mapping[str, tuple[Any, Any]], later: Metadata) -> Metadata:
    """A later attribute replaces an earlier one under any of its names. Empty text removes it."""
    replaced = set(map(meaning_of, later))
    kept = {name: each for name, each in earlier.items() if meaning_of(name) not in replaced}
    return kept | {name: each for name, each in later.items() if each[1] != ""}


def as_text(value: Any) -> Any:
    """Older programs wrote Latin-1, which the library gives back in a form that it cannot take."""
    if isinstance(value, tuple) and value and isinstance(value[0], str):
        return tuple(map(as_text, value))
    if isinstance(value, str) and re.search("[\udc80-\udcff]", value):
        return value.encode(errors="surrogateescape").decode("latin-1")
    return value


def text_of(type: Any, value: Any) -> str:
    """An attribute's value, for a format that holds only text."""
    if str(type) == "timecode":
        return timecode_text(value)
    if str(type).startswith("rational"):
        return f"{value[0]}/{value[1]}"
    if isinstance(value, tuple | np.ndarray):
        return ", ".join(text_of("", item) for item in value)
    return str(np.float32(value) if isinstance(value, float) else value)


def _attributes(spec: Any, path: Path, format_name: str) -> Metadata:
    found = {as_text(each.name): (each.type, as_text(each.value)) for each in spec.extra_attribs}
    if format_name not in xmp.FORMATS:
        return found
    others = {name: each for name, each in found.items() if not name.startswith(f"{xmp.PREFIX}:")}
    # The library passes over the XMP of these two.
    may_have = format_name in ("webp", "jpegxl") or len(others) < len(found)
    ours = xmp.texts_in(path) if may_have else {}
    return others | {name: ("string", text) for name, text in ours.items()} if ours else found


def carried_metadata(spec: Any, path: Path, format_name: str) -> Metadata:
    carried = Metadata()
    for name, (type, value) in _attributes(spec, path, format_name).items():
        if name.lower().startswith(_STALE) or name in _OF_PARTS or value is None or is_stamp(value):
            continue
        if meaning_of(name) != meaning_of(TIMECODE_KEY) or str(type) == "timecode":
            is_reel = name == "reel" and format_name != "openexr"
            carried[REEL_KEY if is_reel else name] = type, value
        elif timecode := Timecode.parse(str(value)):
            carried[TIMECODE_KEY] = timecode.as_attribute()
    return carried


def timecode_in(metadata: Mapping[str, tuple[Any, Any]]) -> str | None:
    return timecode_text(metadata[TIMECODE_KEY][1]) if TIMECODE_KEY in metadata else None


def rate_in(metadata: Mapping[str, tuple[Any, Any]]) -> Fraction | None:
    """The frames a second that a header states."""
    by_meaning = {meaning_of(name): value for name, (_, value) in metadata.items()}
    stated = by_meaning.get(meaning_of(RATE_KEY)) or by_meaning.get("dpx:framerate")
    if isinstance(stated, tuple) and list(map(type, stated)) == [int, int] and min(stated) > 0:
        return Fraction(*stated)
    return Fraction(stated) if isinstance(stated, float) and 1 <= stated <= 1000 else None
