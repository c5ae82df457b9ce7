"""Writes JPEG and WebP. On a full disk, OpenImageIO's writers of these end the process."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from ...color.icc import profile_of
from ..header import Header

_DEFAULT_QUALITY = 98


def _jpeg_settings(header: Header) -> dict[str, Any]:
    quality = int((header.compression or "").partition(":")[2] or _DEFAULT_QUALITY)
    dpi = [d * 0.0254 for d in header.pixels_per_metre or ()]
    if not dpi and header.pixel_aspect != 1:
        dpi = [1000, 1000 * header.pixel_aspect]
    return {
        "format": "JPEG",
        "comment": header.fingerprint,
        "quality": min(max(quality, 1), 100),
        "subsampling": "4:4:4" if quality >= 90 else "4:2:0",
        "dpi": [min(max(d, 1), 65535) for d in dpi] or (0, 0),
    }


class PillowWriter:
    def __init__(self, path: Path, header: Header) -> None:
        from PIL import Image

        self._path, self._header, self._next = path, header, 0
        self._from_array = Image.fromarray
        self._image = Image.new("RGBA"[: header.layout.channels], header.window.size)

    def write(self, rows: np.ndarray) -> None:
        self._image.paste(self._from_array(np.ascontiguousarray(rows)), (0, self._next))
        self._next += len(rows)

    def finish(self) -> None:
        settings: dict[str, Any] = {"format": "WEBP", "lossless": True, "exact": True}
        if self._header.extension != "webp":
            settings = _jpeg_settings(self._header)
        # Given a real file, Pillow takes a short write for a whole one.
        data = io.BytesIO()
        self._image.save(data, icc_profile=profile_of(self._header.space), **settings)
        self.close()
        self._path.write_bytes(data.getvalue())

    def close(self) -> None:
        self._image.close()
