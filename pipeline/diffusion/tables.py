"""The tables by which a fill adds networks to its model."""

from typing import Annotated, Any

from ..base.errors import Where
from ..base.limits import MAX_TILE, MIN_TILE
from ..language.decoder import Decoder
from ..language.values import Fixed, Range, Table
from ..picture.keys import PictureKey
from .locate import ModelName

Share = Annotated[float, Range(0, 1)]
Weight = Annotated[float, Range(-100, 100)]


class Lora(Table, frozen=True):
    """One of a fill's `lora`: a change to the model's weights. A string is only a `path`."""

    path: ModelName
    """A file; or a folder or a name on the hub, if that holds only one."""
    weight: Weight = 1.0
    """How much of its change is made."""

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "Lora":
        if isinstance(raw, str):
            return cls(ModelName.from_job(raw, decoder, where), where=where)
        return decoder.table(cls, raw, where)


class ControlNet(Table, frozen=True):
    """One of a fill's `control`: a ControlNet, and the picture that it follows."""

    model: ModelName
    """A folder, or a name on the hub."""
    picture: PictureKey
    """Edges, depth, a pose: whatever the ControlNet was trained on."""
    weight: Weight = 1.0
    """How strongly it is followed."""
    start: Share = 0.0
    """The share of the steps after which it begins to act."""
    end: Share = 1.0
    """The share of the steps after which it acts no more."""
    mode: Annotated[int, Range(0, 1000)] | None = None
    """For a Flux ControlNet that knows several kinds of picture: which this is."""

    def __post_init__(self) -> None:
        if self.start >= self.end:
            raise self.error("start", f"must be below end ({self.end:g})")


class Upscaler(Table, frozen=True):
    """A fill's `upscaler`: a super-resolution model, and its tiles. A string is only a `path`."""

    path: ModelName
    """An `.onnx` file."""
    tile: Annotated[int, Range(MIN_TILE, MAX_TILE), Fixed] = 256
    """The side of what it is given at once, unless it takes only one size."""
    margin: Annotated[int, Range(0, MAX_TILE), Fixed] = 32
    """How much of each side of a tile is dropped, for having seen too little round it."""

    def __post_init__(self) -> None:
        if self.tile < 4 * self.margin:
            raise self.error("tile", f"must be at least 4 times margin ({self.margin})")

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "Upscaler":
        if isinstance(raw, str):
            return cls(ModelName.from_job(raw, decoder, where), where=where)
        return decoder.table(cls, raw, where)
