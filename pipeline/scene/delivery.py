"""Turns a viewport's picture into what one output writes: pixels to pack, a header, and paths."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from ...shaders.compiler.ir.values import Layout
from ..base.errors import located, suggestion
from ..base.limits import MAX_PANELS
from ..base.region import Region
from ..base.text import plain
from ..color.space import SRGB, Space
from ..graph.makers import framed
from ..graph.nodes import Node, Packed
from ..images.header import Header
from ..images.metadata import OF_EXTRAS
from ..images.write.formats import FileFormat, file_format, is_tagged, keeps_data, writer_overhead
from ..job.schema import Output, Viewport
from ..picture.context import Context
from ..picture.picture import Extra, Picture
from .layers import run_ops
from .packing import packed, packed_extra

_ELEMENTS = {8: "uint8", "half": "float16", "float": "float32"}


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
    output: Output, viewport: Viewport | None, picture: Picture, float_input: bool, context: Context
) -> Delivery:
    extension = output.path.at(0, col=0, row=0).suffix.lower().removeprefix(".")
    with located(output.where.child("path")):
        format = file_format(extension)
    depth = output.depth or ("float" if float_input and extension == "exr" else format.depths[0])
    if depth not in format.depths:
        raise output.error("depth", f".{extension} takes {' or '.join(map(repr, format.depths))}")
    if output.channels == "rgba" and not format.alpha:
        raise output.error("channels", f".{extension} cannot hold alpha")
    if extension != "exr" or output.channels != "all":
        picture = picture.but(extras=())

    def drops_alpha(picture: Picture) -> bool:
        wanted = picture.has_alpha if output.channels == "all" else output.channels == "rgba"
        return not (wanted and format.alpha)

    picture = run_ops(output.ops, picture, context, True, drops_alpha)
    alpha = not drops_alpha(picture)
    space = _space(
        output, viewport, picture, context, isinstance(depth, int) and extension != "npy"
    )
    if not is_tagged(extension, space):
        context.inputs.notify(
            f"{output.path} is in {space.name}, which .{extension} cannot tell other programs"
        )
    if extension != "exr" or output.split:
        picture = picture.but(framed(picture.node, picture.display))
    with located(output.where.child("space")):
        picture = context.converted(picture if alpha else picture.over_black(), space)
    node, extras = picture.node, list(picture.extras)
    if max(output.split or node.window.size) > format.max_side:
        raise output.error("path", f".{extension} holds at most {format.max_side} pixels a side")
    if output.depth:
        extras = [e._replace(element=_ELEMENTS[depth]) if e.space else e for e in extras]
    metadata = {
        name: value
        for name, value in picture.metadata.items()
        if extras or not name.lower().startswith(OF_EXTRAS)
    }
    header = Header(
        extension,
        node.window,
        picture.display,
        Layout(_ELEMENTS.get(depth, "uint16"), 3 + alpha),
        depth if isinstance(depth, int) else 16 * (1 + (depth == "float")),
        space,
        _safe_for_data(_compression(output, format), extras, output, context),
        picture.pixel_aspect,
        picture.pixels_per_metre,
        metadata,
        output.layout == "nchw",
        tuple((name, extra.element) for extra in extras for name in extra.names),
        straight=format.is_straight(depth),
    )
    parts = packed(node, header, output.dither)
    parts += (part for extra in extras for part in packed_extra(extra, node.window))
    return Delivery(output, Packed(tuple(parts)), _panels(output, header))


def _space(
    output: Output, viewport: Viewport | None, picture: Picture, context: Context, integers: bool
) -> Space:
    if output.space is None and picture.space_chosen:
        return picture.space
    for table in (output, viewport):
        if table and table.space is not None:
            with located(table.where.child("space")):
                return context.space(table.space)
    if not integers:
        return context.working
    # A config may have its own idea of sRGB.
    return context.space(SRGB.name)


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
