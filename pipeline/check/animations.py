"""An animation as it is shown: each frame's pixels and delay, with no colour management."""

from collections.abc import Generator
from pathlib import Path

import numpy as np

from ..base.region import Region
from ..images.read.pillow import count_pictures, opened_by_pillow
from ..images.read.tags import png_chunks
from .parts import FilePart

_ANIMATED = (".gif", ".webp", ".apng")


def is_animation(path: Path) -> bool:
    """A still AVIF counts as one, since only Pillow reads it."""
    suffix = path.suffix.lower()
    may_move = b"acTL" in png_chunks(path) if suffix == ".png" else suffix in _ANIMATED
    return suffix == ".avif" or (may_move and count_pictures(path) > 1)


def animation_frames(path: Path) -> Generator[FilePart, None, None]:
    """Each frame as a part, named by its place from 0. The first has the attributes."""
    with opened_by_pillow(path) as image:
        delays = []
        for place in range(getattr(image, "n_frames", 1)):
            image.seek(place)
            image.load()
            delays.append(image.info.get("duration", 0))
        kept = {name: image.info.get(name) for name in ("icc_profile", "exif", "xmp")}
        attributes = kept | {"milliseconds a frame": round(sum(delays) / len(delays), 1)}
        for place in range(len(delays)):
            image.seek(place)
            yield _as_part(np.asarray(image.convert("RGBA")), place, {} if place else attributes)


def _as_part(pixels: np.ndarray, place: int, attributes: dict[str, object]) -> FilePart:
    def read(first: int, end: int) -> dict[str, np.ndarray]:
        rows = pixels[first:end] / np.float32(255)
        return {name: rows[..., i] for i, name in enumerate("RGBA")}

    window = Region.of_size(pixels.shape[1], pixels.shape[0])
    return FilePart(str(place), window, window, dict.fromkeys("RGBA", "8-bit"), attributes, read)
