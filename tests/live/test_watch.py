import os
import signal

import numpy as np
import pytest
from tensor_render.pipeline.base.watchlist import Watchlist

from ..run.support import invoke, posix
from ..support import one_pixel, read_image, write_image
from .support import running, save

JOB = """
viewport.size = [4, 4]
layer = {{ fill = "solid", color = [{red}, 0, 0] }}
output = {{ path = "a.exr", depth = "float" }}
"""
PLATES = """
include = "more/outputs.toml"
layer = { fill = "image", path = "in/p.#.exr", space = "raw" }
"""


def first(path):
    return read_image(path)[0][0, 0, 0]


def cube(top):
    return f"LUT_1D_SIZE 2\n0 0 0\n{top} {top} {top}\n"


@pytest.fixture(scope="module")
def watching(tmp_path_factory):
    """One process for all, whose job each test replaces. It starts with a mistake."""
    folder = tmp_path_factory.mktemp("watched")
    save(folder / "job.toml", "layer = [")
    with running(folder, "run", "job.toml", "--watch") as command:
        assert "error: job.toml" in command.says("Watching")
        yield command, folder


def test_it_follows_saves_and_outlives_mistakes(watching):
    command, folder = watching
    job = folder / "job.toml"
    for red in (0.25, 0.5):
        save(job, JOB.format(red=red))
        assert "job.toml changed" in command.says("Wrote a.exr")
        assert first(folder / "a.exr") == red
    save(job, JOB.format(red=1).replace("color", "colr"))
    assert "job.toml:3" in command.says("did you mean color?")
    job.unlink()
    command.says("error: ")
    assert first(folder / "a.exr") == 0.5
    # In place, and as Notepad saves it.
    job.write_bytes(JOB.format(red=0.75).replace("\n", "\r\n").encode("utf-8-sig"))
    command.says("Wrote a.exr")
    assert first(folder / "a.exr") == 0.75
    save(job, JOB.format(red=0.75) + "# Only a comment.")
    command.says("Nothing to redo")


def test_it_redoes_only_the_frames_that_changed_or_came(watching):
    command, folder = watching

    def plate(frame, value):
        os.replace(
            write_image(folder / "new.exr", one_pixel(value, 0, 0)), folder / f"in/p.{frame}.exr"
        )

    (folder / "in").mkdir()
    plate(1, 0.25), plate(2, 0.5)
    save(folder / "job.toml", PLATES)
    command.says("outputs.toml")
    (folder / "more").mkdir()
    # Among the inputs, so that its own writing changes a folder that it watches.
    save(folder / "more/outputs.toml", 'output.path = "../in/q.#.exr"')
    command.says("Wrote 2 files")
    plate(2, 0.75)
    assert "q.2.exr, skipped 1" in command.says("Wrote")
    plate(3, 1.0)
    assert "q.3.exr, skipped 2" in command.says("Wrote")
    assert [first(folder / f"in/q.{frame}.exr") for frame in (1, 2, 3)] == [0.25, 0.75, 1]


def test_it_follows_shaders_and_luts(watching):
    command, folder = watching
    shader = "fn main() -> vec4f {{ return vec4f({}, 0.0, 0.0, 1.0); }}"
    save(folder / "s.wgsl", shader.format(0.5))
    save(
        folder / "job.toml",
        'viewport.size = [4, 4]\nlayer = { fill = "shader", path = "s.wgsl" }\n[output]\n'
        'path = "s.exr"\nops = [{ op = "lut", path = "l.cube", space = "working" }]',
    )
    command.says("l.cube")
    for name, text, expected in (
        ("l.cube", cube(0.5), 0.25),
        ("l.cube", cube(0.25), 0.125),
        ("s.wgsl", shader.format(1.0), 0.25),
    ):
        save(folder / name, text)
        assert f"{name} changed" in command.says("Wrote s.exr")
        assert np.isclose(first(folder / "s.exr"), expected)


@posix
def test_a_signal_ends_it(watching):
    command, _ = watching
    command.process.send_signal(signal.SIGINT)
    assert command.process.wait(60) == 130


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-"], "cannot watch standard input"),
        (["nowhere.toml"], "nowhere.toml does not exist"),
        (["job.toml", "--stdout", "png"], "cannot go with --stdout"),
    ],
)
def test_what_cannot_be_watched_is_refused(words, message):
    assert message in invoke("run", "--watch", *words, code=2).stderr


def test_a_long_sequence_is_gone_through_in_turns(tmp_path):
    watchlist, paths = Watchlist(), [tmp_path / f"{frame}.exr" for frame in range(600)]
    for path in paths:
        watchlist.note(path, is_pinned=False)
    paths[-1].touch()
    assert [watchlist.look() for _ in range(6)] == [[], [], [paths[-1]], [], [], []]
