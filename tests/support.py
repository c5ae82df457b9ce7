"""Makes inputs, renders jobs and reads results. Files go through OpenImageIO or Pillow."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
from tensor_render.pipeline import api


def write_image(path, pixels, origin=(0, 0), display=None, names=None, **attributes):
    """`display` is (x, y, width, height). A PNG's alpha is written as it is, straight."""
    pixels = np.ascontiguousarray(pixels)
    height, width, channels = pixels.shape
    kind = {"float16": "half", "float32": "float", "float64": "float"}.get(pixels.dtype.name)
    spec = oiio.ImageSpec(width, height, channels, kind or pixels.dtype.name)
    spec.x, spec.y = origin
    spec.full_x, spec.full_y, spec.full_width, spec.full_height = display or (
        *origin,
        width,
        height,
    )
    if names:
        spec.channelnames = names
    if not kind:
        spec["oiio:UnassociatedAlpha"] = 1
    for name, value in attributes.items():
        spec.attribute(name, *(value if isinstance(value, tuple) else (value,)))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    file = oiio.ImageOutput.create(str(path))
    assert file.open(str(path), spec) and file.write_image(pixels) and file.close(), file.geterror()
    return Path(path)


def read_image(path):
    """The stored numbers, and the header."""
    config = oiio.ImageSpec()
    config["oiio:UnassociatedAlpha"] = 1
    file = oiio.ImageInput.open(str(path), config)
    assert file, oiio.geterror()
    pixels, spec = file.read_image("unknown"), oiio.ImageSpec(file.spec())
    assert pixels is not None, file.geterror()
    file.close()
    return pixels, spec


def random_picture(width, height, channels=3, seed=0):
    """From 0 to 1, and premultiplied if it has alpha."""
    pixels = np.random.default_rng(seed).random((height, width, channels), np.float32)
    if channels == 4:
        pixels[..., :3] *= pixels[..., 3:]
    return pixels


def one_pixel(*channels, dtype=np.float32):
    return np.array([[channels]], dtype)


def assert_close(found, expected, tolerance):
    """Within `tolerance` of max(1, value). A NaN never passes."""
    found, expected = np.asarray(found, np.float64), np.asarray(expected, np.float64)
    assert np.broadcast_shapes(found.shape, expected.shape) == found.shape
    error = np.abs(found - expected) / np.maximum(1, np.abs(expected))
    assert error.max() <= tolerance, f"off by {error.max():.3g}"


class Studio:
    """Renders small jobs in a folder, on one backend."""

    def __init__(self, folder, backend):
        self.folder, self.backend = folder, backend
        self.report = None
        self._count = 0

    def path(self, extension):
        self._count += 1
        return self.folder / f"file{self._count}.{extension}"

    def image(self, pixels, extension="exr", header=None, **keys):
        """A layer that shows `pixels`."""
        path = write_image(self.path(extension), pixels, **header or {})
        return {"fill": "image", "path": path, **keys}

    def shader(self, text):
        (path := self.path("wgsl")).write_text(text)
        return path

    def run(self, job, **options):
        self.report = api.render(job, **{"backend": self.backend} | options)
        return self.report

    def file(self, extension, *layers, size=None, output=None, options=None, **job):
        path = self.path(extension)
        job |= {"layer": layers, "output": {"path": path, **(output or {})}}
        if size:
            job["viewport"] = {"size": size, **job.get("viewport", {})}
        self.run(job, **options or {})
        return path

    def pixels(self, *layers, **settings):
        """Premultiplied float32, in the working space."""
        return np.load(self.file("npy", *layers, **settings))[0]

    def after(self, pixels, *ops, **settings):
        return self.pixels(self.image(pixels), output={"ops": ops}, **settings)

    def frames(self, *layers, size, options=None, output=None, **job):
        pattern = self.path("{frame}.npy")
        job |= {"layer": layers, "output": {"path": pattern, **(output or {})}}
        job["viewport"] = {"size": size, **job.get("viewport", {})}
        return {o.frame: np.load(o.path)[0] for o in self.run(job, **options or {}).outputs}


def command_line(*args):
    return [sys.executable, "-m", "tensor_render.cli", *map(str, args)]


def command(*args, text=True, **settings):
    """Runs tensor-render as a user would."""
    line = command_line(*args)
    return subprocess.run(line, capture_output=True, text=text, check=False, **settings)
