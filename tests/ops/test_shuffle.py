"""`shuffle`, against NumPy's indexing and oiiotool's --ch."""

import subprocess

import numpy as np
import pytest
from tensor_render.pipeline.api import JobError

from ..images.plain_exr import read_exr, same_bits, write_exr
from ..images.planes import planes, stacked
from ..support import assert_close, read_image


def render(studio):
    channels = planes("R G B A Z mist") | planes("diffuse.R diffuse.G diffuse.B N.x N.y", type="f2")
    channels["id"] = np.random.default_rng(1).integers(0, 2**32, (12, 17), "u4")
    return {"fill": "image", "path": write_exr(studio.path("exr"), channels)}, channels


def shuffled(layer, channels, **keys):
    return layer | {"ops": [{"op": "shuffle", "channels": channels, **keys}]}


def test_it_equals_oiiotool(studio):
    layer, _ = render(studio)
    line = ["oiiotool", layer["path"], "--ch", "R=diffuse.B,G=Z,B=R,A=0.25", "-d", "float", "-o"]
    subprocess.run([*line, expected := studio.path("exr")], check=True)
    channels = {"R": "diffuse.B", "G": "Z", "B": "R", "A": 0.25}
    assert same_bits(studio.pixels(shuffled(layer, channels)), read_image(expected)[0])


def test_channels_are_set_at_once_and_the_rest_keep_their_bits(studio):
    layer, given = render(studio)
    channels = {"R": "G", "G": "R", "Z": "mist", "mist": "Z", "N.y": "N.x", "diffuse.G": "N.y"}
    channels |= {"copy.id": "id", "Matte.A": "A"}
    found = read_exr(studio.file("exr", shuffled(layer, channels)))
    expected = given | {name: given[source] for name, source in channels.items()}
    assert found.keys() == expected.keys()
    assert [name for name in expected if not same_bits(found[name], expected[name])] == []


def test_other_pictures_give_their_channels_box_on_box(studio):
    layer, given = render(studio)
    ao = np.random.default_rng(2).random((5, 6, 3), "f4")
    header = {"origin": (12, 23), "display": (10, 20, 17, 12)}
    pictures = {"ao": studio.image(ao, header=header, at=[5, 5]), "cg": layer}
    channels = {"R": "@ao.B", "G": "@cg.N.x", "A": 1}
    found = studio.pixels(shuffled(layer, channels), picture=pictures)
    red = np.pad(ao[..., 2], [(3, 4), (2, 9)])
    assert same_bits(found, np.stack([red, given["N.x"], given["B"]], 2))


def test_an_id_becomes_its_number(studio):
    layer, given = render(studio)
    assert same_bits(studio.pixels(shuffled(layer, {"R": "id"}))[..., 0], given["id"].astype("f4"))


def test_new_channels_are_colour_or_data_by_their_names(cpu):
    layer = {"fill": "solid", "color": [0.18, 0.18, 0.18]}
    channels = {f"{name}.{c}": c for name in ("spec", "P") for c in "RGB"} | {"Z": 7}
    ops = [{"op": "shuffle", "channels": channels}]
    found = read_exr(cpu.file("exr", layer, size=[2, 2], output={"ops": ops, "space": "srgb"}))
    assert_close(stacked(found, ["spec.G", "P.G", "Z"]), [0.461356, 0.18, 7], 1e-6)


@pytest.mark.parametrize("extension", ["npy", "tif"])
def test_a_channel_is_there_though_the_image_picks_others_and_the_output_has_none(cpu, extension):
    layer, given = render(cpu)
    output = {
        "ops": [{"op": "shuffle", "channels": {"R": "Z", "B": "diffuse.R"}}],
        "depth": "float",
    }
    path = cpu.file(extension, layer | {"channels": "diffuse"}, output=output)
    found = np.load(path)[0] if extension == "npy" else read_image(path)[0]
    assert same_bits(found, stacked(given, ["Z", "diffuse.G", "diffuse.R"]))
    assert read_exr(cpu.file("exr", layer | {"channels": "diffuse"})).keys() == {*"RGB"}


def test_a_channel_that_is_set_is_written_from_any_layer(cpu):
    layer, given = render(cpu)
    found = read_exr(
        cpu.file("exr", {"fill": "solid"}, shuffled(layer, {"fog": "Z"}), size=[17, 12])
    )
    assert found.keys() == {*"RGB", "fog"} and same_bits(found["fog"], given["Z"])


def test_it_can_be_masked_and_mixed(cpu):
    layer, given = render(cpu)
    mask = {"fill": "image", "path": layer["path"], "channel": "mist"}
    found = cpu.pixels(shuffled(layer, {"R": "Z"}, mask=mask, mix=0.5))
    assert_close(found[..., 0], given["R"] + (given["Z"] - given["R"]) * given["mist"] / 2, 2e-7)


def test_a_file_with_no_picture_gives_its_channels_but_is_never_shown(cpu):
    given = planes("u v")
    layer = {"fill": "image", "path": write_exr(cpu.path("exr"), given)}
    found = cpu.pixels(shuffled(layer, {"R": "u", "G": "v", "B": 0}))
    assert same_bits(found[..., :2], stacked(given, "uv"))
    with pytest.raises(JobError, match=r"layer\[1\].path: .* set channels to some of u, v"):
        cpu.pixels(shuffled(layer, {"R": "u", "G": "v"}))


def test_a_tiffs_further_samples_can_be_named(cpu):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 5, 6), "u1")
    layer = cpu.image(pixels, "tif", space="raw", alpha="none")
    assert_close(cpu.pixels(shuffled(layer, {"G": "channel5"}))[..., 1], pixels[..., 5] / 255, 1e-7)


def test_a_fourth_channel_that_multiplies_nothing_is_a(cpu):
    layer, given = render(cpu)
    found = cpu.pixels(shuffled(layer | {"alpha": "data"}, {"R": "A", "A": "Z"}))
    assert same_bits(found, stacked(given, "AGBZ"))


def test_a_keyframed_number_keeps_its_kernel(cpu):
    layer, _ = render(cpu)
    layer = shuffled(layer, {"A": {"keys": [[0, 1], [2, 0]]}})
    frames = cpu.frames(layer, size=[17, 12], frames="0-2")
    assert [set(frames[i][..., 3].ravel()) for i in range(3)] == [{1}, {0.5}, {0}]
    assert cpu.report.kernels == 1


@pytest.mark.parametrize(
    ("channels", "message"),
    [
        ('{ R = "difuse.R" }', "channels.R: there is no channel difuse.R: did you mean diffuse.R?"),
        ('{ "N.z" = "@small.R" }', "small is 3x3, and this picture is 17x12"),
        ('{ R = "@smal.R" }', "did you mean small?"),
        ('{ R = "@small" }', 'as in "@small.R"'),
        ('{ r = "G" }', "did you mean R?"),
        ('{ diffuse.R = "G" }', "needs quotes"),
        ('{ "a\\u0000" = 1 }', "printable text"),
        ("{}", "expected 1 to 1024 channels"),
    ],
)
def test_mistakes_are_named_with_their_line(cpu, channels, message):
    (job := cpu.path("toml")).write_text(f"""\
[picture.small]
fill = "solid"
size = [3, 3]
[[layer]]
fill = "image"
path = '{render(cpu)[0]["path"]}'
ops = [{{ op = "shuffle", channels = {channels} }}]
[[output]]
path = "out.exr"
""")
    with pytest.raises(JobError) as error:
        cpu.run(job)
    assert f"{job.name}:7: " in str(error.value) and message in str(error.value)
    assert not (cpu.folder / "out.exr").exists()
