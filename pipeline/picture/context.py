"""What a fill or an op may ask about its surroundings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.errors import JobError
from ..base.limits import MAX_SIDE, checked_size
from ..base.region import X, Y
from ..color.manager import Colors
from ..color.space import SRGB, Space
from ..graph.makers import colored, half_up
from ..graph.nodes import Edge, Step
from ..language.clock import Clock
from ..language.values import Color, Length, Point
from .inputs import Inputs
from .picture import Picture


@dataclass(frozen=True)
class Context:
    """The canvas that a fill or an op works for, the job's colours and time, and its inputs."""

    colors: Colors
    working: Space
    clock: Clock
    inputs: Inputs
    # In device pixels: what percentages refer to.
    size: tuple[int, int] = (1, 1)
    scale: float = 1.0
    pixels_per_metre: tuple[float, float] | None = None
    wrap: tuple[bool, bool] = (False, False)
    latent: tuple[int, int] | None = None

    def but(self, **changes: Any) -> "Context":
        # As `dataclasses.replace` would, at a fifth of its cost.
        changed = object.__new__(Context)
        vars(changed).update(vars(self), **changes)
        return changed

    def settings(self) -> list[object]:
        """All of it but the inputs."""
        return [value for name, value in vars(self).items() if name != "inputs"]

    def length(self, length: Length, axis: int | None = None) -> float:
        """In device pixels. With no axis, a percentage is of the shorter side."""
        axis = int(self.size[Y] < self.size[X]) if axis is None else axis
        if length.metres and not self.pixels_per_metre:
            raise JobError("a length in mm, cm, m, in or ft needs a viewport with `physical`")
        density = self.pixels_per_metre[axis] if self.pixels_per_metre else 0.0
        pixels = length.pixels * self.scale + length.percent * self.size[axis] / 100
        pixels += length.metres * density
        if abs(pixels) > 16 * MAX_SIDE:
            raise JobError(f"a length may be at most {16 * MAX_SIDE} pixels, not {pixels:g}")
        return pixels

    def point(self, point: Point) -> tuple[float, float]:
        return self.length(point[X], X), self.length(point[Y], Y)

    def whole_size(self, size: Point) -> tuple[int, int]:
        return checked_size(*map(half_up, self.point(size)))

    def edges(self, edge: str | None) -> tuple[Edge, Edge]:
        x, y = (Edge[(edge or ("wrap" if wraps else "clamp")).upper()] for wraps in self.wrap)
        return x, y

    def space(self, name: str) -> Space:
        return self.colors.space(name, self.working)

    def color(self, color: Color, space: Space) -> tuple[float, ...]:
        """With straight alpha. Keyframes are blended premultiplied, in the working space."""
        parts = [(weight, swatch) for weight, swatch in color.parts if weight]
        middle = space if len(parts) == 1 else self.working
        colors = [
            (*self.colors.convert_color(s.rgba[:3], SRGB if s.is_srgb else self.working, middle), 1)
            for _, s in parts
        ]
        if len(parts) == 1:
            return (*colors[0][:3], parts[0][1].rgba[3])
        *total, alpha = (np.array([w * s.rgba[3] for w, s in parts]) @ colors).tolist()
        rgb = tuple(channel / (alpha or 1) for channel in total)
        return (*self.colors.convert_color(rgb, middle, space), min(max(alpha, 0.0), 1.0))

    def converted(self, picture: Picture, space: Space) -> Picture:
        """Colour AOVs go along, unless a view or a LUT has left them behind in another space."""
        steps = self.colors.convert(picture.space, space)
        extras = tuple(
            extra._replace(node=colored(extra.node, steps), space=space)
            if extra.space == picture.space and not extra.is_fourth
            else extra
            for extra in picture.extras
        )
        return graded(picture, steps, space).but(extras=extras)


def graded(picture: Picture, steps: Sequence[Step], space: Space | None = None) -> Picture:
    return picture.but(colored(picture.node, steps), space=space or picture.space)
