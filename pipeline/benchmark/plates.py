"""The standard inputs: HDR plates with grain, which zip halves as it does footage, and LUTs."""

import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import OpenImageIO as oiio
import PyOpenColorIO as ocio

from ...backends import host
from ..base.errors import RenderError
from ..color.manager import DEFAULT_CONFIG
from .bench import DISPLAY, VIEW, Bench

# The side of a patch in pixels, and its standard deviation in stops.
_PATCHES = {512: 1.4, 128: 0.6, 32: 0.25, 8: 0.1}
_GRAIN_STOPS, _TINT = 0.02, 0.3
_LOOK_POINTS, _BAKED_POINTS = 33, 65
_PASSES = ("diffuse", "specular", "emission", "N", "P")
_RENDER_CHANNELS = (*"RGBAZ", *(f"{layer}.{channel}" for layer in _PASSES for channel in "RGB"))


def plate(size: tuple[int, int], seed: int) -> np.ndarray:
    """ACEScg, as float32."""
    (width, height), random = size, np.random.default_rng(seed)
    stops = random.standard_normal((height, width, 3), np.float32) * np.float32(_GRAIN_STOPS)
    for side, deviation in _PATCHES.items():
        grid = height // side + 2, width // side + 2
        grey, tint = random.standard_normal((*grid, 1)), random.standard_normal((*grid, 3))
        patches = (deviation * (grey + _TINT * tint)).astype(np.float32)
        across = _eased(patches.swapaxes(0, 1), side)[:width].swapaxes(0, 1)
        stops += _eased(np.ascontiguousarray(across), side)[:height]
    return np.exp2(stops, out=stops) * np.float32(0.18)


def _eased(rows: np.ndarray, factor: int) -> np.ndarray:
    """With `factor` rows from each to the next."""
    ramp = np.arange(factor, dtype=np.float32).reshape(-1, 1, 1) / factor
    steps = np.diff(rows, axis=0)[:, np.newaxis] * (3 * ramp**2 - 2 * ramp**3)
    steps += rows[:-1, np.newaxis]
    return steps.reshape(-1, *rows.shape[1:])


def _plate_file(size: tuple[int, int], seed: int) -> Any:
    picture = oiio.ImageBuf(plate(size, seed))
    picture.set_write_format("half")
    return picture


def _render_file(size: tuple[int, int], seed: int) -> Any:
    """Every channel has grain, as a path tracer's do before they are denoised."""
    count = len(_RENDER_CHANNELS)
    pixels = np.dstack([plate(size, 100 * seed + i) for i in range(-(-count // 3))])[..., :count]
    pixels[..., _RENDER_CHANNELS.index("A")] = 1
    picture = oiio.ImageBuf(np.ascontiguousarray(pixels))
    picture.specmod().channelnames = _RENDER_CHANNELS
    picture.set_write_format(tuple("float" if n == "Z" else "half" for n in _RENDER_CHANNELS))
    return picture


class PlateSet(NamedTuple):
    """A sequence of ZIP EXRs, in which all but the first few are links to those."""

    name: str
    title: str
    # The benchmark's size over its own.
    reduction: int
    make: Callable[[tuple[int, int], int], Any]

    def size(self, bench: Bench) -> tuple[int, int]:
        return bench.size[0] // self.reduction, bench.size[1] // self.reduction

    def count(self, bench: Bench) -> int:
        return 2 if bench.quick else 8

    def path(self, folder: Path, frame: int) -> Path:
        return folder / f"{self.name}.{frame:04}.exr"

    def write(self, folder: Path, size: tuple[int, int], frame: int) -> None:
        picture = self.make(size, frame)
        picture.specmod()["compression"] = "zip"
        if not picture.write(str(self.path(folder, frame))):
            raise RenderError(f"cannot write the {self.title}: {picture.geterror()}")

    def provide(self, bench: Bench, frames: int) -> None:
        folder, count = bench.folder, self.count(bench)
        if not self.path(folder, 1).exists():
            bench.tell(f"making the {self.title}")
            with ThreadPoolExecutor(min(host.processor_count(), count)) as pool:
                list(pool.map(partial(self.write, folder, self.size(bench)), range(1, count + 1)))
        for frame in range(count + 1, frames + 1):
            source, link = self.path(folder, (frame - 1) % count + 1), self.path(folder, frame)
            if not link.exists():
                try:
                    os.link(source, link)
                except OSError:
                    shutil.copyfile(source, link)


PLATES = PlateSet("plate", "plates", 1, _plate_file)
RENDERS = PlateSet("render", "files of 20 channels", 2, _render_file)


def write_baked_view(path: Path) -> None:
    """The view as ffmpeg can take it: a 65-point LUT behind a shaper."""
    if path.exists():
        return
    baker = ocio.Baker()
    baker.setConfig(ocio.Config.CreateFromFile(DEFAULT_CONFIG))
    baker.setFormat("cinespace")
    baker.setInputSpace("ACEScg")
    baker.setShaperSpace("ACEScct")
    baker.setDisplayView(DISPLAY, VIEW)
    baker.setCubeSize(_BAKED_POINTS)
    path.write_text(baker.bake())


def write_look(path: Path) -> None:
    """Curves and crosstalk."""
    blue, green, red = np.indices([_LOOK_POINTS] * 3).reshape(3, -1) / (_LOOK_POINTS - 1)
    graded = 0.9 * red**0.9 + 0.1 * green, green**1.1, 0.8 * blue + 0.2 * red * green
    lines = (f"{r:.6f} {g:.6f} {b:.6f}\n" for r, g, b in zip(*graded, strict=True))
    path.write_text(f"LUT_3D_SIZE {_LOOK_POINTS}\n{''.join(lines)}")
