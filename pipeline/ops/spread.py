"""Keys that say how far an op spreads a pixel."""

from ..base.errors import JobError, located
from ..base.region import X, Y
from ..language.values import Length, Point, Table
from ..picture.context import Context


def spread_of(op: Table, key: str, most: int, context: Context) -> tuple[float, float]:
    """A key that holds one length or two, in device pixels along x and y."""
    given: Length | Point = getattr(op, key)
    with located(op.where.child(key)):
        pixels = (context.length(given),) * 2 if isinstance(given, Length) else context.point(given)
        if key in op.animated:
            # An ease may overshoot its keys.
            pixels = max(0.0, pixels[X]), max(0.0, pixels[Y])
        for length in pixels:
            if not 0 <= length <= most:
                raise JobError(f"{key} must be from 0 to {most} pixels, not {length:g}")
    return pixels[X], pixels[Y]
