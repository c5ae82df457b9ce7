import math
import struct
from typing import Annotated, Literal, get_args

import numpy as np
import xxhash

from ..base.region import Region
from ..graph.nodes import PIXEL, Apply, Formula, Input, call, floats
from ..language.values import Above, Averaged, Length, Range
from ..picture.context import Context
from ..picture.picture import Picture
from ..picture.ramp import AnyStops, Mix, Mixer
from .base import Fill, picture_of

Type = Literal["perlin", "simplex", "value", "worley"]
Fractal = Literal["fbm", "ridged", "turbulence"]
# Cells per pixel. Anything finer looks the same, and would lose digits far from the origin.
_FINEST = 2.0


class Noise(Fill, frozen=True):
    """Fractal noise. A seed gives the same picture on every backend."""

    type: Type = "perlin"
    """The noise of one octave."""
    fractal: Fractal = "fbm"
    """How the octaves add up."""
    feature: Length = Length(percent=25)
    """The largest cell."""
    octaves: Annotated[int, Range(1, 16)] = 4
    """Cells get no smaller than half a pixel."""
    lacunarity: Annotated[float, Above(0), Range(0, 64)] = 2.0
    """Each octave's frequency, relative to the one before."""
    persistence: Annotated[float, Range(0, 64)] = 0.5
    """Each octave's amplitude, relative to the one before."""
    seed: Annotated[int, Range(-(2**63), 2**64 - 1)] = 0
    """Chooses the pattern."""
    warp: Annotated[float, Range(-64, 64)] = 0.0
    """How far another noise pushes the picture about, in cells."""
    evolve: Annotated[float, Range(-1e4, 1e4), Averaged] = 0.0
    """Change in cells per second. The first frame equals the still."""
    stops: AnyStops | None = None
    """As for a gradient. Default: opaque grey, 0 to 1."""
    mix: Mix = "linear"
    """As for a gradient."""

    def make(self, size: tuple[int, int] | None, context: Context) -> Picture:
        box, feature = Region.of_size(*size or context.size), context.length(self.feature)
        if feature <= 0:
            raise self.error("feature", "must be above 0")
        evolves = bool(self.evolve) or "evolve" in self.animated
        drift = floats(*self._drift(context)) if evolves else floats(0, 0)

        def field(name: str, type: Type, fractal: Fractal, count: int, shift: Input) -> Apply:
            style = (get_args(Type).index(type), get_args(Fractal).index(fractal))
            octaves = self._octaves(name, type == "simplex", count, feature, box, context.wrap)
            noise = call("Noise", *style, *context.wrap, evolves, drift, octaves)
            return call("fractal_noise", noise, PIXEL, shift)

        shift = call("no_shift")
        if self.warp or "warp" in self.animated:
            x, y = (field(name, "perlin", "fbm", min(self.octaves, 3), shift) for name in "xy")
            shift = call("warp_shift", x, y, floats(self.warp * feature))
        level = field("", self.type, self.fractal, self.octaves, shift)
        label = f"{self.type} noise"
        if self.stops is None:
            return picture_of(Formula(box, True, label, call("grey", level)), context)
        node = Mixer(self.mix, context).ramp(
            label, box, level, self.stops, "stops" in self.animated
        )
        return picture_of(node, context)

    def _drift(self, context: Context) -> tuple[float, float]:
        """Time as a point: on a line, or for a loop on a circle that is as long as the loop."""
        clock, frame = context.clock, context.inputs.frame
        if not clock.period:
            return self.evolve * clock.seconds(frame), 0.0
        radius = self.evolve * float(clock.period / clock.fps) / math.tau
        angle = math.tau * ((frame - clock.first) % clock.period) / clock.period
        return radius * math.sin(angle), radius * (1 - math.cos(angle))

    def _octaves(
        self,
        name: str,
        triangles: bool,
        count: int,
        feature: float,
        box: Region,
        wrap: tuple[bool, bool],
    ) -> np.ndarray:
        """Twelve words an octave; see `fractal_noise`."""
        amplitudes = self.persistence ** np.arange(count)
        table = b""
        for octave, amplitude in enumerate(amplitudes / amplitudes.sum()):
            digest = xxhash.xxh3_128_digest(f"{self.seed} {name} {octave}".encode())
            seed, *offsets = struct.unpack("<3I", digest[:12])
            for axis, side in enumerate(box.size):
                # Rows of triangles are closer than columns, and repeat only in pairs.
                rows = triangles and axis == 1
                step = self.lacunarity**octave / feature * (2 / math.sqrt(3) if rows else 1)
                step = min(step, _FINEST)
                cells = max(1, round(step * side / (1 + rows))) * (1 + rows)
                step = cells / side if wrap[axis] else step
                # The offset keeps the octaves' lattices from meeting at the origin.
                start = offsets[axis] / 2**32 + step / 2
                fractions = (round(number * 2**32) % 2**32 for number in (step, start))
                table += struct.pack("<2f2If", step, start, *fractions, cells)
            table += struct.pack("<If", seed, amplitude)
        return np.frombuffer(table, "<u4")
