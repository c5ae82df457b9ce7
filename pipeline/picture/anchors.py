"""The nine points of a box that something can be lined up by."""

from typing import Literal

Anchor = Literal[
    "top-left", "top", "top-right", "left", "center", "right", "bottom-left", "bottom",
    "bottom-right", "top-center", "bottom-center",
]  # fmt: skip


def halves_of(anchor: Anchor) -> tuple[int, int]:
    """How far it lies across and down, in halves of the box."""
    across = 0 if "left" in anchor else 2 if "right" in anchor else 1
    down = 0 if "top" in anchor else 2 if "bottom" in anchor else 1
    return across, down
