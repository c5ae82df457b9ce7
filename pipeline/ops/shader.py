from typing import Annotated

from ..graph.makers import derived, reread
from ..graph.nodes import PIXEL, Sampled, call, ints
from ..graph.reach import Margins
from ..language.paths import Pattern
from ..language.values import Fixed, Range
from ..picture.context import Context
from ..picture.picture import Picture
from ..picture.shader_code import ShaderCode
from ..picture.user_shader import ShaderParam, UserShader, check_source
from .base import EdgeKey, Op


class ShaderOp(Op, frozen=True):
    """A user's WGSL function of each pixel, and of whatever else it reads."""

    path: Pattern | None = None
    code: ShaderCode | None = None
    params: dict[str, ShaderParam] = {}
    reach: Annotated[int, Range(0, 65536), Fixed] | None = None
    edge: EdgeKey | None = None

    def __post_init__(self) -> None:
        check_source(self)

    def apply(self, picture: Picture, context: Context) -> Picture:
        edges, reach = context.edges(self.edge), self.reach
        shader = UserShader(self, picture.display, picture.space, edges, context)
        node = padded = picture.node
        if reach is not None or shader.takes_pictures:
            node = padded = picture.padded()
        if reach is not None or shader.takes_input:
            node = reread(padded)
        imports = []
        if reach is not None:
            around = Sampled(padded, Margins.all_round(reach), edges)
            imports = [("source", call("source_within", around, PIXEL, ints(reach)))]
        main = shader.as_op(picture.but(padded), call("unpremultiply", node), tuple(imports))
        node = derived(node, shader.label, "reassociate", main, opaque=False)
        return picture.but(node, has_alpha=True)
