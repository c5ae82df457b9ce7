from typing import Annotated

from ..graph.makers import derived, reread
from ..graph.nodes import PIXEL, Sampled, call, ints
from ..graph.reach import Margins
from ..language.values import Fixed, Range
from ..language.variables import Pattern
from ..picture.context import Context
from ..picture.picture import Picture
from ..picture.user_shader import ShaderParam, call_main
from .base import EdgeKey, Op


class ShaderOp(Op, frozen=True):
    """A user's WGSL function of each pixel and, with a `reach`, of those round it."""

    path: Pattern
    params: dict[str, ShaderParam] = {}
    reach: Annotated[int, Range(0, 65536), Fixed] | None = None
    edge: EdgeKey | None = None

    def apply(self, picture: Picture, context: Context) -> Picture:
        node, reach = picture.node, self.reach
        imports = []
        if reach is not None:
            padded = picture.padded()
            around = Sampled(padded, Margins.all_round(reach), context.edges(self.edge))
            imports = [("source", call("source_within", around, PIXEL, ints(reach)))]
            node = reread(padded)
        color = {"color": call("unpremultiply", node)}
        main = call_main(
            self.path, self.params, picture.display, picture.space, context, color, tuple(imports)
        )
        node = derived(node, f"shader {self.path.path.name}", "reassociate", main, opaque=False)
        return picture.but(node, has_alpha=True)
