import bisect
import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import msgspec

from ..base.errors import Problem, located
from ..base.files import Files
from ..color.interop import UNKNOWN
from ..color.manager import Colors
from ..color.space import RAW, SRGB, Space
from ..graph.makers import derived, flat, transparent
from ..graph.nodes import Node, Stored
from ..images.conventions import Alpha
from ..images.movies.contents import is_movie
from ..images.read.channels import has_beauty
from ..images.read.library import ImageNodes
from ..images.read.reader import ImageFile
from ..images.read.source import NoPicture
from ..images.svg.marks import SVG_SUFFIXES
from ..language.frames import frames_text
from ..language.paths import Pattern
from ..language.stdin import piped_pictures
from ..picture.artwork import Artwork
from ..picture.context import Context
from ..picture.inputs import Inputs
from ..picture.lettering.fonts import FontsKey, fonts_of
from ..picture.picture import Extra, Picture
from ..picture.turning import upright
from .image_extras import ALL_PARTS, ImageExtras
from .plate import Plate

# These mostly hold log or linear values, and say nothing of their alpha.
_FILM_FORMATS = ("dpx", "cineon")


class Image(Plate, frozen=True):
    """A file, a sequence of them, a movie or an SVG."""

    path: Pattern
    """In one of [the formats](files.md). A sequence has a frame field, and `-` is standard
    input."""
    part: int | str | None = None
    """A part's name, or its index from 0; of an animation, the one picture to show. `"*"` [passes
    all parts on](channels.md#parts)."""
    channels: str | tuple[str, ...] | None = None
    """One to four names (grey, grey and alpha, RGB, RGBA), or a layer's name such as
    `"diffuse"`."""
    color_channels: str | tuple[str, ...] | None = None
    """Which [extra channels](channels.md) are colour."""
    alpha: Alpha | None = None
    """In place of [what the file says](files.md#alpha)."""
    missing: Literal["error", "hold", "black", "skip"] = "error"
    """For a gap in a sequence. `error` comes before anything renders, and `hold` shows the nearest
    earlier frame."""
    nonfinite: Literal["keep", "zero", "error"] = "keep"
    """For NaN and infinity."""
    font: FontsKey | None = None
    """For [an SVG's text](text.md#svg)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.part == ALL_PARTS and self.channels is not None:
            raise self.error("channels", 'part = "*" takes all channels; pick with a shuffle op')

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

    def picture_count(self, inputs: Inputs) -> int:
        """How many pictures the one input shows in turn."""
        if self.path.is_standard_input and len(piped_pictures()) > 1:
            return len(piped_pictures())
        return self.file(inputs).pictures if self.part is None else 1

    def check_piped(self, frame: int) -> None:
        """One piped picture serves every frame. Several must not run out."""
        count = len(piped_pictures())
        if count > 1 and self.missing == "error" and not 0 <= frame - self.path.clock.first < count:
            raise self.error(
                "path",
                f"standard input has {count} pictures, and none for frame {frame}; "
                "set frames or missing",
            )

    @property
    def has_shapes(self) -> bool:
        return self.path.path.suffix.lower() in SVG_SUFFIXES

    @property
    def plays_movie(self) -> bool:
        """Whether the frame's number is that of a movie's picture."""
        return self.part is None and not self.path.uses("frame") and is_movie(self.path.path)

    def beyond_movie(self, frames: Iterable[int], inputs: Inputs) -> list[int]:
        """Those of the frames for which its movie has no picture, if `missing` allows them."""
        with located(self.where.child("path")):
            count = inputs.image(self.path).file.pictures
        absent = sorted({frame for frame in frames if not 0 <= frame < count})
        if absent and self.missing == "error":
            raise self.error(
                "path",
                f"{self.path} has pictures 0 to {count - 1}, and none for {frames_text(absent)}; "
                "set frames, the layer's frame, or missing",
            )
        if absent and absent[0] < 0 and self.missing == "hold":
            raise self.error("path", f"{self.path} has no picture to hold at {absent[0]}")
        return absent

    def _is_missing(self, inputs: Inputs) -> bool:
        """Whether this frame has no picture of its own, and `missing` allows that."""
        if self.missing == "error":
            return False
        if self.plays_movie:
            return bool(self.beyond_movie([inputs.frame], inputs))
        if self.path.is_standard_input:
            return 1 < len(piped_pictures()) <= self._turn(inputs)
        return self.path.uses("frame") and not inputs.exists(self.path, self.path.frame)

    def _turn(self, inputs: Inputs) -> int:
        """The frame's place in the job, from 0."""
        return inputs.frame - self.path.clock.first

    def _chosen_file(self, inputs: Inputs) -> tuple[Pattern, int]:
        """The frame's own; or, if `missing` allows, the one that stands in for it."""
        path, frame, is_missing = self.path, self.path.frame, self._is_missing(inputs)
        inputs.used.is_skipped |= is_missing and self.missing == "skip"
        if path.is_standard_input and len(piped := piped_pictures()) > 1:
            self.check_piped(inputs.frame)
            index = min(max(self._turn(inputs), 0), len(piped) - 1)
            path = Pattern((str(piped[index]),), 0, path.clock)
        elif is_missing and not self.plays_movie:
            frame = self.stand_in(frame, inputs.files)
        return path, frame

    def _nodes(self, inputs: Inputs) -> ImageNodes:
        with located(self.where.child("path")):
            path, frame = self._chosen_file(inputs)
            # A space that the job states is that of the values as they are stored.
            use_profile = self.space is None
            part = 0 if self.part == ALL_PARTS else self.part or 0
            nodes = inputs.image(path, part, self.channels, frame, self.alpha, use_profile)
            if self.part == ALL_PARTS:
                nodes = nodes.whole.image(self._picture_part(nodes), None, self.alpha, use_profile)
        if self.plays_movie:
            self.beyond_movie([inputs.frame], inputs)
            return nodes.at(min(max(inputs.frame, 0), nodes.file.pictures - 1))
        if self.part is None and nodes.file.pictures > 1:
            return nodes.at(self._turn(inputs) % nodes.file.pictures)
        return nodes

    def _picture_part(self, first: ImageNodes) -> int:
        """With `part = "*"`, the picture is in the first part that has a finished one."""
        if not first.file.has_more_parts and first.file.pictures == 1:
            return 0
        if first.file.format_name != "openexr":
            raise self.error("part", "only an EXR's parts can all be taken; choose one by number")
        parts = first.whole.parts
        for index, part in enumerate(parts):
            if not isinstance(part, ImageFile):
                raise self.error("part", f"part {index} cannot be passed on: {part}")
        beauties = (p.part for p in parts if isinstance(p, ImageFile) and has_beauty(p.names))
        return next(beauties, 0)

    def other_channels(self, inputs: Inputs) -> tuple[str, ...]:
        """The channels beside its picture that an output is expected to keep."""
        if self.channels is not None:
            return ()
        return ImageExtras(self._nodes(inputs), self.part == ALL_PARTS).expected()

    def file(self, inputs: Inputs) -> ImageFile:
        return self._nodes(inputs).file

    def known_space(self, inputs: Inputs, colors: Colors, working: Space | None) -> Space | None:
        """The space that the job states, else the file's tags, else the config's file rules."""
        if self.space is not None:
            return super().known_space(inputs, colors, working)
        file = self.file(inputs)
        tagged = next(filter(None, map(colors.tagged, file.tags)), None)
        if tagged is None and colors.follows_file_rules:
            return colors.space(colors.file_rule(file.path).name, None)
        return tagged

    def as_mask(self, size: tuple[int, int], context: Context) -> Picture:
        """The file alone decides what counts. Bars and missing frames hide the layer."""
        bare = msgspec.structs.replace(self, fit="contain") if self.fit == "letterbox" else self
        picture, file = bare.make(size, context), self.file(context.inputs)
        if self.missing == "black" and self._is_missing(context.inputs):
            picture = picture.but(transparent(picture.display))
        return picture.but(has_alpha=file.format.alpha > 0)

    def read(self, context: Context) -> Picture:
        nodes = self._nodes(context.inputs)
        file, node = nodes.file, self._cleaned(self._picture_node(nodes, context.inputs))
        space, metadata = self._space(file, context), file.metadata
        extras, artwork = self._extras(nodes, space, context), self._artwork(file, context.inputs)
        is_black = self.missing == "black" and self._is_missing(context.inputs)
        if is_black:
            node, space, metadata = flat(node.window, (0, 0, 0, 1), True), context.working, {}
            empty, sources = transparent(node.window), {extra.provenance for extra in extras}
            bare = {each: each and replace(each, metadata={}, headers=()) for each in sources}
            extras = [
                extra._replace(
                    node=empty,
                    space=RAW if extra.is_fourth else extra.space and space,
                    provenance=bare.get(extra.provenance),
                )
                for extra in extras
            ]
        elif artwork:
            node = artwork.drawing.node(artwork.matrix, file.display)
        self._tell_of_reading(file, context.inputs)
        picture = Picture(node, file.display, space, has_alpha=file.format.alpha > 0)
        picture = picture if is_black else picture.but(artwork=artwork)
        picture = picture.but(pixel_aspect=file.pixel_aspect, metadata=metadata)
        picture = picture.but(extras=tuple(extras), alpha_is_incidental=is_black)
        with located(self.where.child("path")):
            picture = picture.with_each(lambda part, _: upright(part, file.orientation))
            return context.converted(picture, context.working)

    def _artwork(self, file: ImageFile, inputs: Inputs) -> Artwork | None:
        if file.format_name != "svg":
            return None
        from ..picture.svg import svg_artwork

        for key in ("channels", "alpha"):
            if getattr(self, key) is not None:
                raise self.error(key, "an SVG is always colour with alpha; use a shuffle op")
        with located(self.where.child("font")):
            fonts = fonts_of(self.font, inputs) if self.font is not None else ()
        with located(self.where.child("path")):
            return svg_artwork(*self._chosen_file(inputs), file.display, fonts, inputs)

    def _picture_node(self, nodes: ImageNodes, inputs: Inputs) -> Node:
        file = nodes.file
        if not file.lack:
            return nodes.picture(self.nonfinite == "error")
        inputs.used.lacks_picture = True
        problem = Problem(file.lack, self.where.child("path"))
        return Stored(file.window, True, "", file.format, NoPicture(problem))

    def _cleaned(self, node: Node) -> Node:
        if self.nonfinite != "zero":
            return node
        return derived(node, "zero non-finite", "zero_nonfinite", opaque=node.opaque)

    def _tell_of_reading(self, file: ImageFile, inputs: Inputs) -> None:
        if file.has_more_parts and self.part is None:
            inputs.notify(
                f"{self.path} has several parts, and its picture is the first; set part to "
                'choose, or to "*" to pass all on'
            )
        if file.format_name == "jpeg" and file.is_float and self.part is None:
            inputs.notify(
                f"{self.path} is Ultra HDR, and is read with its highlights above 1; "
                'set part = "sdr" for the ordinary picture, or part = 0 to keep them'
            )
        if file.movie and (guess := file.movie.contents.coding.guess):
            inputs.notify(f"{self.path} does not name its matrix, so it is read as {guess}")
        if file.storage.profile:
            inputs.notify(
                f"{self.path} is converted by Little CMS to 8-bit sRGB, which may hold fewer "
                "colours; set space to read its values as they are"
            )
        if file.format_name in _FILM_FORMATS and file.format.alpha > 0 and self.alpha is None:
            inputs.notify(
                f"{self.path} does not say what its alpha is, so it is read as premultiplied; "
                "set alpha if that is wrong"
            )

    def _extras(self, nodes: ImageNodes, space: Space, context: Context) -> list[Extra]:
        """An image that picks its channels passes no others on."""

        def space_of(part: ImageFile) -> Space | None:
            if self.space is not None or part is nodes.file:
                return self.known_space(context.inputs, context.colors, context.working)
            return next(filter(None, map(context.colors.tagged, part.tags)), None)

        patterns = self.color_channels
        colors = [patterns] if isinstance(patterns, str) else patterns
        is_picked = self.channels is not None
        others = ImageExtras(nodes, self.part == ALL_PARTS, is_picked, context.names_channels)
        with located(self.where.child("color_channels")):
            extras = others.extras(colors, space_of, space, context)
        if fourth := nodes.file.data_alpha:
            extras.insert(0, Extra.fourth(nodes.whole.extra(nodes.file, fourth, True)))
        return [e._replace(node=self._cleaned(e.node)) if e.space else e for e in extras]

    def _space(self, file: ImageFile, context: Context) -> Space:
        colors, inputs = context.colors, context.inputs
        known = self.known_space(inputs, colors, context.working)
        if context.working == RAW:
            return known or RAW
        space = known or (context.working if file.is_float else SRGB)
        # Tags come before rules, so a job that has not asked for rules misses none for such a file.
        has_rules = colors.follows_file_rules or (colors.chosen and known is None)
        may_differ = has_rules and self.space is None
        if may_differ and (ruled := colors.rule_against(file.path, space, context.working)):
            remedy = "space" if known else "color.file_rules = true, or space,"
            inputs.notify(
                f"{self.path} is read as {space.name}, though a file rule of the config says "
                f"{ruled}; set {remedy} if the rule is right"
            )
        if known:
            return known
        unknown = [f"{tag.source} {tag.value!r}" for tag in file.tags if tag.value != UNKNOWN]
        finding = f"has a colour tag that is not known ({unknown[0]})" if unknown else "is untagged"
        tell = inputs.notify if unknown or file.format_name in _FILM_FORMATS else inputs.assume
        tell(f"{self.path} {finding}, so it is read as {space.name}; set space if that is wrong")
        return space
