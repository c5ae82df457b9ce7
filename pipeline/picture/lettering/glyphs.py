"""Draws a block of text from its glyphs' outlines, unhinted, under any matrix."""

import io
import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import uharfbuzz

from ...base.digests import bytes_digest
from ...base.errors import RenderError
from ...base.region import EMPTY, Region
from ...graph.blending import stacked
from ...graph.makers import colored, derived, inked
from ...graph.matrices import scaling, translation
from ...graph.nodes import Node, Sheet, Step, floats
from ..artwork import Drawing, Pen, window_round
from .layout import TextBlock
from .shaping import EM

# HarfBuzz draws so many pixels square at a time, as it has limits of its own.
_TILE = 1024


class _Glyphs(Pen):
    """Those of a block's glyphs that are drawn in one way."""

    def __init__(self, block: TextBlock, members: list[int], extra: object = None) -> None:
        glyphs = [block.glyphs[index] for index in members]
        drawn = [face.digest for face in block.faces], block.size, extra, uharfbuzz.__version__
        super().__init__(
            bytes_digest(repr(drawn).encode() + np.array(glyphs, np.float64).tobytes())
        )
        self._fonts = [block.faces[glyph.face].font for glyph in glyphs]
        self._indices = [glyph.id for glyph in glyphs]
        self._origins = np.array([(glyph.x, glyph.y, 1) for glyph in glyphs]).reshape(-1, 3)
        self._unit = block.size / EM
        boxes = np.array(list(map(cache(_box_of), self._fonts, self._indices))).reshape(-1, 4)
        self._boxes = boxes * self._unit + self._origins[:, [0, 1, 0, 1]]

    @property
    def ink(self) -> Region:
        if not self._indices:
            return EMPTY
        return window_round((*self._boxes.min(0)[:2], *self._boxes.max(0)[2:]))

    def _placed(
        self, matrix: np.ndarray, window: Region
    ) -> Iterator[tuple[Region, list[tuple[Any, int, np.ndarray]]]]:
        """The tiles that have any glyph; and for each, the matrix from its units to the window."""
        matrix = translation(-window.x0, -window.y0) @ matrix
        x, y = self._boxes[:, [0, 2, 0, 2]], self._boxes[:, [1, 1, 3, 3]]
        across, down = (row[0] * x + row[1] * y + row[2] for row in matrix[:2])
        left, right, top, bottom = across.min(1), across.max(1), down.min(1), down.max(1)
        linear, origins = matrix @ scaling(self._unit, -self._unit), self._origins @ matrix.T
        for y0 in range(0, window.height, _TILE):
            for x0 in range(0, window.width, _TILE):
                tile = Region.of_size(_TILE, _TILE, x0, y0) & Region.of_size(*window.size)
                meets = (left < tile.x1) & (right > x0) & (top < tile.y1) & (bottom > y0)
                members = []
                for index in np.flatnonzero(meets):
                    linear[:, 2] = origins[index]
                    members.append((self._fonts[index], self._indices[index], linear.copy()))
                if members:
                    yield tile, members


class _Outlines(_Glyphs):
    """Plain glyphs, as coverage."""

    channels = 1

    def draw(self, matrix: np.ndarray, window: Region) -> np.ndarray:
        coverage = np.zeros((window.height, window.width, 1), np.uint8)
        for tile, members in self._placed(matrix, window):
            raster = uharfbuzz.RasterDraw()
            raster.extents = uharfbuzz.RasterExtents(0, 0, *tile.size, 0)
            for font, index, own in members:
                raster.transform = _within(tile, own)
                raster.draw_glyph(font, index)
            coverage[tile.y0 : tile.y1, tile.x0 : tile.x1] = _pixels(raster, tile, 1)
        return coverage


class _Emoji(_Glyphs):
    """Glyphs with colours of their own, in sRGB with straight alpha."""

    channels = 4

    def __init__(self, block: TextBlock, members: list[int], ink: tuple[float, ...]) -> None:
        # Parts of a glyph may take the text's colour.
        self._codes = [round(255 * min(max(value, 0), 1)) for value in ink[:3]]
        super().__init__(block, members, self._codes)

    def draw(self, matrix: np.ndarray, window: Region) -> np.ndarray:
        from PIL import Image

        sheet = Image.new("RGBA", window.size)
        for tile, members in self._placed(matrix, window):
            for font, index, own in members:
                x0, y0, x1, y1 = _box_of(font, index)
                if not (part := window_round((x0, -y1, x1, -y0), own) & tile):
                    continue
                if png := font.get_glyph_color_png(index).data:
                    glyph = _stretched(png, (x0, y0, x1, y1), own, part)
                else:
                    glyph = self._painted(font, index, own, part)
                sheet.alpha_composite(glyph.convert("RGBA"), part.corner)
        return np.asarray(sheet)

    def _painted(self, font: Any, index: int, matrix: np.ndarray, part: Region) -> Any:
        from PIL import Image

        raster = uharfbuzz.RasterPaint()
        raster.extents = uharfbuzz.RasterExtents(0, 0, *part.size, 0)
        raster.transform = _within(part, matrix)
        raster.foreground = uharfbuzz.Color(*self._codes, 255)
        raster.paint_glyph(font, index)
        return Image.frombytes(
            "RGBa", part.size, _pixels(raster, part, 4)[..., [2, 1, 0, 3]].tobytes()
        )


class Letters(Drawing):
    """A block of text in one colour, with its emoji."""

    is_quick = True

    def __init__(
        self,
        block: TextBlock,
        box: Region,
        ink: tuple[float, ...],
        ink_in_srgb: tuple[float, ...],
        from_srgb: tuple[Step, ...],
    ) -> None:
        plain, colorful = list[int](), list[int]()
        is_blank, has_color = cache(_is_blank), cache(_has_color)
        for number, glyph in enumerate(block.glyphs):
            face = block.faces[glyph.face]
            if not is_blank(face.font, glyph.id):
                is_emoji = face.has_color and has_color(face.font, glyph.id)
                (colorful if is_emoji else plain).append(number)
        self._outlines, self._ink, self._from_srgb = _Outlines(block, plain), ink, from_srgb
        self._emoji = _Emoji(block, colorful, ink_in_srgb) if colorful else None
        self.ink = self._outlines.ink | (self._emoji.ink if self._emoji else EMPTY)
        self.bounds = self.ink | box

    def node(self, matrix: np.ndarray, window: Region) -> Node:
        letters = inked(self._outlines.stored("text", matrix, window), self._ink)
        if self._emoji is None:
            return letters
        emoji = colored(self._emoji.stored("emoji", matrix, window), self._from_srgb)
        faded = derived(emoji, "", "fade", floats(self._ink[3]), opaque=False)
        return stacked(letters, [Sheet(faded)])


def _box_of(font: Any, index: int) -> tuple[int, int, int, int]:
    """In the font's units, but with y down."""
    x, y, width, height = font.get_glyph_extents(index) or (0, 0, 0, 0)
    return x, -y, x + width, -y - height


def _is_blank(font: Any, index: int) -> bool:
    return not Region(*_box_of(font, index))


def _has_color(font: Any, index: int) -> bool:
    face = font.face
    has_layers = face.glyph_has_color_paint(index) or face.get_glyph_color_layers(index)
    return bool(has_layers or font.get_glyph_color_png(index).data)


def _within(part: Region, matrix: np.ndarray) -> tuple[float, ...]:
    (xx, xy, dx), (yx, yy, dy) = matrix[:2].tolist()
    return xx, yx, xy, yy, dx - part.x0, dy - part.y0


def _pixels(raster: Any, part: Region, channels: int) -> np.ndarray:
    if (image := raster.render()) is None:
        raise RenderError("HarfBuzz could not draw the text")
    rows = np.frombuffer(image.buffer, np.uint8).reshape(part.height, -1, channels)
    return rows[:, : part.width]


def _stretched(png: bytes, box: tuple[int, ...], matrix: np.ndarray, part: Region) -> Any:
    """A glyph that is a picture, which fills its box."""
    from PIL import Image, ImageOps

    try:
        picture = Image.open(io.BytesIO(png), formats=["PNG"]).convert("RGBA").convert("RGBa")
    except (OSError, ValueError, SyntaxError) as error:
        raise RenderError(f"a picture in the font is damaged: {error}") from None
    x0, y0, x1, y1 = box
    placed = translation(-part.x0, -part.y0) @ matrix @ translation(x0, -y0)
    placed = placed @ scaling(x1 - x0, y0 - y1)
    # Pillow's warp does not widen its filter, so the picture is shrunk first.
    shown = (math.ceil(math.hypot(*column)) for column in placed[:2, :2].T)
    width, height = (min(side, own) for side, own in zip(shown, picture.size, strict=True))
    picture = ImageOps.expand(picture.resize((width, height), Image.Resampling.LANCZOS), 2)
    back = np.linalg.inv(placed @ scaling(1 / width, 1 / height) @ translation(-2, -2))
    return picture.transform(
        part.size, Image.Transform.AFFINE, back[:2].ravel().tolist(), Image.Resampling.BICUBIC
    )
