"""Whatever an output lacks of its picture is said once, with the key to set."""

import numpy as np
import OpenImageIO as oiio
import pytest
from PIL import Image
from tensor_render.pipeline.api import JobError
from tensor_render.pipeline.images.write import formats

from ..support import one_pixel, read_image, write_image

WIDE = one_pixel(-0.4, 1.35, 0.5)
TIMECODE = {"smpte:TimeCode": (oiio.TypeTimeCode, (0x01020304, 0))}


def notices(cpu, extension, *layers, **settings):
    cpu.file(extension, *layers, **settings)
    return [text for text in cpu.report.notices if "is untagged" not in text]


def test_range_is_told_of_once_for_a_whole_sequence(cpu):
    for frame in range(3):
        write_image(cpu.folder / f"in.{frame}.tif", WIDE)
    layer = {"fill": "image", "path": cpu.folder / "in.#.tif", "space": "linear"}
    (notice,) = cpu.run({"layer": layer, "output": {"path": cpu.folder / "out.#.tif"}}).notices
    assert "clips" in notice and 'set depth to 8 or 16 or "half" or "float"' in notice


@pytest.mark.parametrize("output", [{"depth": 8}, {"depth": "float"}, {"ops": ["aces"]}])
def test_a_job_that_asks_for_its_depth_or_a_view_hears_nothing(cpu, output):
    assert not notices(cpu, "tif", cpu.image(WIDE, "tif"), output=output)


@pytest.mark.parametrize(("source", "to", "bits"), [("png", "png", 8), ("tif", "dpx", 10)])
def test_depth(cpu, source, to, bits):
    (notice,) = notices(cpu, to, cpu.image(one_pixel(1, 2, 3, dtype=np.uint16), source))
    assert f"holds {bits} of the 16 bits" in notice and "set depth" in notice


def test_an_ordinary_copy_loses_nothing(cpu):
    assert not notices(cpu, "png", cpu.image(one_pixel(1, 2, 3, 4, dtype=np.uint8), "png"))
    assert not notices(cpu, "exr", cpu.image(WIDE, header=TIMECODE))
    deep = {"oiio:BitsPerSample": 10}
    assert not notices(cpu, "dpx", cpu.image(one_pixel(1, 2, 3, dtype=np.uint16), "dpx", deep))


@pytest.mark.parametrize("extension", ["jpg", "dpx", "gif"])
def test_alpha(cpu, extension):
    layer = cpu.image(one_pixel(1, 2, 3, 4, dtype=np.uint8), "png")
    (notice,) = notices(cpu, extension, layer)
    assert "alpha" in notice and 'channels = "rgb"' in notice
    assert not notices(cpu, extension, layer, output={"channels": "rgb"})


@pytest.mark.parametrize("keys", [{"space": "raw"}, {"header": {"colorInteropID": "data"}}])
def test_raw_values_that_are_encoded(cpu, keys):
    layer = cpu.image(WIDE, **keys)
    (notice,) = notices(cpu, "png", layer, output={"depth": 8})
    assert 'space = "raw"' in notice
    assert not notices(cpu, "png", layer, output={"depth": 8, "space": "raw"})


def test_timecode(cpu):
    layer = cpu.image(WIDE, header=TIMECODE)
    (notice,) = notices(cpu, "exr", layer, size=[1, 1])
    assert "lacks the timecode" in notice and "viewport" in notice
    (notice,) = notices(cpu, "png", layer, output={"depth": 8})
    assert "lacks the timecode" in notice


def test_pixel_aspect(cpu):
    layer = cpu.image(WIDE, header={"PixelAspectRatio": 2.0})
    (notice,) = notices(cpu, "webp", layer, output={"depth": 8})
    assert "pixel aspect of 2" in notice and "fit" in notice


def test_the_pages_of_a_tiff(cpu):
    page = Image.new("RGB", (1, 1))
    page.save(path := cpu.path("tif"), save_all=True, append_images=[page])
    (notice,) = notices(cpu, "png", {"fill": "image", "path": path})
    assert "set part" in notice


def test_an_rgb_layer_left_as_data_is_named(cpu):
    names = [*"RGB", *(f"{layer}.{c}" for layer in ("magic", "GI") for c in "RGB")]
    layer = cpu.image(one_pixel(*[1] * 9), header={"names": names}, space="ACEScg")
    (notice,) = notices(cpu, "exr", layer, output={"space": "linear"})
    assert ": magic; set color_channels" in notice
    assert not notices(cpu, "exr", layer)
    assert not notices(cpu, "exr", layer | {"color_channels": "GI"}, output={"space": "linear"})


@pytest.mark.parametrize(
    ("keys", "count"),
    [({"text": "far too long {frame}"}, 1), ({"offset": [0, 14]}, 1), ({"offset": [0, 4]}, 0)],
)
def test_text_that_is_cut_off(cpu, keys, count):
    text = {"op": "text", "text": "ok", "size": 16} | keys
    cpu.frames({"fill": "solid"}, size=[40, 24], frames="1-2", output={"ops": [text]})
    assert len(cpu.report.notices) == count
    assert all("cut off" in notice and "size" in notice for notice in cpu.report.notices)


@pytest.mark.parametrize("id", [None, "data", "unknown", "studio:secret"])
def test_a_guess_is_not_a_tag(cpu, id):
    layer = cpu.image(WIDE, header={"colorInteropID": id} if id else {})
    pixels, spec = read_image(cpu.file("exr", layer))
    assert np.array_equal(pixels, WIDE)
    assert spec.getattribute("colorInteropID") == id and not spec.getattribute("chromaticities")
    tiff = read_image(cpu.file("tif", layer, output={"depth": "float"}))[1]
    assert tiff.getattribute("ICCProfile") is None


@pytest.mark.parametrize(
    ("keys", "job"),
    [
        ({"space": "ACEScg"}, {}),
        ({}, {"color": {"working": "ACEScg"}}),
        ({}, {"output": {"space": "ACEScg"}}),
    ],
)
def test_a_space_that_the_job_states_is_a_tag(cpu, keys, job):
    spec = read_image(cpu.file("exr", cpu.image(WIDE, **keys), **job))[1]
    assert spec["colorInteropID"] == "lin_ap1_scene"


def test_a_compression_that_the_library_lacks_is_refused_by_name(cpu, monkeypatch):
    # OpenImageIO writes zip for a name that it does not know, as an older one does for htj2k32.
    exr = formats.file_format("exr")._replace(compressions=("zip", "future"))
    monkeypatch.setitem(formats._BY_EXTENSION, "exr", exr)
    monkeypatch.setattr(formats, "_NEWER_EXR", ("future",))
    with pytest.raises(JobError, match="future needs a newer OpenImageIO"):
        cpu.file("exr", cpu.image(WIDE), output={"compression": "future"})
