"""Reads any format through OpenImageIO, which reports failure only by what it returns."""

import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio

from ..errors import JobError, RenderError
from ..limits import checked_size
from ..nodes import format_of
from ..region import Region
from .channels import choose_channels
from .metadata import carried_metadata, timecode_of
from .tags import find_tags

# The limit guards against reading a whole picture at once, which nothing here does.
oiio.attribute("limits:imagesize_MB", 0)

_switching = threading.Lock()
_ELEMENTS = {"uint8": "uint8", "uint16": "uint16", "half": "float16"}
# The rows that OpenEXR compresses together.
_BLOCK_ROWS = {"zip": 16, "pxr24": 16, "dwab": 256, "htj2k256": 256} | dict.fromkeys(
    ("piz", "b44", "b44a", "dwaa", "htj2k32"), 32
)


def _first_line(message: str) -> str:
    return message.strip().partition("\n")[0] or "the file is damaged or cut short"


def _open(path: Path) -> Any:
    config = oiio.ImageSpec()
    config["oiio:UnassociatedAlpha"] = 1
    file = oiio.ImageInput.open(str(path), config)
    if file is None and "subsampl" in (message := oiio.geterror()).lower():
        # Only OpenEXR's older interface turns luminance and chroma into RGB.
        with _switching:
            before = oiio.get_int_attribute("openexr:core")
            oiio.attribute("openexr:core", 0)
            file = oiio.ImageInput.open(str(path), config)
            oiio.attribute("openexr:core", before)
        message = oiio.geterror()
    if file is None:
        raise RenderError(f"cannot read {path}: {_first_line(message)}")
    return file


class ImageFile:
    """One part of a file, and the channels chosen from it."""

    def __init__(self, path: Path, part: int | str, channels: str | Sequence[str] | None) -> None:
        if not path.is_file():
            raise JobError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
        file = _open(path)
        try:
            self.path, self.format_name = path, str(file.format_name())
            self.part = _find_part(file, part)
            spec = file.spec(self.part, 0)
            self._describe(spec, channels)
        except JobError as error:
            raise JobError(f"{path}: {error}") from None
        except (OSError, zlib.error) as error:
            raise RenderError(f"cannot read {path}: {error}") from None
        finally:
            file.close()

    def _describe(self, spec: Any, channels: str | Sequence[str] | None) -> None:
        if spec.deep:
            raise JobError("deep images are not supported; flatten it first")
        self.window = Region.of_size(*checked_size(spec.width, spec.height), spec.x, spec.y)
        full = checked_size(spec.full_width, spec.full_height)
        self.display = Region.of_size(*full, spec.full_x, spec.full_y)
        names = list(spec.channelnames)
        self.channels = choose_channels(names, channels)
        self.unused = [name for i, name in enumerate(names) if i not in self.channels]
        types = {str(spec.channelformat(i)) for i in self.channels}
        self.is_float = bool(types & {"half", "float", "double"})
        self._type = types.pop() if len(types) == 1 and types <= {*_ELEMENTS} else "float"
        straight = bool(spec.get_int_attribute("oiio:UnassociatedAlpha"))
        self.format = format_of(_ELEMENTS.get(self._type, "float32"), len(self.channels), straight)
        self.pixel_aspect = float(spec.get_float_attribute("PixelAspectRatio", 1.0)) or 1.0
        self.orientation = int(spec.get_int_attribute("Orientation", 1))
        self.tags = list(find_tags(self.path, self.format_name, spec))
        self.metadata, self.timecode = carried_metadata(spec), timecode_of(spec)
        self._tiled = bool(spec.tile_width)
        compression = spec.get_string_attribute("compression") * (self.format_name == "openexr")
        self._block = int(spec.tile_height or _BLOCK_ROWS.get(compression.split(":")[0], 1))
        rows = min(self._block, spec.height)
        self.overhead: int = 3 * rows * spec.width * spec.pixel_bytes(True)

    @contextmanager
    def open(self) -> Iterator[Callable[[int, int], np.ndarray]]:
        file = _open(self.path)
        # The rest of the last block that was decoded, and the row that it starts at.
        kept: np.ndarray = np.empty(0)
        kept_from = 0

        def read(first: int, end: int) -> np.ndarray:
            nonlocal kept, kept_from
            if not kept_from <= first < kept_from + len(kept):
                kept_from = first - (first - self.window.y0) % self._block
                kept = self._decode(file, kept_from, end)
            elif end > kept_from + len(kept):
                kept = np.concatenate([kept, self._decode(file, kept_from + len(kept), end)])
            rows = kept[first - kept_from : end - kept_from]
            kept, kept_from = kept[end - kept_from :].copy(), end
            return rows

        try:
            yield read
        finally:
            file.close()

    def _decode(self, file: Any, first: int, end: int) -> np.ndarray:
        window = self.window
        end = min(end + (window.y0 - end) % self._block, window.y1)
        low, high = min(self.channels), max(self.channels) + 1
        if high - low > 4:
            spans = [(channel, channel + 1) for channel in self.channels]
            return np.concatenate([self._span(file, first, end, *span) for span in spans], 2)
        pixels = self._span(file, first, end, low, high)
        in_order = self.channels == tuple(range(low, high))
        return pixels if in_order else pixels.take([c - low for c in self.channels], 2)

    def _span(self, file: Any, first: int, end: int, low: int, high: int) -> np.ndarray:
        x0, x1 = self.window.span(0)
        if self._tiled:
            pixels = file.read_tiles(self.part, 0, x0, x1, first, end, 0, 1, low, high, self._type)
        else:
            pixels = file.read_scanlines(self.part, 0, first, end, 0, low, high, self._type)
        # A JPEG that is cut short comes back whole, padded with grey.
        if (message := file.geterror()) or pixels is None:
            raise RenderError(f"cannot read {self.path}: {_first_line(message)}")
        if pixels.size != (end - first) * (x1 - x0) * (high - low):
            raise RenderError(f"{self.path} changed while it was being read")
        return np.reshape(pixels, (end - first, x1 - x0, high - low))


def _find_part(file: Any, part: int | str) -> int:
    names: list[str] = []
    while file.seek_subimage(len(names), 0):
        names.append(file.spec().get_string_attribute("oiio:subimagename") or str(len(names)))
        if part in (len(names) - 1, str(len(names) - 1), names[-1]):
            return len(names) - 1
    file.geterror()
    raise JobError(f"there is no part {part!r}; its parts are {', '.join(names)}")
