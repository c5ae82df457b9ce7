from collections import Counter

import pytest
import xxhash
from tensor_render.pipeline import api
from tensor_render.pipeline.base import digests

from ..support import random_picture, write_image


@pytest.mark.parametrize("size", [0, 1, (1 << 20) + 1])
def test_a_digest_is_the_xxh3_128_of_the_bytes(tmp_path, size):
    (path := tmp_path / "file").write_bytes(data := (b"pixels!" * size)[:size])
    assert digests.file_digest(path) == xxhash.xxh3_128_hexdigest(data)


@pytest.mark.parametrize("key", ["opacity", "radius"])
def test_a_still_in_an_animated_layer_is_digested_once(tmp_path, monkeypatch, key):
    reads, pieces = Counter(), digests.pieces

    def counted(file, *size):
        reads[str(file.name)] += 1
        return pieces(file, *size)

    monkeypatch.setattr(digests, "pieces", counted)
    still = write_image(tmp_path / "still.exr", random_picture(16, 16))
    layer = {"fill": "image", "path": still, "space": "ACEScg", key: {"keys": [[1, 0.1], [9, 0.9]]}}
    job = {"frames": "1-9", "layer": layer, "output": {"path": tmp_path / "out/#.png"}}
    api.render(job, backend="cpu", threads=1)
    assert reads[str(still)] == 1
