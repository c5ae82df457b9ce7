"""Turns a viewport's picture into what one output writes: pixels to pack, a header, and paths."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...shaders.compiler.ir.values import Layout
from ...shaders.compiler.records import record
from ..base.errors import JobError
from ..base.limits import MAX_PANELS
from ..base.region import Region
from ..graph.nodes import Node, Packed
from ..graph.terms import walk
from ..images.header import LATENT_EXTENSION, Film, Header
from ..images.write.formats import writer_overhead
from ..job.output import Output
from ..job.schema import Viewport
from ..picture.context import Context
from ..picture.picture import Picture
from .encoding import contents_of
from .losses import Original
from .parts import in_one_file, named_parts


@record
class Panel:
    """One file of an output: all of its picture, or with `split` a rectangle of it."""

    path: Path
    header: Header
    region: Region
    col: int = 0
    row: int = 0


@record
class Delivery:
    """What one output writes in one frame."""

    output: Output
    # The numbers to store: codes for an integer file.
    packed: Packed
    panels: tuple[Panel, ...]
    # For each part of the file, which of the packed parts are its pixels.
    shares: tuple[range, ...]

    @property
    def node(self) -> Node:
        return self.packed.parts[0].node

    @property
    def layout(self) -> Layout:
        return self.panels[0].header.layout

    @property
    def film(self) -> Film | None:
        return self.panels[0].header.film

    @property
    def size(self) -> tuple[int, int]:
        """In pixels, of which each sample of a film's first plane may stand for several."""
        (width, height), (across, down) = self.node.window.size, (1, 1)
        if self.film:
            across, down = self.film.steps[0]
        return width * across, height * down

    @property
    def sink_bytes(self) -> int:
        """What its writers take, besides the rows handed to them. One row of panels is open."""
        if self.film:
            # The whole frame waits for its turn, and all the panels stay open.
            planes = sum(p.node.window.area * p.layout.pixel_bytes for p in self.packed.parts)
            return planes + sum(writer_overhead(panel.header) for panel in self.panels)
        headers = (panel.header for panel in self.panels if panel.row == 0)
        return sum(writer_overhead(part) for header in headers for part in header.all_parts)


def deliver(
    output: Output,
    viewport: Viewport | None,
    pictures: Sequence[Picture],
    originals: Sequence[Original],
    context: Context,
) -> Delivery:
    """There is a picture, and what it is made from, for each of the output's parts."""
    if output.extension == LATENT_EXTENSION:
        from .latents import latent_content

        contents = [latent_content(output, pictures[0])]
    elif output.parts:
        contents = named_parts(output, viewport, pictures, originals, context)
    else:
        contents = contents_of(output, viewport, pictures[0], originals[0], context)
    if len(contents) > 1:
        contents = in_one_file(contents, output, context.inputs)
    written = {name for each in contents for name in each.written}
    for each in contents:
        if each.losses:
            each.losses.tell(written)
    header, *later = (each.header for each in contents)
    header = replace(header, later_parts=tuple(later))
    ends = list(itertools.accumulate((len(each.parts) for each in contents), initial=0))
    packed = Packed(tuple(part for each in contents for part in each.parts))
    return Delivery(output, packed, _panels(output, header), tuple(map(range, ends, ends[1:])))


def refuse_missing_pictures(deliveries: Sequence[Delivery]) -> None:
    """A file with no picture may give its channels, but no output may show its picture."""
    from ..images.read.source import NoPicture

    terms = (term for delivery in deliveries for term in walk(delivery.packed))
    if problems := [term.problem for term in terms if isinstance(term, NoPicture)]:
        raise JobError(*problems)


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
