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
    name: str = ""
    scale: Annotated[float, Above(0), Range(0, 1024), Fixed] = 1.0
    physical: Annotated[Point, Fixed] | None = None
    space: str | None = None
    latent: Size | None = None
    wrap: Literal["x", "y", "xy"] | None = None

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
    memory: Bytes | None = None
    tile: Annotated[int, Range(1, MAX_SIDE)] | None = None
    threads: Annotated[int, Range(1, 1024)] | None = None
    precision: Literal["exact", "draft"] | None = None


class ColorSettings(Table, frozen=True):
    """The `[color]` table."""

    config: Any = None
    working: str | None = None
    context: dict[str, str] = {}
    file_rules: bool = False


class Settings(Table, frozen=True):
    """The keys that hold for the whole job."""

    version: Literal[1] = 1
    frames: Frames | None = None
    fps: Rate = Rate(24)
    duration: Any = None
    loop: bool = False
    color: ColorSettings = ColorSettings()
    render: RenderDefaults = RenderDefaults()
