"""Turns one picture into what a file holds of it: a header and packed pixels for each part."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...shaders.compiler.ir.values import Layout
from ..base.errors import located, suggestion
from ..base.region import EMPTY
from ..base.text import plain
from ..color.space import RAW, Space
from ..graph.makers import framed
from ..graph.nodes import Part
from ..images.header import INTEROP_KEY, TEXTURE, Header
from ..images.metadata import OF_EXTRAS, Metadata
from ..images.write.formats import FileFormat, can_compress, file_format, keeps_data, movie_format
from ..job.output import Output
from ..job.schema import Viewport
from ..picture.context import Context
from ..picture.cryptomattes import attributes_for
from ..picture.picture import Extra, Picture, Provenance
from .aces import as_container, check_container
from .attributes import attributes_of
from .losses import Losses, Original
from .movies import always_has_alpha, as_movie, codec_name
from .op_chains import run_output_ops
from .packing import packed, packed_channels, packed_extra
from .selection import ChannelChoice, by_part, listed_channels, may_list_alpha, usual_channels
from .textures import as_texture, has_mipmap, texture_depth

_ELEMENTS = {8: "uint8", "half": "float16", "float": "float32"}
_FLOAT_BITS = {"half": 16, "float": 32}


class Content(NamedTuple):
    """A whole file, or one part of a multi-part EXR."""

    header: Header
    parts: list[Part]
    # Its channels beside R, G, B and A, as the picture names them.
    written: Sequence[str]
    # A picture's part has the first. A part of an input that is passed on has the second.
    losses: Losses | None = None
    provenance: Provenance | None = None


def contents_of(
    output: Output,
    viewport: Viewport | None,
    picture: Picture,
    original: Original,
    context: Context,
) -> list[Content]:
    """There are several if the picture passes other parts of its file on."""
    return _Encoding(output, viewport, original, context).contents(picture)


class _Encoding:
    """What one output does to a picture, step by step."""

    def __init__(
        self, output: Output, viewport: Viewport | None, original: Original, context: Context
    ) -> None:
        self._output, self._viewport = output, viewport
        self._original, self._context = original, context
        self._extension, self._codec = extension, codec = output.extension, codec_name(output)
        with located(output.where.child("path")):
            self._format = movie_format(extension, codec) if codec else file_format(extension)
        check_container(output, self._extension)
        self._depth = _depth(output, self._format, codec or f".{extension}", original)
        self._may_keep_alpha = _may_keep_alpha(output, self._format, codec or f".{extension}")
        self._is_listed = not isinstance(output.channels, str)
        self._is_container = output.metadata.is_aces_container
        takes_any_channel = self._extension == "exr" and not (self._is_container or output.grid)
        self._passes_extras = takes_any_channel and output.channels == "all"

    def contents(self, picture: Picture) -> list[Content]:
        output = self._output
        before = self._after_ops(picture)
        picture, tags = self._in_its_space(before)
        choice = self._choice(picture)
        extras = choice.extras
        if output.depth:
            element = _ELEMENTS.get(self._depth)
            extras = [e._replace(element=element) if e.space and element else e for e in extras]
        apart: dict[Provenance, list[Extra]] = {}
        if self._passes_extras and not output.split:
            extras, apart = by_part(extras)
        metadata = self._metadata(picture, _names(choice.extras), apart) | tags
        header, parts = self._own_part(picture, choice._replace(extras=extras), metadata)
        if self._is_container:
            header = as_container(header, output)
        about = before, self._original, self._viewport is not None, self._context.inputs
        losses = Losses(output, self._format, header, *about)
        own = Content(header, parts, _names(extras), losses)
        others = [self._passed_on(source, some, own.header) for source, some in apart.items()]
        if not others:
            return [own]
        # The parts keep the names and the order that they had.
        source = next(iter(apart))
        own = own._replace(header=replace(own.header, part=source.picture_part))
        order = {name: place for place, name in enumerate(source.parts)}
        return sorted([own, *others], key=lambda each: order.get(each.header.part, len(order)))

    def _drops_alpha(self, picture: Picture) -> bool:
        channels = self._output.channels
        is_wanted = picture.has_alpha or channels == "rgba" or always_has_alpha(self._codec)
        return not (is_wanted and self._may_keep_alpha) or picture.fourth is not None

    def _after_ops(self, picture: Picture) -> Picture:
        """Channels that nothing will write or read are dropped first, which only saves time."""
        output = self._output
        if not self._is_listed and not any(op.uses_channels for op in output.ops):
            extras = (e for e in picture.extras if self._passes_extras or e.is_fourth)
            picture = picture.but(extras=tuple(e for e in extras if not e.is_spare))
        if output.alpha == "data" and picture.has_alpha and not picture.fourth:
            picture = picture.with_alpha_as_data()
        layer = output.picture.layer if output.picture else None
        return run_output_ops(output.ops, layer, picture, self._context, self._drops_alpha)

    def _in_its_space(self, picture: Picture) -> tuple[Picture, Metadata]:
        """With any tag that stands in for the space's own."""
        output, original, context = self._output, self._original, self._context
        is_float = isinstance(self._depth, str) or self._extension == "npy"
        space, tags = _named_space(output, self._viewport, picture, context), {}
        if space is None and is_float and original.is_unknown:
            # A guess is not a tag.
            space = RAW
            tags = {INTEROP_KEY: ("string", original.interop)} if original.interop else {}
        space = space or (context.working if is_float else context.colors.srgb_for(picture.space))
        drops_alpha = self._drops_alpha(picture)
        picture = picture.but(has_alpha=not drops_alpha)
        if self._extension != "exr" or output.split or output.grid or has_mipmap(output):
            picture = picture.but(framed(picture.node, picture.display))
        with located(output.where.child("space")):
            return context.converted(picture.over_black() if drops_alpha else picture, space), tags

    def _choice(self, picture: Picture) -> ChannelChoice:
        if isinstance(self._output.channels, str):
            has_fourth = picture.has_alpha or (self._may_keep_alpha and picture.fourth is not None)
            return usual_channels(picture, has_fourth, self._passes_extras)
        choice = listed_channels(self._output.channels, picture, self._format, self._extension)
        behind = [
            each.name
            for each in choice.main
            if each.extra and not each.extra.is_fourth
            if each.extra.space not in (None, picture.space)
        ]
        if behind:
            self._context.inputs.notify(
                f"{self._output.path} has {', '.join(behind)} as before the output's view or LUT; "
                "shuffle them into R, G and B first if they should follow it"
            )
        return choice

    def _metadata(
        self, picture: Picture, written: list[str], apart: Iterable[Provenance]
    ) -> Metadata:
        """A cryptomatte is described wherever its channels go."""
        keeps_all = bool(written) and not self._is_listed
        metadata = {
            name: value
            for name, value in picture.metadata.items()
            if keeps_all or not name.lower().startswith(OF_EXTRAS)
        }
        described = attributes_for(picture, written)
        for source in apart:
            described = {name: described[name] for name in described if name not in source.metadata}
        return attributes_of(self._output, self._format, metadata | described, self._context)

    def _own_part(
        self, picture: Picture, choice: ChannelChoice, metadata: Metadata
    ) -> tuple[Header, list[Part]]:
        output, format, depth = self._output, self._format, self._depth
        window = picture.node.window
        if self._is_listed and not output.split and not has_mipmap(output):
            # Another part may have another window.
            for extra in (e for some in by_part(choice.extras)[1].values() for e in some):
                window |= extra.node.window
        if max(output.split or window.size) > format.max_side:
            message = f".{self._extension} holds at most {format.max_side} pixels a side"
            raise output.error("path", message)
        fourth = choice.main[-1].extra if choice.is_plain else None
        # A renderer would multiply a texture by a fourth channel that is called straight alpha.
        is_texture = self._extension == TEXTURE or has_mipmap(output)
        is_usual = not output.alpha and self._extension != TEXTURE and format.is_straight(depth)
        is_straight = output.alpha == "straight" or is_usual
        header = Header(
            self._extension,
            window,
            picture.display,
            Layout(_ELEMENTS.get(depth, "uint16"), len(choice.main)),
            depth if isinstance(depth, int) else _FLOAT_BITS[depth],
            choice.space(picture),
            self._compression(choice.extras),
            picture.pixel_aspect,
            picture.pixels_per_metre,
            metadata,
            output.layout == "nchw",
            _described(choice.extras),
            straight=not is_texture if fourth else is_straight,
            names=() if choice.is_plain else choice.names,
            quality=None if self._codec else _quality(output, format),
        )
        header = as_texture(header, output, self._context)
        if self._codec:
            header = as_movie(header, output, self._context)
        elif output.is_film:
            from .animations import as_film

            header = as_film(header, output, format, self._context)
        if choice.is_plain:
            node = framed(picture.node, window)
            if self._context.is_draft:
                from .draft import drafted

                node = drafted(node, header, output.where.key, self._context)
            parts = packed(node, fourth, header, output.dither)
        else:
            if self._context.is_draft:
                self._context.inputs.assume(f"{output.where.key} is exact, since it lists channels")
            parts = packed_channels(choice.main, header, output.dither)
            if self._extension != "exr" and not _ends_in_alpha(choice):
                # A reader must not take the last channel to have multiplied the others.
                header = replace(header, straight=not is_texture)
        parts += (part for extra in choice.extras for part in packed_extra(extra, window))
        return header, parts

    def _passed_on(self, source: Provenance, extras: list[Extra], own: Header) -> Content:
        """Data is as it was, and so keeps the tag that it had."""
        window = EMPTY
        for extra in extras:
            window |= extra.node.window
        header = replace(
            own,
            window=own.display if own.mipmap else window or own.display,
            layout=Layout(extras[0].element, 0),
            space=next((extra.space for extra in extras if extra.space), source.space),
            compression=self._compression(extras, source.part),
            metadata=attributes_of(self._output, self._format, source.metadata, self._context),
            extras=tuple((source.stored_names[name], type) for name, type in _described(extras)),
            part=source.part,
        )
        header = as_texture(header, self._output, self._context)
        parts = [part for extra in extras for part in packed_extra(extra, header.window)]
        return Content(header, parts, _names(extras), provenance=source)

    def _compression(self, extras: list[Extra], part: str = "") -> str | None:
        compression = _compression(self._output, self._format)
        data = _described([extra for extra in extras if not extra.space])
        if compression is None or keeps_data(compression, data):
            return compression
        path, remedy = self._output.path, 'set channels = "rgba" to drop them instead'
        self._context.inputs.notify(
            f"{f'part {part} of {path}' if part else path} is written with zip, since "
            f"{compression} would not keep its data channels exact; {remedy}"
        )
        return "zip"


def _names(extras: list[Extra]) -> list[str]:
    return [name for extra in extras for name in extra.names]


def _described(extras: list[Extra]) -> tuple[tuple[str, str], ...]:
    return tuple((name, extra.element) for extra in extras for name in extra.names)


def _ends_in_alpha(choice: ChannelChoice) -> bool:
    last = choice.main[-1]
    return last.place == 3 and not last.is_data


def _depth(output: Output, format: FileFormat, called: str, original: Original) -> int | str:
    keeps_float = output.extension == "exr" and original.is_float and original.bits >= 32
    usual = texture_depth(original) if output.extension == TEXTURE else format.depths[0]
    depth = output.depth or ("float" if keeps_float else usual)
    if depth not in format.depths:
        raise output.error("depth", f"{called} takes {' or '.join(map(repr, format.depths))}")
    return depth


def _may_keep_alpha(output: Output, format: FileFormat, called: str) -> bool:
    if not isinstance(output.channels, str):
        is_listed = may_list_alpha(output.channels)
        if "A" in output.channels.patterns and output.alpha == "none":
            raise output.error("alpha", "this contradicts the A in channels")
        return is_listed and output.alpha != "none"
    is_dropped = output.channels == "rgb" or output.alpha == "none"
    is_asked_for = output.channels == "rgba" or output.alpha not in (None, "none")
    if is_asked_for and is_dropped:
        raise output.error("alpha", f'this contradicts channels = "{output.channels}"')
    if is_asked_for and not format.alpha:
        key = "alpha" if output.alpha else "channels"
        raise output.error(key, f"{called} cannot hold alpha")
    return format.alpha and not is_dropped


def _named_space(
    output: Output, viewport: Viewport | None, picture: Picture, context: Context
) -> Space | None:
    """The space that the job gives the output, if it does."""
    if output.space is None and picture.space_chosen:
        return picture.space
    for table in (output, viewport):
        if table and table.space is not None:
            with located(table.where.child("space")):
                return context.space(table.space)
    return None


def _quality(output: Output, format: FileFormat) -> float | None:
    if output.quality is not None and not format.lossy:
        raise output.error("quality", "this is for a movie, or for .webp, .avif, .jxl or .jpg")
    if output.quality is not None and ":" in (output.compression or ""):
        raise output.error("quality", "compression gives a level too; drop one")
    return output.quality


def _compression(output: Output, format: FileFormat) -> str | None:
    if output.compression is None or not format.compressions:
        if output.compression is not None:
            raise output.error("compression", "this format has no choice of compression")
        return next(iter(format.compressions), None)
    name, colon, level = output.compression.partition(":")
    takes_level = plain(name) in ("zip", "zips", "dwaa", "dwab", "jpeg")
    if plain(name) not in format.compressions:
        raise output.error(
            "compression", f"{name!r} is not known: {suggestion(name, format.compressions)}"
        )
    if not can_compress(plain(name)):
        raise output.error("compression", f"{name} needs a newer OpenImageIO than is installed")
    if colon and not (takes_level and re.fullmatch(r"\d{1,4}", level)):
        raise output.error(
            "compression", 'only zip, zips, dwaa, dwab and jpeg take a level, as "dwaa:45"'
        )
    return plain(name) + colon + level
