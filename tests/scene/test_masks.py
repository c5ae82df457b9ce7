"""Masks that are any picture, on layers and on ops; and `mix`."""

import numpy as np
import pytest
from scipy import ndimage
from tensor_render import JobError

from ..support import assert_close, random_picture, read_image, write_image
from .reference import LUMA, mix, on_canvas, rgba

SIZE = [16, 12]
PLATE, MATTE = random_picture(16, 12, 3, 1), random_picture(16, 12, 4, 2)
DOUBLE = {"op": "exposure", "stops": 1}
LEFT_HALF = {"fill": "solid", "color": "#fff", "size": ["50%", "100%"], "anchor": "left"}


def test_an_op_is_mixed_by_mask_times_mix(studio):
    op = DOUBLE | {"mask": "@m", "mix": 0.5}
    found = studio.pixels(studio.image(PLATE, ops=[op]), picture={"m": studio.image(MATTE)})
    assert_close(found, mix(PLATE, 2 * PLATE, 0.5 * MATTE[..., 3]), 1e-6)


@pytest.mark.parametrize(
    ("keys", "level"),
    [
        ({}, MATTE[..., 3]),
        ({"invert": True}, 1 - MATTE[..., 3]),
        ({"channel": "G"}, MATTE[..., 1]),
        ({"channel": "luminance", "invert": True}, 1 - MATTE[..., :3] @ LUMA),
    ],
)
@pytest.mark.parametrize("form", ["picture", "fill", "table"])
def test_each_way_to_write_a_mask(cpu, keys, level, form):
    image = cpu.image(MATTE)
    mask = (image if form == "table" else {form: "@m"}) | keys
    found = cpu.pixels(cpu.image(PLATE, mask=mask), picture={"m": image})
    assert_close(found, rgba(PLATE) * level[..., None], 1e-6)


def test_a_path_is_read_raw_over_the_layers_box_and_sets_the_frames(cpu):
    for frame, code in ((3, 51), (4, 204)):
        write_image(cpu.folder / f"m.{frame:02}.png", np.full((2, 2, 1), code, np.uint8))
    layer = cpu.image(PLATE[:4, :6], at=[1, 2], mask=f"{cpu.folder}/m.{{frame:02}}.png")
    frames = cpu.frames(layer, size=SIZE)
    assert list(frames) == [3, 4]
    assert_close(frames[4], 0.8 * on_canvas(PLATE[:4, :6], (1, 2), SIZE), 1e-6)


def test_an_aov_as_a_mask(studio):
    fog = random_picture(16, 12, 1, 5)
    image = studio.image(np.dstack([PLATE, fog]), header={"names": ["R", "G", "B", "fog"]})
    op = DOUBLE | {"mask": {"picture": "@cg", "channel": "fog"}}
    found = studio.pixels({"fill": "@cg", "ops": [op]}, picture={"cg": image})
    assert_close(found, mix(PLATE, 2 * PLATE, fog), 1e-6)


@pytest.mark.parametrize("on", ["layer", "op"])
@pytest.mark.parametrize("keys", [{}, {"rotate": 180}, {"scale": [-1, 1]}])
def test_a_named_mask_stays_on_the_canvas_wherever_the_layer_goes(cpu, on, keys):
    card = np.full((6, 8, 3), 0.25, np.float32)
    keys = keys | ({"mask": "@m"} if on == "layer" else {"ops": [DOUBLE | {"mask": "@m"}]})
    at = {"keys": [[0, [1, 2]], [1, [7, 5]]]}
    job = {"size": SIZE, "frames": "0-1", "picture": {"m": cpu.image(MATTE)}}
    frames = cpu.frames(cpu.image(card, at=at, **keys), **job)
    for frame, place in enumerate([(1, 2), (7, 5)]):
        there = on_canvas(card, place, SIZE)
        ends = (0, there) if on == "layer" else (there, there * (2, 2, 2, 1))
        assert_close(frames[frame], mix(*ends, MATTE[..., 3]), 1e-5)


def test_a_picture_keeps_its_mask_where_it_is_used(cpu):
    pictures = {"m": LEFT_HALF, "card": cpu.image(PLATE[:4, :8], at=[5, 1], mask="@m")}
    found = cpu.pixels({"fill": "@card"}, size=SIZE, picture=pictures)
    assert_close(found, on_canvas(PLATE[:4, :3], (5, 1), SIZE), 1e-6)


def test_a_table_with_a_place_lies_on_the_canvas(cpu):
    found = cpu.pixels(cpu.image(PLATE[:4, :8], at=[5, 1], mask=LEFT_HALF), size=SIZE)
    assert_close(found, on_canvas(PLATE[:4, :3], (5, 1), SIZE), 1e-6)


def test_an_outputs_mask_follows_a_change_of_size(cpu):
    ops = [{"op": "resize", "scale": 0.5, "filter": "box"}, DOUBLE | {"mask": "@m"}]
    found = cpu.after(PLATE, *ops, picture={"m": LEFT_HALF})
    expected = PLATE.reshape(6, 2, 8, 2, 3).mean((1, 3))
    expected[:, :4] *= 2
    assert_close(found, expected, 1e-6)


def test_a_masked_filter_leaves_the_rest_exact_even_beside_a_nan(studio):
    pixels = PLATE.copy()
    pixels[0, 9] = np.nan
    found = studio.after(pixels, {"op": "blur", "sigma": 0.6, "mask": LEFT_HALF})
    assert np.array_equal(found[:, 8:], pixels[:, 8:], equal_nan=True)
    soft = ndimage.gaussian_filter(PLATE.astype(float), (0.6, 0.6, 0), mode="nearest")
    assert_close(found[6:, :8], soft[6:, :8], 1e-3)


def test_a_keyframed_mix_has_one_kernel(cpu):
    op = DOUBLE | {"mix": {"keys": [[0, 0], [2, 1]]}}
    frames = cpu.frames(
        cpu.image(PLATE, ops=[op]), size=SIZE, frames="0-2", options={"cache_dir": cpu.folder}
    )
    for frame, gain in enumerate([1, 1.5, 2]):
        assert_close(frames[frame], gain * PLATE, 1e-6)
    assert cpu.report.kernels_compiled == 1


def test_an_op_that_changes_the_space_is_mixed_in_the_new_one(cpu):
    view = {"op": "view", "display": "sRGB - Display"}
    plain = cpu.pixels(cpu.image(PLATE), output={"space": "sRGB - Display"})
    assert_close(
        cpu.after(PLATE, view | {"mix": 0.25}), mix(plain, cpu.after(PLATE, view), 0.25), 1e-5
    )


def test_aovs_are_mixed_and_data_is_chosen(cpu):
    names = ["R", "G", "B", "diffuse.R", "diffuse.G", "diffuse.B", "Z"]
    pixels = random_picture(16, 12, 7, 3)
    op = {"op": "flip", "axis": "x", "mask": cpu.image(MATTE)}
    path = cpu.file("exr", cpu.image(pixels, header={"names": names}, ops=[op]))
    found, header = read_image(path)
    found = found[..., [header.channelnames.index(name) for name in names]]
    level = MATTE[..., 3]
    assert_close(found[..., :6], mix(pixels, pixels[:, ::-1], level)[..., :6], 1e-6)
    assert np.array_equal(found[..., 6], np.where(level >= 0.5, pixels[:, ::-1, 6], pixels[..., 6]))


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ('{ op = "resize", scale = 2, mix = 0.5 }', "mix: this op changes the picture from 4x4"),
        ('{ op = "invert", mask = "@n" }', "mask: no picture or layer is called n"),
        ('{ op = "invert", mask = "@" }', "mask: expected a name after the @"),
        ('{ op = "invert", mask = 0.5 }', "mask: expected a picture"),
        ('{ op = "invert", mask = "absent.png" }', "mask.path: .*absent.png"),
        ('{ op = "invert", mask = { fill = "@m", channel = "Z" } }', "mask.channel: there is no"),
        ('{ op = "invert", mask = { fill = "@m", invrt = true } }', "mask.invrt: did you mean"),
        ('{ op = "invert", mix = 2 }', "mix: must be at most 1"),
    ],
)
def test_a_mistake_is_named_with_its_line(cpu, op, message):
    job = f"""viewport.size = [4, 4]
        picture.m.fill = "solid"
        layer = {{ fill = "solid", ops = [{op}] }}
        output.path = "{cpu.folder.as_posix()}/out/a.png"
    """
    with pytest.raises(JobError, match=rf"job:3: layer.ops\[1\].{message}"):
        cpu.run(job.encode())
    assert not (cpu.folder / "out").exists()


def test_a_preset_cannot_hold_itself_through_a_mask(cpu):
    presets = {"p": [DOUBLE | {"mask": {"fill": "solid", "ops": ["p", "p"]}}]}
    with pytest.raises(JobError, match="the preset p contains itself"):
        cpu.pixels({"fill": "solid", "ops": "p"}, size=SIZE, presets=presets)


@pytest.mark.parametrize("form", ["name", "table", "shown"])
@pytest.mark.parametrize("way", ["rotate", "transform"])
def test_a_grey_matte_is_its_luminance_after_it_moves(cpu, form, way):
    grey = random_picture(16, 12, 1, 3)
    keys = {"rotate": 90} if way == "rotate" else {"ops": [{"op": "transform", "rotate": 90}]}
    table = cpu.image(grey.repeat(3, 2), **keys)
    mask = {"name": "@m", "table": table, "shown": {"fill": "@m"}}[form]
    found = cpu.pixels(cpu.image(PLATE, mask=mask), picture={"m": table})
    level = np.pad(np.rot90(grey, -1)[2:-2], [(0, 0), (2, 2), (0, 0)])
    assert_close(found, rgba(PLATE) * level, 1e-6)


@pytest.mark.parametrize("scale", [2, 4000])
@pytest.mark.parametrize("at", [[0, 0], {"keys": [[0, [0, 0]], [1, [4, 0]]]}])
def test_an_ops_mask_under_an_enlarged_layer_costs_no_more_than_the_mask(cpu, scale, at):
    """At 4000, all that the layer covers would be three thousand million pixels."""
    matte = {"fill": "solid", "color": "#fff", "size": [32, 12], "at": [8, 0]}
    layer = {"fill": "solid", "color": [0.25, 0.25, 0.25], "scale": scale, "at": at}
    layer["ops"] = [DOUBLE | {"mask": "@m"}]
    for found in cpu.frames(layer, size=SIZE, frames="0-1", picture={"m": matte}).values():
        # The mask has the layer's pixels, and at 4000 is a speck in one of them.
        assert_close(found[4:8, :2, :3], 0.25, 1e-3)
        assert_close(found[4:8, 14:, :3], 0.5 if scale == 2 else 0.25, 1e-2)


@pytest.mark.parametrize(
    "keys",
    [
        {"size": SIZE, "fit": "contain"},
        {"ops": [{"op": "crop", "size": SIZE}]},
        {"ops": [{"op": "rotate", "degrees": 10}]},
    ],
)
def test_a_grey_matte_is_its_luminance_in_a_box_that_it_does_not_fill(cpu, keys):
    matte = cpu.image(np.full((8, 8, 3), 0.25, np.float32), **keys)
    found = cpu.pixels(cpu.image(PLATE, mask="@m"), picture={"m": matte})
    assert_close(found[5:7, 7:9, 3], 0.25, 1e-6)
    assert not found[:, 0].any()


@pytest.mark.parametrize("is_named", [False, True])
def test_a_missing_frame_of_a_matte_hides_the_layer(cpu, is_named):
    write_image(cpu.folder / "m.0.exr", MATTE)
    matte = {"fill": "image", "path": cpu.folder / "m.#.exr", "missing": "black"}
    layer = cpu.image(PLATE, mask="@m" if is_named else matte)
    frames = cpu.frames(layer, size=SIZE, frames="0-1", picture={"m": matte})
    assert_close(frames[0][..., 3], MATTE[..., 3], 1e-6)
    assert not frames[1].any()


@pytest.mark.parametrize(("keys", "count"), [({}, 1), ({"anchor": "top-left"}, 0)])
def test_a_matte_of_another_size_is_not_centred_quietly(cpu, keys, count):
    ops = [{"op": "crop", "at": [0, 0], "size": [8, 6]}, DOUBLE | {"mask": "@m"}]
    cpu.pixels(cpu.image(PLATE, ops=ops), picture={"m": cpu.image(MATTE, **keys)})
    text = "the mask picture.m is 16x12, and is centred on a canvas of 8x6"
    assert sum(text in notice for notice in cpu.report.notices) == count


@pytest.mark.parametrize(("keys", "count"), [({}, 1), ({"space": "raw"}, 0)])
def test_a_named_map_is_not_converted_quietly(cpu, keys, count):
    image = cpu.image((65535 * PLATE).astype(np.uint16), "png", **keys)
    cpu.after(PLATE, {"op": "stmap", "map": "@m"}, picture={"m": image})
    assert sum('give picture.m space = "raw"' in notice for notice in cpu.report.notices) == count
