"""Puts nodes over one another."""

from collections.abc import Sequence
from typing import Literal

from .makers import framed
from .nodes import Node, Sheet, Stack

Mode = Literal[
    "normal", "add", "subtract", "multiply", "screen", "overlay", "darken", "lighten",
    "color-dodge", "color-burn", "hard-light", "soft-light", "difference", "exclusion",
    "hue", "saturation", "color", "luminosity",
]  # fmt: skip


def stacked(base: Node, sheets: Sequence[Sheet]) -> Node:
    """In the window of `base`. What an opaque sheet hides is left out."""
    window, opaque, first, covering = base.window, base.opaque, 0, set[int]()
    for index, sheet in enumerate(sheets):
        if sheet.moves or not sheet.node.window.covers(window):
            continue
        opaque = opaque or sheet.node.opaque
        if sheet.node.opaque and sheet.mode == "normal":
            first, covering = index + 1, set()
        else:
            covering.add(index - first)
    if first:
        base = framed(sheets[first - 1].node, window)
    if first == len(sheets):
        return base
    return Stack(window, opaque, base, tuple(sheets[first:]), frozenset(covering))
