"""Each fault ends in a message, keeps earlier files whole, and leaves no temporary file."""

import contextlib
import os
import random
import sys

import numpy as np
import pytest
from tensor_render.backends.errors import DeviceError
from tensor_render.cli.main import app
from tensor_render.pipeline import api
from tensor_render.pipeline.api import JobError, RenderError
from tensor_render.pipeline.execute.launcher import Launcher
from typer.testing import CliRunner

from ..images.plain_exr import write_exr
from ..support import command, random_picture, read_image

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and permissions")
SOLID = {"viewport": {"size": [8, 8]}, "layer": {"fill": "solid", "color": "#fff"}}


@contextlib.contextmanager
def disk_of(size):
    """No file can grow past it."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@posix
@pytest.mark.parametrize(
    "extension",
    [
        *("exr", "mixed.exr", "png", "npy", "jpg", "tif", "dpx", "hdr", "bmp", "tga", "webp"),
        *("ppm", "pfm", "jxl", "jp2", "gif", "ico", "sgi", "rla", "fits", "tx", "mipmap.exr"),
    ],
)
def test_a_disk_that_fills_at_any_point(cpu, extension):
    pixels = random_picture(90, 70)
    channels = {name: pixels[..., i].astype("f2") for i, name in enumerate("RGB")}
    channels |= {"Z": pixels[..., 0]} if "mixed" in extension else {}
    layer = {"fill": "image", "path": write_exr(cpu.path("exr"), channels)}
    job = {"layer": layer, "output": {"path": (path := cpu.folder / f"out/a.{extension}")}}
    job["output"]["mipmap"] = extension in ("tx", "mipmap.exr")
    cpu.run(job)
    whole = path.read_bytes()
    for size in (0, 100, len(whole) // 2, len(whole) - 30, len(whole) - 1):
        with pytest.raises(RenderError, match=r"cannot write .*: File too large"), disk_of(size):
            cpu.run(job)
        assert [file.read_bytes() for file in path.parent.iterdir()] == [whole]


@pytest.mark.parametrize(
    "extension",
    ["exr", "png", "jpg", "tif", "dpx", "bmp", "tga", "jxl", "gif", "sgi", "ppm", "webp"],
)
def test_an_input_cut_anywhere_fails_or_has_lost_no_pixel(cpu, extension):
    layer = cpu.image((255 * random_picture(60, 50)).astype(np.uint8), extension)
    whole, expected = layer["path"].read_bytes(), cpu.pixels(layer)
    cuts = [0, 1, 20, *random.Random(0).sample(range(len(whole)), 6)]
    failures = 0
    for size in (*cuts, *(len(whole) - short for short in (1, 5, 40))):
        layer["path"].write_bytes(whole[:size])
        try:
            assert np.array_equal(cpu.pixels(layer), expected), size
        except (RenderError, JobError) as error:
            assert layer["path"].name in str(error)
            failures += 1
    assert failures >= len(cuts) and not list(cpu.folder.glob(".*"))


@pytest.mark.parametrize("extension", ["exr", "png"])
def test_a_flipped_byte_in_compressed_pixels_is_caught(cpu, extension):
    layer = cpu.image((8 * random_picture(60, 50)).astype(np.uint8), extension)
    data = bytearray(layer["path"].read_bytes())
    data[len(data) // 2] ^= 0x10
    layer["path"].write_bytes(data)
    with pytest.raises(RenderError, match="cannot read"):
        cpu.pixels(layer)


@posix
def test_a_folder_that_may_not_be_written(cpu):
    (folder := cpu.folder / "locked").mkdir(0o555)
    if os.access(folder, os.W_OK):
        pytest.skip("this user may write anywhere")
    with pytest.raises(RenderError, match=r"cannot write .*a\.png: Permission denied"):
        cpu.run(SOLID | {"output": {"path": folder / "a.png"}})


def test_a_file_in_the_place_of_the_folder(cpu):
    (cpu.folder / "out").touch()
    with pytest.raises(RenderError, match="a file is in the place of its folder"):
        cpu.run(SOLID | {"output": {"path": cpu.folder / "out/deep/a.png"}})


def test_a_cache_that_cannot_be_written_costs_only_time(cpu):
    (cpu.folder / "cache").touch()
    path = cpu.file(
        "png", SOLID["layer"], size=[3, 3], options={"cache_dir": cpu.folder / "cache/x"}
    )
    assert (read_image(path)[0] == 255).all()


def test_a_device_that_is_lost_in_mid_frame(tmp_path, monkeypatch):
    real = Launcher.run

    def launch(self, *args):
        if (tmp_path / "out/1.png").exists() and list(tmp_path.glob("out/.*")):
            raise DeviceError("the device was lost")
        real(self, *args)

    monkeypatch.setattr(Launcher, "run", launch)
    (job := tmp_path / "job.toml").write_text(
        'frames = "1-3"\nviewport.size = [8, 64]\nlayer.fill = "solid"\noutput.path = "out/#.png"'
    )
    flags = ["--backend", "cpu", "--tile", "8", "--threads", "1"]
    done = CliRunner().invoke(app, ["run", str(job), *flags])
    assert done.exit_code == 1 and "error: the device was lost" in done.stderr
    assert os.listdir(tmp_path / "out") == ["1.png"]
    assert read_image(tmp_path / "out/1.png")[0].shape[:2] == (64, 8)


@posix
def test_an_output_may_not_reach_an_input_through_a_link(cpu):
    layer = cpu.image(random_picture(2, 2))
    (link := cpu.folder / "link.exr").symlink_to(layer["path"])
    with pytest.raises(JobError, match="is one of the job's inputs"):
        cpu.run({"layer": layer, "output": {"path": link}})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"viewport": {"size": [2**20 + 1, 1]}}, "at most 1048576"),
        ({"layer": [{"fill": "none"}] * 10_001}, "at most 10000 layers"),
        ({"output": [{"path": "a.png"}] * 1001}, "at most 1000 outputs"),
        ({"layer": {"fill": "none", "ops": [{"op": "clamp"}] * 1001}}, "at most 1000 ops"),
        ({"layer": {"fill": "none", "ops": [{"op": "convolve", "kernel": [[1] * 1026]}]}}, "1025"),
        ({"layer": {"fill": "shader", "path": "large.wgsl"}}, "larger than 1048576 bytes"),
        ({"include": "deep0.toml"}, "nest 32 deep"),
        ({"include": "wide0.toml"}, "at most 1000 files"),
    ],
)
def test_limits(tmp_path, monkeypatch, keys, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "large.wgsl").write_text(" " * (2**20 + 1))
    for i in range(40):
        (tmp_path / f"deep{i}.toml").write_text(f'include = "deep{i + 1}.toml"')
        (tmp_path / f"wide{i}.toml").write_text(f"include = {[f'wide{i + 1}.toml'] * 2 * (i < 30)}")
    with pytest.raises(JobError, match=message):
        api.render(SOLID | {"output": {"path": "a.png"}} | keys, backend="cpu")


@posix
def test_a_row_of_many_panels_under_a_low_limit_on_open_files(tmp_path):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 1024))

    output = 'output = { path = "out/{col}.png", split = [1, 8] }'
    (tmp_path / "job.toml").write_text(f'viewport.size = [100, 8]\nlayer.fill = "solid"\n{output}')
    done = command("run", "job.toml", "--tile", 4, cwd=tmp_path, preexec_fn=limit)
    assert done.returncode == 0 and len(os.listdir(tmp_path / "out")) == 100, done.stderr
