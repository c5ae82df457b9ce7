"""An output's `metadata`: checks each attribute, and gives it the type that a header holds."""

import contextlib
import datetime
import re
from dataclasses import field
from typing import Any

from ...shaders.compiler.records import record
from ..base.errors import JobError, Problems, Where, located
from ..base.limits import MAX_ATTRIBUTE_BYTES, MAX_ATTRIBUTES
from ..images.metadata import ACES_KEY, REEL_KEY, TIMECODE_KEY, WRAP_KEY, Metadata, meaning_of
from ..images.timecode import Timecode
from ..language.decoder import Decoder
from ..language.values import is_number
from ..language.variables import VARYING, substitute
from ..picture.channels import check_name
from .schema import Rate

Typed = tuple[str, Any]
# What a writer decides from the pixels and the output's keys, by what to set in its place.
_DECIDED = {
    "set the output's space": "chromaticities colorinteropid cicp adoptedneutral iccprofile* "
    "exif:colorspace exif:gamma gamma",
    "set the output's compression": "compression compressionquality dwacompressionlevel "
    "zipcompressionlevel",
    "set the output's channels": "channels multiview",
    "set the output's parts, or choose another name": "name",
    "set the output's tile and mipmap": "tiles textureformat",
    "use a crop op": "datawindow displaywindow exif:pixel*",
    "use a rotate or flip op": "orientation",
    "set the viewport's physical size": "xresolution yresolution resolutionunit xdensity",
    "choose another name": "type version chunkcount lineorder pixelaspectratio planarconfig envmap "
    "preview thumbnail* deepimagestate maxsamplesperpixel idmanifest smpte:keycode oiio:* "
    "openexr:* tiff:* png:* jpeg:* webp:* maketx:* tensor-render:* xml:* raw?profile*",
}
_REMEDIES = {
    re.compile(names.replace(" ", "|").replace("*", ".*").replace("?", " ")): remedy
    for remedy, names in _DECIDED.items()
}
# Readers look for these under one type, and miss any other.
_FLOATS = (
    *("altitude", "latitude", "longitude", "utcoffset", "whiteluminance", "screenwindowwidth"),
    *("exposuretime", "fnumber", "focus", "isospeed", "shutterangle", "tstop"),
    *("effectivefocallength", "nominalfocallength", "pinholefocallength"),
    *("entrancepupiloffset", "sensorphotositepitch"),
)
_LISTS = {"screenwindowcenter": 2, "worldtocamera": 16, "worldtondc": 16, "worldtoscreen": 16}
_RATES = ("framespersecond", "capturerate")
_TEXTS = ("reelname", "imagedescription", "copyright", "artist", "documentname", "software")
_WRAP_MODE = "(black|clamp|periodic|mirror)"
_WHOLE = range(-(1 << 31), 1 << 31)
# Whole numbers that a list of floats holds exactly.
_EXACT = 1 << 24
_NAMES = {meaning_of(name): name for name in (TIMECODE_KEY, REEL_KEY, ACES_KEY, WRAP_KEY)}


@record
class Attributes:
    """An output's `metadata`."""

    values: Metadata = field(default_factory=dict)
    # A timecode that is written alike for all frames. It is that of the first, and counts on.
    start: Timecode | None = None
    places: dict[str, Where] = field(default_factory=dict)

    @property
    def is_aces_container(self) -> bool:
        return self.values.get(ACES_KEY) == ("int", 1)

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "Attributes":
        section, problems = decoder.section(raw, where), Problems()
        if len(section) > MAX_ATTRIBUTES:
            raise JobError(f"an output takes at most {MAX_ATTRIBUTES} attributes")
        values, places, start = Metadata(), dict[str, Where](), None
        spellings: dict[str, str] = {}
        for given, value in section.items():
            place, meaning = section.place(given), meaning_of(given)
            with problems.gathering(), located(place):
                if value != "":
                    _check_settable(given)
                if (earlier := spellings.setdefault(meaning, given)) != given:
                    raise JobError(f"this and {earlier} are one attribute; drop one")
                name, before = _NAMES.get(meaning, given), len(decoder.namespace.read)
                values[name], places[name] = _attribute(meaning, value, decoder, place), place
                varies = VARYING.intersection(decoder.namespace.read[before:])
                if name == TIMECODE_KEY and varies <= {"viewport", "output"}:
                    start = Timecode.parse(decoder.value(str, value, place))
        problems.raise_any()
        return cls(values, start, places)


def _check_settable(name: str) -> None:
    check_name(name)
    for names, remedy in _REMEDIES.items():
        if names.fullmatch(meaning_of(name)):
            raise JobError(f"this says how the pixels are stored or shown; {remedy}")


def _attribute(meaning: str, raw: Any, decoder: Decoder, where: Where) -> Typed:
    value = substitute(raw, decoder.namespace) if isinstance(raw, str) else raw
    if value == "":
        return "string", ""
    if meaning == meaning_of(TIMECODE_KEY):
        return _timecode(decoder.value(str, raw, where)).as_attribute()
    if meaning == meaning_of(ACES_KEY):
        if str(value).lower() not in ("1", "true"):
            raise JobError("expected 1; for an ordinary EXR, drop the key")
        return "int", 1
    if meaning == WRAP_KEY:
        return _wrap_modes(decoder.value(str, raw, where))
    if meaning == "datetime":
        return _date(value)
    if meaning in _RATES:
        return _rate(value)
    if meaning in _FLOATS or (isinstance(value, dict) and "keys" in value):
        return "float", decoder.value(float, raw, where)
    if meaning in _LISTS:
        numbers = decoder.value(tuple[float, ...], raw, where)
        if len(numbers) != _LISTS[meaning]:
            raise JobError(f"expected a list of {_LISTS[meaning]} numbers")
        return _numbers(numbers)
    if meaning in _TEXTS:
        text = _text(decoder.value(str, raw, where))
        # A texture's reader would take its pixels from such a hint.
        if meaning == "imagedescription" and re.search("(SHA-1|(Constant|Average)Color)=", text):
            raise JobError("readers take this for a statement of the pixels; word it otherwise")
        return "string", text
    if isinstance(value, list):
        return _list([substitute(v, decoder.namespace) if isinstance(v, str) else v for v in value])
    return _single(value)


def _single(value: Any) -> Typed:
    if isinstance(value, str):
        return "string", _text(value)
    if isinstance(value, datetime.date | datetime.time):
        return "string", value.isoformat()
    if isinstance(value, int):
        if int(value) not in _WHOLE:
            raise JobError("a header's whole numbers have 32 bits; put this one in quotes")
        return "int", int(value)
    if is_number(value):
        return "float", value
    if isinstance(value, dict):
        raise JobError('an attribute cannot be a table; put a name with points in quotes, as "a.b"')
    raise JobError(f"expected text, a finite number, true, false, a date or a list, not {value!r}")


def _text(value: str) -> str:
    if re.search("[\0\ud800-\udfff]", value):
        raise JobError("text must be UTF-8, and hold no zero byte")
    if len(value.encode()) > MAX_ATTRIBUTE_BYTES:
        raise JobError(f"an attribute takes at most {MAX_ATTRIBUTE_BYTES} bytes")
    return str(value)


def _list(items: list[Any]) -> Typed:
    if items and all(isinstance(item, str) for item in items):
        _text(" ".join(items))
        return f"string[{len(items)}]", tuple(map(str, items))
    if not items or not all(map(is_number, items)):
        raise JobError("expected a list of finite numbers, or a list of texts")
    return _numbers(tuple(items))


def _numbers(items: tuple[float, ...]) -> Typed:
    """OpenEXR has vectors of two or three whole numbers, and any other list holds floats."""
    if 4 * len(items) > MAX_ATTRIBUTE_BYTES:
        raise JobError(f"a list takes at most {MAX_ATTRIBUTE_BYTES // 4} numbers")
    if len(items) in (2, 3) and all(type(item) is int and item in _WHOLE for item in items):
        return f"int[{len(items)}]", items
    if any(type(item) is int and abs(item) > _EXACT for item in items):
        raise JobError(f"this list is stored as floats, which round beyond {_EXACT}; use texts")
    return f"float[{len(items)}]", tuple(map(float, items))


def _timecode(text: str) -> Timecode:
    if (timecode := Timecode.parse(text)) is None:
        raise JobError(f'expected "HH:MM:SS:FF", with ; before FF for drop-frame, not {text!r}')
    if timecode.drops and timecode.minutes % 10 and not timecode.seconds and timecode.frames < 2:
        raise JobError(f"drop-frame timecode skips {timecode}")
    return timecode


def _wrap_modes(text: str) -> Typed:
    if not re.fullmatch(f"{_WRAP_MODE}(,{_WRAP_MODE})?", text):
        raise JobError('expected black, clamp, periodic or mirror, or two, as "periodic,clamp"')
    return "string", text if "," in text else f"{text},{text}"


def _date(value: Any) -> Typed:
    """Every format that has a field for a date wants it in Exif's form."""
    text = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", str(value))
    with contextlib.suppress(ValueError):
        date = datetime.datetime.fromisoformat(text)
        return "string", f"{date.year:04}:{date:%m:%d %H:%M:%S}"
    raise JobError(f"expected a date, as 2030-01-31 12:00:00, not {str(value)!r}")


def _rate(value: Any) -> Typed:
    rate = Rate.parse(value)
    if rate.numerator not in _WHOLE or rate.denominator not in _WHOLE:
        raise JobError('this has too many digits; write it as a ratio, such as "24000/1001"')
    return "rational", (rate.numerator, rate.denominator)
