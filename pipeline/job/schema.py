"""A job's tables. Fills and ops declare their own keys."""

import re
from fractions import Fraction
from typing import Annotated, Any, Literal, NamedTuple

from ..base.errors import JobError, Problems, Where
from ..base.limits import MAX_SIDE
from ..base.sizes import parse_bytes
from ..fills.base import Fill
from ..fills.registry import FILLS
from ..graph.blending import Mode
from ..language.decoder import Decoder, keys_of
from ..language.frames import Frames
from ..language.presets import with_preset
from ..language.values import Above, Fixed, Length, Point, Range, Size, Table
from .op_list import Ops, kind_of


class Mask(NamedTuple):
    """A fill whose alpha or luminance hides part of a layer."""

    fill: Fill

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "Mask":
        section = with_preset("layer", decoder.section(raw, where), decoder)
        kind = kind_of("fill", FILLS, section, decoder)
        return cls(decoder.table(kind, section, where, also=["fill", "preset"]))


class Reference(Table, frozen=True):
    """`"@NAME"` as a fill: that picture or layer alone, with its ops, mask and opacity."""

    name: str
    # Decoding leaves it open, and `names.resolved` fills it in.
    layer: "Layer | None" = None


class Layer(Table, frozen=True):
    """A fill, what is done to it, and how it is put on the canvas."""

    fill: Fill | Reference
    name: str = ""
    visible: bool = True
    ops: Ops = Ops()
    at: Point | None = None
    size: Annotated[Point, Fixed] | None = None
    radius: Length = Length()
    opacity: Annotated[float, Range(0, 1)] = 1.0
    mask: Mask | None = None
    priority: float = 0.0
    blend: Mode = "normal"
    blend_space: str = "working"

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "Layer":
        """The fill's keys stand among the layer's own."""
        section = with_preset("layer", raw, decoder)
        word = decoder.value(str, section.get("fill", ""), section.place("fill"))
        # A reference has no keys of its own.
        kind = Table if word.startswith("@") else kind_of("fill", FILLS, section, decoder)
        problems, fill = Problems(), None
        with problems.gathering():
            fill = decoder.table(kind, section, where, also=[*keys_of(cls), "preset"])
            if kind is Table:
                fill = Reference(word.removeprefix("@"), where=section.where)
        with problems.gathering():
            layer = decoder.table(cls, section.part(keys_of(cls)), where, fill=fill)
        problems.raise_any()
        return layer

    @property
    def chain(self) -> list["Layer"]:
        """Itself, and the pictures that it stands for, in turn."""
        layers = [self]
        while isinstance(fill := layers[-1].fill, Reference) and fill.layer:
            layers.append(fill.layer)
        return layers

    @property
    def source(self) -> Fill | Reference:
        """The fill that its pixels come from, through any names."""
        return self.chain[-1].fill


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
