"""Turns a mask into a level at each pixel, and mixes an op's result with its input by that."""

from ..base.region import Region
from ..graph.makers import framed, transparent
from ..graph.nodes import Apply, Formula, Node, Numbers, call, floats
from ..ops.base import Op
from ..picture.context import Context, Matte
from ..picture.keys import Mask
from ..picture.picture import Extra, Picture


def level_of(mask: Mask, matte: Matte, window: Region) -> Apply:
    """From 0 to 1, at each pixel of the window."""
    picture = matte.picture
    level = call("mask_level", framed(picture.node, window, matte.moves), picture.has_alpha)
    return call("complement", level) if mask.invert else level


def mixed(
    op: Op, before: Picture, after: Picture, matte: Matte | None, context: Context
) -> Picture:
    """`matte` is the op's mask, over `before`. The two are mixed in the result's space."""
    if after.display != before.display:
        key = "mask" if op.mask else "mix"
        raise op.error(
            key,
            f"this op changes the picture from {before.display} to {after.display}, so its "
            f"result cannot be mixed with its input; drop {key}",
        )

    def mix(old: Node, new: Node, function: str) -> Node:
        if old is new:
            return new
        window = old.window | new.window
        level: Apply | Numbers = floats(op.mix)
        if op.mask and matte:
            level = call("product", level_of(op.mask, matte, window), level)
        old, new = framed(old, window), framed(new, window)
        return Formula(window, old.opaque and new.opaque, "mix", call(function, old, new, level))

    before = context.converted(before, after.space)
    earlier = {extra.names: extra for extra in before.extras}
    known = {name for names in earlier for name in names}

    def mixed_extra(extra: Extra) -> Extra:
        old = earlier.get(extra.names)
        if old is None and known.isdisjoint(extra.names):
            old = extra._replace(node=transparent(extra.node.window))
        if old is None or (old.element, bool(old.space)) != (extra.element, bool(extra.space)):
            raise op.error(
                "mask" if op.mask else "mix",
                f"this op stores {', '.join(extra.names)} anew, so that cannot be mixed; "
                "set those channels in an op of their own",
            )
        return extra._replace(node=mix(old.node, extra.node, "mixed" if extra.space else "chosen"))

    return after.but(
        mix(before.node, after.node, "mixed"),
        has_alpha=before.has_alpha or after.has_alpha,
        extras=tuple(map(mixed_extra, after.extras)),
    )
