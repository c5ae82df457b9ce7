"""Reads with Pillow what OpenImageIO gets wrong or refuses.

That is the pictures of an animation, pixels that Little CMS must convert, a BMP with its bytes in
another order, and a PNG with a side past libpng's limit.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio

from ...base.errors import RenderError
from ...color.profiles import pillow_mode, to_srgb
from ..header import INTEROP_KEY

# The memory that Pillow holds for each pixel, through decoding and conversion.
PIXEL_BYTES = 16


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from PIL import Image

    try:
        # Given a path, Pillow maps a plain TIFF into memory, and then turns it wrongly.
        with path.open("rb") as file, Image.open(file) as image:
            yield image
    except (OSError, EOFError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise RenderError(f"cannot read {path}: {error}") from None


def count_pictures(path: Path) -> int:
    with _opened(path) as image:
        return int(getattr(image, "n_frames", 1))


def pillow_spec(path: Path, converted: bool, part: int) -> Any:
    """The header of what `PillowInput` gives. `converted` is whether it will apply a profile."""
    with _opened(path) as image:
        if image.format == "TIFF":
            image.seek(part)
        is_grey = image.mode in ("1", "L", "LA") and not converted
        has_alpha = image.has_transparency_data or image.format == "GIF"
        is_deep = not converted and _is_deep_png(image) and not image.is_animated
        count = (1 if is_grey else 3) + int(has_alpha)
        spec = oiio.ImageSpec(image.width, image.height, count, "uint16" if is_deep else "uint8")
        spec.channelnames = [*("RGB" if count > 2 else "Y"), "A"][:count]
        spec["oiio:UnassociatedAlpha"] = 1
        if interop := image.info.get(INTEROP_KEY):
            spec[INTEROP_KEY] = str(interop)
        return spec


def _is_deep_png(image: Any) -> bool:
    return bool(image.format == "PNG" and ";16" in image.tile[0].args)


class PillowInput:
    """A whole decoded picture, behind the methods of OpenImageIO's reader that we call."""

    def __init__(self, path: Path, profile: bytes = b"", part: int = 0) -> None:
        """With a profile, the pixels are converted from it to sRGB."""
        self._path, self._profile = path, profile
        self._spec = pillow_spec(path, bool(profile), part)
        self._pixels: np.ndarray | None = None

    def format_name(self) -> str:
        """Only a PNG is ever opened this way alone."""
        return "png"

    def seek_subimage(self, part: int, level: int) -> bool:
        return part == 0

    def spec(self, part: int = 0, level: int = 0) -> Any:
        return self._spec

    def read_scanlines(
        self, part: int, level: int, first: int, end: int, z: int, low: int, high: int, type: str
    ) -> np.ndarray:
        if self._pixels is None:
            is_deep = str(self._spec.format) == "uint16"
            self._pixels = self._deep_pixels() if is_deep else self._shallow_pixels(part)
        rows = self._pixels[first:end, :, low:high]
        return rows / np.float32(np.iinfo(rows.dtype).max) if type == "float" else rows

    def _shallow_pixels(self, part: int) -> np.ndarray:
        from PIL import Image

        mode = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}[self._spec.nchannels]
        with _opened(self._path) as image:
            # A PSD's pictures count from 1.
            image.seek(image.tell() + part)
            if image.mode.startswith("I;16"):
                image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
            if not self._profile:
                return np.atleast_3d(np.asarray(image.convert(mode)))
            shown = to_srgb(image.convert(pillow_mode(self._profile)), self._profile)
            if mode == "RGBA":
                shown.putalpha(image.convert("RGBA").getchannel("A"))
            return np.asarray(shown)

    def _deep_pixels(self) -> np.ndarray:
        """Pillow keeps only the high byte of a colour. Told the wrong order, it keeps the low."""
        halves = []
        for order in (";16B", ";16L"):
            with _opened(self._path) as image:
                if image.tile[0].args != "RGBA"[: self._spec.nchannels] + ";16B":
                    raise ValueError("at this size, a 16-bit PNG must be plain RGB or RGBA")
                image.tile = [t._replace(args=t.args.replace(";16B", order)) for t in image.tile]
                halves.append(np.asarray(image))
        return halves[0].astype(np.uint16) << 8 | halves[1]

    def geterror(self) -> str:
        return ""

    def close(self) -> None:
        self._pixels = None
