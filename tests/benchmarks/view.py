"""The ACES 2.0 view's kernel on a 4K plate, beside OpenColorIO's default CPU processor.

python -m tests.benchmarks.view [BACKEND...]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import PyOpenColorIO as ocio
from scipy import ndimage
from tensor_render.backends.selection import open_device

from ..color.reference import CONFIG
from ..support import Studio

DISPLAY, VIEW = "sRGB - Display", "ACES 2.0 - SDR 100 nits (Rec.709)"


def plate():
    """ACEScg with detail at several scales, over some 12 stops, and grain."""
    random = np.random.default_rng(1)
    stops = random.normal(0, 0.02, (2160, 3840, 3)).astype(np.float32)
    for cell, swing in ((240, 1.6), (40, 0.6), (8, 0.15)):
        shape = (2160 // cell, 3840 // cell)
        cells = swing * (random.normal(0, 1, (*shape, 1)) + random.normal(0, 0.3, (*shape, 3)))
        stops += np.dstack([ndimage.zoom(cells[..., c], cell, order=1) for c in range(3)])
    return 0.18 * np.exp2(stops)


def median_seconds(work, runs):
    def once():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(runs))


def kernel_seconds(studio, pixels, extension):
    """Renders the job in one tile, and repeats its launch while the buffers are in place."""
    queue = open_device(studio.backend, print).queue(1)
    queue.close()
    launch, results = type(queue).launch, []
    batch = 1 if studio.backend == "cpu" else 200

    def repeated(queue, *args):
        def work():
            for _ in range(batch):
                launch(queue, *args)
            queue.finish()

        work()
        results.append(median_seconds(work, 7) / batch)

    layer = studio.image(pixels, space="ACEScg", header={"compression": "none"})
    output = {"ops": [{"op": "view", "display": DISPLAY, "view": VIEW}]}
    with mock.patch.object(type(queue), "launch", repeated):
        studio.file(extension, layer, output=output, options={"tile": 3840, "threads": 1})
    (seconds,) = results
    return seconds


def main(backends):
    pixels = plate()
    processor = CONFIG.getProcessor(ocio.DisplayViewTransform("ACEScg", DISPLAY, VIEW))
    copies = [pixels.copy() for _ in range(3)]
    theirs = median_seconds(lambda: processor.getDefaultCPUProcessor().applyRGB(copies.pop()), 3)
    print(f"OpenColorIO {ocio.__version__}, one thread, float to float: {theirs * 1000:.0f} ms")
    cases = {"float to float": (pixels, "npy"), "half to 8-bit": (pixels.astype("f2"), "png")}
    for backend in backends:
        for name, case in cases.items():
            with tempfile.TemporaryDirectory() as folder:
                studio = Studio(Path(folder), backend)
                ours = kernel_seconds(studio, *case)
            where = f"{backend} ({studio.report.device})"
            print(f"{where}, {name}: {ours * 1000:.3f} ms, {theirs / ours:.1f} times")


if __name__ == "__main__":
    main(sys.argv[1:] or ["cpu"])
