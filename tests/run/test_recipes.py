"""Runs what docs/recipes.md prints."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from .support import contents, needs_program, posix, write_grades, write_shots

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
    count = [
        "-v",
        "error",
        "-count_frames",
        "-show_entries",
        "stream=nb_read_frames",
        "-of",
        "csv=p=0",
    ]
    line = [Path(needs_program("ffmpeg")).with_name("ffprobe"), *count]
    assert list(map(shell, blocks("ffmpeg", "sh"))) == [0, 0]
    assert [int(subprocess.check_output([*line, name])) for name in ("sh010.mp4", "reel.mov")] == [
        2,
        4,
    ]


def test_github_actions(show):
    assert shell(*blocks("GitHub Actions", "sh")) == 0
    steps = yaml.safe_load(*blocks("GitHub Actions", "yaml"))["jobs"]["pictures"]["steps"]
    assert shell(steps[-2]["run"]) == 0
    write_grades(show | {"sh010": 0.8})
    assert shell(steps[-2]["run"]) == 1
    assert os.listdir(steps[-1]["with"]["path"]) == ["sh010"]
