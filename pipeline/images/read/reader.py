"""Describes a file in any format that OpenImageIO reads."""

import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from ...base.errors import JobError, RenderError
from ...base.limits import checked_size
from ...base.region import Region
from ...graph.makers import format_of
from ..codecs.exr_chunks import Planes, find_chunks
from ..metadata import as_text, carried_metadata, timecode_of
from .channels import choose_channels
from .decoding import ELEMENTS, Channels, RowDecoder, Storage
from .extras import Group, extra_groups
from .opening import open_input
from .tags import find_tags

# The rows that OpenEXR compresses together.
_BLOCK_ROWS = {"zip": 16, "pxr24": 16, "dwab": 256, "htj2k256": 256} | dict.fromkeys(
    ("piz", "b44", "b44a", "dwaa", "htj2k32"), 32
)


class ImageFile:
    """One part of a file, and the channels chosen from it."""

    def __init__(self, path: Path, part: int | str, channels: str | Sequence[str] | None) -> None:
        if not path.is_file():
            raise JobError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
        file = open_input(path)
        try:
            self.path, self.format_name = path, str(file.format_name())
            self.part = _find_part(file, part)
            self._describe(file.spec(self.part, 0), channels)
            self.has_more_parts = self.format_name == "openexr" and bool(file.seek_subimage(1, 0))
            file.geterror()
        except JobError as error:
            raise JobError(f"{path}: {error}") from None
        except (OSError, zlib.error, UnicodeDecodeError) as error:
            raise RenderError(f"cannot read {path}: {error}") from None
        finally:
            file.close()

    def _describe(self, spec: Any, channels: str | Sequence[str] | None) -> None:
        if spec.deep:
            raise JobError("deep images are not supported; flatten it first")
        if spec.depth > 1:
            raise JobError("volume images are not supported")
        self.window = Region.of_size(*checked_size(spec.width, spec.height), spec.x, spec.y)
        full = checked_size(spec.full_width, spec.full_height)
        self.display = Region.of_size(*full, spec.full_x, spec.full_y)
        self._names = names = list(as_text(tuple(spec.channelnames)))
        self._types = [str(spec.channelformat(i)) for i in range(len(names))]
        indices = choose_channels(names, channels)
        self.unused = [name for i, name in enumerate(names) if i not in indices]
        types = {self._types[i] for i in indices}
        self.is_float = bool(types & {"half", "float", "double"})
        type = types.pop() if types in ({"uint8"}, {"uint16"}, {"half"}) else "float"
        self.picture = Channels(indices, type)
        straight = bool(spec.get_int_attribute("oiio:UnassociatedAlpha"))
        self.format = format_of(ELEMENTS[type], len(indices), straight)
        self.pixel_aspect = float(spec.get_float_attribute("PixelAspectRatio", 1.0)) or 1.0
        if not 1e-6 <= self.pixel_aspect <= 1e6:
            raise JobError(f"its pixel aspect ratio, {self.pixel_aspect:g}, cannot be right")
        self.orientation = int(spec.get_int_attribute("Orientation", 1))
        self.tags = list(find_tags(self.path, self.format_name, spec))
        self.metadata, self.timecode = carried_metadata(spec), timecode_of(spec)
        compression = spec.get_string_attribute("compression") * (self.format_name == "openexr")
        block = int(spec.tile_height or _BLOCK_ROWS.get(compression.split(":")[0], 1))
        self._block_pixels: int = min(block, spec.height) * spec.width
        self.overhead: int = 3 * self._block_pixels * spec.pixel_bytes(True)
        self.storage = Storage(
            self.path, self.part, self.window, bool(spec.tile_width), block, self.picture
        )

    def extras(self, colors: Sequence[str] | None) -> list[Group]:
        """Only those of an EXR. One called R, G, B or A would clash with the picture's own."""
        extra = [self._names.index(name) for name in self.unused if name not in (*"RGBA",)]
        if self.format_name != "openexr":
            return []
        return extra_groups(self._names, self._types, extra, colors)

    def reading_bytes(self, channels: Channels) -> int:
        """The memory that reading them takes. The decoder's own is counted with the picture."""
        kept = 2 * self._block_pixels * 4 * len(channels.indices)
        return self.overhead if channels == self.picture else kept

    def planes(self) -> Planes | None:
        indices, type = self.picture
        if self.format_name != "openexr" or any(self._types[i] != type for i in indices):
            return None
        chunks, names = find_chunks(self.path, self.window), [self._names[i] for i in indices]
        is_covered = chunks and set(chunks.starts) == set(self._names)
        return Planes(chunks, tuple(names)) if chunks and is_covered else None

    def open(self) -> AbstractContextManager[Callable[[int, int], np.ndarray]]:
        """Reads the picture apart from any plan."""
        return RowDecoder(self.storage).reading(self.picture)


def _find_part(file: Any, part: int | str) -> int:
    names: list[str] = []
    while file.seek_subimage(len(names), 0):
        names.append(file.spec().get_string_attribute("oiio:subimagename") or str(len(names)))
        if part in (len(names) - 1, str(len(names) - 1), names[-1]):
            return len(names) - 1
    file.geterror()
    raise JobError(f"there is no part {part!r}; its parts are {', '.join(names)}")
