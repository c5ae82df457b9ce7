"""An SVG as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..base.fonts import FontFile
from ..base.region import Region, X, Y
from ..graph.matrices import scaling
from ..graph.nodes import Node
from ..images.svg.document import SvgDocument
from ..language.paths import Pattern
from .artwork import Artwork, Drawing, Pen
from .inputs import Inputs


class _Svg(Pen, Drawing):
    """A document, in its CSS pixels."""

    channels = 4

    def __init__(self, document: SvgDocument) -> None:
        import resvg_py

        super().__init__(f"{document.digest} {resvg_py.__resvg_version__}")
        self.document, self.bounds = document, (0, 0, *document.size)

    def draw(self, matrix: np.ndarray, window: Region) -> np.ndarray:
        return self.document.drawn(matrix, window)

    def node(self, matrix: np.ndarray, window: Region) -> Node:
        return self.stored(f"image {self.document.path.name}", matrix, window)


def svg_artwork(
    pattern: Pattern, frame: int, box: Region, fonts: Sequence[FontFile], inputs: Inputs
) -> Artwork:
    """It fills the box, which is its own size in whole pixels."""
    note = inputs.files.note_indirect

    def read(path: Path) -> _Svg:
        return _Svg(SvgDocument(path, fonts, note))

    svg = inputs.load(pattern, ("svg", *fonts), read, frame)
    for notice in svg.document.notices:
        inputs.notify(notice)
    size = svg.document.size
    return Artwork(svg, size, scaling(box.width / size[X], box.height / size[Y]))
