from typing import Annotated

from ...shaders.compiler.ir.program import ShaderText
from ..color.space import SRGB
from ..graph.makers import derived, reread
from ..graph.nodes import PIXEL, Sampled, call, ints
from ..graph.reach import Margins
from ..language.paths import Pattern
from ..language.values import Fixed, Range
from ..picture.context import Context
from ..picture.glsl.shader import GlslShader
from ..picture.picture import Picture
from ..picture.shader_code import ShaderCode
from ..picture.shader_params import ShaderAlpha, ShaderParam, check_source, source_of
from ..picture.user_shader import UserShader
from .base import EdgeKey, Op


class ShaderOp(Op, frozen=True):
    """A user's WGSL or GLSL function of each pixel, and of whatever else it reads."""

    path: Pattern | None = None
    """As for the fill."""
    code: ShaderCode | None = None
    """As for the fill."""
    params: dict[str, ShaderParam] = {}
    """As for the fill."""
    reach: Annotated[int, Range(0, 65536), Fixed] | None = None
    """For WGSL: how many pixels away [`source`](shaders.md#neighbours) reads."""
    edge: EdgeKey | None = None
    """As for the fill."""
    alpha: ShaderAlpha | None = None
    """As for the fill."""

    def __post_init__(self) -> None:
        check_source(self)

    def apply(self, picture: Picture, context: Context) -> Picture:
        source, label = source_of(self, context)
        if source.language == "glsl":
            return self._apply_glsl(source, label, picture, context)
        edges, reach = context.edges(self.edge), self.reach
        shader = UserShader(self, source, picture.display, picture.space, context)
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
        node = derived(node, label, "reassociate", main, opaque=False)
        return picture.but(node, has_alpha=True)

    def _apply_glsl(
        self, source: ShaderText, label: str, picture: Picture, context: Context
    ) -> Picture:
        if self.reach is not None:
            raise self.error("reach", "only WGSL takes a reach; GLSL may read its input anywhere")
        given = context.converted(picture, SRGB) if self.space is None else picture
        node = GlslShader(self, source, label, given.display, given.space, context).node(given)
        return given.but(node, has_alpha=not node.opaque)
