"""Mixing colours, for gradients, noise and the ramp op."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ..base.errors import JobError
from ..base.region import Region
from ..color.space import LINEAR, RAW, SRGB, Space
from ..graph.makers import colored
from ..graph.nodes import Apply, Formula, Node, call
from ..language.values import Color, Stops
from .context import Context

Mix = Literal["linear", "srgb", "oklab"]
AnyStops = Stops | tuple[Color, ...]
MAX_STOPS = 1024

# From Björn Ottosson's definition of Oklab. What follows the cube root is linear, and so makes
# no difference to a mix.
_TO_LMS = np.array(
    [
        [0.4122214708, 0.5363325363, 0.0514459929],
        [0.2119034982, 0.6806995451, 0.1073969566],
        [0.0883024619, 0.2817188376, 0.6299787005],
    ]
)


class Mixer(NamedTuple):
    """Mixes colours in the coordinates that `mix` names."""

    mix: Mix
    context: Context

    @property
    def space(self) -> Space:
        working = self.context.working
        stays = working == RAW or self.context.colors.is_scene_linear(working)
        if self.mix == "linear" and stays:
            return working
        return SRGB if self.mix == "srgb" else LINEAR

    def coordinates(self, colors: Sequence[Color]) -> np.ndarray:
        """Premultiplied, as CSS mixes them."""
        rgba = np.array([self.context.color(color, self.space) for color in colors])
        if self.mix == "oklab":
            rgba[:, :3] = np.cbrt(rgba[:, :3] @ _TO_LMS.T)
        rgba[:, :3] *= rgba[:, 3:]
        return rgba

    def node(self, label: str, box: Region, mixed: Apply, colors: Sequence[Color]) -> Node:
        """From mixed coordinates, to the working space."""
        apply = call("from_oklab_mix", mixed) if self.mix == "oklab" else mixed
        node = Formula(box, all(color.opaque for color in colors), label, apply)
        return colored(node, self.context.colors.convert(self.space, self.context.working))

    def ramp(
        self, label: str, box: Region, position: Apply, stops: AnyStops, animated: bool
    ) -> Node:
        """Colours without positions are spread evenly."""
        if not 1 <= len(stops) <= MAX_STOPS:
            raise JobError(f"stops needs 1 to {MAX_STOPS} entries")
        evenly = np.linspace(0, 1, len(stops))
        places = np.array(
            [s[0] if isinstance(s, tuple) else p for s, p in zip(stops, evenly, strict=True)]
        )
        colors = [stop[1] if isinstance(stop, tuple) else stop for stop in stops]
        if (np.diff(places) < 0).any() and not animated:
            raise JobError("stops must be in order of position")
        places = np.maximum.accumulate(places)
        starts = np.concatenate([places[:1], places[:-1]])
        slopes = 1 / np.maximum(places - starts, 1e-30)
        table = np.column_stack([starts, slopes, self.coordinates(colors)]).astype(np.float32)
        return self.node(label, box, call("ramp", position, table), colors)
