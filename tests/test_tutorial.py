"""Follows docs/tutorial.md, and finds the pictures that it shows.

`python -m tests.test_tutorial` makes those pictures again.
"""

import re
import shlex
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

from .images.movies import probe
from .run.support import invoke

DOCS = Path(__file__).parent.parent / "docs"
SHOWN_SIZE = 480, 270


def frames_of(path):
    with Image.open(path) as file:
        frames = ImageSequence.Iterator(file)
        return [frame.convert("RGB").resize(SHOWN_SIZE, Image.LANCZOS) for frame in frames]


def follow():
    """In the current folder. Gives each step's picture, and the frames that the step has made."""
    job = line = ""
    for step in re.split(r"\n## \d\. ", (DOCS / "tutorial.md").read_text("utf-8"))[1:]:
        blocks = dict(re.findall(r"```(\w+)\n(.*?)```", step, re.S))
        job = blocks["toml"] + job if "**top**" in step else job + blocks["toml"]
        line = blocks.get("sh", line)
        Path("job.toml").write_text(job)
        done = invoke(*shlex.split(line)[1:], "--backend", "cpu")
        assert "notice" not in done.output, done.output
        made = next(Path("out").glob("*.png"), "out/sunset.webp")
        yield DOCS / re.search(r"\]\((tutorial/.*?)\)", step)[1], frames_of(made)


def test_each_step_gives_its_picture_and_the_movie_loops(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = list(follow())
    assert [len(frames) for _, frames in steps] == [1, 1, 1, 1, 1, 40, 1]
    for picture, frames in steps:
        error = np.abs(np.array(frames_of(picture), float) - np.array(frames)).mean()
        assert error < 3, f"{picture.name} is off by {error:.1f}"
    loop = np.array(steps[5][1], np.int16)
    changes = np.abs(loop - np.roll(loop, 1, 0)).mean((1, 2, 3))
    assert changes[0] <= changes[1:].max() < np.abs(loop[20] - loop[0]).mean() / 2
    video = probe(next(Path("out").glob("*.mp4")))["video"]
    assert (video["nb_read_frames"], video["r_frame_rate"]) == ("40", "20/1")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for picture, (first, *rest) in follow():
            animation = {"save_all": True, "append_images": rest, "duration": 50} if rest else {}
            first.save(picture, quality=60 if rest else 88, **animation)
