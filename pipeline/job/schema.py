"""The tables that hold for a whole job: viewports and settings."""

import re
from fractions import Fraction
from typing import Annotated, Any, Literal

from ..base.errors import JobError, Where
from ..base.limits import MAX_SIDE
from ..base.sizes import parse_bytes
from ..language.decoder import Decoder
from ..language.frames import Frames
from ..language.presets import with_preset
from ..language.values import Above, Fixed, Point, Range, Size, Table


class Viewport(Table, frozen=True):
    """A canvas, and the screen or wall that it stands for."""

    size: Size
    """In device pixels."""
    name: str = ""
    """For `{viewport}`, and for an output's `viewports`."""
    scale: Annotated[float, Above(0), Range(0, 1024), Fixed] = 1.0
    """Device pixels per layout pixel."""
    physical: Annotated[Point, Fixed] | None = None
    """As `["38.4m", "5.4m"]`. Gives those units, and the file's resolution tag."""
    space: str | None = None
    """The default for its outputs."""
    latent: Size | None = None
    """The default for its [diffusion fills](diffusion.md)."""
    wrap: Literal["x", "y", "xy"] | None = None
    """Noise, filters and diffusion tile without a seam, in layers that span that axis."""

    def __post_init__(self) -> None:
        if any(side.metres <= 0 for side in self.physical or ()):
            raise self.error("physical", 'expected two lengths above 0 with units, as ["4m", "2m"]')

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "Viewport":
        return decoder.table(cls, with_preset("viewport", raw, decoder), where, also=["preset"])


class Rate(Fraction):
    """Frames a second."""

    @classmethod
    def parse(cls, raw: Any) -> Fraction:
        text = "".join(str(raw).split())
        if re.fullmatch(r"\d{1,9}(\.\d+|/[1-9]\d{0,8})?", text) and Fraction(text):
            return Fraction(text)
        raise JobError(f'expected a rate above 0, such as 25 or "24000/1001", not {raw!r}')


class Bytes(int):
    """An amount of memory."""

    parse = staticmethod(parse_bytes)


class RenderDefaults(Table, frozen=True):
    """The `[render]` table: defaults for the flags of the same names."""

    backend: Literal["auto", "cuda", "wgpu", "gpu", "cpu"] | None = None
    """[Where kernels run](devices.md). `gpu` means `wgpu`."""
    memory: Bytes | None = None
    """A cap on working memory, as `"512MB"`."""
    tile: Annotated[int, Range(1, MAX_SIDE)] | None = None
    """The largest side of a tile."""
    threads: Annotated[int, Range(1, 1024)] | None = None
    """Default: the processors that the process may use."""
    precision: Literal["exact", "draft"] | None = None
    """`draft` may [bake a view](drafts.md). Default: `exact`."""


class ColorSettings(Table, frozen=True):
    """The `[color]` table."""

    config: Any = None
    """An OpenColorIO file, or an `ocio://` URI."""
    working: str | None = None
    """The space that layers are composited in. [The default](color.md#spaces) depends on the first
    image."""
    context: dict[str, str] = {}
    """OpenColorIO's context variables, for each shot. They win over the environment and the
    config's defaults. Setting one that the config does not declare, while leaving out one that it
    does, gets a notice."""
    file_rules: bool = False
    """An image with no `space` and no known tag gets the space that the config's file rules give
    its absolute path."""


class Settings(Table, frozen=True):
    """The keys that hold for the whole job."""

    version: Literal[1] = 1
    """Of the format."""
    frames: Frames | None = None
    """`"1001-1048"`, `"1-100x2,200"`, `"-2-1"`, a number, or `"auto"`: first to last on disk, of
    the first image whose path has a frame field, [after any slip](job-format.md#frames-and-frame).
    Default: `"auto"` if there is such an image, else frame 0."""
    fps: Rate = Rate(24)
    """A number, or a ratio such as `"24000/1001"`."""
    duration: Any = None
    """`"2s"` gives frames 0 to N, where N is duration x fps, rounded. If `frames` is given too, it
    only sets the length of the loop."""
    loop: bool = False
    """Frames run 0 to N-1, and evolving noise in frame N would equal frame 0."""
    color: ColorSettings = ColorSettings()
    """The [config and the working space](color.md)."""
    render: RenderDefaults = RenderDefaults()
    """[Defaults for flags](job-format.md#render)."""
