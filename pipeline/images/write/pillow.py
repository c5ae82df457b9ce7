"""Encodes JPEG, WebP, AVIF, JPEG 2000 and icons.

On a full disk, OpenImageIO's writers of the first two end the process. Its JPEG 2000 files cannot
be read, and in version 3.1 its icon writer overruns a buffer.
"""

import io
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..header import JPEG_2000, Header
from .attributes import EXIF_TAGS, exif_fields, xmp_packet
from .general import embedded_profile_of

_DEFAULT_QUALITY = 98
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def attribute_settings(header: Header) -> dict[str, Any]:
    """The header's attributes, as the Exif and XMP that Pillow's writers take."""
    from PIL import Image

    exif = Image.Exif()
    for field, text in exif_fields(header.metadata).items():
        exif[EXIF_TAGS[field]] = text.encode()
    settings = {"exif": exif.tobytes() if exif else b"", "xmp": xmp_packet(header.metadata)}
    return {key: data for key, data in settings.items() if data}


def _settings(header: Header) -> dict[str, Any]:
    if header.extension == "avif":
        quality = 100 if header.quality is None else round(header.quality)
        subsampling = "4:4:4" if quality >= 90 else "4:2:0"
        # The bytes depend on the number of threads.
        return {"format": "AVIF", "quality": quality, "subsampling": subsampling, "max_threads": 4}
    if header.extension == "webp" and header.quality is not None:
        return {"format": "WEBP", "quality": header.quality}
    if header.extension == "webp":
        return {"format": "WEBP", "lossless": True, "exact": True}
    if header.extension in JPEG_2000:
        return {"format": "JPEG2000", "no_jp2": header.extension != "jp2"}
    if header.extension == "ico":
        return {"format": "ICO", "sizes": [header.window.size], "bitmap_format": "bmp"}
    return _jpeg_settings(header)


def _jpeg_settings(header: Header) -> dict[str, Any]:
    quality = int((header.compression or "").partition(":")[2] or _DEFAULT_QUALITY)
    quality = quality if header.quality is None else round(header.quality)
    dpi = [d * 0.0254 for d in header.pixels_per_metre or ()]
    if not dpi and header.pixel_aspect != 1:
        # Photoshop, Nuke, ffmpeg and OpenImageIO all take the first over the second.
        dpi = [1000 * header.pixel_aspect, 1000]
    return {
        "format": "JPEG",
        "comment": header.fingerprint,
        "quality": min(max(quality, 1), 100),
        "subsampling": "4:4:4" if quality >= 90 or header.is_grey else "4:2:0",
        "dpi": [min(max(d, 1), 65535) for d in dpi] or (0, 0),
    }


def settings_of(header: Header) -> dict[str, Any]:
    profile = {"icc_profile": embedded_profile_of(header)}
    return _settings(header) | attribute_settings(header) | profile


def save(image: Any, file: BinaryIO, settings: dict[str, Any]) -> None:
    try:
        image.save(file, **settings)
    except (RuntimeError, ValueError) as error:
        raise OSError(0, str(error)) from None


def encoded(image: Any, header: Header, **more: Any) -> bytes:
    """The whole file. Given a real one, Pillow takes a short write for a whole one."""
    save(image, data := io.BytesIO(), settings_of(header) | more)
    return data.getvalue()


class PillowWriter:
    """Gathers the whole picture, and has Pillow encode it."""

    def __init__(self, path: Path, header: Header) -> None:
        from PIL import Image

        self._path, self._header, self._next = path, header, 0
        self._from_array = Image.fromarray
        self._image = Image.new(_MODES[header.layout.channels], header.window.size)

    def write(self, rows: np.ndarray) -> None:
        pixels = np.ascontiguousarray(rows[..., 0] if self._image.mode == "L" else rows)
        self._image.paste(self._from_array(pixels), (0, self._next))
        self._next += len(rows)

    def finish(self) -> None:
        # An icon with no alpha would need a mask.
        image = self._image.convert("RGBA") if self._header.extension == "ico" else self._image
        data = encoded(image, self._header)
        self.close()
        self._path.write_bytes(data)

    def close(self) -> None:
        self._image.close()
