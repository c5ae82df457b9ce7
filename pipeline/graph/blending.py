"""Puts nodes over one another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from ..base.region import Region
from .makers import framed, transparent, window_moves
from .nodes import Node, Sheet, Stack

Mode = Literal[
    "normal", "add", "subtract", "multiply", "screen", "overlay", "darken", "lighten",
    "color-dodge", "color-burn", "hard-light", "soft-light", "difference", "exclusion",
    "hue", "saturation", "color", "luminosity", "divide", "add-color",
    "source-in", "source-out", "source-atop", "xor",
    "destination-over", "destination-in", "destination-out", "destination-atop",
]  # fmt: skip
# Where their sheet is transparent, these leave nothing of what lies below.
_CLEARING = frozenset({"source-in", "source-out", "destination-in", "destination-atop"})
_NEEDING_A_BACKDROP = frozenset(
    {"source-in", "source-atop", "destination-in", "destination-out", "add-color"}
)


def is_opaque(mode: str, below: bool, above: bool) -> bool:
    """Whether a blend is, given whether its two sides are."""
    if mode in ("source-in", "destination-in"):
        return below and above
    if mode in ("source-out", "destination-out", "xor"):
        return False
    if mode in ("source-atop", "add-color"):
        return below
    return above if mode == "destination-atop" else below or above


def over_nothing(sheets: Sequence[Sheet], window: Region) -> Node:
    """Most modes then give the bottom sheet itself."""
    if sheets and sheets[0].mode not in _NEEDING_A_BACKDROP:
        return stacked(framed(sheets[0].node, window, sheets[0].moves), sheets[1:])
    return stacked(transparent(window), sheets)


def stacked(base: Node, sheets: Sequence[Sheet]) -> Node:
    """In the window of `base`. What an opaque sheet hides is left out."""
    window, opaque, first, covering = base.window, base.opaque, 0, set[int]()
    sheets = [_spanning(sheet, window) if sheet.mode in _CLEARING else sheet for sheet in sheets]
    for index, sheet in enumerate(sheets):
        covers = sheet.node.window.covers(window) and not (sheet.moves or window_moves(sheet.node))
        opaque = is_opaque(sheet.mode, opaque, covers and sheet.node.opaque)
        if covers and sheet.node.opaque and sheet.mode == "normal":
            first, covering = index + 1, set()
        elif covers:
            covering.add(index - first)
    if first:
        base = framed(sheets[first - 1].node, window)
    if first == len(sheets):
        return base
    return Stack(window, opaque, base, tuple(sheets[first:]), frozenset(covering))


def _spanning(sheet: Sheet, window: Region) -> Sheet:
    return replace(sheet, node=framed(sheet.node, window, sheet.moves), moves=False)
