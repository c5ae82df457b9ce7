"""The standard kernels, alone, on pixels that are already on the device."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...backends import host
from ..color.manager import DEFAULT_CONFIG
from .bench import ARRAY, DISPLAY, VIEW, Bench, is_gpu
from .launches import copy_bandwidth, time_kernels
from .plates import plate
from .results import Peer, Row, timed

_GRADE = [
    {"op": "exposure", "stops": 0.5},
    {"op": "matrix", "rows": [[0.9, 0.08, 0.02], [0.03, 0.95, 0.02], [0.01, 0.09, 0.9]]},
    {
        "op": "cdl",
        "slope": [1.1, 1, 0.9],
        "offset": 0.01,
        "power": [1.2, 1.1, 0.9],
        "saturation": 0.8,
    },
]
_BANDWIDTH_TARGET = 0.8


def grade(bench: Bench) -> Iterator[Row]:
    """Against the best copy that any backend makes on the same card."""
    rgb = np.tile(plate(bench.size, 1), (2, 2, 1))
    for pixels in (rgb, np.dstack([rgb, np.minimum(rgb[..., 1], 0.5) + 0.5])):
        found, name = [], "RGBA"[: pixels.shape[2]]
        for info in bench.devices:
            bench.tell(f"grade, {name}, on {info.backend}")
            runs, inputs = 2 * bench.runs + 1, {"pixels": pixels}
            with bench.renderer(info, tile=pixels.shape[1]) as renderer:
                graded = renderer.prepare({"layer": ARRAY, "output": {"ops": _GRADE}})
                seconds = time_kernels(graded, info, runs, inputs)
                # Vulkan's own copy can be far slower than a kernel that does nothing else.
                copied = time_kernels(renderer.prepare({"layer": ARRAY}), info, runs, inputs)
            plain = 2 * pixels.nbytes / copied.median
            copy = copy_bandwidth(info, pixels.nbytes, host.processor_count(), runs)
            found.append((info, seconds, max(copy, plain)))
        for info, seconds, _ in found:
            card = info.device.partition(" (")[0]
            best = max(copy for other, _, copy in found if other.device.startswith(card))
            title = f"Exposure, matrix and CDL, {_named(pixels)} float {name}"
            row = Row.on(info, "grade", title, "kernel", seconds)
            row.bandwidth = 2 * pixels.nbytes / seconds.median
            row.bandwidth_share = row.bandwidth / best
            target = bench.target(_BANDWIDTH_TARGET if is_gpu(info) else None)
            note = f"{best / 1e9:.0f} GB/s"
            row.peers.append(
                Peer(name="a copy", ratio=row.bandwidth_share, target=target, note=note)
            )
            yield row


def view(bench: Bench) -> Iterator[Row]:
    pixels = plate(bench.size, 1)
    job: dict[str, Any] = {"color": {"working": "ACEScg"}, "layer": ARRAY}
    output = {"output": {"ops": [{"op": "view", "display": DISPLAY, "view": VIEW}]}}
    for info in bench.devices:
        bench.tell(f"view on {info.backend}")
        with bench.renderer(info, threads=1, tile=bench.size[0]) as renderer:
            prepared, inputs = renderer.prepare(job | output), {"pixels": pixels}
            seconds = time_kernels(prepared, info, 2 * bench.runs + 1, inputs)
            ours = prepared.array(inputs=inputs)
        threads = ", one thread" if info.backend == "cpu" else ""
        title = f"ACES 2.0 view, {_named(pixels)} float{threads}"
        row = Row.on(info, "view", title, "kernel", seconds)
        if bench.peers and info.backend == "cpu":
            row.beside(*_opencolorio(pixels, ours, bench.runs))
        yield row


def _opencolorio(pixels: np.ndarray, ours: np.ndarray, runs: int) -> tuple[Peer, bool]:
    import PyOpenColorIO as ocio

    config: Any = ocio.Config.CreateFromFile(DEFAULT_CONFIG)
    processor = config.getProcessor(ocio.DisplayViewTransform("ACEScg", DISPLAY, VIEW))
    copies = [pixels.copy() for _ in range(runs)]
    theirs, apply = copies[-1], processor.getDefaultCPUProcessor().applyRGB
    (seconds,) = timed([lambda: apply(copies.pop())], runs)
    mean = float(np.abs(theirs - ours).mean())
    peer = Peer(
        name=f"OpenColorIO {ocio.__version__}", seconds=seconds, note=f"mean error {mean:.0e}"
    )
    return peer, mean < 1e-4


def _named(pixels: np.ndarray) -> str:
    return size_name(pixels.shape[1], pixels.shape[0])


def size_name(width: int, height: int) -> str:
    names = {(1920, 1080): "1080p", (3840, 2160): "4K", (7680, 4320): "8K"}
    return names.get((width, height), f"{width}x{height}")
