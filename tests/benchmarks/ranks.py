"""What erode and median cost at each radius, for a 4K array of RGB floats, in the default tiles.

python -m tests.benchmarks.ranks [BACKEND...]
"""

import sys
from functools import partial

import numpy as np
from tensor_render.pipeline.api import Renderer
from tensor_render.pipeline.benchmark.results import timed

from ..support import random_picture

OPS = [
    {"op": "exposure", "stops": 1},
    *({"op": "erode", "radius": radius} for radius in (2, 8, 20, 200, 1000)),
    *({"op": "erode", "radius": radius, "shape": "disc"} for radius in (2, 20)),
    *({"op": "median", "radius": radius} for radius in (1, 2)),
]
RUNS = 7


def main(backends):
    pixels = random_picture(3840, 2160)
    inputs, out = {"pixels": pixels}, np.empty_like(pixels)
    layer = {"fill": "array", "name": "pixels"}
    for backend in backends:
        with Renderer(backend=backend, threads=1) as renderer:
            jobs = [renderer.prepare({"layer": layer, "output": {"ops": [op]}}) for op in OPS]
            works = [partial(job.array, inputs=inputs, out=out) for job in jobs]
            timed(works, 1)
            for op, timing in zip(OPS, timed(works, RUNS), strict=True):
                name = " ".join(map(str, op.values()))
                median, least = (f"{1000 * t:.0f} ms" for t in (timing.median, timing.low))
                print(f"{backend}, {name}: {median}, and at least {least}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["cpu"])
