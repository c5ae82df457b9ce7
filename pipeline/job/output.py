"""The `[[output]]` table."""

from typing import Any, Literal

from ..base.errors import Where
from ..images.conventions import Alpha
from ..language.decoder import Decoder
from ..language.frames import Frames
from ..language.presets import with_preset
from ..language.values import Size, Table
from ..language.variables import Pattern
from ..picture.keys import PictureKey
from .op_list import Ops


class Output(Table, frozen=True):
    """A file for each frame, and what is done to the composite for it."""

    path: Pattern
    name: str = ""
    picture: PictureKey | None = None
    ops: Ops = Ops()
    space: str | None = None
    depth: Literal[8, 10, 12, 16, "half", "float"] | None = None
    channels: Literal["rgb", "rgba", "all"] = "all"
    alpha: Alpha | None = None
    compression: str | None = None
    dither: bool | Literal["ordered", "blue-noise"] = False
    split: Size | None = None
    viewports: str | tuple[str, ...] | None = None
    frames: Frames = Frames()
    layout: Literal["nhwc", "nchw"] = "nhwc"

    def __post_init__(self) -> None:
        if self.path.is_standard_input:
            raise self.error("path", "for standard output, drop this key and run with --stdout png")

    @property
    def pictures(self) -> tuple[PictureKey, ...]:
        """What it writes in place of the composite."""
        return (self.picture,) if self.picture else ()

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "Output":
        return decoder.table(cls, with_preset("output", raw, decoder), where, also=["preset"])
