"""The standard inputs: HDR plates with grain, which zip halves as it does footage, and a look."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from ..base.errors import RenderError

# The side of a patch in pixels, and its standard deviation in stops.
_PATCHES = {512: 1.4, 128: 0.6, 32: 0.25, 8: 0.1}
_GRAIN_STOPS, _TINT = 0.02, 0.3
_LOOK_POINTS = 33


def plate(size: tuple[int, int], seed: int) -> np.ndarray:
    """ACEScg, as float32."""
    (width, height), random = size, np.random.default_rng([7, seed])
    stops = random.standard_normal((height, width, 3), np.float32) * np.float32(_GRAIN_STOPS)
    for side, deviation in _PATCHES.items():
        draws = random.standard_normal((height // side + 2, width // side + 2, 4), np.float32)
        patches = deviation * (draws[..., :1] + _TINT * draws[..., 1:])
        across = _eased(patches.swapaxes(0, 1), side)[:width].swapaxes(0, 1)
        stops += _eased(np.ascontiguousarray(across), side)[:height]
    return np.exp2(stops, out=stops) * np.float32(0.18)


def _eased(rows: np.ndarray, factor: int) -> np.ndarray:
    """With `factor` rows from each to the next."""
    ramp = np.arange(factor, dtype=np.float32).reshape(-1, 1, 1) / factor
    steps = np.diff(rows, axis=0)[:, np.newaxis] * (3 * ramp**2 - 2 * ramp**3)
    steps += rows[:-1, np.newaxis]
    return steps.reshape(-1, *rows.shape[1:])


def write_plates(folder: Path, size: tuple[int, int], count: int, threads: int) -> None:
    def write(frame: int) -> None:
        picture = oiio.ImageBuf(plate(size, frame))
        picture.specmod()["compression"] = "zip"
        if not picture.write(str(plate_path(folder, frame)), "half"):
            raise RenderError(f"cannot write the plates: {picture.geterror()}")

    with ThreadPoolExecutor(min(threads, 8)) as pool:
        list(pool.map(write, range(1, count + 1)))


def plate_path(folder: Path, frame: int) -> Path:
    return folder / f"plate.{frame:04}.exr"


def extend_plates(folder: Path, count: int, to: int) -> None:
    """With links to the first `count`."""
    for frame in range(count + 1, to + 1):
        source, link = plate_path(folder, (frame - 1) % count + 1), plate_path(folder, frame)
        if not link.exists():
            try:
                os.link(source, link)
            except OSError:
                shutil.copyfile(source, link)


def write_look(path: Path) -> None:
    """Curves and crosstalk."""
    blue, green, red = np.indices([_LOOK_POINTS] * 3).reshape(3, -1) / (_LOOK_POINTS - 1)
    graded = 0.88 * red**0.85 + 0.12 * green, green**1.15, 0.75 * blue + 0.25 * red * green
    lines = (f"{r:.6f} {g:.6f} {b:.6f}\n" for r, g, b in zip(*graded, strict=True))
    path.write_text(f"LUT_3D_SIZE {_LOOK_POINTS}\n{''.join(lines)}")
