"""A file of many frames in a run: order, failure, resuming, sharing out, and checking."""

import json
import os
import subprocess
import sys
import time
import weakref
from pathlib import Path

import numpy as np
import pytest
from tensor_render.backends.errors import OutOfMemory
from tensor_render.pipeline import api
from tensor_render.pipeline.execute import sinks
from tensor_render.pipeline.images.movies.writer import MovieWriter
from tensor_render.pipeline.run.frame import Frame

from ..images.movies import decoded, ffmpeg, probe
from ..support import command, command_line, write_image
from .support import (
    GRADED,
    contents,
    invoke,
    needs_dask,
    posix,
    report_of,
    wait_until,
    with_status,
    write_grades,
    write_shots,
)

COUNTED = """
layer = { fill = "image", path = "in/####.png" }
output = [{ path = "out/a.mkv" }, { path = "out/b.####.png" }]
"""
NOISE = """
frames = "1-{last}"
viewport.size = [64, 32]
layer = { fill = "noise", evolve = 2.0, feature = 9 }
output = { path = "out/a.{kind}" }
"""


@pytest.fixture
def counted():
    """Each frame is a grey of ten times its number."""
    for frame in range(1, 13):
        write_image(f"in/{frame:04}.png", np.full((8, 16, 3), 10 * frame, np.uint8))
    Path("job.toml").write_text(COUNTED)


@pytest.fixture
def shots():
    slopes = write_shots(3, frames=(1, 2, 3))
    Path("job.toml").write_text(GRADED.replace("out/{shot}.{frame:04}.png", "out/{shot}.mov"))
    return slopes


def numbers(path, size=(16, 8)):
    return (decoded(path, size)[:, 0, 0, 0] / 10).round().tolist()


def test_frames_that_end_out_of_order_go_in_in_order(counted, monkeypatch):
    real = Frame.render

    def render(frame, *args):
        time.sleep(0.05 if frame._number % 4 == 1 else 0)
        real(frame, *args)

    monkeypatch.setattr(Frame, "render", render)
    assert report_of("job.toml", "--threads", 4)["frames"] == 12
    assert numbers("out/a.mkv") == list(range(1, 13))


def test_a_frame_that_waits_for_memory_keeps_its_place(counted, monkeypatch):
    real, short = Frame.render, {3}

    def render(frame, *args):
        if frame._number in short:
            short.clear()
            raise OutOfMemory
        real(frame, *args)

    monkeypatch.setattr(Frame, "render", render)
    invoke("run", "job.toml", "--threads", 4)
    assert not short and numbers("out/a.mkv") == list(range(1, 13))


def test_a_slow_encoder_holds_the_renderers_back(monkeypatch):
    planes, most = [], []
    make, write = sinks._new_plane, MovieWriter.write

    def new_plane(part):
        plane = make(part)
        planes.append(weakref.ref(plane.base))
        return plane

    def slowly(writer, given):
        time.sleep(0.01)
        most.append(sum(plane() is not None for plane in planes))
        write(writer, given)

    monkeypatch.setattr(sinks, "_new_plane", new_plane)
    monkeypatch.setattr(MovieWriter, "write", slowly)
    Path("job.toml").write_text(NOISE)
    api.render("job.toml", variables={"last": 60, "kind": "mov"}, threads=3, backend="cpu")
    # Three planes for each worker, and for the frame that the encoder has.
    assert len(most) == 60 and max(most) <= 3 * (3 + 1)


def test_output_frames_and_skipped_images_are_left_out(counted):
    os.remove("in/0004.png")
    sets = "--set", "layer.missing=skip", "--set", "output[1].frames=3-6"
    report = report_of("job.toml", *sets)
    assert numbers("out/a.mkv") == [3, 5, 6]
    assert [o["status"] for o in report["outputs"] if o["path"].endswith("mkv")] == ["rendered"]


def test_each_panel_is_a_movie(counted):
    picture = np.arange(10, 70, 10, np.uint8).reshape(2, 3, 1).repeat(4, 0).repeat(8, 1)
    write_image("in/0001.png", picture[:, :20].repeat(3, 2))
    sets = ["output[1].path=out/{row}{col}.mov", "output[1].split=[8,4]", "output[1].codec=hap"]
    invoke("run", "job.toml", "--frames", 1, *(f"--set={each}" for each in sets))
    found = [numbers(f"out/{r}{c}.mov", (4 if c == 2 else 8, 4)) for r, c in np.ndindex(2, 3)]
    assert found == [[1], [2], [3], [4], [5], [6]]


@pytest.mark.parametrize("flags", [(), ("--keep-going",)])
def test_a_failed_frame_leaves_no_movie(counted, flags):
    damaged = Path("in/0007.png")
    damaged.write_bytes(damaged.read_bytes()[:-30])
    report = report_of("job.toml", "--threads", 3, *flags, code=1)
    assert os.path.join("out", "a.mkv") in with_status("failed", report)
    assert all(name.endswith(".png") for name in os.listdir("out"))
    assert not flags or len(os.listdir("out")) == 11


@pytest.mark.parametrize(
    ("shape", "message"), [((8, 20, 3), "it is 20x8 and the first is 16x8"), ((8, 16, 4), "alpha")]
)
def test_a_frame_of_another_kind_is_an_error(counted, shape, message):
    write_image("in/0005.png", np.full(shape, 99, np.uint8))
    said = invoke("run", "job.toml", "--keep-going", code=1).stderr
    assert "frame 5" in said and message in said
    assert len(os.listdir("out")) == 12 and not os.path.exists("out/a.mkv")


@posix
@pytest.mark.parametrize("kind", ["mov", "mp4"])
def test_a_full_disk_leaves_no_movie(kind):
    import resource

    Path("job.toml").write_text(NOISE)
    line = "run", "job.toml", "--var", "last=30", "--var", f"kind={kind}", "--backend", "cpu"
    invoke(*line)
    size = os.path.getsize(f"out/a.{kind}")
    os.remove(f"out/a.{kind}")
    # ProRes fails in its frames, and H.264 on its very last byte.
    room = size // 2 if kind == "mov" else size - 1
    done = command(
        *line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    assert done.returncode == 1 and f"cannot write out/a.{kind}: File too large" in done.stderr
    assert not os.listdir("out")


@posix
def test_a_killed_run_leaves_no_movie_and_the_next_tidies_up():
    Path("job.toml").write_text(NOISE)
    line = "run", "job.toml", "--var", "kind=mov", "--backend", "cpu", "--var"
    with subprocess.Popen(command_line(*line, "last=50000"), stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: any(p.stat().st_size for p in Path("out").glob(".*")), process)
        finally:
            process.kill()
    assert not os.path.exists("out/a.mov")
    invoke(*line, "last=2", "--resume")
    assert os.listdir("out") == ["a.mov"]


def test_resume_redoes_only_the_movie_that_is_stale(shots):
    def redone(*flags):
        report = report_of("job.toml", "--each", "shot=@shots.txt", "--resume", *flags)
        assert len(report["outputs"]) == 3
        return [Path(path).stem for path in with_status("rendered", report)]

    assert redone() == list(shots)
    whole = contents("out")
    assert redone() == []
    write_grades(shots | {"sh001": 0.5})
    plan = json.loads(invoke("plan", "job.toml", "--each", "shot=@shots.txt", "--json").stdout)
    assert [output["reason"] for output in plan["outputs"]] == [None, "changed", None]
    assert redone() == ["sh001"]
    write_image("plates/sh002.0002.exr", np.zeros((16, 24, 3), np.float16))
    assert redone() == ["sh002"]
    Path("out/sh000.mov").write_bytes(whole["sh000.mov"][:99] + b"?" + whole["sh000.mov"][100:])
    assert redone() == ["sh000"] and contents("out")["sh000.mov"] == whole["sh000.mov"]
    assert redone("--frames", "1-2") == redone() == list(shots)


@pytest.mark.parametrize("kind", ["mp4", "webm", "mkv", "mxf"])
def test_resume_knows_each_container_and_its_sound(kind):
    Path("job.toml").write_text(NOISE.replace("64, 32", "256, 120"))
    flags = "--var", "last=2", "--var", f"kind={kind}", "--set", "output.audio=a.wav", "--resume"
    counts = []
    for pitch in (300, 300, 400):
        ffmpeg("-f", "lavfi", "-i", f"sine={pitch}:d=1", "a.wav")
        counts.append(report_of("job.toml", *flags)["frames"])
    assert counts == [2, 0, 2] and probe(f"out/a.{kind}")["video"]["nb_read_frames"] == "2"


def test_a_movie_cannot_replace_its_own_sound():
    Path("job.toml").write_text(NOISE)
    os.mkdir("out")
    ffmpeg("-f", "lavfi", "-i", "sine=d=1", "out/a.mov")
    flags = "--var", "last=2", "--var", "kind=mov", "--set", "output.audio=out/a.mov"
    assert "one of the job's inputs" in invoke("run", "job.toml", *flags, code=2).stderr


def test_shards_and_clusters_share_out_whole_movies(shots):
    line = "job.toml", "--each", "shot=@shots.txt", "--backend", "cpu"
    invoke("run", *line)
    os.rename("out", "whole")
    written = [with_status("rendered", report_of(*line, "--shard", f"{i}/2")) for i in (1, 2)]
    assert list(map(len, written)) == [2, 1] and contents("out") == contents("whole")
    os.rename("out", "shards")
    needs_dask()
    assert command("run", *line, "--cluster", "local:2").returncode == 0
    assert contents("out") == contents("whole")


def test_check_compares_frames_and_tags(counted):
    line = "check", "job.toml", "--golden", "golden", "--set", "output[2].path=out/b.webm"
    invoke(*line, "--update")
    # Another stamp, for the same pixels.
    invoke(*line, "--set", "layer.ops=[{op='flip', axis='x'}]")
    assert "fps was '24' and is '25'" in invoke(*line, "--set", "fps=25", code=1).output
    assert "it had 12 frames and has 3" in invoke(*line, "--frames", "1-3", code=1).output
    write_image("in/0005.png", np.zeros((8, 16, 3), np.uint8))
    assert "1 of 12 frames differ; in frame 4" in invoke(*line, code=1).output
    assert os.path.exists("golden-diff/a.mkv.diff.png")
    Path("golden/b.webm").write_bytes(b"no movie")
    assert "cannot read" in invoke(*line, code=1).output


def test_a_movies_frames_can_be_piped_or_had_as_arrays(counted):
    Path("job.toml").write_text(COUNTED.replace('a.mkv"', 'a.mp4", codec = "h264", quality = 9'))
    sent = invoke("run", "job.toml", "--only", 1, "--stdout", "rgb24").stdout_bytes
    assert sent[:: 16 * 8 * 3] == bytes(range(10, 130, 10))
    with api.Renderer(backend="cpu") as renderer:
        assert renderer.prepare("job.toml").array(frame=2).shape == (8, 16, 3)


def test_a_job_with_no_movie_does_not_import_pyav(counted):
    script = (
        "import sys, tensor_render as t; t.render('job.toml', only=['2'], backend='cpu'); "
        "sys.exit('av' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
