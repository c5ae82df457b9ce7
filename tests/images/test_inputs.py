"""Names that look like patterns, inputs of several pictures, and data windows."""

import io
import mmap

import numpy as np
import pytest
from PIL import Image
from tensor_render.pipeline.language.concatenation import later_starts

from ..support import assert_close, command, one_pixel, random_picture, read_image, write_image

COLORS = [(40 * i, 255 - 40 * i, 0) for i in range(7)]


@pytest.mark.parametrize("name", ["logo #2.exr", "100%done/#1 ## b.exr"])
def test_a_name_that_exists_is_a_name(cpu, name):
    path = write_image(cpu.folder / name, one_pixel(1, 2, 3))
    assert cpu.pixels({"fill": "image", "path": str(path)}).ravel().tolist() == [1, 2, 3]


@pytest.mark.parametrize("lead", ["take #2/a.", "take #2."])
def test_a_sequence_under_such_a_name(cpu, lead):
    for frame in (4, 5):
        write_image(cpu.folder / f"{lead}{frame:04}.exr", one_pixel(frame, 0, 0))
    frames = cpu.frames({"fill": "image", "path": f"{cpu.folder}/{lead}####.exr"}, size=[1, 1])
    assert {frame: pixels.max() for frame, pixels in frames.items()} == {4: 4, 5: 5}


def animation(path):
    """Each picture adds one pixel to the last, so that the file stores only differences."""
    pixels, pictures = np.full((2, 4, 3), 255, np.uint8), []
    for i in range(3):
        pixels[0, i] = COLORS[i]
        pictures.append(Image.fromarray(pixels.copy()))
    pictures[0].save(path, save_all=True, append_images=pictures[1:], lossless=True, duration=40)
    return np.array(pictures)


@pytest.mark.parametrize("extension", ["gif", "webp", "png"])
def test_an_animation_loops_from_the_first_frame(cpu, extension):
    pictures = animation(path := cpu.path(extension))
    layer, output = {"fill": "image", "path": path}, {"space": "srgb", "channels": "rgb"}
    frames = cpu.frames(layer, size=[4, 2], frames="10-14", output=output)
    assert_close([frames[frame] for frame in range(10, 15)], pictures[[0, 1, 2, 0, 1]] / 255, 1e-5)
    assert_close(cpu.pixels(layer | {"part": 2}, output=output), pictures[2] / 255, 1e-5)
    assert not any("pictures" in notice for notice in cpu.report.notices)
    cpu.pixels(layer)
    assert any("has 3 pictures" in notice and "frames" in notice for notice in cpu.report.notices)


def test_a_long_animation_is_right_in_any_order(cpu):
    pictures = [Image.new("RGB", (1, 1), (8 * i, 0, 0)) for i in range(30)]
    pictures[0].save(path := cpu.path("gif"), save_all=True, append_images=pictures[1:])
    layer, output = {"fill": "image", "path": path}, {"space": "srgb"}
    frames = cpu.frames(layer, size=[1, 1], frames="0-40,45-90x13", output=output)
    reds = {frame: round(255 * pixels[0, 0, 0]) for frame, pixels in frames.items()}
    assert len(reds) == 45 and reds == {frame: 8 * (frame % 30) for frame in frames}


def test_a_stray_file_named_as_the_pattern_does_not_hide_its_sequence(cpu):
    for number, value in (("0001", 1), ("0002", 2), ("####", 9)):
        write_image(cpu.folder / f"a.{number}.exr", one_pixel(value, value, value))
    frames = cpu.frames({"fill": "image", "path": cpu.folder / "a.####.exr"}, size=[1, 1])
    assert {frame: pixels.max() for frame, pixels in frames.items()} == {1: 1, 2: 2}


def piped(folder, format, frames, missing="error"):
    data = io.BytesIO()
    for color in COLORS:
        Image.new("RGB", (8, 8), color).save(one := io.BytesIO(), format, quality=100)
        data.write(one.getvalue())
    (folder / "job.toml").write_text(
        f'frames = "{frames}"\n[[layer]]\nfill = "image"\npath = "-"\nmissing = "{missing}"\n'
        '[[output]]\npath = "out.#.png"\n'
    )
    return command(
        "run", folder / "job.toml", "--backend", "cpu", input=data.getvalue(), text=False
    )


@pytest.mark.parametrize(
    ("format", "tolerance"),
    [
        ("PNG", 0),
        ("JPEG", 2),
        ("PPM", 0),
        ("BMP", 0),
        ("WEBP", 3),
        ("TIFF", 0),
        ("GIF", 0),
        ("TGA", 0),
        ("SGI", 0),
        ("JPEG2000", 0),
    ],
)
def test_piped_pictures_come_in_turn(tmp_path, format, tolerance):
    assert piped(tmp_path, format, "1-8", "hold").returncode == 0
    found = [read_image(tmp_path / f"out.{frame}.png")[0][0, 0, :3] for frame in range(1, 9)]
    assert np.abs(np.array(found, int) - [*COLORS, COLORS[-1]]).max() <= tolerance


@pytest.mark.parametrize("extension", ["exr", "dpx", "tif", "hdr", "pfm"])
def test_piped_plates_come_in_turn(tmp_path, extension):
    plates = [write_image(tmp_path / f"{i}.{extension}", one_pixel(i, i, i)) for i in range(3)]
    (job := tmp_path / "job.toml").write_text(
        'frames = "0-2"\n[[layer]]\nfill = "image"\npath = "-"\nspace = "raw"\n'
        '[[output]]\npath = "out.#.npy"\n'
    )
    data = b"".join(plate.read_bytes() for plate in plates)
    assert command("run", job, "--backend", "cpu", input=data, text=False).returncode == 0
    assert [np.load(tmp_path / f"out.{i}.npy").max() for i in range(3)] == [0, 1, 2]


def tiff_of(pixels, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), "TIFF", **options)
    return file.getvalue()


def split(folder, *files):
    (path := folder / "stream").write_bytes(b"".join(files))
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return later_starts(data)


def test_tiffs_are_told_apart_by_their_directories(tmp_path):
    grey = np.zeros((9, 7), np.uint8)
    # Its pixels are a whole TIFF.
    nested = tiff_of(np.frombuffer(tiff_of(grey), np.uint8)[None])
    files = [
        nested,
        tiff_of(grey, compression="tiff_lzw") + bytes(100),
        tiff_of(grey, big_tiff=True),
        tiff_of(grey.astype(">u2")),
        tiff_of(grey, save_all=True, append_images=[Image.fromarray(grey)]),
        nested[:20],
    ]
    assert split(tmp_path, *files) == np.cumsum(list(map(len, files)))[:-1].tolist()
    assert split(tmp_path, nested) == split(tmp_path, nested[:30]) == []


def test_a_damaged_tiff_is_split_without_an_exception(tmp_path):
    rng = np.random.default_rng(0)
    for big_tiff in (False, True):
        whole = np.frombuffer(tiff_of(np.zeros((2, 2), np.uint8), big_tiff=big_tiff), np.uint8)
        for _ in range(300):
            damaged = whole.copy()
            damaged[rng.integers(4, len(whole), 3)] = rng.choice([0, 1, 8, 255], 3)
            assert set(split(tmp_path, damaged.tobytes(), whole.tobytes())) <= {len(whole)}


def test_a_damaged_frame_that_is_not_rendered_stops_nothing(cpu):
    write_image(cpu.folder / "in.2.exr", one_pixel(1, 2, 3))
    (cpu.folder / "in.1.exr").touch()
    upper = {"fill": "image", "path": cpu.folder / "in.#.exr"}
    found = cpu.pixels(cpu.image(one_pixel(0, 0, 0)), upper, options={"frames": "2"})
    assert found.ravel().tolist() == [1, 2, 3]


def test_too_few_piped_pictures_are_an_error(tmp_path):
    result = piped(tmp_path, "PNG", "1-8")
    assert result.returncode == 2 and b"has 7 pictures, and none for frame 8" in result.stderr


@pytest.mark.parametrize("name", ["blur", "wide blur", "sharpen", "convolve", "shader"])
def test_filters_pass_the_data_window(cpu, name):
    shader = "fn main(color: vec4f) -> vec4f { return source(vec2i(2, 0)); }"
    op = {
        "blur": {"op": "blur", "sigma": 2},
        "wide blur": {"op": "blur", "sigma": 9},
        "sharpen": {"op": "sharpen", "sigma": 2},
        "convolve": {"op": "convolve", "kernel": [[1, 2, 3], [0, 1, 0], [4, 0, 1]]},
        "shader": {"op": "shader", "path": cpu.shader(shader), "reach": 2},
    }[name]
    pixels = random_picture(6, 5, 4)
    cropped = cpu.image(pixels, header={"origin": (9, 8), "display": (0, 0, 24, 20)}, ops=[op])
    padded = cpu.image(np.pad(pixels, [(8, 7), (9, 9), (0, 0)]), ops=[op])
    assert_close(cpu.pixels(cropped), cpu.pixels(padded), 1e-6)


@pytest.mark.parametrize("size", [None, [100, 20]])
@pytest.mark.parametrize("at", [(40, 0), (-3, 7)])
def test_the_overscan_of_any_layer_fills_the_gap_that_it_leaves(cpu, at, size):
    pixels = random_picture(200, 120)
    over = cpu.image(pixels, header={"origin": (-50, -50), "display": (0, 0, 100, 20)}, at=at)
    found = cpu.pixels(cpu.image(np.zeros((20, 100, 3), np.float32)), over, size=size)
    assert np.array_equal(found, pixels[50 - at[1] :, 50 - at[0] :][:20, :100])


def test_an_inset_does_not_spill_its_overscan(cpu):
    header = {"origin": (-2, -2), "display": (0, 0, 4, 4)}
    found = cpu.pixels(cpu.image(np.ones((8, 8, 3), np.float32), header=header), size=[10, 10])
    assert found[..., 0].sum() == 16
