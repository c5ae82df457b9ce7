"""An output's `channels` as a list, and one decode for all who use a file."""

import numpy as np
import PIL.Image
import pytest
from tensor_render.pipeline.api import JobError, Renderer

from ..support import assert_close, read_image
from .decodes import count_decodes
from .plain_exr import read_exr, same_bits, write_exr
from .planes import cryptomatte, description, manifest, planes, stacked
from .test_channels import assert_same, render_pass


def render(studio, shape=(12, 17)):
    channels = planes("R G B A Z N.x N.y N.z diffuse.R diffuse.G diffuse.B", shape)
    for name in "RGB":
        channels[name] *= channels["A"]
    return {"fill": "image", "path": write_exr(studio.path("exr"), channels)}, channels


@pytest.mark.parametrize(
    ("listed", "names"),
    [
        (["Z"], "Z"),
        (["id", "N.G", "CryptoObject00.[GB]"], "id N.G CryptoObject00.G CryptoObject00.B"),
        (["G", "diffuse.B", "N.*", "N.R"], "G diffuse.B N.R N.G N.B"),
        (["B", "G", "R", "Z"], "R G B Z"),
    ],
)
def test_an_exr_has_just_those_channels_with_their_bits(studio, listed, names):
    layer, channels = render_pass(studio)
    found = read_exr(studio.file("exr", layer, output={"channels": listed}))
    assert_same(found, {name: channels[name] for name in names.split()})
    assert not any("lacks" in notice for notice in studio.report.notices)


@pytest.mark.parametrize("listed", [["A"], ["Z", "R"], [*"BGR"], [*"ZZZ"], [*"RGBZ", "N.*"]])
@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
def test_a_tensor_has_them_in_order(studio, listed, layout):
    layer, channels = render(studio)
    names = [*listed[:-1], "N.x", "N.y", "N.z"] if "N.*" in listed else listed
    found = np.load(studio.file("npy", layer, output={"channels": listed, "layout": layout}))[0]
    found = found if layout == "nhwc" else np.moveaxis(found, 0, 2)
    assert same_bits(found, stacked(channels, names))


@pytest.mark.parametrize(
    ("extension", "depth", "tolerance"),
    [
        *[("png", 8, 0), ("png", 16, 0), ("tif", 16, 0), ("jxl", 8, 0), ("jp2", 8, 0)],
        *[("pgm", 16, 0), ("jpg", 8, 4)],
    ],
)
def test_one_channel_gives_a_grey_file_that_is_not_converted(cpu, extension, depth, tolerance):
    layer, channels = render(cpu, (300, 1000) if extension == "png" else (12, 17))
    pixels, spec = read_image(
        cpu.file(extension, layer, output={"channels": ["A"], "depth": depth})
    )
    expected = np.floor(channels["A"] * np.float32(2**depth - 1) + 0.5)
    assert spec.nchannels == 1
    # The product may be fused with the sum, and then a tie can fall the other way.
    assert np.abs(pixels[..., 0] - expected).max() <= max(tolerance, depth == 16)


@pytest.mark.parametrize("compression", ["fast", "small", "none"])
@pytest.mark.parametrize("listed", [["G"], ["G", "A"]])
def test_grey_pngs_of_grain_and_of_flat_colour_are_read_by_pillow(cpu, compression, listed):
    pixels = np.random.default_rng(0).integers(0, 256, (600, 999, 4), "u1")
    pixels[300:], pixels[..., 3] = 77, 255
    output = {"channels": listed, "compression": compression}
    found = np.asarray(PIL.Image.open(cpu.file("png", cpu.image(pixels, "png"), output=output)))
    assert (np.atleast_3d(found) == pixels[..., 1::2][..., : len(listed)]).all()


@pytest.mark.parametrize("extension", ["png", "tif"])
def test_colour_is_converted_and_divided_as_without_a_list(cpu, extension):
    layer, _ = render(cpu)

    def written(channels):
        return read_image(cpu.file(extension, layer, output={"channels": channels}))[0]

    assert (written([*"BGRA"]) == written("rgba")[..., [2, 1, 0, 3]]).all()
    assert (written([*"GA"]) == written("rgba")[..., 1::2]).all()
    assert (written([*"RGBZ"])[..., :3] == written("rgb")).all()


def test_a_star_takes_what_all_would(cpu):
    layer, channels = render_pass(cpu)
    assert_same(read_exr(cpu.file("exr", layer, output={"channels": ["*"]})), channels)


def test_a_cryptomatte_is_described_only_where_its_channels_go(cpu):
    channels = cryptomatte()[0] | planes("R G B Z")
    header = description(manifest=manifest())
    layer = {"fill": "image", "path": write_exr(cpu.path("exr"), channels, **header)}
    for listed, expected in ((["Crypto*"], header), (["Z"], {})):
        spec = read_image(cpu.file("exr", layer, output={"channels": listed}))[1]
        assert {a.name: a.value for a in spec.extra_attribs if "crypto" in a.name} == expected


def test_an_aov_that_a_view_leaves_behind_gets_a_notice(cpu):
    output = {"channels": ["diffuse.*"], "ops": [{"op": "view", "view": "Un-tone-mapped"}]}
    cpu.file("png", render(cpu)[0], output=output)
    assert any("as before the output's view" in notice for notice in cpu.report.notices)


def test_panels_and_arrays_take_a_list(cpu):
    layer, channels = render(cpu)
    output = {"path": cpu.folder / "{col}.exr", "split": [9, 12], "channels": ["Z"]}
    cpu.run({"layer": layer, "output": output})
    assert_same(read_exr(cpu.folder / "1.exr"), {"Z": channels["Z"][:, 9:]})
    with Renderer(backend="cpu") as renderer:
        job = renderer.prepare({"layer": layer, "output": [{"channels": [c]} for c in "Z*"]})
        assert_close(job.array(), channels["Z"][..., None], 0)
        with pytest.raises(JobError, match="at most 4"):
            job.array(output=2)


@pytest.mark.parametrize(
    ("extension", "output", "message"),
    [
        (
            "exr",
            {"channels": ["R", "N.w", "spec*"]},
            r"channels\[2\]: .*\n.*\[3\]: no channel",
        ),
        ("jpg", {"channels": [*"RGBA"]}, r"\.jpg holds 1 or 3, and this gives 4"),
        ("png", {"channels": ["*"]}, "and this gives 11"),
        ("exr", {"channels": []}, "expected 1 to 1024 names"),
        ("exr", {"channels": "Z"}, r'write \["Z"\]'),
        ("exr", {"channels": ["A"], "alpha": "none"}, "contradicts"),
    ],
)
def test_a_list_that_cannot_be_written_is_refused(cpu, extension, output, message):
    with pytest.raises(JobError, match=message):
        cpu.file(extension, render(cpu)[0], output=output)


@pytest.fixture
def decoded(monkeypatch):
    return count_decodes(monkeypatch)


@pytest.mark.parametrize("options", [{"threads": 1}, {"tile": 7, "threads": 2}])
def test_a_file_is_decoded_once_a_frame_for_all_choices_of_its_channels(cpu, decoded, options):
    names = [*"RGBAZ", *(f"light{i:02}.{c}" for i in range(12) for c in "RGB")]
    frames = [planes(names, (50, 17), seed) for seed in range(2)]
    for frame, channels in enumerate(frames):
        write_exr(cpu.folder / f"cg.{frame}.exr", channels)
    image = {"fill": "image", "path": cpu.folder / "cg.#.exr"}
    layers = [
        image | {"channels": "light11", "ops": [{"op": "flip", "axis": "y"}]},
        image | {"channels": "light00", "space": "working", "blend": "add"},
        image | {"alpha": "none", "blend": "add", "mask": image | {"channel": "Z"}},
    ]
    found = cpu.frames(*layers, size=[17, 50], options=options)
    assert decoded == {(f"cg.{frame}.exr", y): 1 for frame in range(2) for y in range(50)}
    for frame, c in enumerate(frames):
        expected = c["light11.G"][::-1] + c["light00.G"] + c["G"] * c["Z"]
        assert_close(found[frame][..., 1], expected, 1e-6)


@pytest.mark.parametrize("extension", ["exr", "png"])
def test_a_picture_that_is_read_in_several_ways_is_decoded_once(cpu, decoded, extension):
    image = cpu.image(np.full((9, 8, 4), 0.5, "f2" if extension == "exr" else "f4"), extension)
    cpu.pixels(image, image | {"space": "srgb", "mask": image}, image | {"channels": ["B"]})
    assert decoded == {(image["path"].name, y): 1 for y in range(9)}


def test_nan_is_counted_once_in_each_channel_that_is_a_picture(cpu):
    channels = planes("R G B Z diffuse.R diffuse.G diffuse.B")
    for name in ("R", "Z", "diffuse.G"):
        channels[name][3, 3] = np.nan
    image = {"fill": "image", "path": write_exr(cpu.path("exr"), channels)}
    cpu.file("exr", image, *(image | {"channels": c, "opacity": 0.5} for c in ("diffuse", "R")))
    assert cpu.report.nonfinite == {str(image["path"]): {"nan": 2, "infinite": 0}}
