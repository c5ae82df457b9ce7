from ..base.errors import located
from ..base.region import Region
from ..graph.nodes import Formula, call
from ..language.paths import Pattern
from ..ops.base import EdgeKey
from ..picture.context import Context
from ..picture.picture import Picture
from ..picture.shader_code import ShaderCode
from ..picture.user_shader import ShaderParam, UserShader, check_source
from .base import Fill, picture_of


class ShaderFill(Fill, frozen=True):
    """A user's WGSL function, called for each pixel."""

    path: Pattern | None = None
    code: ShaderCode | None = None
    params: dict[str, ShaderParam] = {}
    # Of what it returns, and of the colours and pictures that it is given.
    space: str | None = None
    edge: EdgeKey | None = None

    def __post_init__(self) -> None:
        check_source(self)

    def make(self, size: tuple[int, int] | None, context: Context) -> Picture:
        box = Region.of_size(*size or context.size)
        with located(self.where.child("space")):
            space = context.working if self.space is None else context.space(self.space)
        shader = UserShader(self, box, space, context.edges(self.edge), context)
        node = Formula(box, False, shader.label, call("premultiply", shader.as_fill()))
        with located(self.where.child("space")):
            return context.converted(picture_of(node, context).but(space=space), context.working)
