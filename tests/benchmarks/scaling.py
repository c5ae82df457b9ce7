"""How the time for a 4K frame grows with a blur's sigma, and with the number of layers.

python -m tests.benchmarks.scaling [BACKEND...]
"""

import random
import statistics
import sys
import tempfile
from pathlib import Path

from ..support import Studio

GROUND = {"fill": "gradient", "stops": ["#124", "#c86"]}


def small_layers(count):
    r = random.Random(0)
    keys = {"fill": "solid", "size": [100, 100], "radius": 20, "opacity": 0.8}
    return [
        keys | {"color": [r.random(), 0.5, 0.2], "at": [r.randrange(3740), r.randrange(2060)]}
        for _ in range(count)
    ]


def main(backends):
    cases = {
        f"sigma {s}": [GROUND | {"ops": [{"op": "blur", "sigma": s}]}] for s in (4, 8, 16, 50, 200)
    }
    cases |= {f"{count} small layers": [GROUND, *small_layers(count)] for count in (0, 20, 200)}
    for backend in backends:
        for name, layers in cases.items():
            runs = []
            with tempfile.TemporaryDirectory() as folder:
                studio = Studio(Path(folder), backend)
                for _ in range(6):
                    studio.file("png", *layers, size=[3840, 2160])
                    runs.append(studio.report.seconds)
            compute, total = (
                1000 * statistics.median(r[k] for r in runs[1:]) for k in ("compute", "total")
            )
            print(f"{backend}, {name}: compute {compute:.1f} ms, total {total:.0f} ms")


if __name__ == "__main__":
    main(sys.argv[1:] or ["cpu"])
