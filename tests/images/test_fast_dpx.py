"""The direct reader and writer of 10-bit DPX, against OpenImageIO."""

import numpy as np
import pytest
from tensor_render.pipeline.base.errors import RenderError
from tensor_render.pipeline.images.read import decoding
from tensor_render.pipeline.images.write import dpx
from tensor_render.pipeline.images.write.general import GeneralWriter

from ..support import read_image


def layer_of(cpu, size, **header):
    pixels = np.random.default_rng(5).integers(0, 65536, (*size, 3), np.uint16)
    return cpu.image(pixels, "dpx", {"oiio:BitsPerSample": 10, **header}, space="raw")


@pytest.mark.parametrize("order", ["little", "big"])
def test_reading_gives_what_openimageio_does(cpu, order, monkeypatch):
    monkeypatch.setattr(decoding, "open_input", None)
    for size, tile in [((1, 1), None), ((301, 467), None), ((33, 50), 7)]:
        layer = layer_of(cpu, size, **{"oiio:Endian": order})
        found = cpu.pixels(layer, output={"depth": 16, "space": "raw"}, options={"tile": tile})
        assert np.array_equal(found, read_image(layer["path"])[0])
    layer["path"].write_bytes(layer["path"].read_bytes()[:-1])
    with pytest.raises(RenderError, match="cut short"):
        cpu.pixels(layer)


@pytest.mark.parametrize(
    "header", [{"oiio:BitsPerSample": 12}, {"dpx:Packing": "Filled, method B"}]
)
def test_other_kinds_go_to_openimageio(cpu, header):
    layer = layer_of(cpu, (9, 13), **header)
    found = cpu.pixels(layer, output={"depth": 16, "space": "raw"})
    assert np.array_equal(found, read_image(layer["path"])[0])


def test_the_bytes_are_those_that_openimageio_writes(cpu, monkeypatch):
    layers = [layer_of(cpu, size) for size in [(1, 1), (301, 467)]]
    output = {"space": "raw", "metadata": {"timecode": "01:00:00:00", "reel": "A001"}}
    ours = [cpu.file("dpx", layer, output=output, options={"tile": 99}) for layer in layers]
    monkeypatch.setattr(dpx, "DpxWriter", GeneralWriter)
    for layer, path in zip(layers, ours, strict=True):
        assert path.read_bytes() == cpu.file("dpx", layer, output=output).read_bytes()
