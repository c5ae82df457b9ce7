from ..base.region import Region
from ..graph.nodes import Formula, call
from ..language.variables import Pattern
from ..picture.context import Context
from ..picture.picture import Picture
from ..picture.user_shader import ShaderParam, call_main
from .base import Fill, picture_of


class ShaderFill(Fill, frozen=True):
    """A user's WGSL function, called for each pixel."""

    path: Pattern
    params: dict[str, ShaderParam] = {}

    def make(self, size: tuple[int, int] | None, context: Context) -> Picture:
        box = Region.of_size(*size or context.size)
        main = call_main(self.path, self.params, box, context.working, context, {})
        label = f"shader {self.path.path.name}"
        return picture_of(Formula(box, False, label, call("premultiply", main)), context)
