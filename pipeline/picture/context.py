"""What a fill or an op may ask about its surroundings."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...shaders.compiler.records import record
from ..base.errors import JobError, Where
from ..base.limits import MAX_SIDE, checked_size
from ..base.region import Region, X, Y
from ..color.manager import Colors
from ..color.space import SRGB, Space
from ..graph.makers import colored, half_up
from ..graph.nodes import Edge, Step
from ..language.clock import Clock
from ..language.values import Color, Length, Point, Swatch
from .credits import NO_CREDITS, Credits
from .inputs import Inputs
from .keys import Mask, PictureKey
from .picture import Picture


class Canvas(NamedTuple):
    """What pictures are placed on, and what the named ones are made for."""

    box: Region
    wrap: tuple[bool, bool]
    # The job's own, even while a mask is read raw.
    working: Space
    viewport_index: int
    # With no viewport, the layers through which an image sets the size.
    leaders: frozenset[Where] = frozenset()


class Pictures(Protocol):
    """Builds the pictures that keys hold. The scene does, since it knows layers."""

    def boxed(
        self, key: PictureKey, size: tuple[int, int] | None, raw: bool, context: "Context"
    ) -> Picture:
        """See `Context.picture`."""

    def matte(self, mask: Mask, box: Region, context: "Context") -> "Matte":
        """`box` is that of what it masks."""

    def drawn(self, key: PictureKey, over: Picture, context: "Context") -> Picture:
        """`over` is the canvas."""

    def grouped(
        self, layers: Sequence[Any], size: tuple[int, int] | None, context: "Context"
    ) -> Picture:
        """With no size, the first image among them sets it."""


class Matte(NamedTuple):
    """A mask's picture. Its `has_alpha` says whether alpha or luminance counts."""

    picture: Picture
    # If not, it already lies over the box of what it masks.
    is_on_canvas: bool
    moves: bool = False


@record
class Context:
    """The canvas that a fill or an op works for, the job's colours and time, and its inputs."""

    colors: Colors
    working: Space
    clock: Clock
    inputs: Inputs
    pictures: Pictures
    canvas: Canvas
    # In device pixels: what percentages refer to.
    size: tuple[int, int] = (1, 1)
    scale: float = 1.0
    pixels_per_metre: tuple[float, float] | None = None
    wrap: tuple[bool, bool] = (False, False)
    latent: tuple[int, int] | None = None
    # Whether the job names any channel. Only then is it worth making an image's spare ones.
    names_channels: bool = False
    is_draft: bool = False
    # It is among the settings, so that a build which gives credit recalls nothing of another.
    credits: Credits = NO_CREDITS

    def but(self, **changes: Any) -> "Context":
        # As `dataclasses.replace` would, at a fifth of its cost.
        changed = object.__new__(Context)
        vars(changed).update(vars(self), **changes)
        return changed

    def settings(self) -> list[object]:
        """All of it that is plain data."""
        return [value for name, value in vars(self).items() if name not in ("inputs", "pictures")]

    def on(self, box: Region, wrap: tuple[bool, bool]) -> "Context":
        """With another canvas."""
        return self.but(size=box.size, wrap=wrap, canvas=self.canvas._replace(box=box, wrap=wrap))

    def spanned(self, size: tuple[int, int]) -> tuple[bool, bool]:
        """The wrapped axes on which a picture of that size has a seam."""
        x, y = (self.wrap[axis] and size[axis] == self.size[axis] for axis in (X, Y))
        return x, y

    def picture(
        self, key: PictureKey, size: tuple[int, int] | None = None, raw: bool = False
    ) -> Picture:
        """In its own box, and in the working space.

        For a table or a path, `size` is that of a fill which has none, and `raw` converts nothing.
        """
        return self.pictures.boxed(key, size, raw, self)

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

    def edges(self, edge: str | tuple[str, str] | None) -> tuple[Edge, Edge]:
        if edge is None:
            x, y = (Edge.WRAP if wraps else Edge.CLAMP for wraps in self.wrap)
        else:
            x, y = (
                Edge[name.upper()] for name in ((edge, edge) if isinstance(edge, str) else edge)
            )
        return x, y

    def space(self, name: str) -> Space:
        return self.colors.space(name, self.working)

    def color(self, color: Color, space: Space) -> tuple[float, ...]:
        """With straight alpha. Keyframes are blended premultiplied, in the working space."""
        parts = [(weight, swatch) for weight, swatch in color.parts if weight]
        middle = space if len(parts) == 1 else self.working
        colors = [(*self._rgb(swatch, middle), 1) for _, swatch in parts]
        if len(parts) == 1:
            return (*colors[0][:3], parts[0][1].rgba[3])
        *total, alpha = (np.array([w * s.rgba[3] for w, s in parts]) @ colors).tolist()
        rgb = tuple(channel / (alpha or 1) for channel in total)
        return (*self.colors.convert_color(rgb, middle, space), min(max(alpha, 0.0), 1.0))

    def _rgb(self, swatch: Swatch, space: Space) -> Sequence[float]:
        rgb = swatch.rgba[:3]
        if swatch.is_srgb and self.working == SRGB:
            # As a browser does. A code far below 0 would tint all that is blended over it.
            rgb = tuple(min(max(value, 0.0), 1.0) for value in rgb)
        return self.colors.convert_color(rgb, SRGB if swatch.is_srgb else self.working, space)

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
    artwork = picture.artwork and picture.artwork.graded(steps)
    return picture.but(colored(picture.node, steps), space=space or picture.space, artwork=artwork)
