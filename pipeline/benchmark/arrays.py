"""The standard work from array to array on the CPU, beside the libraries that are best at it."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...backends import host
from .bench import ARRAY, Bench
from .kernels import size_name
from .launches import time_kernels
from .plates import plate
from .results import Peer, Row, timed

_SIGMA, _OCTAVES = 8, 6
# libvips keeps its filter's weights in a table, and extends edges in its own way.
_BORDER = 4


class _Rival(NamedTuple):
    """A library's way to do the same work."""

    name: str
    run: Callable[[], np.ndarray]


# From its output and ours: whether they are the same work, and in what way.
Judge = Callable[[np.ndarray, np.ndarray], tuple[bool, str]]


def blur(bench: Bench) -> Iterator[Row]:
    pixels = plate(bench.size, 1)

    def opencv() -> _Rival:
        import cv2

        cv2.setNumThreads(host.processor_count())
        out, side = np.empty_like(pixels), 8 * _SIGMA + 1
        settings = {"dst": out, "borderType": cv2.BORDER_REPLICATE}
        run = partial(cv2.GaussianBlur, pixels, (side, side), _SIGMA, **settings)
        return _Rival(f"OpenCV {cv2.__version__}", run)

    job = {"output": {"ops": [{"op": "blur", "sigma": _SIGMA}]}}
    title = f"Gaussian blur, sigma {_SIGMA}, {size_name(*bench.size)} float"
    work = _Work("blur", title, job, pixels, bench.size, None)
    yield from _rows(bench, work, "OpenCV", opencv, _same_pixels, 1.2)


def convolve(bench: Bench) -> Iterator[Row]:
    pixels = plate(bench.size, 1)
    for side, target in ((31, 1.2), (257, None)):
        weights = _dense_kernel(side)
        job = {"output": {"ops": [{"op": "convolve", "kernel": weights.tolist()}]}}
        title = f"Convolution, {side}x{side}, {size_name(*bench.size)} float"
        work = _Work("convolve", title, job, pixels, bench.size, None)
        opencv = partial(_filter_2d, pixels, weights)
        yield from _rows(bench, work, "OpenCV", opencv, _same_pixels, target)
    # The larger is also timed on each GPU, where the pixels stay on the device.
    for info in bench.devices:
        if info not in bench.cpu:
            bench.tell(f"convolve on {info.backend}")
            with bench.renderer(info) as renderer:
                prepared = renderer.prepare({"layer": ARRAY, **job})
                seconds = time_kernels(prepared, info, 2 * bench.runs + 1, {"pixels": pixels})
            yield Row.on(info, "convolve", title, "kernel", seconds)


def _dense_kernel(side: int) -> np.ndarray:
    """Weights that add up to 1, and that cannot be factored."""
    weights = np.random.default_rng(0).random((side, side))
    return weights / weights.sum()


def _filter_2d(pixels: np.ndarray, weights: np.ndarray) -> _Rival:
    import cv2

    cv2.setNumThreads(host.processor_count())
    # It correlates, so it takes the kernel turned half round.
    turned = np.ascontiguousarray(weights[::-1, ::-1], np.float32)
    settings = {"dst": np.empty_like(pixels), "borderType": cv2.BORDER_REPLICATE}
    run = partial(cv2.filter2D, pixels, -1, turned, **settings)
    return _Rival(f"OpenCV {cv2.__version__}", run)


def resize(bench: Bench) -> Iterator[Row]:
    pixels, half = plate(bench.size, 1), (bench.size[0] // 2, bench.size[1] // 2)

    def libvips() -> _Rival:
        import pyvips

        # Else it would hand back its last result.
        pyvips.cache_set_max(0)
        pyvips.concurrency_set(host.processor_count())

        def run() -> np.ndarray:
            picture = pyvips.Image.new_from_memory(pixels.data, *bench.size, 3, "float")
            data = picture.resize(0.5, kernel="lanczos3").write_to_memory()
            return np.frombuffer(data, np.float32).reshape(*half[::-1], 3)

        return _Rival(f"libvips {pyvips.version(0)}.{pyvips.version(1)}", run)

    job = {"output": {"ops": [{"op": "resize", "size": half, "filter": "lanczos3"}]}}
    title = f"Lanczos3 to half size, {size_name(*bench.size)} float"
    work = _Work("resize", title, job, pixels, half, None)
    yield from _rows(bench, work, "libvips", libvips, _same_pixels, 1.5)


def noise(bench: Bench) -> Iterator[Row]:
    (width, height), feature = bench.size, bench.size[1] // 4

    def fastnoise() -> _Rival:
        from pyfastnoiselite.pyfastnoiselite import FastNoiseLite, FractalType, NoiseType

        field = FastNoiseLite(1)
        field.noise_type, field.fractal_type = (
            NoiseType.NoiseType_Perlin,
            FractalType.FractalType_FBm,
        )
        field.fractal_octaves, field.frequency = _OCTAVES, 1 / feature
        points = np.indices((height, width), np.float32)[::-1].reshape(2, -1).copy()
        return _Rival("pyfastnoiselite", lambda: field.gen_from_coords(points).reshape(height, -1))

    layer = {"fill": "noise", "octaves": _OCTAVES, "feature": feature}
    job = {"viewport": {"size": bench.size}, "layer": layer}
    title = f"Six octaves of Perlin noise, {size_name(*bench.size)}, one thread"
    work = _Work("noise", title, job, None, bench.size, 1)
    yield from _rows(bench, work, "pyfastnoiselite", fastnoise, _same_roughness, 5.5)


class _Work(NamedTuple):
    """One piece of work from array to array."""

    name: str
    title: str
    job: Mapping[str, Any]
    pixels: np.ndarray | None
    size: tuple[int, int]  # of the result
    threads: int | None


def _rows(
    bench: Bench,
    work: _Work,
    name: str,
    load: Callable[[], _Rival],
    judge: Judge,
    target: float | None,
) -> Iterator[Row]:
    for info in bench.cpu:
        bench.tell(f"{work.name} in memory")
        out = np.empty((*work.size[::-1], 3), np.float32)
        try:
            rivals = [load()] if bench.peers else []
        except (ImportError, OSError):
            rivals = []
        inputs = {} if work.pixels is None else {"pixels": work.pixels}
        with bench.renderer(info, threads=work.threads) as renderer:
            job = renderer.prepare({"layer": ARRAY, **work.job})
            works: list[Callable[[], np.ndarray]] = [
                partial(job.array, inputs=inputs, out=out),
                *(rival.run for rival in rivals),
            ]
            ours, *theirs = (run() for run in works)
            seconds, *others = timed(works, 3 * bench.runs)
        row = Row.on(info, work.name, work.title, "memory", seconds)
        if rivals:
            agrees, note = judge(theirs[0], ours)
            row.beside(
                Peer(
                    name=rivals[0].name, seconds=others[0], target=bench.target(target), note=note
                ),
                agrees,
            )
        elif bench.peers:
            row.peers.append(Peer(name=name, note="not installed; see the extra benchmark"))
        yield row


def _same_pixels(theirs: np.ndarray, ours: np.ndarray) -> tuple[bool, str]:
    inside = (slice(_BORDER, -_BORDER),) * 2
    error = float((np.abs(theirs - ours) / np.maximum(1, np.abs(ours)))[inside].max())
    return error < 1e-4, f"largest error {error:.0e}"


def _same_roughness(theirs: np.ndarray, ours: np.ndarray) -> tuple[bool, str]:
    """The lattices differ. Curvature is mostly the finest octave's, so it shows a missing one."""
    ratio = float(np.diff(2 * ours[..., 0], 2).std() / np.diff(theirs, 2).std())
    return 0.8 < ratio < 1.25, f"{ratio:.2f} times its curvature"
