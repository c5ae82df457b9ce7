"""A picture on its way through a job."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .color.space import Space
from .graph import Node
from .nodes import framed
from .region import Region


@dataclass(frozen=True)
class Picture:
    # Its window is the data window; beyond it the picture is transparent black.
    node: Node
    display: Region
    space: Space
    # Whether it can be transparent, in any frame. An RGB file cannot, whatever its windows.
    has_alpha: bool
    # Whether `space` was chosen by an op, and so is the default for outputs.
    space_chosen: bool = False
    pixel_aspect: float = 1.0
    # Along x and y, on the wall or screen that the viewport stands for.
    pixels_per_metre: tuple[float, float] | None = None
    # Name: (OpenImageIO type, value).
    metadata: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)

    def but(self, node: Node | None = None, **changes: Any) -> "Picture":
        return replace(self, node=node or self.node, **changes)

    def padded(self) -> Node:
        """Covers the display window too, so that a filter finds black round a small data window."""
        return framed(self.node, self.node.window | self.display)
