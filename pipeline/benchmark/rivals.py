"""The libraries' ways to do the standard work on arrays. Each imports its library when called."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

from ...backends import host
from ...backends.cpu.jit import host_features
from ..graph.gaussian import gaussian_reach

_HALF_SIZE_TAPS = 12


class LibraryCall(NamedTuple):
    """A library's way to do the same work."""

    name: str
    run: Callable[[], np.ndarray]


def _opencv() -> tuple[Any, str]:
    import cv2

    cv2.setNumThreads(host.processor_count())
    return cv2, f"OpenCV {cv2.__version__}"


def gaussian_blur(pixels: np.ndarray, sigma: float) -> LibraryCall:
    (cv2, name), side = _opencv(), 2 * gaussian_reach(sigma) + 1
    settings = {"dst": np.empty_like(pixels), "borderType": cv2.BORDER_REPLICATE}
    return LibraryCall(name, partial(cv2.GaussianBlur, pixels, (side, side), sigma, **settings))


def filter_2d(pixels: np.ndarray, weights: np.ndarray) -> LibraryCall:
    cv2, name = _opencv()
    # It correlates, so it takes the kernel turned half round.
    turned = np.ascontiguousarray(weights[::-1, ::-1], np.float32)
    settings = {"dst": np.empty_like(pixels), "borderType": cv2.BORDER_REPLICATE}
    return LibraryCall(name, partial(cv2.filter2D, pixels, -1, turned, **settings))


def warp_affine(pixels: np.ndarray, degrees: float) -> LibraryCall:
    (cv2, name), (height, width, _) = _opencv(), pixels.shape
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), -degrees, 1)
    settings = {"dst": np.empty_like(pixels), "flags": cv2.INTER_CUBIC}
    return LibraryCall(name, partial(cv2.warpAffine, pixels, matrix, (width, height), **settings))


def remap(pixels: np.ndarray, st: np.ndarray) -> LibraryCall:
    """It is given its own kind of map, in pixels, ready made."""
    (cv2, name), (height, width, _) = _opencv(), pixels.shape
    x, y = st[..., 0] * width - 0.5, (1 - st[..., 1]) * height - 0.5
    settings = {"dst": np.empty_like(pixels), "borderMode": cv2.BORDER_REPLICATE}
    return LibraryCall(name, partial(cv2.remap, pixels, x, y, cv2.INTER_CUBIC, **settings))


def libvips_half(pixels: np.ndarray) -> LibraryCall:
    import pyvips

    height, width, _ = pixels.shape
    # Else it would hand back its last result.
    pyvips.cache_set_max(0)
    pyvips.concurrency_set(host.processor_count())

    def run() -> np.ndarray:
        picture = pyvips.Image.new_from_memory(pixels.data, width, height, 3, "float")
        data = picture.resize(0.5, kernel="lanczos3").write_to_memory()
        return np.frombuffer(data, np.float32).reshape(height // 2, width // 2, 3)

    return LibraryCall(f"libvips {pyvips.version(0)}.{pyvips.version(1)}", run)


def halide_half(pixels: np.ndarray) -> LibraryCall:
    """Compiled for these weights. It reads and writes planes, with which it is fastest."""
    import halide as hl

    height, width, _ = pixels.shape
    distances = (np.arange(_HALF_SIZE_TAPS) - (_HALF_SIZE_TAPS - 1) / 2) / 2
    weights = np.sinc(distances) * np.sinc(distances / 3)
    taps = list(enumerate((weights / weights.sum()).tolist(), 1 - _HALF_SIZE_TAPS // 2))
    planes = np.ascontiguousarray(np.moveaxis(pixels, 2, 0))
    out = np.empty((3, height // 2, width // 2), np.float32)

    # A copy, since a buffer in a pipeline does not keep an array alive.
    source = hl.BoundaryConditions.repeat_edge(hl.Buffer(planes).copy())
    x, y, c, band, row = map(hl.Var, ("x", "y", "c", "band", "row"))
    down, across = hl.Func("down"), hl.Func("across")
    down[x, y, c] = sum(hl.f32(weight) * source[x, 2 * y + k, c] for k, weight in taps)
    across[x, y, c] = sum(hl.f32(weight) * down[2 * x + k, y, c] for k, weight in taps)
    across.split(y, band, row, 32, hl.TailStrategy.GuardWithIf).parallel(band).vectorize(x, 16)
    down.compute_at(across, row).vectorize(x, 16)

    target = hl.get_host_target()
    if not host_features().get("avx512f"):
        for name, feature in hl.TargetFeature.__members__.items():
            if name.startswith(("AVX512", "AVX10")):
                target = target.without_feature(feature)
    across.compile_jit(target)

    def run() -> np.ndarray:
        across.realize(hl.Buffer(out), target)
        return np.moveaxis(out, 0, 2)

    return LibraryCall(f"Halide {version('halide')}, planar", run)


def fastnoise(size: tuple[int, int], octaves: int, feature: int) -> LibraryCall:
    from pyfastnoiselite.pyfastnoiselite import FastNoiseLite, FractalType, NoiseType

    field = FastNoiseLite(1)
    field.noise_type, field.fractal_type = NoiseType.NoiseType_Perlin, FractalType.FractalType_FBm
    field.fractal_octaves, field.frequency = octaves, 1 / feature
    points = np.indices(size[::-1], np.float32)[::-1].reshape(2, -1).copy()
    return LibraryCall(
        "pyfastnoiselite", lambda: field.gen_from_coords(points).reshape(size[1], -1)
    )
