"""Puts one node over another."""

from collections.abc import Sequence
from typing import Literal

from .makers import colored, framed
from .nodes import Below, Formula, Node, Patched, Step, call

Mode = Literal[
    "normal", "add", "subtract", "multiply", "screen", "overlay", "darken", "lighten",
    "color-dodge", "color-burn", "hard-light", "soft-light", "difference", "exclusion",
    "hue", "saturation", "color", "luminosity",
]  # fmt: skip


def over(
    backdrop: Node,
    layer: Node,
    mode: Mode = "normal",
    there_and_back: tuple[Sequence[Step], Sequence[Step]] = ((), ()),
    moving: bool = False,
) -> Node:
    """In the backdrop's window. A `moving` layer gets the same kernel wherever it is."""
    window, (there, back) = backdrop.window, there_and_back
    covers = layer.window.covers(window) and not moving
    if covers and layer.opaque and mode == "normal":
        return framed(layer, window)
    below = backdrop if covers else Below(window, backdrop.opaque)
    function = f"blend_{mode.replace('-', '_')}"
    apply = call(function, colored(below, there), colored(layer, there))
    region = window & layer.window
    blend = colored(Formula(region, backdrop.opaque or layer.opaque, mode, apply), back)
    return blend if covers else Patched(window, backdrop.opaque, backdrop, blend, region)
