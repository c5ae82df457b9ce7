"""Runs what docs/recipes.md prints."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml

from ..images.movies import decoded, probe
from ..support import read_image, write_image
from .support import contents, invoke, needs_program, posix, write_grades, write_shots

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text("utf-8")
pytestmark = posix


def blocks(heading, language):
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def shell(script, **settings):
    return subprocess.run(["bash", "-ec", script], env=os.environ | settings).returncode


@pytest.fixture(autouse=True)
def show(in_a_folder_of_its_own):
    slopes = write_shots(11, frames=(1001, 1002))
    Path("shots.txt").write_text("sh009\nsh010\n")
    Path("dailies.toml").write_text(*blocks("Dailies", "toml"))
    return slopes


def test_dailies_and_slurm():
    assert shell(*blocks("Dailies", "sh")) == 0
    assert len(json.loads(Path("report.json").read_text())["outputs"]) == 8
    os.rename("out", "whole")
    array = {"SLURM_ARRAY_TASK_COUNT": "3", "SLURM_CPUS_PER_TASK": "2"}
    for task in "123":
        assert shell(*blocks("SLURM", "bash"), **array, SLURM_ARRAY_TASK_ID=task) == 0
    assert contents("out") == contents("whole")


def test_ffmpeg():
    needs_program("ffmpeg")
    for frame in (1001, 1002):
        write_image(f"plates/sh010.{frame}.exr", np.full((16, 24, 3), (0.6, 0.1, 0.02), "f2"))
    invoke("run", "dailies.toml", "--var", "shot=sh010", "--only", "review", "--frames", 1002)
    color = read_image("out/sh010/review.1002.png")[0][540, 960]
    assert list(map(shell, blocks("ffmpeg", "sh"))) == [0, 0, 0]
    for name, count in (("sh010.mp4", "2"), ("reel.mov", "4"), ("stream.mp4", "2")):
        video = probe(name)["video"]
        tags = [video[f"color_{key}"] for key in ("range", "space", "primaries", "transfer")]
        assert (video["nb_read_frames"], tags) == (count, ["tv", "bt709", "bt709", "iec61966-2-1"])
        assert np.abs(decoded(name, (1920, 1080))[-1, 540, 960] - color).max() <= 3


def test_github_actions(show):
    assert shell(*blocks("GitHub Actions", "sh")) == 0
    steps = yaml.safe_load(*blocks("GitHub Actions", "yaml"))["jobs"]["pictures"]["steps"]
    assert shell(steps[-2]["run"]) == 0
    write_grades(show | {"sh010": 0.8})
    assert shell(steps[-2]["run"]) == 1
    assert os.listdir(steps[-1]["with"]["path"]) == ["sh010"]
