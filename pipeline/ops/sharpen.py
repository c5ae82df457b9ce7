from ..graph.makers import reread
from ..graph.nodes import Formula, call, floats
from ..language.values import Length, Point
from ..picture.context import Context
from ..picture.picture import Picture
from .blur import Blur


class Sharpen(Blur, frozen=True):
    """An unsharp mask: adds `amount` times what a blur would take away."""

    sigma: Length | Point = Length(1.0)
    """Of that blur."""
    amount: float = 1.0
    """0 changes nothing."""

    def apply(self, picture: Picture, context: Context) -> Picture:
        node = picture.padded()
        soft = self.blurred(node, context)
        apply = call("sharpen", reread(node), soft, floats(self.amount))
        return picture.but(Formula(soft.window, node.opaque, "sharpen", apply))
