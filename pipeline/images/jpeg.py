"""Writes JPEG through Pillow. On a full disk, OpenImageIO's libjpeg would end the process."""

import io
from pathlib import Path

import numpy as np

from .header import Header
from .icc import profile_of

MAX_SIDE = 65500
_DEFAULT_QUALITY = 98


class JpegWriter:
    def __init__(self, path: Path, header: Header) -> None:
        from PIL import Image

        self._path, self._header, self._next = path, header, 0
        self._from_array = Image.fromarray
        self._image = Image.new("RGB", header.window.size)

    def write(self, rows: np.ndarray) -> None:
        self._image.paste(self._from_array(np.ascontiguousarray(rows)), (0, self._next))
        self._next += len(rows)

    def finish(self) -> None:
        header = self._header
        quality = int((header.compression or "").partition(":")[2] or _DEFAULT_QUALITY)
        dpi = [min(max(d * 0.0254, 1), 65535) for d in header.pixels_per_metre or ()]
        if not dpi and header.pixel_aspect != 1:
            dpi = [1000, min(max(1000 * header.pixel_aspect, 1), 65535)]
        # Given a real file, Pillow takes a short write for a whole one.
        data = io.BytesIO()
        self._image.save(
            data,
            "JPEG",
            quality=min(max(quality, 1), 100),
            subsampling="4:4:4" if quality >= 90 else "4:2:0",
            icc_profile=profile_of(header.space),
            dpi=dpi or (0, 0),
        )
        self.close()
        self._path.write_bytes(data.getbuffer())

    def close(self) -> None:
        self._image.close()
