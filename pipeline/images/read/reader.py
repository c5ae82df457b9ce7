"""Describes a file in any format that OpenImageIO reads."""

import copy
import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...base.errors import JobError, RenderError
from ...base.limits import checked_size
from ...base.region import Region
from ...color.profiles import device_space, lab_profile, needs_little_cms
from ...color.space import Tag
from ...color.standards import NAMED
from ...graph.makers import format_of
from ..codecs import exr_core
from ..codecs.dpx_words import find_words
from ..codecs.exr_chunks import Chunks, find_chunks
from ..conventions import Alpha, OpenImage, convention_of
from ..metadata import TIMECODE_KEY, as_text, carried_metadata, timecode_in
from .channels import choose_channels
from .decoding import ELEMENTS, Channels, RowDecoder, Storage
from .movie import MovieInput, movie_tags, timecode_at
from .opening import open_input
from .pillow import PIXEL_BYTES, Animation, PillowInput, count_pictures, pillow_spec
from .tags import description_of, embedded_profile, find_tags, png_chunks

# The rows that OpenEXR compresses together.
_BLOCK_ROWS = {"zip": 16, "pxr24": 16, "dwab": 256, "htj2k256": 256} | dict.fromkeys(
    ("piz", "b44", "b44a", "dwaa", "htj2k32"), 32
)
# The formats with profiles that Pillow reads too.
_OPEN_TO_LITTLE_CMS = ("png", "jpeg", "tiff", "webp", "psd", "jpeg2000")
_PSD_CMYK = b"\0\4"


class ImageFile:
    """One part of a file, or one picture of an animation or movie, and a choice of its channels."""

    def __init__(
        self,
        path: Path,
        part: int | str,
        channels: str | Sequence[str] | None,
        alpha: Alpha | None = None,
        use_profile: bool = True,
        opened: Any = None,
    ) -> None:
        """`alpha` overrules the file. Without `use_profile`, decoding converts no colours.

        `opened` is the file, if the caller has it open already.
        """
        check_is_file(path)
        file = opened or open_input(path)
        try:
            self.path, self.format_name = path, str(file.format_name())
            self._convention = convention_of(self.format_name)
            self.movie = file.movie if isinstance(file, MovieInput) else None
            # More than 1 only for an animation or a movie, whose parts are its pictures.
            self.pictures = self._count_pictures(file.spec(0, 0))
            # An Ultra HDR JPEG also holds the ordinary picture, which Pillow reads.
            self._is_sdr = self.format_name == "jpeg" and part == "sdr"
            part = 0 if self._is_sdr else part
            self.part = _find_part(file, part) if self.pictures == 1 else self._find_picture(part)
            spec = file.spec(self.part if self.pictures == 1 else 0, 0)
            self._read_header(spec)
            self._read_tags(file, spec)
            self._plan_decoding(file, spec, channels, alpha, use_profile)
            self.has_more_parts = self._has_more_parts(file)
            file.geterror()
        except JobError as error:
            raise JobError(f"{path}: {error}") from None
        except (OSError, zlib.error, UnicodeDecodeError) as error:
            raise RenderError(f"cannot read {path}: {error}") from None
        finally:
            if file is not opened:
                file.close()

    def _count_pictures(self, spec: Any) -> int:
        if self.movie:
            return len(self.movie.contents.times)
        if self.format_name == "png":
            may_move = b"acTL" in png_chunks(self.path)
        else:
            is_movie = spec.get_int_attribute("oiio:Movie")
            may_move = self.format_name == "gif" or (self.format_name == "webp" and is_movie)
        return count_pictures(self.path) if may_move else 1

    def _find_picture(self, part: int | str) -> int:
        if not str(part).isdecimal() or int(part) >= self.pictures:
            raise JobError(f"there is no part {part!r}; its pictures are 0 to {self.pictures - 1}")
        return int(part)

    def _has_more_parts(self, file: Any) -> bool:
        return self.format_name in ("openexr", "tiff", "dpx") and bool(file.seek_subimage(1, 0))

    def _read_header(self, spec: Any) -> None:
        if spec.deep:
            raise JobError("deep images are not supported; flatten it first")
        if spec.depth > 1:
            raise JobError("volume images are not supported")
        self.window = Region.of_size(*checked_size(spec.width, spec.height), spec.x, spec.y)
        full = checked_size(spec.full_width, spec.full_height)
        self.display = Region.of_size(*full, spec.full_x, spec.full_y)
        self.pixel_aspect = float(spec.get_float_attribute("PixelAspectRatio", 1.0)) or 1.0
        if not 1e-6 <= self.pixel_aspect <= 1e6:
            raise JobError(f"its pixel aspect ratio, {self.pixel_aspect:g}, cannot be right")
        orientation = int(spec.get_int_attribute("Orientation", 1))
        self.orientation = 1 if self._convention.is_upright else orientation
        self.part_name: str = as_text(_name_of_part(spec, self.part))
        self.metadata = carried_metadata(spec, self.path, self.format_name)
        self._header = spec
        self._read_timecode()

    def _read_timecode(self) -> None:
        if self.movie:
            self.metadata = self.metadata | timecode_at(self.movie.contents, self.part)
        self.timecode = timecode_in(self.metadata)

    @property
    def attributes(self) -> dict[str, tuple[Any, Any]]:
        """All of them, with those that `metadata` leaves out as they would not hold for a copy."""
        stored = {as_text(a.name): (a.type, as_text(a.value)) for a in self._header.extra_attribs}
        return {name: each for name, each in stored.items() if each[1] is not None} | self.metadata

    def _read_tags(self, file: Any, spec: Any) -> None:
        self.tags = list(find_tags(self.path, self.format_name, spec))
        if self.movie:
            self.tags = movie_tags(self.movie.contents)
        decoded = None if self._is_sdr else self._convention.decoded
        if standard := decoded and decoded(OpenImage(self.path, spec)):
            self.tags = [Tag("its reader", standard)]
        if self.format_name == "openexr" and self.part:
            # The first header speaks for the whole file.
            first = file.spec(0, 0)
            self.tags += find_tags(self.path, self.format_name, first)
            shared = carried_metadata(first, self.path, self.format_name)
            if not self.timecode and (timecode := timecode_in(shared)):
                self.timecode = timecode
                self.metadata[TIMECODE_KEY] = shared[TIMECODE_KEY]

    def _profile_for_little_cms(self, spec: Any) -> bytes:
        """Empty unless Little CMS must convert the pixels."""
        if self.format_name not in _OPEN_TO_LITTLE_CMS or (self.part and self.format_name == "psd"):
            return b""
        model = spec.get_string_attribute(f"{self.format_name}:ColorSpace")
        if model == "CIELAB" and spec.get_int_attribute("oiio:BitsPerSample") == 8:
            return lab_profile()
        # A tag that comes before the profile wins over it.
        if not self.tags or self.tags[0].source != "ICC profile":
            return b""
        profile = embedded_profile(self.path, self.format_name, spec)
        has_inks = model in ("CMYK", "YCbCrK")
        if self.format_name == "psd":
            has_inks = OpenImage(self.path, spec).bytes_at(24, 2) == _PSD_CMYK
        if has_inks != (device_space(profile) == "CMYK"):
            self.tags = [Tag("ICC profile", f"for {device_space(profile)}, unlike its pixels")]
            return b""
        return profile if needs_little_cms(profile, description_of(spec)) else b""

    def _plan_decoding(
        self,
        file: Any,
        spec: Any,
        channels: str | Sequence[str] | None,
        alpha: Alpha | None,
        use_profile: bool,
    ) -> None:
        profile = self._profile_for_little_cms(spec) if use_profile else b""
        is_misread = self._convention.is_misread
        by_pillow = (
            bool(profile)
            or (self.pictures > 1 and not self.movie)
            or self._is_sdr
            or isinstance(file, PillowInput)
            or bool(is_misread and is_misread(OpenImage(self.path, spec)))
        )
        if profile:
            self.tags = [Tag("Little CMS", NAMED["srgb"])]
        if by_pillow:
            spec = self._pillow_spec(bool(profile))
        image = OpenImage(self.path, spec)
        self.names = list(as_text(tuple(spec.channelnames)))
        self.types = [str(spec.channelformat(i)) for i in range(len(self.names))]
        self._choose_picture(file, image, channels, alpha)
        is_exr = self.format_name == "openexr"
        compression = spec.get_string_attribute("compression").split(":")[0] if is_exr else ""
        block = int(spec.tile_height or _BLOCK_ROWS.get(compression, 1))
        self._block_pixels: int = min(block, spec.height) * spec.width
        self.overhead: int = 3 * self._block_pixels * spec.pixel_bytes(True)
        if by_pillow:
            self.overhead += PIXEL_BYTES * spec.format.size() * spec.image_pixels()
        elif copies := self._convention.copies:
            copies = copies(image) if callable(copies) else copies
            self.overhead += int(copies * spec.image_bytes(True))
        tiled = bool(spec.tile_width)
        self.storage = Storage(self.path, self.part, self.window, tiled, block, by_pillow, profile)
        if self.format_name == "dpx" and not self.window.y0:
            self.storage = self.storage._replace(words=find_words(self.path, self.window.size))
        elif self.movie:
            self.storage = self.storage._replace(movie=self.movie)
            self.overhead += self.movie.held_bytes
        elif self.pictures > 1:
            self.storage = self.storage._replace(animation=Animation(self.path))
            self.overhead += 4 * Animation.KEPT * spec.image_pixels() + self.path.stat().st_size

    def _pillow_spec(self, converted: bool) -> Any:
        spec = pillow_spec(self.path, converted, self.part)
        self.window = self.display = Region.of_size(spec.width, spec.height)
        if self.format_name == "tiff":
            # Pillow turns a TIFF upright.
            self.orientation = 1
        return spec

    def _choose_picture(
        self, file: Any, image: OpenImage, wanted: str | Sequence[str] | None, alpha: Alpha | None
    ) -> None:
        # Why it has no picture, if it has none. Its first channel then gives the depth.
        self.lack = ""
        try:
            indices = choose_channels(self.names, wanted)
        except JobError as error:
            if wanted is not None or self.format_name != "openexr":
                raise
            self.lack, indices = f"{self.path}: {error}", (0,)
        has_spare = wanted is None and len(indices) == 3 and len(self.names) == 4
        if alpha and has_spare and self.format_name != "openexr":
            # A fourth channel that the file does not call alpha. An EXR's is what its name says.
            indices += tuple({0, 1, 2, 3} - set(indices))
        self.unused = [name for i, name in enumerate(self.names) if self.lack or i not in indices]
        has_fourth = len(indices) % 2 == 0
        if has_fourth and alpha is None:
            alpha = self._own_alpha(file, image, indices[-1])
            if alpha == "none" and isinstance(wanted, list | tuple):
                alpha = "straight"
        # The fourth channel, if it multiplies nothing.
        self.data_alpha: Channels | None = None
        if has_fourth and alpha == "data":
            self.data_alpha = self._typed(indices[-1:])
        if has_fourth and alpha in ("none", "data"):
            indices = indices[:-1]
        self.picture = self._typed(indices)
        self.is_float = any(self.types[i] in ("half", "float", "double") for i in indices)
        self.format = format_of(ELEMENTS[self.picture.type], len(indices), alpha == "straight")
        # Of each sample, as stored.
        self.bits = 8 * self.format.layout.element_bytes
        if self.format_name in ("dpx", "cineon", "tiff", "jpeg2000", "pnm", "movie"):
            self.bits = image.spec.get_int_attribute("oiio:BitsPerSample", self.bits)

    def _typed(self, indices: tuple[int, ...]) -> Channels:
        types = {self.types[i] for i in indices}
        is_kept = types in ({"uint8"}, {"uint16"}, {"half"})
        return Channels(indices, types.pop() if is_kept else "float")

    def _own_alpha(self, file: Any, image: OpenImage, index: int) -> Alpha:
        file_alpha = self._convention.file_alpha
        alpha = file_alpha(image) if file_alpha else self._convention.alpha
        if alpha != "spare":
            return alpha
        # Many programs keep alpha in a spare byte. The others leave it 0.
        for first in range(self.window.y0, self.window.y1, 64):
            end = min(first + 64, self.window.y1)
            if np.any(file.read_scanlines(self.part, 0, first, end, 0, index, index + 1, "uint8")):
                return "straight"
        return "none"

    def at(self, index: int) -> "ImageFile":
        """Another picture of the animation or movie, which shares this one's decoder."""
        other = copy.copy(self)
        other.part, other.storage = index, self.storage._replace(part=index)
        if self.movie:
            other._read_timecode()
        return other

    def kept_bytes(self, channels: Channels) -> int:
        """What the decoder keeps of those channels beyond a band, as it decodes whole blocks."""
        return 2 * self._block_pixels * 4 * len(channels.indices)

    def chunks_for(self, channels: Channels) -> Chunks | None:
        """None unless those channels can be read as planes."""
        indices, type = channels
        if self.format_name != "openexr" or any(self.types[i] != type for i in indices):
            return None
        return self._chunks

    @cached_property
    def _chunks(self) -> Chunks | None:
        types = dict(zip(self.names, self.types, strict=True))
        chunks = find_chunks(self.path, self.window, types)
        return None if chunks and chunks.needs_library and not exr_core.is_exported() else chunks

    def open(self) -> AbstractContextManager[Callable[[int, int], np.ndarray]]:
        """Reads the picture apart from any plan."""
        if self.lack:
            raise JobError(self.lack)
        return RowDecoder(self.storage).reading(self.picture)


def check_is_file(path: Path) -> None:
    if not path.is_file():
        raise JobError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")


def _name_of_part(spec: Any, index: int) -> str:
    return spec.get_string_attribute("oiio:subimagename") or str(index)


def _find_part(file: Any, part: int | str) -> int:
    names: list[str] = []
    while file.seek_subimage(len(names), 0):
        names.append(_name_of_part(file.spec(), len(names)))
        if part in (len(names) - 1, str(len(names) - 1), names[-1]):
            return len(names) - 1
    file.geterror()
    raise JobError(f"there is no part {part!r}; its parts are {', '.join(names)}")
