from ..base.region import Region
from ..color.space import RAW, SRGB
from ..graph.makers import format_of
from ..graph.nodes import Stored
from ..graph.sources import Given
from ..images.conventions import Alpha
from ..picture.context import Context
from ..picture.picture import Picture
from .plate import Plate


class Array(Plate, frozen=True):
    """Pixels that a Python program [gives for each frame](python.md#arrays-in-and-out)."""

    name: str
    """The layer's, the mask's or the picture's: the array's name in `inputs`."""
    alpha: Alpha | None = None
    """Default: `straight` for integers, and `premultiplied` for floats. `none` ignores it, and
    [`data`](files.md#alpha) multiplies nothing."""

    def read(self, context: Context) -> Picture:
        shape = context.inputs.array(self.name)
        if shape is None:
            raise self.error(
                "fill",
                "its pixels come from Python, as "
                f'Renderer().prepare(job).array(inputs={{"{self.name}": pixels}})',
            )
        # Integers are taken as an untagged PNG's are, and floats as an untagged EXR's.
        integers = shape.element.startswith("uint")
        straight = integers if self.alpha is None else self.alpha == "straight"
        format = format_of(shape.element, shape.channels, straight)
        if self.alpha == "none":
            format = format._replace(alpha=-1)
        space = self.known_space(context.inputs, context.colors, context.working)
        if space is None:
            space = SRGB if integers and context.working != RAW else context.working
        window = Region.of_size(shape.width, shape.height)
        node = Stored(window, format.alpha < 0, f"array {self.name}", format, Given(self.name))
        picture = Picture(node, window, space, has_alpha=not node.opaque)
        if self.alpha == "data" and picture.has_alpha:
            picture = picture.with_alpha_as_data().but(has_alpha=False)
        return context.converted(picture, context.working)
