"""The keys that take a picture. Layers are declared above fills and ops, so here they are `Any`."""

import os
from typing import Any

from ..base.errors import JobError, Where
from ..language.decoder import Decoder
from ..language.paths import Pattern
from ..language.source import Section
from ..language.values import Table
from ..language.variables import CHANNEL_NAMES, substitute

BELOW = "below"


class PictureKey(Table, frozen=True, eq=False):
    """`"@NAME"`, a layer's table, or an image's path. Its `where` is that of the key."""

    # Empty for a table or a path.
    name: str = ""
    # For a name, decoding leaves it open and `job/names.py` fills it in.
    layer: Any = None

    @classmethod
    def named(cls, name: str, where: Where) -> "PictureKey":
        if not name:
            raise JobError('expected a name after the @, as "@plate"')
        return cls(name, where=where)

    @classmethod
    def from_text(cls, text: str, decoder: Decoder, where: Where) -> "PictureKey":
        """`text` still has its variables, since a path takes them in its own way."""
        if text.startswith(("@", "{")):
            word = str(substitute(text, decoder.namespace))
            if word.startswith("@"):
                return cls.named(word.removeprefix("@"), where)
        image = Section(where)
        image.update(fill="image", path=text)
        return cls.from_job(image, decoder, where)

    @classmethod
    def from_job(
        cls, raw: Any, decoder: Decoder, where: Where, also: tuple[str, ...] = ()
    ) -> "PictureKey":
        if isinstance(raw, str):
            return cls.from_text(raw, decoder, where)
        if not isinstance(raw, Section):
            raise JobError('expected a picture: "@name", a path, or a table with a fill')
        return cls(layer=decoder.layer_class.from_job(raw, decoder, where, also), where=where)

    def __eq__(self, other: object) -> bool:
        """Names share their layers, so comparing those by value could take exponential time."""
        if not isinstance(other, PictureKey) or self.where != other.where:
            return False
        if self.name or other.name:
            return self.name == other.name and self.layer is other.layer
        return bool(self.layer == other.layer)

    def __hash__(self) -> int:
        return hash(self.where)


class PathOrPicture(Table, frozen=True):
    """One of the two. A file whose name starts with @ wins over the picture of that name."""

    path: Pattern | None = None
    picture: PictureKey | None = None

    @classmethod
    def from_text(cls, text: str, decoder: Decoder, where: Where) -> "PathOrPicture":
        path = Pattern.parse(text, decoder.namespace, decoder.clock)
        if (
            not os.path.isfile(path.path)
            and (key := PictureKey.from_text(text, decoder, where)).name
        ):
            return cls(picture=key, where=where)
        return cls(path=path, where=where)

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "PathOrPicture":
        return cls(picture=PictureKey.from_job(raw, decoder, where), where=where)


class Mask(Table, frozen=True):
    """A picture whose alpha, luminance or other channel says how much of something shows."""

    picture: PictureKey
    """Or that picture's own keys, beside the other two."""
    invert: bool = False
    """1 less the level."""
    channel: str | None = None
    """`R`, `G`, `B`, `A`, any other channel of the picture, or `luminance`. Default: alpha if the
    picture has any, else luminance."""

    @classmethod
    def from_text(cls, text: str, decoder: Decoder, where: Where) -> "Mask":
        return cls(PictureKey.from_text(text, decoder, where), where=where)

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "Mask":
        """The picture's keys may stand among the mask's own."""
        if isinstance(raw, Section) and "channel" in raw:
            decoder.namespace.read.append(CHANNEL_NAMES)
        if isinstance(raw, Section) and "picture" in raw:
            return decoder.table(cls, raw, where)
        own = ("invert", "channel")
        picture = PictureKey.from_job(raw, decoder, where, also=own)
        return decoder.table(cls, raw.part(own), where, picture=picture)
