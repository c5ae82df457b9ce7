"""Reads with Pillow what OpenImageIO gets wrong or refuses.

That is the pictures of an animation, pixels that Little CMS must convert, a BMP with its bytes in
another order, and a PNG with a side past libpng's limit.
"""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ...base.errors import RenderError
from ...color.profiles import pillow_mode, to_srgb
from ..header import INTEROP_KEY
from ..settings import oiio

# The memory that Pillow holds for each pixel, through decoding and conversion.
PIXEL_BYTES = 16


@contextmanager
def _errors(path: Path) -> Iterator[None]:
    from PIL import Image

    try:
        yield
    except (OSError, EOFError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise RenderError(f"cannot read {path}: {error}") from None


@contextmanager
def opened_by_pillow(path: Path) -> Iterator[Any]:
    from PIL import Image

    # Given a path, Pillow maps a plain TIFF into memory, and then turns it wrongly.
    with _errors(path), path.open("rb") as file, Image.open(file) as image:
        yield image


class Animation:
    """Decodes a file's pictures in turn, as each is drawn over the last. Threads may share it."""

    # Frames that render side by side ask for their pictures a little out of order.
    KEPT = 8

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._image: Any = None
        self._recent: dict[int, Any] = {}

    def picture(self, index: int) -> Any:
        from PIL import Image

        with self._lock, _errors(self._path):
            if index not in self._recent:
                # From memory, so that no file stays open between frames.
                self._image = self._image or Image.open(io.BytesIO(self._path.read_bytes()))
                start = self._image.tell() if self._image.tell() < index else 0
                for at in range(max(start, index - self.KEPT + 1), index + 1):
                    self._image.seek(at)
                    self._recent.pop(at, None)
                    self._recent[at] = self._image.copy()
                self._recent = dict(list(self._recent.items())[-self.KEPT :])
            return self._recent[index]


def count_pictures(path: Path) -> int:
    with opened_by_pillow(path) as image:
        return int(getattr(image, "n_frames", 1))


def pillow_spec(path: Path, converted: bool, part: int) -> Any:
    """The header of what `PillowInput` gives. `converted` is whether it will apply a profile."""
    with opened_by_pillow(path) as image:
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

    def __init__(
        self, path: Path, profile: bytes = b"", part: int = 0, animation: Animation | None = None
    ) -> None:
        """With a profile, the pixels are converted from it to sRGB."""
        self._path, self._profile, self._animation = path, profile, animation
        self._spec = pillow_spec(path, bool(profile), part)
        self._pixels: np.ndarray | None = None

    def format_name(self) -> str:
        """Only a PNG is ever opened this way alone."""
        return "png"

    def seek_subimage(self, part: int, level: int) -> bool:
        return part == level == 0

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
        if self._animation:
            return self._converted(self._animation.picture(part))
        with opened_by_pillow(self._path) as image:
            if image.format == "TIFF":
                image.seek(part)
            return self._converted(image)

    def _converted(self, image: Any) -> np.ndarray:
        from PIL import Image

        mode = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}[self._spec.nchannels]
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
            with opened_by_pillow(self._path) as image:
                if image.tile[0].args != "RGBA"[: self._spec.nchannels] + ";16B":
                    raise ValueError("at this size, a 16-bit PNG must be plain RGB or RGBA")
                image.tile = [t._replace(args=t.args.replace(";16B", order)) for t in image.tile]
                halves.append(np.asarray(image))
        return halves[0].astype(np.uint16) << 8 | halves[1]

    def geterror(self) -> str:
        return ""

    def close(self) -> None:
        self._pixels = None
