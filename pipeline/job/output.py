"""The `[[output]]` table."""

from typing import Annotated, Any, Literal, NamedTuple

from msgspec.structs import replace

from ..base.errors import JobError, Where, located, suggestion
from ..base.limits import MAX_CHANNELS, MAX_FRAMES, MAX_PARTS, MAX_TILE, MIN_TILE
from ..images.conventions import Alpha
from ..images.movies.catalog import CONTAINERS
from ..language.decoder import Decoder
from ..language.frames import FramesOfJob
from ..language.paths import Pattern
from ..language.presets import with_preset
from ..language.source import Section
from ..language.values import Fixed, Range, Size, Table
from ..language.variables import CHANNEL_NAMES
from ..picture.channels import check_name
from ..picture.keys import PictureKey
from .attributes import Attributes
from .op_list import Ops

ANIMATED = ("gif", "webp", "apng", "avif")
_WORDS = ("rgb", "rgba", "all")
TileSide = Annotated[int, Range(MIN_TILE, MAX_TILE), Fixed]


class ChannelList(NamedTuple):
    """An output's `channels`, where that is a list of names and patterns."""

    patterns: tuple[str, ...]
    where: Where

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "ChannelList":
        if isinstance(raw, str):
            hint = suggestion(raw, _WORDS)
            raise JobError(f'{raw!r} is not known: {hint} (for one channel, write ["{raw}"])')
        patterns = decoder.value(tuple[str, ...], raw, where)
        if not 1 <= len(patterns) <= MAX_CHANNELS:
            raise JobError(f"expected 1 to {MAX_CHANNELS} names")
        decoder.namespace.read.append(CHANNEL_NAMES)
        return cls(patterns, where)


ChannelsKey = ChannelList | Literal["rgb", "rgba", "all"]


class OutputPart(Table, frozen=True):
    """One of an output's `parts`: a picture, or a table of one and what differs for it."""

    picture: PictureKey
    """What the part holds."""
    channels: ChannelsKey | None = None
    """Default: the output's."""
    depth: Literal["half", "float"] | None = None
    """Default: the output's."""

    @classmethod
    def from_text(cls, text: str, decoder: Decoder, where: Where) -> "OutputPart":
        return cls(PictureKey.from_text(text, decoder, where), where=where)

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "OutputPart":
        if isinstance(raw, Section) and "picture" in raw:
            return decoder.table(cls, raw, where)
        return cls(PictureKey.from_job(raw, decoder, where), where=where)


class Audio(Table, frozen=True):
    """A movie's `audio`: a path, or a table of one and the frame at which it starts."""

    path: Pattern
    """A file with [the sound](movies.md) of all the frames."""
    at: int | None = None
    """The frame at which it starts. Default: the output's first."""

    def __post_init__(self) -> None:
        if self.path.varies or self.path.is_standard_input:
            raise self.error("path", "expected one file, with the sound of all the frames")

    @classmethod
    def from_text(cls, text: str, decoder: Decoder, where: Where) -> "Audio":
        return cls(decoder.value(Pattern, text, where), where=where)


class Output(Table, frozen=True):
    """A file for each frame or one for all, and what is done to the composite for it."""

    path: Pattern
    """The extension picks the [format](files.md) or the [movie](movies.md). Folders are created.
    Two renders to one path are an error."""
    name: str = ""
    """For `{output}`, `--only` and `--set`."""
    picture: PictureKey | None = None
    """[What it writes](compositing.md#names), in place of the composite."""
    parts: dict[str, OutputPart] | None = None
    """Several pictures by name, as [a multi-part EXR](channels.md#parts)."""
    ops: Ops = Ops()
    """[What is done](ops.md) to the picture, for this output alone."""
    space: str | None = None
    """Default: the space that a `view`, `convert` or `lut` left; else the viewport's; else `srgb`
    for integer images, and the working space for float ones and `.npy`."""
    depth: Literal[8, 10, 12, 16, "half", "float"] | None = None
    """PNG: `8` or `16`. EXR: `half` or `float`; default the first image's if it is one of these,
    else half. `.npy`: `float`, `half`, `8` or `16`. [Files](files.md) has the other formats."""
    channels: ChannelsKey = "all"
    """`all` has alpha only if the picture can be transparent in some frame. A list has [names and
    patterns](channels.md#an-outputs-list-of-channels)."""
    alpha: Alpha | None = None
    """Default: [the format's own](files.md#alpha)."""
    compression: str | None = None
    """One that [the format](files.md) has."""
    codec: str | None = None
    """Of a [movie](movies.md): a path that ends in `.mov`, `.mp4`, `.webm`, `.mkv` or `.mxf`, with
    no frame field."""
    quality: Annotated[float, Range(0, 100)] | None = None
    """Of a movie, or of [WebP, AVIF, JPEG XL or JPEG](files.md)."""
    audio: Audio | None = None
    """A [movie's](movies.md) sound: a path, or `{ path, at }`."""
    grid: Size | None = None
    """Columns and rows: all the frames in [one sheet](movies.md#animations-and-sheets)."""
    dither: bool | Literal["ordered", "blue-noise"] = False
    """`true` is `blue-noise`. Only for integer depths. Greys stay grey, and exact codes stay
    exact."""
    split: Size | None = None
    """The size of panels, named by `{col}` and `{row}`. The last ones may be smaller."""
    viewports: str | tuple[str, ...] | None = None
    """It is written only for those of these names."""
    frames: FramesOfJob = FramesOfJob()
    """It is written only in these. `"1001-"` runs to the job's last frame."""
    layout: Literal["nhwc", "nchw"] = "nhwc"
    """For `.npy`, which has a batch axis of 1 and premultiplied values."""
    tile: Annotated[bool | TileSide | tuple[TileSide, TileSide], Fixed] | None = None
    """[Tiles](textures.md), for EXR and TIFF. A `.tx` has them."""
    mipmap: Annotated[bool, Fixed] | None = None
    """[Mip-maps](textures.md), for EXR and TIFF. A `.tx` has them."""
    metadata: Attributes = Attributes()
    """[Attributes to set](metadata.md#setting-attributes), such as `timecode` and `reel`."""
    metadata_from: PictureKey | None = None
    """A picture to inherit attributes from."""

    def __post_init__(self) -> None:
        if self.path.is_standard_input:
            raise self.error("path", "for standard output, drop this key and run with --stdout png")
        if self.parts is not None:
            self._check_parts(self.parts)
        if self.grid:
            self._check_grid(*self.grid)

    def _check_grid(self, columns: int, rows: int) -> None:
        if columns * rows > MAX_FRAMES:
            raise self.error("grid", f"a sheet may have at most {MAX_FRAMES} cells")
        if self.extension in CONTAINERS or self.parts:
            raise self.error("grid", "a sheet is one picture, and so has no parts and is no movie")
        if self.path.varies:
            raise self.error("path", "a sheet holds all the frames; take the frame out of the path")
        if not isinstance(self.channels, str):
            raise self.error("channels", 'a sheet takes "rgb" or "rgba"; shuffle others into those')

    def _check_parts(self, parts: dict[str, OutputPart]) -> None:
        if not 1 <= len(parts) <= MAX_PARTS:
            raise self.error("parts", f"expected 1 to {MAX_PARTS} parts")
        if self.picture:
            raise self.error("parts", "an output has either picture or parts; drop one")
        if self.split:
            raise self.error("parts", "a multi-part file cannot be split; drop one of the keys")
        for name, part in parts.items():
            with located(part.where):
                check_name(name)

    @property
    def extension(self) -> str:
        return self.path.at(0, col=0, row=0).suffix.lower().removeprefix(".")

    @property
    def is_film(self) -> bool:
        """Whether all its frames go into one file, or into one for each panel."""
        if (extension := self.extension) in CONTAINERS or self.grid:
            return True
        return extension in ANIMATED and not self.path.varies and len(self.frames) != 1

    def as_still(self, **changes: Any) -> "Output":
        """With those changes, and without the keys that only a film takes."""
        return replace(self, codec=None, quality=None, audio=None, grid=None, **changes)

    @property
    def pictures(self) -> tuple[PictureKey, ...]:
        """What it writes in place of the composite."""
        if self.parts:
            return tuple(part.picture for part in self.parts.values())
        return (self.picture,) if self.picture else ()

    def bare(self) -> "Output":
        """Without the keys that only its own file's header and layout can follow."""
        return replace(self, metadata=Attributes(), metadata_from=None, tile=None, mipmap=None)

    def for_part(self, part: OutputPart) -> "Output":
        """The output that would write only that part."""
        channels, depth = part.channels or self.channels, part.depth or self.depth
        return replace(self, parts=None, picture=part.picture, channels=channels, depth=depth)

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "Output":
        output = decoder.table(cls, with_preset("output", raw, decoder), where, also=["preset"])
        if not output.metadata.is_aces_container:
            return output
        return replace(
            output,
            space=output.space or "ACES2065-1",
            depth=output.depth or "half",
            compression=output.compression or "none",
        )
