"""What the fills that bring their own pixels have in common."""

from abc import abstractmethod

from ..base.errors import located
from ..base.limits import checked_size
from ..base.region import Region
from ..color.manager import Colors
from ..color.space import Space
from ..graph.makers import flat, half_up, reread
from ..graph.nodes import Edge
from ..picture.context import Context
from ..picture.inputs import Inputs
from ..picture.picture import Picture
from ..picture.scaling import Fit, boxed, fitted, resized
from .base import Fill


class Plate(Fill, frozen=True, kw_only=True):
    """A fill with a size and a space of its own. With no viewport, the first sets the canvas."""

    space: str | None = None
    """The [space](color.md#spaces) of its values. Default: what a file's tags say; else `srgb` for
    integers, and the working space for floats."""
    fit: Fit | None = None
    """Into the layer's `size`, or else the viewport. `stretch` is the default if there is a `size`,
    and `letterbox` has black bars. All but `stretch` undo a pixel aspect; otherwise pixels are
    placed as they are."""
    repeat: bool = False
    """Tiles the layer from the top left."""

    def __post_init__(self) -> None:
        if self.repeat and self.fit:
            raise self.error("fit", "an image either repeats or is fitted; drop one of the keys")

    @abstractmethod
    def read(self, context: Context) -> Picture:
        """At its own size, in the working space."""

    def known_space(self, inputs: Inputs, colors: Colors, working: Space | None) -> Space | None:
        """The space of its pixels, if anything says what that is."""
        if self.space is None or (working is None and self.space.lower() == "working"):
            return None
        with located(self.where.child("space")):
            return colors.space(self.space, working)

    def make(self, size: tuple[int, int] | None, context: Context) -> Picture:
        def sized(part: Picture, is_data: bool) -> Picture:
            return self._sized(part, size, "nearest" if is_data else "auto", context)

        return self.read(context).with_each(sized)

    def _sized(
        self, picture: Picture, size: tuple[int, int] | None, filter: str, context: Context
    ) -> Picture:
        edges = context.edges("wrap" if self.repeat else None)
        if self.fit or (size and not self.repeat):
            box = size or context.size
            picture = fitted(picture, box, self.fit or "stretch", filter, edges)
            if self.fit not in ("contain", "letterbox"):
                return picture
            has_bars = self.fit == "letterbox" and not picture.is_aov
            bars = flat(Region.of_size(*box), (0, 0, 0, 1), True) if has_bars else None
            return boxed(picture, box, bars)
        if context.scale != 1:
            own = (max(1, half_up(side * context.scale)) for side in picture.exact_size)
            picture = resized(picture, checked_size(*own), filter, edges)
        if not self.repeat:
            return picture
        tile = boxed(picture, picture.display.size).node
        box_region = Region.of_size(*size or context.size)
        return picture.but(reread(tile, box_region, Edge.WRAP), display=box_region)
