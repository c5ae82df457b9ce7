"""Animations, sheets and lossy stills, as Pillow, OpenImageIO and ffmpeg read them."""

import numpy as np
import pytest
from PIL import Image, ImageSequence
from tensor_render.pipeline.base.errors import JobError
from tensor_render.pipeline.check.comparison import Leeway, compare_files

from ..support import read_image, write_image
from .movies import raw_frames


def footage(studio, channels=3, type=np.uint8):
    """Five frames of few colours. In one a patch changes, and one is as the last."""
    colors = np.random.default_rng(0).integers(60, np.iinfo(type).max, (50, channels), type)
    frames = colors[np.random.default_rng(1).integers(0, 50, (5, 18, 22))]
    frames[1:3] = frames[0]
    frames[1:3, 5:9, 7:12] = colors[0]
    for number, pixels in enumerate(frames):
        write_image(studio.folder / f"in.{number}.png", pixels)
    return frames, {"fill": "image", "path": studio.folder / "in.{frame}.png"}


def shown(path, mode):
    with Image.open(path) as image:
        assert getattr(image, "n_frames", 1) == 1 or image.info.get("loop", 0) == 0
        pairs = [
            (np.asarray(frame.convert(mode), int), frame.info.get("duration"))
            for frame in ImageSequence.Iterator(image)
        ]
    return np.array([pixels for pixels, _ in pairs]), [delay for _, delay in pairs]


@pytest.mark.parametrize(
    ("extension", "mode", "codes", "delays"),
    [
        ("gif", "RGB", 0, [40, 40, 50, 40, 40]),
        ("webp", "RGB", 0, [42, 41, 42, 42, 41]),
        ("webp", "RGBA", 0, [42, 41, 42, 42, 41]),
        ("apng", "RGBA", 0, [1000 / 24] * 5),
        ("avif", "RGBA", 3, [42, 41, 42, 42, 41]),
    ],
)
def test_an_animation_has_each_frame_and_keeps_time(cpu, extension, mode, codes, delays):
    frames, layer = footage(cpu, len(mode))
    path = cpu.file(extension, layer, options={"threads": 1})
    pixels, found = shown(path, mode)
    assert np.abs(pixels - frames).max() <= codes and found == pytest.approx(delays)
    assert not cpu.report.notices
    assert cpu.file(extension, layer, options={"threads": 3}).read_bytes() == path.read_bytes()


@pytest.mark.parametrize(("extension", "type"), [("gif", np.uint8), ("apng", np.uint16)])
def test_ffmpeg_reads_the_same_frames(studio, extension, type):
    frames, layer = footage(studio, type=type)
    depth = 8 * frames.itemsize
    path = studio.file(extension, layer, output={"depth": depth}, fps=25)
    found = raw_frames(path, "rgb24" if depth == 8 else "rgb48le", type).astype(int)
    assert np.abs(found - frames.ravel()).max() <= (depth == 16)


@pytest.mark.parametrize("extension", ["gif", "webp", "apng", "avif"])
def test_one_frame_is_the_still_that_a_sequence_would_hold(cpu, extension):
    _, layer = footage(cpu)
    cpu.file(f"{{frame}}.{extension}", layer, frames=3)
    still = cpu.report.outputs[0].path
    for keys in ({"frames": 3, "fps": 2000}, {"output": {"frames": 3}}):
        with open(still, "rb") as file:
            assert cpu.file(extension, layer, **keys).read_bytes() == file.read()


@pytest.mark.parametrize(
    ("extension", "keys"), [("gif", {}), ("apng", {}), ("avif", {}), ("png", {"grid": [3, 2]})]
)
def test_resume_and_check_see_a_change_in_the_last_frame(cpu, extension, keys):
    frames, layer = footage(cpu)
    job = {"layer": layer, "output": {"path": (path := cpu.path(extension)), **keys}}
    statuses = [cpu.run(job, resume=True).outputs[0].status for _ in range(2)]
    (golden := cpu.path(extension)).write_bytes(path.read_bytes())
    write_image(cpu.folder / "in.4.png", frames[0])
    statuses.append(cpu.run(job, resume=True).outputs[0].status)
    assert statuses == ["rendered", "skipped", "rendered"]
    [difference] = compare_files(golden, path, Leeway()).differences
    assert keys or "in frame 4" in difference


@pytest.mark.parametrize(("extension", "channels"), [("png", 4), ("tif", 3), ("webp", 4)])
def test_a_sheet_has_its_frames_in_rows(studio, extension, channels):
    frames, layer = footage(studio, channels)
    path = studio.file(extension, layer, output={"grid": [2, 4]})
    cells = np.concatenate([frames, 0 * frames[:3]]).reshape(4, 2, 18, 22, channels)
    assert np.array_equal(read_image(path)[0], np.vstack([np.hstack(row) for row in cells]))


def test_a_float_sheet_has_each_frames_display_window(cpu):
    header = {"origin": (1, 2), "display": (0, 0, 4, 4)}
    layer = cpu.image(np.full((2, 2, 3), 5, np.float32), header=header)
    pixels, _ = read_image(cpu.file("exr", layer, frames="1-2", output={"grid": [2, 1]}))
    assert pixels[:, :, 0].tolist() == [[0] * 8] * 2 + [[0, 5, 5, 0] * 2] * 2


@pytest.mark.parametrize(
    ("extension", "frames"), [("webp", 1), ("avif", 1), ("jxl", 1), ("jpg", 1), ("webp", "1-3")]
)
def test_quality_trades_size_for_error(cpu, extension, frames):
    ys, xs = np.mgrid[:64, :64]
    noise = np.random.default_rng(0).normal(0, 6, (64, 64, 1))
    pixels = (np.dstack([xs + 60, ys + 90, xs + ys + 50]) + noise).astype(np.uint8)
    layer, sizes, errors = cpu.image(pixels, "png"), [], []
    for keys in ({"quality": 20}, {"quality": 85}, {}):
        path = cpu.file(extension, layer, output=keys, frames=frames)
        found = read_image(path)[0] if extension == "jxl" else shown(path, "RGB")[0]
        sizes.append(path.stat().st_size)
        errors.append(np.abs(found.astype(int) - pixels).mean())
    assert sizes[0] < sizes[1] < sizes[2] and 7 > errors[0] > errors[1] > errors[2]


@pytest.mark.parametrize(
    ("extension", "output", "message"),
    [
        ("png", {"grid": [2, 2]}, r"grid: 5 frames do not fit 4 cells; \[2, 3\] would"),
        ("####.png", {"grid": [3, 2]}, "take the frame out of the path"),
        ("mov", {"grid": [3, 2]}, "grid: a sheet is one picture"),
        ("webp", {"grid": [5000, 1]}, "grid: this gives 20000x4"),
        ("tx", {"grid": [3, 2]}, "grid: a sheet cannot have tiles"),
        ("gif", {}, r"an animated \.gif takes an fps of 1/60 to 50"),
        ("gif", {"quality": 50}, "quality: this is for a movie, or for"),
        ("webp", {"codec": "h264"}, "codec: this is for a movie"),
    ],
)
def test_what_cannot_be_written_is_refused(cpu, extension, output, message):
    with pytest.raises(JobError, match=message):
        cpu.file(extension, {"fill": "solid"}, size=[4, 4], output=output, frames="1-5", fps=60)
    assert not list(cpu.folder.iterdir())
