from ..picture.context import Context, graded
from ..picture.picture import Picture
from .base import Op


class View(Op, frozen=True):
    """A display and view of the config. It leaves the picture in the display's space."""

    display: str | None = None
    """Default: the config's."""
    view: str | None = None
    """Default: the display's."""
    inverse: bool = False
    """From that display to the working space."""

    @property
    def encodes(self) -> bool:
        return not self.inverse

    def apply(self, picture: Picture, context: Context) -> Picture:
        scene = context.working if self.inverse else picture.space
        steps, shown = context.colors.view(self.display, self.view, scene, self.inverse)
        if self.inverse:
            picture, shown = context.converted(picture, shown), scene
        return graded(picture, steps, shown).but(space_chosen=True)
