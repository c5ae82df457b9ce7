"""The nodes that read an image file. All who use the file in a frame share them, and its decode."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ....shaders.compiler.ir.values import Layout
from ...base.files import version_of
from ...graph.makers import format_of
from ...graph.nodes import Format, Node, Stored
from ..conventions import Alpha
from .decoding import ELEMENTS, Channels
from .reader import ImageFile
from .source import FileSource, FileVersion


class ImageNodes:
    """One part of a file as it is now, and its nodes, each made once."""

    def __init__(
        self,
        path: Path,
        part: int | str,
        channels: str | Sequence[str] | None,
        alpha: Alpha | None,
        use_profile: bool,
    ) -> None:
        version = version_of(path)
        self.file = ImageFile(path, part, channels, alpha, use_profile)
        self._origin = FileVersion(self.file, version)
        self._nodes: dict[object, Node] = {}
        self._pictures: dict[int, ImageNodes] = {}

    def at(self, index: int) -> "ImageNodes":
        """Those of another picture of the animation."""
        if index not in self._pictures:
            other = copy.copy(self)
            other.file, other._nodes = self.file.at(index), {}
            other._origin = replace(self._origin, image=other.file)
            self._pictures.setdefault(index, other)
        return self._pictures[index]

    def picture(self, finite: bool) -> Node:
        if finite not in self._nodes:
            file, label = self.file, f"image {self.file.path.name}"
            source = FileSource(self._origin, file.picture, finite=finite, planes=file.planes())
            node = Stored(file.window, file.format.alpha < 0, label, file.format, source)
            self._nodes.setdefault(finite, node)
        return self._nodes[finite]

    def extra(self, channels: Channels, is_color: bool) -> Node:
        key = channels, is_color
        if key not in self._nodes:
            format = format_of(ELEMENTS[channels.type], len(channels.indices), False)
            label, source = f"channels of {self.file.path.name}", FileSource(self._origin, channels)
            node = Stored(self.file.window, format.alpha < 0, label, format, source)
            self._nodes.setdefault(key, node if is_color else as_words(node, channels.indices))
        return self._nodes[key]


def word_count(element: str, channels: int) -> int:
    return np.dtype(element).itemsize // 2 * channels


def as_words(node: Stored, indices: tuple[int, ...]) -> Node:
    """The bits of those channels of the node's file, at most 64, as up to four 16-bit numbers.

    A float32 holds such a number exactly on any device, so it can be moved by the kernels that
    move colour. That is not so of a large ID, a denormal or the payload of a NaN.
    """
    assert isinstance(node.source, FileSource)
    channels = node.source.channels._replace(indices=indices)
    count = word_count(ELEMENTS[channels.type], len(indices))
    red, green, blue, alpha = (min(i, count - 1) for i in range(4))
    format = Format(Layout("uint16", count), red, green, blue, alpha)
    source = replace(node.source, channels=channels, as_words=True, planes=None)
    return Stored(node.window, False, node.label, format, source)
