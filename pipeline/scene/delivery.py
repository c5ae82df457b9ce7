"""Turns a viewport's picture into what one output writes: pixels to pack, a header, and paths."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from ...shaders.compiler.ir.values import Layout
from ..base.errors import located, suggestion
from ..base.limits import MAX_PANELS
from ..base.region import Region
from ..base.text import plain
from ..color.space import RAW, Space
from ..graph.makers import framed
from ..graph.nodes import Node, Packed
from ..images.header import INTEROP_KEY, Header
from ..images.metadata import OF_EXTRAS
from ..images.write.formats import (
    FileFormat,
    can_compress,
    file_format,
    keeps_data,
    writer_overhead,
)
from ..job.output import Output
from ..job.schema import Viewport
from ..picture.context import Context
from ..picture.picture import Extra, Picture
from .losses import Losses, Original
from .op_chains import run_output_ops
from .packing import packed, packed_extra

_ELEMENTS = {8: "uint8", "half": "float16", "float": "float32"}
_FLOAT_BITS = {"half": 16, "float": 32}


@dataclass(frozen=True)
class Panel:
    """One file of an output: all of its picture, or with `split` a rectangle of it."""

    path: Path
    header: Header
    region: Region
    col: int = 0
    row: int = 0


@dataclass(frozen=True)
class Delivery:
    """What one output writes in one frame."""

    output: Output
    # The numbers to store: codes for an integer file.
    packed: Packed
    panels: tuple[Panel, ...]

    @property
    def node(self) -> Node:
        return self.packed.parts[0].node

    @property
    def layout(self) -> Layout:
        return self.panels[0].header.layout

    @property
    def sink_bytes(self) -> int:
        """What its writers take, besides the rows handed to them. One row of panels is open."""
        return sum(writer_overhead(panel.header) for panel in self.panels if panel.row == 0)


def deliver(
    output: Output,
    viewport: Viewport | None,
    picture: Picture,
    original: Original,
    context: Context,
) -> Delivery:
    extension = output.path.at(0, col=0, row=0).suffix.lower().removeprefix(".")
    with located(output.where.child("path")):
        format = file_format(extension)
    depth = _depth(output, format, extension, original)
    may_keep_alpha = _may_keep_alpha(output, format, extension)
    if extension != "exr" or output.channels != "all":
        picture = picture.but(extras=(picture.fourth,) if picture.fourth else ())
    if output.alpha == "data" and picture.has_alpha and not picture.fourth:
        picture = picture.with_alpha_as_data()

    def drops_alpha(picture: Picture) -> bool:
        is_wanted = picture.has_alpha or output.channels == "rgba"
        return not (is_wanted and may_keep_alpha) or picture.fourth is not None

    layer = output.picture.layer if output.picture else None
    picture = before = run_output_ops(output.ops, layer, picture, context, drops_alpha)
    alpha, fourth = not drops_alpha(picture), picture.fourth if may_keep_alpha else None
    is_float = isinstance(depth, str) or extension == "npy"
    space, tags = _named_space(output, viewport, picture, context), {}
    if space is None and is_float and original.is_unknown:
        # A guess is not a tag.
        space = RAW
        tags = {INTEROP_KEY: ("string", original.interop)} if original.interop else {}
    space = space or (context.working if is_float else context.colors.srgb_for(picture.space))
    if extension != "exr" or output.split:
        picture = picture.but(framed(picture.node, picture.display))
    with located(output.where.child("space")):
        picture = context.converted(picture if alpha else picture.over_black(), space)
    node = picture.node
    extras = [extra for extra in picture.extras if not (extra.is_fourth or extra.is_spare)]
    if max(output.split or node.window.size) > format.max_side:
        raise output.error("path", f".{extension} holds at most {format.max_side} pixels a side")
    if output.depth:
        extras = [e._replace(element=_ELEMENTS[depth]) if e.space else e for e in extras]
    metadata = {
        name: value
        for name, value in picture.metadata.items()
        if extras or not name.lower().startswith(OF_EXTRAS)
    }
    is_straight = output.alpha == "straight" or (not output.alpha and format.is_straight(depth))
    header = Header(
        extension,
        node.window,
        picture.display,
        Layout(_ELEMENTS.get(depth, "uint16"), 4 if alpha or fourth else 3),
        depth if isinstance(depth, int) else _FLOAT_BITS[depth],
        space,
        _safe_for_data(_compression(output, format), extras, output, context),
        picture.pixel_aspect,
        picture.pixels_per_metre,
        metadata | tags,
        output.layout == "nchw",
        tuple((name, extra.element) for extra in extras for name in extra.names),
        straight=is_straight or fourth is not None,
    )
    Losses(output, format, header, before, original, viewport is not None, context.inputs).tell()
    parts = packed(node, fourth, header, output.dither)
    parts += (part for extra in extras for part in packed_extra(extra, node.window))
    return Delivery(output, Packed(tuple(parts)), _panels(output, header))


def _depth(output: Output, format: FileFormat, extension: str, original: Original) -> int | str:
    keeps_float = extension == "exr" and original.is_float and original.bits >= 32
    depth = output.depth or ("float" if keeps_float else format.depths[0])
    if depth not in format.depths:
        raise output.error("depth", f".{extension} takes {' or '.join(map(repr, format.depths))}")
    return depth


def _may_keep_alpha(output: Output, format: FileFormat, extension: str) -> bool:
    is_dropped = output.channels == "rgb" or output.alpha == "none"
    is_asked_for = output.channels == "rgba" or output.alpha not in (None, "none")
    if is_asked_for and is_dropped:
        raise output.error("alpha", f'this contradicts channels = "{output.channels}"')
    if is_asked_for and not format.alpha:
        key = "alpha" if output.alpha else "channels"
        raise output.error(key, f".{extension} cannot hold alpha")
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


def _safe_for_data(
    compression: str | None, extras: list[Extra], output: Output, context: Context
) -> str | None:
    data = [(name, extra.element) for extra in extras if not extra.space for name in extra.names]
    if compression is None or keeps_data(compression, data):
        return compression
    context.inputs.notify(
        f"{output.path} is written with zip, since {compression} would not keep its data "
        f'channels exact; set channels = "rgba" to drop them instead'
    )
    return "zip"


def _panels(output: Output, header: Header) -> tuple[Panel, ...]:
    window, pattern = header.window, output.path
    if not output.split:
        if pattern.uses("col") or pattern.uses("row"):
            raise output.error("path", "{col} and {row} need split = [width, height]")
        return (Panel(pattern.path, header, window),)
    width, height = output.split
    xs, ys = range(window.x0, window.x1, width), range(window.y0, window.y1, height)
    if len(xs) * len(ys) > MAX_PANELS:
        raise output.error(
            "split", f"this gives {len(xs) * len(ys)} panels; the limit is {MAX_PANELS}"
        )
    for name, places in (("col", xs), ("row", ys)):
        if len(places) > 1 and not pattern.uses(name):
            raise output.error("path", f"panels would share a file; put {{{name}}} in the path")
    panels = []
    for row, y in enumerate(ys):
        for col, x in enumerate(xs):
            region = Region.of_size(width, height, x, y) & window
            box = Region.of_size(*region.size)
            path = pattern.at(pattern.frame, col=col, row=row)
            panels.append(Panel(path, replace(header, window=box, display=box), region, col, row))
    return tuple(panels)
