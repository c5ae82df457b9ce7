"""The direct EXR reader and writer, against OpenImageIO."""

import sys

import numpy as np
import OpenImageIO as oiio
import pytest
from tensor_render.backends.cuda import nvcomp
from tensor_render.pipeline.base.errors import RenderError
from tensor_render.pipeline.images.codecs import exr_core, libdeflate
from tensor_render.pipeline.images.read.decoding import RowDecoder
from tensor_render.pipeline.images.read.exr import PlaneReader

from ..conftest import device_for, missing
from ..support import Studio, read_image, write_image
from .plain_exr import read_exr, write_exr


def grainy(width, height, channels=3, element="float16", seed=0):
    """It shrinks when it is deflated, unlike random bits."""
    grain = np.random.default_rng(seed).integers(0, 40, (height, width, channels))
    return ((grain + np.arange(width)[:, np.newaxis] % 200 + 1) / 256).astype(element)


@pytest.fixture(params=["cpu", "wgpu", "cuda", "cuda-nvcomp"])
def reader(request, tmp_path, monkeypatch):
    """A studio that fails if the general reader is used, and counts what the host inflates."""
    backend, _, on_gpu = request.param.partition("-")
    device_for(backend)
    if on_gpu and not nvcomp.is_installed():
        missing("nvcomp", "nvCOMP is not installed")
    monkeypatch.setenv("TENSOR_RENDER_GPU_CODECS", "on" if on_gpu else "off")
    monkeypatch.setattr(RowDecoder, "_decode", None)
    studio, real = Studio(tmp_path, backend), PlaneReader._fill
    studio.on_gpu, studio.inflated = bool(on_gpu), []

    def fill(self, first, out, indices):
        studio.inflated += indices
        return real(self, first, out, indices)

    monkeypatch.setattr(PlaneReader, "_fill", fill)
    return studio


@pytest.mark.parametrize("compression", ["zip", "zips", "none"])
@pytest.mark.parametrize("element", ["float16", "float32"])
def test_reading_gives_the_stored_values(reader, compression, element):
    for width, height, channels, tile in [(333, 70, 3, None), (131, 33, 4, 7), (700, 17, 3, 16)]:
        pixels = grainy(width, height, channels, element)
        layer = reader.image(pixels, header={"compression": compression, "origin": (-3, -21)})
        reader.inflated.clear()
        found = reader.pixels(layer, options={"tile": tile, "threads": 3})
        assert np.array_equal(found, pixels)
        chunks = -(-height // 16) if compression == "zip" else height
        on_host = range(0 if reader.on_gpu and compression != "none" else chunks)
        assert sorted(reader.inflated) == [*on_host]


def test_some_channels_of_many_and_rows_that_are_kept_in_a_ring(reader):
    pixels = grainy(90, 200, 6)
    header = {"names": ("R", "G", "B", "Z", "a.U", "zz")}
    layer = reader.image(pixels, header=header, channels=["zz", "R", "a.U"])
    shift = {"ops": [{"op": "convolve", "kernel": [[1], *[[0]] * 8]}]}
    found = reader.pixels(layer, output=shift, options={"tile": 23})
    assert np.array_equal(found[:-4], pixels[4:, :, [5, 0, 4]])


@pytest.mark.parametrize("compression", ["piz", "dwaa", "dwab"])
def test_openexrcore_gives_what_openimageio_does(cpu, compression, monkeypatch, capfd):
    assert exr_core.is_exported() or sys.platform != "linux"
    if not exr_core.is_exported():
        pytest.skip("the module does not export it")
    monkeypatch.setattr(RowDecoder, "_decode", None)
    for shape, tile in [((1, 1, 3), None), ((131, 70, 4, "float32"), 7), ((700, 300, 3), 100)]:
        layer = cpu.image(grainy(*shape), header={"compression": compression, "origin": (3, -21)})
        found = cpu.pixels(layer, options={"tile": tile, "threads": 3})
        assert np.array_equal(found, read_image(layer["path"])[0])
    whole = layer["path"].read_bytes()
    layer["path"].write_bytes(whole[:1000] + b"\xff" * 5000 + whole[6000:])
    with pytest.raises(RenderError, match=r"rows -21 to \d+ are damaged"):
        cpu.pixels(layer)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("compression", ["zip", "zips", "none"])
def test_twenty_channels_are_passed_on_bit_for_bit(reader, compression):
    types = dict.fromkeys([*"RGBA", *(f"{n}.{c}" for n in ("diffuse", "N") for c in "RGB")], "f2")
    types |= dict.fromkeys(["Z", *(f"{n}.{c}" for n in ("spec", "P") for c in "RGB")], "f4")
    types |= {"id": "u4", "mask": "f2", "ao": "f2"}
    random = np.random.default_rng(6)
    channels = {
        name: random.integers(0, 256, (37, 75 * int(type[1])), np.uint8).view(type)
        for name, type in types.items()
    }
    layer = {"fill": "image", "path": write_exr(reader.path("exr"), channels)}
    layer["path"] = reader.file("exr", layer, output={"compression": compression})
    copy = reader.file("exr", layer, output={"compression": "none"}, options={"tile": 23})
    found = read_exr(copy)
    assert {n: found[n].tobytes() for n in found} == {n: channels[n].tobytes() for n in channels}


def test_tiny_pictures_and_chunks_that_would_not_shrink(reader):
    bits = np.random.default_rng(1).integers(0x3000_0000, 0x4800_0000, (40, 9, 3), np.uint32)
    for pixels in (bits.view(np.float32), grainy(1, 1), grainy(2, 35, 1)):
        found = reader.pixels(reader.image(pixels))
        assert np.array_equal(found, np.broadcast_to(pixels, found.shape))


@pytest.mark.parametrize("element", ["float16", "float32"])
def test_what_is_not_finite_is_counted_wherever_it_lies(reader, element):
    for x in (0, 33, 98):
        pixels = grainy(99, 40, 3, element)
        pixels[3, x, 0], pixels[39, x, 2] = np.nan, -np.inf
        layer = reader.image(pixels, nonfinite="zero")
        reader.pixels(layer, options={"tile": 12})
        assert [*reader.report.nonfinite.values()] == [{"nan": 1, "infinite": 1}]
        with pytest.raises(RenderError, match=rf"NaN or an infinity at \({x}, 3\)"):
            reader.pixels(layer | {"nonfinite": "error"})


def test_a_changed_byte_in_a_chunk_is_an_error_or_changes_nothing(reader):
    pixels = grainy(200, 48)
    layer = reader.image(pixels)
    whole, random, errors = layer["path"].read_bytes(), np.random.default_rng(2), 0
    first = whole.index(b"\x78\x5e") - 8
    for at in (*range(first, first + 12), *random.integers(first, len(whole), 16), len(whole) - 1):
        damaged = bytearray(whole)
        damaged[at] ^= 1 << random.integers(8)
        layer["path"].write_bytes(damaged)
        try:
            assert np.array_equal(reader.pixels(layer), pixels)
        except RenderError as error:
            errors += "are damaged or cut short" in str(error)
    assert errors >= 27


@pytest.mark.parametrize("case", ["pxr24", "decreasing", "tiled", "no table", "mixed"])
def test_other_files_go_to_the_general_reader(cpu, case, monkeypatch):
    pixels, path = grainy(50, 40), cpu.path("exr")
    picture = oiio.ImageBuf(pixels)
    spec = picture.specmod()
    spec["compression"] = "pxr24" if case == "pxr24" else "zip"
    if case == "decreasing":
        spec["openexr:lineOrder"] = "decreasingY"
    picture.set_write_tiles(*[16 * (case == "tiled")] * 2)
    picture.set_write_format(("half", "float" if case == "mixed" else "half", "half"))
    assert picture.write(str(path))
    if case == "no table":
        data = path.read_bytes()
        first = data.index(b"\x78\x5e") - 8
        path.write_bytes(data[: first - 24] + bytes(24) + data[first:])
    monkeypatch.setattr(PlaneReader, "fill", None)
    assert np.array_equal(cpu.pixels({"fill": "image", "path": path}), pixels)


@pytest.mark.parametrize("compression", ["zip", "zip:9", "zips", "none"])
@pytest.mark.parametrize("element", ["float16", "float32"])
def test_openimageio_reads_what_is_written_and_writes_no_less(cpu, compression, element):
    for width, height, channels in [(1, 1, 3), (333, 70, 4), (9000, 19, 3)]:
        pixels = grainy(width, height, channels, element)
        layer = cpu.image(pixels, header={"compression": compression, "origin": (5, -9)})
        paths = [
            cpu.file("exr", layer, output={"compression": compression}, options=options)
            for options in ({"threads": 1}, {"threads": 3, "tile": 300 if width > 999 else 5})
        ]
        found, spec = read_image(paths[0])
        assert np.array_equal(found, pixels) and (spec.x, spec.y) == (5, -9)
        assert paths[0].read_bytes() == paths[1].read_bytes()
        assert paths[0].stat().st_size <= 1.01 * layer["path"].stat().st_size + 300


def shaded(grain):
    y, x = np.mgrid[:48, :1500]
    shades = np.dstack([np.sin(x / 200 + c) * np.cos(y / 150) + 1.1 for c in range(3)])
    return shades + np.random.default_rng(4).normal(0, grain, shades.shape)


@pytest.mark.parametrize("element", ["float16", "float32"])
def test_the_packer_takes_grain_and_leaves_repeats_to_libdeflate(cpu, element):
    rough, letterboxed = shaded(0.05), shaded(0.05)
    letterboxed[:, :300] = letterboxed[40:] = 0
    grains = [rough, letterboxed, np.dstack([rough, np.ones(rough.shape[:2])])]
    repeats = [rough[..., [0, 0, 0]], np.tile(rough[:, :50], (1, 30, 1)), np.zeros_like(rough)]
    others = [shaded(0), shaded(0.001), np.rint(rough * 100) / 255, rough.astype("float16")]
    for index, pixels in enumerate(each.astype(element) for each in grains + repeats + others):
        layer = cpu.image(pixels)
        ours, searched = (
            cpu.file("exr", layer, output={"compression": name}) for name in ("zip", "zip:4")
        )
        assert np.array_equal(read_image(ours)[0], pixels)
        assert ours.stat().st_size <= 1.06 * layer["path"].stat().st_size + 300, index
        if index < len(grains):
            assert ours.stat().st_size != searched.stat().st_size, index


def test_where_libdeflate_is_not_exported_the_bytes_are_the_same(cpu, monkeypatch):
    layer = cpu.image(grainy(333, 70))

    def files():
        output = {"ops": [{"op": "exposure", "stops": 1}]}
        return [cpu.file(kind, layer, output=output).read_bytes() for kind in ("exr", "png")]

    expected = files()
    monkeypatch.setattr(libdeflate, "_library", lambda: None)
    assert files() == expected


def test_gpu_codecs_stay_within_the_cap(reader):
    path = write_image(reader.path("exr"), grainy(1024, 1024))
    for cap in (8, 48, 128):
        reader.file("png", {"fill": "image", "path": path}, options={"memory": f"{cap}MB"})
        assert 0 < reader.report.peak_memory <= cap << 20
