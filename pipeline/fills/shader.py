from ..base.errors import located
from ..base.region import Region
from ..color.space import SRGB
from ..graph.nodes import Formula, call
from ..language.paths import Pattern
from ..ops.base import EdgeKey
from ..picture.context import Context
from ..picture.glsl.shader import GlslShader
from ..picture.picture import Picture
from ..picture.shader_code import ShaderCode
from ..picture.shader_params import ShaderAlpha, ShaderParam, check_source, source_of
from ..picture.user_shader import UserShader
from .base import Fill, picture_of


class ShaderFill(Fill, frozen=True):
    """A user's WGSL or GLSL function, called for each pixel."""

    path: Pattern | None = None
    """A shader's file. Give this or `code`."""
    code: ShaderCode | None = None
    """Its text, taken as it is, with no `{variables}`; pass those through `params`."""
    params: dict[str, ShaderParam] = {}
    """Values and pictures for [the arguments of `main`](shaders.md#arguments), or for GLSL's
    uniforms."""
    space: str | None = None
    """Of what it returns, and of the colours and pictures that it is given. Default: the working
    space, but `srgb` for GLSL."""
    edge: EdgeKey | None = None
    """What lies [beyond a picture](ops.md#edges)."""
    alpha: ShaderAlpha | None = None
    """`straight` takes the alpha that it returns, and `none` makes it opaque. Default: `straight`,
    except [for Shadertoy](glsl.md#shadertoy)."""

    def __post_init__(self) -> None:
        check_source(self)

    def make(self, size: tuple[int, int] | None, context: Context) -> Picture:
        box = Region.of_size(*size or context.size)
        source, label = source_of(self, context)
        is_glsl = source.language == "glsl"
        with located(self.where.child("space")):
            usual = SRGB if is_glsl else context.working
            space = usual if self.space is None else context.space(self.space)
        if is_glsl:
            node = GlslShader(self, source, label, box, space, context).node()
        else:
            main = UserShader(self, source, box, space, context).as_fill()
            node = Formula(box, False, label, call("premultiply", main))
        with located(self.where.child("space")):
            return context.converted(picture_of(node, context).but(space=space), context.working)
