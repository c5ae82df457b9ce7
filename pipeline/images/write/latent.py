"""Writes a diffusion model's latent, as a safetensors file."""

import json
from pathlib import Path

import numpy as np

from ..header import Header

LATENT_NAME = "latent"
FORMAT_KEY, LATENT_FORMAT = "tensor-render", "latent 1"
CHANNELS_KEY = "channels"


class LatentWriter:
    """Takes a latent's channels one below the other, as a grey picture of float32."""

    def __init__(self, path: Path, header: Header) -> None:
        metadata = {name: str(value) for name, (_, value) in header.metadata.items()}
        channels, (width, rows) = int(metadata.pop(CHANNELS_KEY)), header.window.size
        shape, size = [1, channels, rows // channels, width], 4 * width * rows
        contents = {
            "__metadata__": {FORMAT_KEY: LATENT_FORMAT} | metadata,
            LATENT_NAME: {"dtype": "F32", "shape": shape, "data_offsets": [0, size]},
        }
        text = json.dumps(contents).encode()
        text += b" " * (-len(text) % 8)
        self._file = path.open("wb")
        self._file.write(len(text).to_bytes(8, "little") + text)

    def write(self, rows: np.ndarray) -> None:
        self._file.write(np.ascontiguousarray(rows, "<f4").data)

    def finish(self) -> None:
        self._file.close()

    close = finish
