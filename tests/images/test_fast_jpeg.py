"""The JPEG writer, against what Pillow makes of the whole picture."""

import io

import numpy as np
import pytest
from PIL import Image

from ..support import read_image
from .test_fast_png import plate


@pytest.mark.parametrize(("quality", "channels"), [(98, 3), (70, 3), (70, 1)])
def test_strips_decode_as_a_picture_encoded_whole(cpu, quality, channels):
    """The first and the third have more strips than there are restart markers."""
    for size in [(9001, 299), (3, 4100), (3, 33000), (1, 1)]:
        pixels, whole = plate(9, channels, size), io.BytesIO()
        layer = cpu.image(pixels, "tif", {"compression": "none"}, space="raw")
        output = {"space": "raw", "quality": quality, "channels": [*"RGB"[:channels]]}
        paths = [
            cpu.file("jpg", layer, output=output, options=options)
            for options in ({"threads": 1, "tile": 33000}, {"threads": 3, "tile": 111})
        ]
        assert paths[0].read_bytes() == paths[1].read_bytes()
        image = Image.fromarray(pixels if channels == 3 else pixels[..., 0])
        image.save(whole, "JPEG", quality=quality, subsampling=0 if quality > 90 else 2)
        assert np.array_equal(Image.open(paths[0]), Image.open(whole))
        assert read_image(paths[0])[0].shape == pixels.shape
        assert paths[0].stat().st_size <= len(whole.getvalue()) + 200
