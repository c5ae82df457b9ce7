"""The graph of a linear job's adjoint, from the job's own graph and what its ops declare."""

from collections.abc import Callable

from ..base.errors import JobError, Problem, Where, located
from ..base.region import Region
from ..graph.adjoints import transposed
from ..graph.makers import derived, format_of, shifted
from ..graph.nodes import Node, Stored
from ..graph.sources import Given
from ..picture.credits import Credits
from ..picture.inputs import ArrayShape
from ..scene.delivery import Delivery
from ..scene.scene import Built

# The name under which the graph takes its array.
WEIGHTS = "weights"


def adjoint_of(delivery: Delivery, credits: Credits, shape: ArrayShape) -> tuple[Node, int]:
    """The weights on the job's input, and how many channels that has."""
    result, output = delivery.node, delivery.output
    if delivery.layout.element != "float32":
        raise output.error("depth", "rounding is not linear, so it has no adjoint; drop this key")
    wanted = (result.window.height, result.window.width, delivery.layout.channels)
    if wanted != (found := (shape.height, shape.width, shape.channels)):
        message = (
            f"expected the height, width and channels of the job's result, {wanted}, not {found}; "
            "for an input of another size, give shape"
        )
        raise JobError(Problem(message, Where("array")))
    format = format_of(shape.element, shape.channels, False)
    box = Region.of_size(shape.width, shape.height)
    weights: Node = Stored(box, format.alpha < 0, WEIGHTS, format, Given(WEIGHTS))
    if weights.opaque:
        weights = derived(weights, "", "without_alpha", opaque=False)
    with located(Where(output.where.file)):
        weights = shifted(weights, *result.window.corner)
        weights, source = transposed(weights, result, None, credits.adjoints)
        assert isinstance(source, Stored)
        if source.format.straight:
            raise JobError('straight alpha is not linear; give the input alpha = "premultiplied"')
    stored = source.format
    if stored.alpha < 0:
        weights = derived(weights, "", "without_alpha", opaque=False)
    if stored.layout.channels <= 2:
        weights = derived(weights, "", "weights_of_grey", opaque=False)
    return weights, stored.layout.channels


def input_shape(result: ArrayShape, build: Callable[[ArrayShape], Built]) -> ArrayShape:
    """That of the result, if the job keeps the size of whatever it is given."""
    larger = result._replace(width=result.width + 1, height=result.height + 1)
    for shape in (result, larger):
        if build(shape).deliveries[0].size != (shape.width, shape.height):
            message = (
                "the result does not tell the size of the job's input; give that as "
                "shape=(height, width, channels), or call array first"
            )
            raise JobError(Problem(message, Where("shape")))
    return result
