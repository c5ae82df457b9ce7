from typing import Literal

from ..color.space import RAW
from ..graph.nodes import PIXEL, Formula, Sampled, call, floats
from ..graph.reach import Margins
from ..picture.context import Context
from ..picture.picture import Picture
from .base import EdgeKey, Op


class Normal(Op, frozen=True):
    """A normal map, as 0.5 + 0.5 x the normal, of the surface whose height is the luminance."""

    strength: float = 1.0
    """The height of white, in pixels."""
    green: Literal["up", "down"] = "up"
    """Which way green points. OpenGL has it `up`."""
    edge: EdgeKey | None = None
    """What lies [beyond the picture](ops.md#edges)."""

    def apply(self, picture: Picture, context: Context) -> Picture:
        node, height = picture.padded(), self.strength * context.scale
        surface = Sampled(node, Margins.all_round(1), context.edges(self.edge))
        leans = floats(-height / picture.pixel_aspect, height if self.green == "up" else -height)
        apply = call("surface_normal", surface, PIXEL, leans)
        normals = Formula(node.window, node.opaque, "normal", apply)
        return picture.but(normals, space=RAW, space_chosen=True)
