"""The standard work from array to array on the CPU, beside the libraries that are best at it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import rivals
from .bench import ARRAY, Bench
from .kernels import size_name
from .launches import time_kernels
from .plates import plate
from .results import Peer, Row, timed
from .rivals import LibraryCall
from .tuning import tuned_rows

_OCTAVES, _DEGREES = 6, 17
# libvips keeps its filter's weights in a table, and extends edges in its own way.
_BORDER = 4

# From its output and ours: whether they are the same work, and in what way.
Judge = Callable[[np.ndarray, np.ndarray], tuple[bool, str]]


class _Work(NamedTuple):
    """One piece of work from array to array."""

    name: str
    title: str
    job: Mapping[str, Any]
    inputs: Mapping[str, np.ndarray]
    judge: Judge
    threads: int | None = None


class _Contest(NamedTuple):
    """A library that may be installed, and the ratio to it that we aim for."""

    library: str
    load: Callable[[], LibraryCall]
    target: float | None


def blur(bench: Bench) -> Iterator[Row]:
    pixels = plate(bench.size, 1)
    for sigma in (2, 8):
        title = f"Gaussian blur, sigma {sigma}, {size_name(*bench.size)} float"
        job = _with_op(op="blur", sigma=sigma)
        work = _Work("blur", title, job, {"pixels": pixels}, _same_pixels)
        opencv = partial(rivals.gaussian_blur, pixels, sigma)
        yield from _rows(bench, work, [_Contest("OpenCV", opencv, 1.2)])


def convolve(bench: Bench) -> Iterator[Row]:
    pixels = plate(bench.size, 1)
    for side, target in ((31, 1.2), (257, None)):
        weights = _dense_kernel(side)
        job = _with_op(op="convolve", kernel=weights.tolist())
        title = f"Convolution, {side}x{side}, {size_name(*bench.size)} float"
        work = _Work("convolve", title, job, {"pixels": pixels}, _same_pixels)
        opencv = partial(rivals.filter_2d, pixels, weights)
        yield from _rows(bench, work, [_Contest("OpenCV", opencv, target)])
    # The larger is also timed on each GPU, where the pixels stay on the device.
    for info in bench.devices:
        if info not in bench.cpu:
            bench.tell(f"convolve on {info.backend}")
            with bench.renderer(info) as renderer:
                seconds = time_kernels(renderer.prepare(job), info, 2 * bench.runs + 1, work.inputs)
            yield Row.on(info, "convolve", title, "kernel", seconds)


def _dense_kernel(side: int) -> np.ndarray:
    """Weights that add up to 1, and that cannot be factored."""
    weights = np.random.default_rng(0).random((side, side))
    return weights / weights.sum()


def resize(bench: Bench) -> Iterator[Row]:
    pixels, half = plate(bench.size, 1), (bench.size[0] // 2, bench.size[1] // 2)
    job = _with_op(op="resize", size=half, filter="lanczos3")
    title = f"Lanczos3 to half size, {size_name(*bench.size)} float"
    contests = [
        _Contest("libvips", partial(rivals.libvips_half, pixels), 1.5),
        _Contest("Halide", partial(rivals.halide_half, pixels), 0.8),
    ]
    yield from _rows(bench, _Work("resize", title, job, {"pixels": pixels}, _same_pixels), contests)


def rotate(bench: Bench) -> Iterator[Row]:
    pixels = plate(bench.size, 1)
    opencv = _Contest("OpenCV", partial(rivals.warp_affine, pixels, _DEGREES), 1.2)
    for op, keys in (
        ("rotate", {"degrees": _DEGREES}),
        ("transform", {"rotate": _DEGREES, "filter": "catmull-rom"}),
    ):
        title = f"Cubic rotation by `{op}`, {size_name(*bench.size)} float"
        work = _Work("rotate", title, _with_op(op=op, **keys), {"pixels": pixels}, _same_warp)
        yield from _rows(bench, work, [opencv])


def stmap(bench: Bench) -> Iterator[Row]:
    pixels, st = plate(bench.size, 1), _lens_map(bench.size)
    job = _with_op(op="stmap", map={"fill": "array", "name": "st"}, filter="catmull-rom")
    title = f"Cubic ST map, {size_name(*bench.size)} float"
    work = _Work("stmap", title, job, {"pixels": pixels, "st": st}, _same_warp)
    yield from _rows(bench, work, [_Contest("OpenCV", partial(rivals.remap, pixels, st), 1.2)])


def _lens_map(size: tuple[int, int]) -> np.ndarray:
    """A radial distortion that shrinks nothing: there we widen the filter, and OpenCV does not."""
    (width, height), radius = size, np.hypot(*size) / 2
    x, y = np.meshgrid(np.arange(width) + (1 - width) / 2, np.arange(height) + (1 - height) / 2)
    scale = 0.88 + 0.04 * (x * x + y * y) / radius**2
    return np.dstack([0.5 + x * scale / width, 0.5 - y * scale / height, 0 * x]).astype(np.float32)


def noise(bench: Bench) -> Iterator[Row]:
    feature = bench.size[1] // 4
    layer = {"fill": "noise", "octaves": _OCTAVES, "feature": feature}
    job = {"viewport": {"size": bench.size}, "layer": layer}
    title = f"Six octaves of Perlin noise, {size_name(*bench.size)}, one thread"
    work = _Work("noise", title, job, {}, _same_roughness, threads=1)
    fastnoise = partial(rivals.fastnoise, bench.size, _OCTAVES, feature)
    yield from _rows(bench, work, [_Contest("pyfastnoiselite", fastnoise, 5.5)])


def _with_op(**keys: object) -> dict[str, Any]:
    return {"layer": ARRAY, "output": {"ops": [keys]}}


def _rows(bench: Bench, work: _Work, contests: Sequence[_Contest]) -> Iterator[Row]:
    for info in bench.cpu:
        bench.tell(f"{work.name} in memory")
        with bench.renderer(info, threads=work.threads) as renderer:
            job = renderer.prepare(work.job)
            if bench.tunes:
                yield from tuned_rows(bench, info, work.name, work.title, job, inputs=work.inputs)
                continue
            found: dict[str, LibraryCall] = {}
            for contest in contests if bench.peers else ():
                with suppress(ImportError, OSError):
                    found[contest.library] = contest.load()
            ours = job.array(inputs=work.inputs)
            verdicts = {name: work.judge(rival.run(), ours) for name, rival in found.items()}
            own = partial(job.array, inputs=work.inputs, out=ours)
            seconds, *others = timed([own, *(r.run for r in found.values())], 3 * bench.runs)
        row = Row.on(info, work.name, work.title, "memory", seconds)
        times = dict(zip(found, others, strict=True))
        for library, _, target in contests if bench.peers else ():
            if library in found:
                name, (agrees, note) = found[library].name, verdicts[library]
                peer = Peer(
                    name=name, seconds=times[library], target=bench.target(target), note=note
                )
                row.beside(peer, agrees)
            else:
                row.peers.append(Peer(name=library, note="not installed; see the extra benchmark"))
        yield row


def _same_pixels(theirs: np.ndarray, ours: np.ndarray) -> tuple[bool, str]:
    inside = (slice(_BORDER, -_BORDER),) * 2
    error = float((np.abs(theirs - ours) / np.maximum(1, np.abs(ours)))[inside].max())
    return error < 1e-4, f"largest error {error:.0e}"


def _same_warp(theirs: np.ndarray, ours: np.ndarray) -> tuple[bool, str]:
    """OpenCV's cubic is sharper than Catmull-Rom. A linear filter would not pass."""
    color = ours[..., :3]
    error = float(np.abs(theirs - color).sum() / color.sum())
    return error < 3e-3, f"mean error {error:.0e}"


def _same_roughness(theirs: np.ndarray, ours: np.ndarray) -> tuple[bool, str]:
    """The lattices differ. Curvature is mostly the finest octave's, so it shows a missing one."""
    ratio = float(np.diff(2 * ours[..., 0], 2).std() / np.diff(theirs, 2).std())
    return 0.8 < ratio < 1.25, f"{ratio:.2f} times its curvature"
