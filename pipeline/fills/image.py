import bisect
import itertools
from typing import Literal

import msgspec

from ..base.errors import located
from ..base.files import Files
from ..color.manager import Colors
from ..color.space import RAW, SRGB, Space
from ..graph.makers import derived, flat, transparent
from ..images.read.decoding import ELEMENTS
from ..images.read.library import ImageNodes
from ..images.read.reader import ImageFile
from ..language.variables import Pattern
from ..picture.context import Context
from ..picture.inputs import Inputs
from ..picture.picture import Extra, Picture
from ..picture.turning import upright
from .plate import Plate


class Image(Plate, frozen=True):
    """A file, or a sequence of them."""

    path: Pattern
    part: int | str | None = None
    channels: str | tuple[str, ...] | None = None
    color_channels: str | tuple[str, ...] | None = None
    missing: Literal["error", "hold", "black", "skip"] = "error"
    nonfinite: Literal["keep", "zero", "error"] = "keep"

    def stand_in(self, frame: int, files: Files) -> int:
        """The frame whose file stands in for a missing one."""
        on_disk = self.path.frames_on_disk(files)
        place = bisect.bisect_left(on_disk, frame)
        earlier = range(place - 1, -1, -1)
        later = () if self.missing == "hold" else range(place, len(on_disk))
        for index in itertools.chain(earlier, later):
            # It may have gone since the folder was listed.
            if self.path.at(on_disk[index]).exists():
                return on_disk[index]
        message = f"{self.path.at(frame)} does not exist, and no frame can stand in for it"
        raise self.error("path", message)

    def _nodes(self, inputs: Inputs) -> ImageNodes:
        """Of the frame's own file; or, if `missing` allows, of the one that stands in for it."""
        frame, may_be_missing = self.path.frame, self.missing != "error" and self.path.uses("frame")
        if may_be_missing and not inputs.exists(self.path, frame):
            frame = self.stand_in(frame, inputs.files)
            inputs.used.is_skipped |= self.missing == "skip"
        with located(self.where.child("path")):
            return inputs.image(self.path, self.part or 0, self.channels, frame)

    def file(self, inputs: Inputs) -> ImageFile:
        return self._nodes(inputs).file

    def known_space(self, inputs: Inputs, colors: Colors, working: Space | None) -> Space | None:
        """The space that the job states, or else the file's tags."""
        if self.space is not None:
            return super().known_space(inputs, colors, working)
        return next(filter(None, map(colors.tagged, self.file(inputs).tags)), None)

    def as_mask(self, size: tuple[int, int], context: Context) -> Picture:
        """The file alone decides what counts. Bars and missing frames hide the layer."""
        bare = msgspec.structs.replace(self, fit="contain") if self.fit == "letterbox" else self
        picture, file = bare.make(size, context), self.file(context.inputs)
        if file.path != self.path.path and self.missing == "black":
            picture = picture.but(transparent(picture.display))
        return picture.but(has_alpha=file.format.alpha > 0)

    def read(self, context: Context) -> Picture:
        nodes = self._nodes(context.inputs)
        file, node = nodes.file, nodes.picture(self.nonfinite == "error")
        if self.nonfinite == "zero":
            node = derived(node, "zero non-finite", "zero_nonfinite", opaque=node.opaque)
        space, metadata = self._space(file, context), file.metadata
        extras = self._extras(nodes, space, context)
        if file.path != self.path.path and self.missing == "black":
            node, space, metadata = flat(node.window, (0, 0, 0, 1), True), context.working, {}
            empty = transparent(node.window)
            extras = [extra._replace(node=empty, space=extra.space and space) for extra in extras]
        if file.has_more_parts and self.part is None:
            context.inputs.notify(
                f"{self.path} has several parts, and only the first is read; set part to choose"
            )
        picture = Picture(node, file.display, space, has_alpha=file.format.alpha > 0)
        picture = picture.but(pixel_aspect=file.pixel_aspect, metadata=metadata)
        picture = picture.but(extras=tuple(extras))
        with located(self.where.child("path")):
            picture = picture.with_each(lambda part, _: upright(part, file.orientation))
            return context.converted(picture, context.working)

    def _extras(self, nodes: ImageNodes, space: Space, context: Context) -> list[Extra]:
        """A layer that picks its channels has no others."""
        if self.channels is not None:
            return []
        colors = self.color_channels
        with located(self.where.child("color_channels")):
            groups = nodes.file.extras([colors] if isinstance(colors, str) else colors)
        extras = []
        for names, channels, is_color in groups:
            node = nodes.extra(channels, is_color)
            if is_color and self.nonfinite == "zero":
                node = derived(node, "zero non-finite", "zero_nonfinite", opaque=node.opaque)
            extras.append(Extra(node, names, ELEMENTS[channels.type], space if is_color else None))
        return extras

    def _space(self, file: ImageFile, context: Context) -> Space:
        if known := self.known_space(context.inputs, context.colors, context.working):
            return known
        if context.working == RAW:
            return RAW
        space = context.working if file.is_float else SRGB
        unknown = [f"{tag.source} {tag.value!r}" for tag in file.tags if tag.value != "unknown"]
        finding = f"has a colour tag that is not known ({unknown[0]})" if unknown else "is untagged"
        # These formats mostly hold log or linear values.
        doubtful = unknown or file.format_name in ("dpx", "cineon")
        tell = context.inputs.notify if doubtful else context.inputs.assume
        tell(f"{self.path} {finding}, so it is read as {space.name}; set space if that is wrong")
        return space
