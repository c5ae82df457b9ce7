"""The image files of one frame. Each is read once, however many layers and outputs use it."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ....shaders.compiler.ir.values import Layout
from ...graph.makers import format_of
from ...graph.nodes import Format, Node, Stored
from .decoding import ELEMENTS, Channels, RowDecoder
from .reader import ImageFile
from .source import FileRows


def _rows(file: ImageFile, channels: Channels) -> FileRows:
    decoder = vars(file).setdefault("decoder", RowDecoder(file.storage))
    return FileRows(decoder, channels, file.reading_bytes(channels))


def _node(file: ImageFile, finite: bool) -> Node:
    rows = replace(_rows(file, file.picture), finite=finite, planes=file.planes())
    return Stored(file.window, file.format.alpha < 0, f"image {file.path.name}", file.format, rows)


def _extra(file: ImageFile, channels: Channels, is_color: bool) -> Node:
    format = format_of(ELEMENTS[channels.type], len(channels.indices), False)
    label = f"channels of {file.path.name}"
    node = Stored(file.window, format.alpha < 0, label, format, _rows(file, channels))
    return node if is_color else as_words(node, channels.indices)


def word_count(element: str, channels: int) -> int:
    return np.dtype(element).itemsize // 2 * channels


def as_words(node: Stored, indices: tuple[int, ...]) -> Node:
    """The bits of those channels of the node's file, at most 64, as up to four 16-bit numbers.

    A float32 holds such a number exactly on any device, so it can be moved by the kernels that
    move colour. That is not so of a large ID, a denormal or the payload of a NaN.
    """
    assert isinstance(node.rows, FileRows)
    channels = node.rows.channels._replace(indices=indices)
    count = word_count(ELEMENTS[channels.type], len(indices))
    red, green, blue, alpha = (min(i, count - 1) for i in range(4))
    format = Format(Layout("uint16", count), red, green, blue, alpha)
    rows = replace(node.rows, channels=channels, as_words=True, planes=None)
    return Stored(node.window, False, node.label, format, rows)


class Images:
    def __init__(self) -> None:
        self.file = cache(ImageFile)
        self.node = cache(_node)
        self.extra = cache(_extra)
        # By a fill's id, and with the fill, which keeps that id taken.
        self.pictures: dict[object, tuple[object, Any]] = {}
