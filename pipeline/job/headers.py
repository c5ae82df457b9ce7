"""`{NAME.width}` and the other fields of the image that a named picture holds.

They are needed while tables are decoded, so names are followed through the tables as they are
written, and only the keys that choose a file are decoded.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import numpy as np

from ...shaders.compiler.records import record
from ..base.errors import JobError, Where, located, suggestion
from ..base.files import Files
from ..base.limits import MAX_NESTING
from ..base.text import plain
from ..images.metadata import TIMECODE_KEY, meaning_of
from ..language.clock import Clock
from ..language.decoder import Decoder
from ..language.paths import Pattern
from ..language.source import Section
from ..language.variables import HEADER, Namespace, Untyped, Verbatim, substitute
from ..picture.inputs import Inputs
from .timecodes import image_timecode
from .timing import LayerTime

if TYPE_CHECKING:
    from ..fills.image import Image
    from ..images.read.reader import ImageFile

_FIELDS = ("width", "height", "first", "last", "path", "timecode")
_META = "meta."
_FIELD = re.compile(rf"(?P<picture>.+?)\.(?P<field>{'|'.join(_FIELDS)}|meta\..+)")
_FILE_KEYS = ("path", "part", "missing")
# The groups round a table, from the outermost, each as its layers' tables.
Groups = tuple[Sequence[Any], ...]


class Headers:
    """A job's named tables, and the files that their fields have been read from."""

    def __init__(self, sections: Sequence[Section], files: Files) -> None:
        self.files, self.clock = files, Clock()
        self._sections = sections
        self._named: dict[str, list[Section]] | None = None
        # By the image's table: its path, and its last header, which the frame is then built from.
        self.read: dict[Where, tuple[Pattern, Inputs]] = {}

    def named(self, namespace: Namespace) -> Mapping[str, list[Section]]:
        if self._named is None:
            self._named = _by_name(self._sections, namespace)
        return self._named


def _by_name(sections: Sequence[Any], namespace: Namespace) -> dict[str, list[Section]]:
    named: dict[str, list[Section]] = {}
    for section in sections:
        if isinstance(section, Section) and "name" in section:
            name = substitute(str(section["name"]), Namespace(namespace.values))
            named.setdefault(str(name), []).append(section)
    return named


class _Link(NamedTuple):
    """A layer's table, and the groups that it lies in."""

    section: Section
    groups: Groups


class _Source(NamedTuple):
    """An image in one frame, which stands for the frame so many `beyond` it."""

    image: "Image"
    inputs: Inputs
    beyond: int


@record
class HeaderScope:
    """The `PictureScope` of a job's tables."""

    origin: Headers
    groups: Groups = ()
    # The layers whose content is being decoded, and the frames that their `frame` keys chose.
    entered: Mapping[Where, int] = field(default_factory=dict)
    # The table whose image gives `{timecode}`, where that is not the job's.
    timed: _Link | None = None
    # The fields that are being worked out, from the first.
    asking: tuple[str, ...] = ()

    def among(self, layers: Sequence[Any]) -> "HeaderScope":
        return replace(self, groups=(*self.groups, layers))

    def retimed(self, section: Section, frame: int | None) -> "HeaderScope":
        entered = {} if frame is None else {**self.entered, section.where: frame}
        return replace(self, entered=entered, timed=_Link(section, self.groups))

    def has(self, name: str, namespace: Namespace) -> bool:
        found = _FIELD.fullmatch(name)
        link = found and self._called(found["picture"], self.groups, namespace)
        if not (found and link):
            return False
        if not found["field"].startswith(_META):
            return True
        source = self._asked(name, link, namespace)
        return _attribute_name(source.image.file(source.inputs), found["field"]) is not None

    def value(self, name: str, namespace: Namespace) -> Any:
        found = _FIELD.fullmatch(name)
        picture, _, field = name.partition(".")
        picture, field = found.groups() if found else (picture, field)
        if not field or (link := self._called(picture, self.groups, namespace)) is None:
            return None
        if not found:
            hint = suggestion(field, [*_FIELDS, "meta.ATTRIBUTE"])
            raise JobError(f"{picture} has no field {field}: {hint}")
        is_end = field in ("first", "last")
        source = self._asked(name, link, namespace, has_frame=not is_end)
        if is_end:
            return _ends(source.image, self.origin.files)[field == "last"]
        return _field_of(source, field, self.origin.clock)

    def timecode(self, namespace: Namespace) -> str | None:
        if self.timed is None:
            return None
        if source := self._source("timecode", self.timed, namespace, has_frame=True):
            return image_timecode(*source, self.origin.clock)
        return self.origin.clock.timecode(namespace.values["frame"])

    def _called(self, name: str, groups: Groups, namespace: Namespace) -> _Link | None:
        for depth in range(len(groups), -1, -1):
            named = (
                _by_name(groups[depth - 1], namespace) if depth else self.origin.named(namespace)
            )
            if len(sections := named.get(name, [])) > 1:
                first, second = (section.where.key for section in sections[:2])
                raise JobError(f"{first} and {second} are both called {name}")
            if sections:
                return _Link(sections[0], groups[:depth])
        return None

    def _asked(
        self, name: str, link: _Link, namespace: Namespace, has_frame: bool = True
    ) -> _Source:
        if source := self._source(name, link, namespace, has_frame):
            return source
        raise JobError(f"{{{name}}} has no value, since {link.section.where.key} holds no image")

    def _source(
        self, name: str, link: _Link, namespace: Namespace, has_frame: bool
    ) -> _Source | None:
        """Without a frame, it is the image's first."""
        if name in self.asking:
            circle = " > ".join((*self.asking[self.asking.index(name) :], name))
            raise JobError(f"these fields need each other in a circle: {circle}")
        if len(self.asking) >= MAX_NESTING:
            raise JobError(f"fields may lead through at most {MAX_NESTING} others")
        scope = replace(self, asking=(*self.asking, name))
        own = namespace.apart(scope)
        try:
            chain = next(scope._chains(link, Decoder(own, self.origin.clock), set(), 0), None)
            has_frame = has_frame and "frame" in namespace.values
            return scope._at_end_of(chain, own, has_frame) if chain else None
        finally:
            # It differs between frames as a path does, and so may set a size.
            read = (each for each in own.read if each not in ("frame", "timecode"))
            namespace.read += (HEADER, *read)

    def _chains(
        self, link: _Link, decoder: Decoder, seen: set[Where], depth: int
    ) -> Iterator[list[_Link]]:
        """The tables that lead to each image. A circle is told of when names are put in."""
        section, groups = link
        if section.where in seen or depth > 2 * MAX_NESTING:
            return
        seen.add(section.where)
        fill = decoder.value(str, section.get("fill", ""), section.place("fill"))
        inner: list[_Link | None] = []
        if plain(fill) == "image":
            yield [link]
        elif fill.startswith("@"):
            inner = [self._called(fill.removeprefix("@"), groups, decoder.namespace)]
        elif plain(fill) == "group":
            raw = section.get("layers", [])
            layers = raw if isinstance(raw, list) else [raw]
            inner = [
                _Link(layer, (*groups, layers))
                for layer in layers
                if isinstance(layer, Section)
                and decoder.value(bool, layer.get("visible", True), layer.place("visible"))
            ]
        for each in filter(None, inner):
            yield from ([link, *rest] for rest in self._chains(each, decoder, seen, depth + 1))

    def _at_end_of(self, chain: list[_Link], namespace: Namespace, has_frame: bool) -> _Source:
        headers, beyond = self.origin, 0
        frame = namespace.values["frame"] if has_frame else 0
        for section, groups in chain:
            own = namespace.at(frame, replace(self, groups=groups))
            decoder = Decoder(own, headers.clock)
            if has_frame and section.where in self.entered:
                frame = self.entered[section.where]
                decoder = decoder.under(own.at(frame))
            elif has_frame:
                timing = LayerTime.of(section, decoder)
                decoder, frame = timing.content, timing.content.namespace.values["frame"]
                beyond += timing.frames.beyond if timing.frames else 0
        from ..fills.image import Image

        image = decoder.table(Image, section.part(_FILE_KEYS), section.where)
        inputs = Inputs(frame, headers.files)
        is_sequence = image.path.uses("frame")
        is_absent = is_sequence and not (has_frame and inputs.exists(image.path, frame))
        if is_absent or image.plays_movie:
            # So that a slate can tell of a plate that has not begun.
            first, last = _ends(image, headers.files)
            nearest = min(max(frame, first), last) if has_frame else first
            beyond += frame - nearest if has_frame else 0
            if is_sequence:
                image = msgspec.structs.replace(image, path=replace(image.path, frame=nearest))
            inputs = Inputs(nearest, headers.files)
        headers.read[image.where] = image.path, inputs
        return _Source(image, inputs, beyond)


def _ends(image: "Image", files: Files) -> tuple[int, int]:
    """The numbers of its first and last pictures."""
    if not image.path.uses("frame"):
        return 0, image.picture_count(Inputs(0, files)) - 1
    with located(image.where.child("path")):
        if not (found := image.path.frames_on_disk(files)):
            raise JobError(f"no file matches {image.path}")
    return found[0], found[-1]


def _field_of(source: _Source, field: str, clock: Clock) -> Any:
    if field == "timecode":
        return Verbatim(image_timecode(*source, clock))
    image, file = source.image, source.image.file(source.inputs)
    if field == "path":
        return Verbatim(image.path.as_written(file.path))
    if field in ("width", "height"):
        # Orientations above 4 lie on their side.
        return file.display.size[(field == "height") != (4 < file.orientation <= 8)]
    if (name := _attribute_name(file, field)) is None:
        wanted = field.removeprefix(_META)
        hint = suggestion(wanted, file.attributes)
        raise JobError(f"{file.path} has no attribute {wanted}: {hint}")
    if name == TIMECODE_KEY:
        return _field_of(source, "timecode", clock)
    return _plain(*(file.metadata.get(name) or file.attributes[name]))


def _attribute_name(file: "ImageFile", field: str) -> str | None:
    """As the file spells it."""
    wanted = field.removeprefix(_META)
    if wanted in file.metadata or wanted in (attributes := file.attributes):
        return wanted
    return next((name for name in attributes if meaning_of(name) == meaning_of(wanted)), None)


def _plain(kind: Any, value: Any) -> Any:
    """An attribute as a variable's value."""
    if str(kind).startswith("rational") and value[1]:
        ratio = Fraction(*value)
        return int(ratio) if ratio.denominator == 1 else Verbatim(ratio)
    if isinstance(value, tuple | np.ndarray):
        return [_plain("", item) for item in np.asarray(value).tolist()]
    if isinstance(value, float) and abs(value) < 1e38 and float(np.float32(value)) == value:
        # 2.8, and not 2.799999952316284.
        return float(str(np.float32(value)))
    return Untyped(value) if isinstance(value, str) else value
