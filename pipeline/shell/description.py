"""What the header of a file says, and which frames a sequence has."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...shaders.compiler.records import record
from ..base.region import Region
from ..base.report import Observer, Recorder, Report
from ..check.parts import ID_TYPE, open_parts
from ..color.manager import Colors
from ..images.metadata import text_of
from ..images.read.reader import ImageFile
from ..images.settings import any_size
from ..run.shared import Shared
from .parts import parts_of
from .paths import FileSet

# Of the attributes that do not pass on to an output, these are worth knowing.
_STORAGE = {"compression": "compression", "the size of tiles": "tile"}


@record
class Box:
    """A window, by its top left corner and its size."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def of(cls, region: Region) -> "Box":
        return cls(*region.corner, *region.size)

    def __str__(self) -> str:
        return f"{self.width}x{self.height}{self.x:+}{self.y:+}"


@record
class PartDescription:
    """The header of one part."""

    name: str
    data_window: Box
    display_window: Box
    pixel_aspect: float
    orientation: int
    # The type of each, by its name.
    channels: dict[str, str]
    # None if no tag names one that the config knows.
    space: str | None
    storage: dict[str, Any]
    metadata: dict[str, Any]

    def rows(self) -> Iterator[tuple[str, object]]:
        yield "data window", self.data_window
        yield "display window", self.display_window
        yield "pixel aspect", f"{self.pixel_aspect:g}"
        if self.orientation != 1:
            yield "orientation", self.orientation
        for type in dict.fromkeys(self.channels.values()):
            names = (name for name, own in self.channels.items() if own == type)
            yield "channels", f"{', '.join(names)} ({type})"
        yield "space", self.space or "not known"
        yield from self.storage.items()
        yield from self.metadata.items()


@record
class FrameRange:
    """The frames of a sequence, or of a file with several pictures in turn."""

    first: int
    last: int
    count: int
    # The first and the last frame of each.
    gaps: list[tuple[int, int]]

    def __str__(self) -> str:
        runs = [str(low) if low == high else f"{low}-{high}" for low, high in self.gaps]
        missing = f", without {','.join(runs)}" if runs else ""
        return f"{self.count}: {self.first}-{self.last}{missing}"


@record
class FileDescription:
    """A file, or a sequence by its first file."""

    path: str
    format: str
    width: int
    height: int
    frames: FrameRange | None
    parts: list[PartDescription]

    def rows(self) -> Iterator[tuple[str, object]]:
        yield "format", self.format
        yield "size", f"{self.width}x{self.height}"
        if self.frames:
            yield "frames", self.frames
        for part in self.parts:
            if len(self.parts) > 1:
                yield "part", part.name
            indent = "  " if len(self.parts) > 1 else ""
            yield from ((indent + key, value) for key, value in part.rows())


def describe_paths(paths: Sequence[str]) -> Iterator[FileDescription]:
    """The paths are checked at once, and each header is read when it is asked for."""
    file_sets = list(map(FileSet, paths))
    colors = Shared(Recorder(Report(), Observer())).colors(os.environ.get("OCIO") or None)
    return (_described(file_set, colors) for file_set in file_sets)


def _described(file_set: FileSet, colors: Colors) -> FileDescription:
    with any_size():
        files = [part.file for part in parts_of(file_set.first, use_profile=False)]
        first, numbers, frames = files[0], file_set.frames, None
        storage = _storage(file_set.first) if first.format_name in ("openexr", "tiff") else {}
    if file_set.is_sequence:
        gaps = [(gap[0], gap[-1]) for gap in file_set.gaps()]
        frames = FrameRange(numbers[0], numbers[-1], len(numbers), gaps)
    elif first.pictures > 1:
        frames = FrameRange(0, first.pictures - 1, first.pictures, [])
    parts = [_part(file, storage.get(file.part, {}), colors) for file in files]
    return FileDescription(file_set.text, first.format_name, *first.display.size, frames, parts)


def _storage(path: Path) -> dict[int, dict[str, Any]]:
    """How each part is stored, by its number."""
    found = {}
    with open_parts(path) as parts:
        for number, part in enumerate(parts):
            stated = part.attributes
            found[number] = {ours: stated[key] for key, ours in _STORAGE.items() if key in stated}
            if part.levels:
                found[number]["levels"] = len(part.levels) + 1
    return found


def _part(file: ImageFile, storage: dict[str, Any], colors: Colors) -> PartDescription:
    space = next(filter(None, map(colors.tagged, file.tags)), None)
    codes = f"{file.bits}-bit"
    spelled = {"uint8": codes, "uint16": codes, "uint": ID_TYPE}
    return PartDescription(
        file.part_name,
        Box.of(file.window),
        Box.of(file.display),
        file.pixel_aspect,
        file.orientation,
        {name: spelled.get(type, type) for name, type in zip(file.names, file.types, strict=True)},
        space.name if space else None,
        storage,
        {name: _attribute(*each) for name, each in file.metadata.items()},
    )


def _attribute(type: Any, value: Any) -> Any:
    """A number if JSON can hold it as one, and else text."""
    if isinstance(value, float) and math.isfinite(value):
        return float(text_of(type, value))
    return value if isinstance(value, int) else text_of(type, value)
