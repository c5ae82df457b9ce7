"""Turns an output's pixels and extra channels into the numbers that its file stores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...shaders.compiler.ir.values import Layout
from ..base.region import Region
from ..color.space import RAW
from ..graph.makers import derived, framed
from ..graph.nodes import (
    PIXEL,
    Formula,
    Input,
    Node,
    Part,
    Patched,
    Remapped,
    Stored,
    call,
    floats,
    ints,
)
from ..images.header import Header, word_count
from ..picture.channels import Channel, gathered
from ..picture.picture import Extra
from .dither import thresholds
from .movies import movie_planes


def packed(node: Node, fourth: Extra | None, header: Header, dither: bool | str) -> list[Part]:
    """`fourth` is written in the place of the node's alpha."""
    divides = header.straight and fourth is None
    if fourth:
        node = derived(node, "", "with_fourth", framed(fourth.node, node.window), opaque=False)
    elif divides and header.space == RAW and (stored := _never_multiplied(node)):
        node, divides = stored, False
    return _coded(node, header.layout, divides, header, dither)


def packed_channels(channels: Sequence[Channel], header: Header, dither: bool | str) -> list[Part]:
    """In a straight file, a colour whose alpha is among the channels is divided by it."""
    alphas = (each for each in channels if each.place == 3 and not each.is_data)
    straight = {each.node: _straight(each.node, header) for each in alphas if header.straight}
    values = [
        each._replace(node=straight.get(each.node, each.node)).value(header.window)
        for each in channels
    ]
    parts = []
    for some in (values[i : i + 4] for i in range(0, len(values), 4)):
        layout = Layout(header.layout.element, len(some))
        parts += _coded(gathered(header.window, some, "channels"), layout, False, header, dither)
    return parts


def _straight(node: Node, header: Header) -> Node:
    stored = _never_multiplied(node) if header.space == RAW else None
    return stored or derived(node, "straight alpha", "unpremultiply", opaque=node.opaque)


def _coded(
    node: Node, layout: Layout, divides: bool, header: Header, dither: bool | str
) -> list[Part]:
    if layout.element.startswith("float"):
        if divides and not node.opaque:
            node = derived(node, "straight alpha", "unpremultiply", opaque=False)
        return _floats(node, layout, exact=header.extension == "exr")
    threshold: Input = floats(0.5)
    if dither:
        table = thresholds("ordered" if dither == "ordered" else "blue-noise")
        threshold = call("dither_threshold", PIXEL, table, ints(len(table)))
    if header.film and header.film.codec:
        if divides and not node.opaque:
            node = derived(node, "straight alpha", "unpremultiply", opaque=False)
        return movie_planes(node, header, threshold)
    # Formats with 10 or 12 bits take their codes from the top of 16.
    top, stored = 2**header.bits - 1, 256**layout.element_bytes - 1
    straight = call("unpremultiply", node) if divides else node
    apply = call("quantize", straight, threshold, float(top), stored / top)
    label = f"dither, pack {header.bits}-bit" if dither else f"pack {header.bits}-bit"
    return [Part(Formula(node.window, False, label, apply), layout)]


def _never_multiplied(node: Node) -> Node | None:
    """A file's straight pixels as they are stored, if the node has done no more than move them.

    Multiplying would lose what lies under an alpha of 0.
    """
    if isinstance(node, Stored) and node.format.straight:
        return replace(node, format=node.format._replace(straight=False))
    if isinstance(node, Remapped) and (stored := _never_multiplied(node.input)):
        return replace(node, input=stored)
    is_padded = isinstance(node, Patched) and _is_transparent(node.base)
    if isinstance(node, Patched) and is_padded and (stored := _never_multiplied(node.patch)):
        return replace(node, patch=stored)
    return None


def _is_transparent(node: Node) -> bool:
    return isinstance(node, Formula) and node.apply.function == "transparent"


def packed_extra(extra: Extra, window: Region) -> list[Part]:
    node, count = framed(extra.node, window), len(extra.names)
    if extra.space is None:
        return [_words(node, word_count(extra.element, count))]
    if count == 2:
        node = derived(node, "", "grey_and_alpha", opaque=False)
    return _floats(node, Layout(extra.element, count), exact=count > 2)


def _words(node: Node, count: int) -> Part:
    return Part(derived(node, "copy", "unchanged", opaque=False), Layout("uint16", count))


def _floats(node: Node, layout: Layout, exact: bool) -> list[Part]:
    """With `exact`, pixels that are straight from a file of this type keep their very bits."""
    if exact and isinstance(node, Stored) and (parts := _bits_of_file(node, layout)):
        return parts
    half = layout.element == "float16"
    label, function = ("pack half", "limit_to_half") if half else ("pack float", "unchanged")
    return [Part(derived(node, label, function, opaque=node.opaque), layout)]


def _bits_of_file(node: Stored, layout: Layout) -> list[Part]:
    """None of them, unless the node is read from a file that holds just what the layout does."""
    from ..images.read.decoding import ELEMENTS
    from ..images.read.library import as_words
    from ..images.read.source import FileSource

    if not isinstance(node.source, FileSource):
        return []
    format, (indices, type) = node.format, node.source.channels
    places = (format.red, format.green, format.blue, format.alpha)[: layout.channels]
    if ELEMENTS[type] != layout.element or min(places) < 0 or format.straight:
        return []
    chosen = tuple(indices[place] for place in places)
    step = 8 // np.dtype(layout.element).itemsize
    return [
        _words(as_words(node, some), word_count(layout.element, len(some)))
        for some in (chosen[i : i + step] for i in range(0, len(chosen), step))
    ]
