from pathlib import Path
from typing import Literal

import msgspec

from ..base.errors import located
from ..base.limits import checked_size
from ..base.region import Region
from ..color.manager import Colors
from ..color.space import RAW, SRGB, Space
from ..graph.makers import derived, flat, half_up, reread, transparent
from ..graph.nodes import Edge
from ..images.read.decoding import ELEMENTS
from ..images.read.library import Images
from ..images.read.reader import ImageFile
from ..language.variables import Pattern
from ..picture.context import Context
from ..picture.picture import Extra, Picture
from ..picture.scaling import Fit, boxed, fitted, resized
from ..picture.turning import upright
from .base import Fill


class Image(Fill, frozen=True):
    """A file, or a sequence of them."""

    path: Pattern
    space: str | None = None
    part: int | str | None = None
    channels: str | tuple[str, ...] | None = None
    color_channels: str | tuple[str, ...] | None = None
    fit: Fit | None = None
    repeat: bool = False
    missing: Literal["error", "hold", "black", "skip"] = "error"
    nonfinite: Literal["keep", "zero", "error"] = "keep"

    def __post_init__(self) -> None:
        if self.repeat and self.fit:
            raise self.error("fit", "an image either repeats or is fitted; drop one of the keys")

    def stand_in(self, frame: int) -> Path:
        """The frame's own file; or, if `missing` allows, the one that stands in for it."""
        path = self.path.at(frame)
        if self.missing == "error" or path.exists() or not self.path.uses("frame"):
            return path
        on_disk = self.path.frames_on_disk()
        earlier = [other for other in on_disk if other < frame]
        if not (earlier or (on_disk and self.missing != "hold")):
            raise self.error("path", f"{path} does not exist, and no frame can stand in for it")
        return self.path.at(earlier[-1] if earlier else on_disk[0])

    def file(self, images: Images) -> ImageFile:
        with located(self.where.child("path")):
            return images.file(self.stand_in(self.path.frame), self.part or 0, self.channels)

    def known_space(self, file: ImageFile, colors: Colors, working: Space | None) -> Space | None:
        """The space that the job states, or else the file's tags."""
        if self.space is not None:
            if working is None and self.space.lower() == "working":
                return None
            with located(self.where.child("space")):
                return colors.space(self.space, working)
        return next(filter(None, map(colors.tagged, file.tags)), None)

    def make(self, size: tuple[int, int] | None, context: Context) -> Picture:
        def sized(part: Picture, is_data: bool) -> Picture:
            return self._sized(part, size, "nearest" if is_data else "auto", context)

        return self.read(context).with_each(sized)

    def as_mask(self, size: tuple[int, int], context: Context) -> Picture:
        """The file alone decides what counts. Bars and missing frames hide the layer."""
        bare = msgspec.structs.replace(self, fit="contain") if self.fit == "letterbox" else self
        picture, file = bare.make(size, context), self.file(context.images)
        if file.path != self.path.path and self.missing == "black":
            picture = picture.but(transparent(picture.display))
        return picture.but(has_alpha=file.format.alpha > 0)

    def read(self, context: Context) -> Picture:
        """At the file's own size."""
        known, key = context.images.pictures, (id(self), context.working)
        if key not in known:
            known[key] = self, self._read(context)
        picture: Picture = known[key][1]
        return picture

    def _read(self, context: Context) -> Picture:
        file = self.file(context.images)
        node = context.images.node(file, self.nonfinite == "error")
        if self.nonfinite == "zero":
            node = derived(node, "zero non-finite", "zero_nonfinite", opaque=node.opaque)
        space, metadata = self._space(file, context), file.metadata
        extras = self._extras(file, space, context)
        if file.path != self.path.path and self.missing == "black":
            node, space, metadata = flat(node.window, (0, 0, 0, 1), True), context.working, {}
            empty = transparent(node.window)
            extras = [extra._replace(node=empty, space=extra.space and space) for extra in extras]
        if file.has_more_parts and self.part is None:
            context.environment.recorder.notify(
                f"{self.path} has several parts, and only the first is read; set part to choose"
            )
        picture = Picture(node, file.display, space, has_alpha=file.format.alpha > 0)
        picture = picture.but(pixel_aspect=file.pixel_aspect, metadata=metadata)
        picture = picture.but(extras=tuple(extras))
        with located(self.where.child("path")):
            picture = picture.with_each(lambda part, _: upright(part, file.orientation))
            return context.converted(picture, context.working)

    def _extras(self, file: ImageFile, space: Space, context: Context) -> list[Extra]:
        """A layer that picks its channels has no others."""
        if self.channels is not None:
            return []
        colors = self.color_channels
        with located(self.where.child("color_channels")):
            groups = file.extras([colors] if isinstance(colors, str) else colors)
        extras = []
        for names, channels, is_color in groups:
            node = context.images.extra(file, channels, is_color)
            if is_color and self.nonfinite == "zero":
                node = derived(node, "zero non-finite", "zero_nonfinite", opaque=node.opaque)
            extras.append(Extra(node, names, ELEMENTS[channels.type], space if is_color else None))
        return extras

    def _space(self, file: ImageFile, context: Context) -> Space:
        if known := self.known_space(file, context.colors, context.working):
            return known
        if context.working == RAW:
            return RAW
        space = context.working if file.is_float else SRGB
        unknown = [f"{tag.source} {tag.value!r}" for tag in file.tags if tag.value != "unknown"]
        finding = f"has a colour tag that is not known ({unknown[0]})" if unknown else "is untagged"
        # These formats mostly hold log or linear values.
        doubtful = unknown or file.format_name in ("dpx", "cineon")
        recorder = context.environment.recorder
        (recorder.notify if doubtful else recorder.assume)(
            f"{self.path} {finding}, so it is read as {space.name}; set space if that is wrong"
        )
        return space

    def _sized(
        self, picture: Picture, size: tuple[int, int] | None, filter: str, context: Context
    ) -> Picture:
        edges = context.edges("wrap" if self.repeat else None)
        if self.fit or (size and not self.repeat):
            box = size or context.size
            picture = fitted(picture, box, self.fit or "stretch", filter, edges)
            if self.fit not in ("contain", "letterbox"):
                return picture
            has_bars = self.fit == "letterbox" and not picture.is_aov
            bars = flat(Region.of_size(*box), (0, 0, 0, 1), True) if has_bars else None
            return boxed(picture, box, bars)
        if context.scale != 1:
            own = (max(1, half_up(side * context.scale)) for side in picture.display.size)
            picture = resized(picture, checked_size(*own), filter, edges)
        if not self.repeat:
            return picture
        tile = boxed(picture, picture.display.size).node
        box_region = Region.of_size(*size or context.size)
        return picture.but(reread(tile, box_region, Edge.WRAP), display=box_region)
