from ..base.errors import located
from ..graph.makers import colored, derived
from ..graph.nodes import call
from ..picture.context import Context
from ..picture.picture import Picture
from ..picture.ramp import AnyStops, Mix, Mixer
from .base import Op


class Ramp(Op, frozen=True):
    """Gives each pixel the colour that a gradient has at the pixel's luminance."""

    stops: AnyStops
    """As a [gradient's](fills.md#gradient), with Rec.709 luminance as the position. A stop's alpha
    multiplies the pixel's."""
    interpolation: Mix = "linear"
    """The space in which stops mix: a gradient's `mix`."""

    def apply(self, picture: Picture, context: Context) -> Picture:
        node, mixer = picture.node, Mixer(self.interpolation, context)
        position = call("luminance", call("unpremultiply", node))
        with located(self.where.child("stops")):
            colors = mixer.ramp("ramp", node.window, position, self.stops, "stops" in self.animated)
        colors = colored(colors, context.colors.convert(context.working, picture.space))
        result = derived(node, "", "repaint", colors, opaque=node.opaque and colors.opaque)
        return picture.but(result, has_alpha=picture.has_alpha or not colors.opaque)
