"""Which attributes each format can hold, and under what names."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from .. import xmp
from ..metadata import REEL_KEY, TIMECODE_KEY, Metadata, meaning_of, text_of
from ..settings import oiio

Attributes = Mapping[str, tuple[Any, Any]]
# What a format that has no place of its own for these calls them.
_PLAIN_NAMES = {TIMECODE_KEY: "timecode", REEL_KEY: "reel"}
# A header's text fields, as OpenImageIO names them, and the bytes that each one holds.
_FIELDS = {
    "dpx": {"Copyright": 199, "DocumentName": 199, "ImageDescription": 31, "DateTime": 23}
    | {"dpx:InputDevice": 31, "dpx:InputDeviceSerialNumber": 31, "dpx:SlateInfo": 99},
    "targa": {"Artist": 40, "DocumentName": 40, "ImageDescription": 80},
    "rla": {"Artist": 31, "HostComputer": 31, "ImageDescription": 127},
}
# The fields that TIFF and Exif share, with their tags.
EXIF_TAGS = {"DocumentName": 269, "ImageDescription": 270, "Make": 271, "Model": 272}
EXIF_TAGS |= {"DateTime": 306, "Artist": 315, "HostComputer": 316, "Copyright": 33432}
# A JPEG has one segment of 64 KB for XMP, and one for Exif.
_JPEG_BYTES = 64_000
# In the place of a format's name.
MOVIE = "movie"
# Matroska would take what follows a dash for a language.
_MOVIE_TAG = re.compile(r"[A-Za-z][A-Za-z0-9_.]*")
# FFmpeg sets these itself, or acts on them.
_FFMPEG_TAGS = (
    *("encoder", "encoding_tool", "duration", "creation_time", "language", "reel_name", "rotate"),
    *("stereo_mode", "alpha_mode", "major_brand", "minor_version", "compatible_brands"),
)
_PNG_KEYWORD = re.compile(r"(?=.{1,79}$)[!-~\xa1-\xff]+( [!-~\xa1-\xff]+)*")


def as_texts(metadata: Attributes) -> dict[str, str]:
    return {_PLAIN_NAMES.get(name, name): text_of(*each) for name, each in metadata.items()}


def _field(name: str, fields: Mapping[str, int]) -> str | None:
    return next((field for field in fields if field.lower() == meaning_of(name)), None)


def header_fields(format_name: str, metadata: Attributes) -> Metadata:
    """What OpenImageIO writes into a header's fixed fields. It would cut text that is too long."""
    fields, found = _FIELDS.get(format_name, {}), Metadata()
    for name, (type, value) in metadata.items():
        if format_name == "dpx" and name == TIMECODE_KEY and str(type) == "timecode":
            found[name] = type, value
        elif format_name == "dpx" and meaning_of(name) == "framespersecond":
            if str(type).startswith("rational") and value[1]:
                found["dpx:FrameRate"] = "float", value[0] / value[1]
        elif field := _field("dpx:InputDevice" if name == REEL_KEY else name, fields):
            text = text_of(type, value)
            if text.isascii() and text.isprintable() and len(text) <= fields[field]:
                found[field] = "string", text
    return found


def exif_fields(metadata: Attributes) -> dict[str, str]:
    fields = ((_field(name, EXIF_TAGS), text) for name, text in as_texts(metadata).items())
    return {field: text for field, text in fields if field}


def xmp_packet(metadata: Attributes) -> bytes:
    """The attributes that Exif has no field for. Empty if there are none."""
    texts = as_texts(metadata).items()
    return xmp.packet({name: text for name, text in texts if not _field(name, EXIF_TAGS)})


@cache
def _library_prefixes() -> tuple[str, ...]:
    """OpenImageIO takes an attribute that starts with a format's name as meant for that alone."""
    return tuple(f"{name}:" for name in oiio.get_string_attribute("format_list").split(","))


def _in_exr(name: str, each: tuple[Any, Any]) -> bool:
    return not name.lower().startswith(_library_prefixes())


def _in_png(name: str, each: tuple[Any, Any]) -> bool:
    return bool(_PNG_KEYWORD.fullmatch(name))


def _in_xmp(name: str, each: tuple[Any, Any]) -> bool:
    return xmp.can_hold(_PLAIN_NAMES.get(name, name), text_of(*each))


def _in_movie(name: str, each: tuple[Any, Any]) -> bool:
    is_named = _MOVIE_TAG.fullmatch(name) and name.lower() not in _FFMPEG_TAGS
    return bool(is_named) or name == TIMECODE_KEY


_OPEN_ENDED: dict[str, Callable[[str, tuple[Any, Any]], bool]] = {
    "openexr": _in_exr,
    "png": _in_png,
    MOVIE: _in_movie,
    **dict.fromkeys(xmp.FORMATS, _in_xmp),
}


def kept_by(format_name: str, metadata: Attributes) -> Metadata:
    """Those that a file of this format can hold whole."""
    if (holds := _OPEN_ENDED.get(format_name)) is None:
        return {n: each for n, each in metadata.items() if header_fields(format_name, {n: each})}
    kept, room = Metadata(), _JPEG_BYTES
    for name, each in metadata.items():
        size = len(xmp.as_property(name, text_of(*each)).encode()) if format_name == "jpeg" else 0
        if holds(name, each) and size <= room:
            kept[name], room = each, room - size
    return kept
