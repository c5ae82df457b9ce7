"""What erode and median cost at each radius: one thread's processor time for 4K of RGB floats.

python -m tests.benchmarks.ranks
"""

import time

import numpy as np
from tensor_render.pipeline.api import Renderer

from ..support import random_picture

OPS = [
    {"op": "exposure", "stops": 1},
    *({"op": "erode", "radius": radius} for radius in (2, 20, 200, 1000)),
    *({"op": "erode", "radius": radius, "shape": "disc"} for radius in (2, 20)),
    *({"op": "median", "radius": radius} for radius in (1, 2, 3)),
]
RUNS = 5


def main():
    pixels = random_picture(3840, 2160)
    inputs, out = {"pixels": pixels}, np.empty_like(pixels)
    layer = {"fill": "array", "name": "pixels"}
    with Renderer(backend="cpu", threads=1) as renderer:
        for op in OPS:
            job, times = renderer.prepare({"layer": layer, "output": {"ops": [op]}}), []
            for _ in range(RUNS):
                began = time.process_time()
                job.array(inputs=inputs, out=out)
                times.append(time.process_time() - began)
            print(*op.values(), f"{1000 * min(times):.0f} ms")


if __name__ == "__main__":
    main()
