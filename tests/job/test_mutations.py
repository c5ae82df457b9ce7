"""Mutated jobs and LUTs give a result or a clean error. Shaders: tests/compiler/test_errors.py."""

import random
import re
from pathlib import Path

import pytest
from tensor_render.pipeline.api import JobError
from tensor_render.pipeline.base.files import Files
from tensor_render.pipeline.base.memo import Memo
from tensor_render.pipeline.color.files import LutOptions, lut_steps
from tensor_render.pipeline.job.job import Job
from tensor_render.pipeline.language.source import load_bytes

from ..language.test_as_saved import CDL

JOB = """
frames = "1-4x2"
fps = "24000/1001"
duration = "2s"
loop = true
vars = { shot = "a", gain = 2 }
color = { working = "linear", config = "a.ocio" }
render = { memory = "1GB", tile = 64 }
presets.look = [{ op = "exposure", stops = "{gain}" }]
[[viewport]]
name = "tv"
size = [16, 9]
physical = ["2m", "1m"]
[[layer]]
fill = "gradient"
stops = [[0.0, "#000"], [1, [1, 0.5, 0]]]
opacity = { keys = [[0, 0.0], ["2s", 1.0, "steps(2)"]], ease = "cubic-bezier(0, 0, 1, 1)" }
mask = { fill = "noise", octaves = 2, feature = "25%" }
at = { keys = [[1, [0, "1%"]], [3, ["3mm", 2]]] }
[[layer]]
fill = "image"
path = "{shot}.####.exr"
channels = ["R", "G"]
ops = ["look", { op = "resize", scale = [1, 2] }, { op = "text", text = "{frame:04} {timecode}" }]
[[output]]
path = "{viewport}/{output}.%04d.{col}.png"
split = [8, 8]
frames = [1, 3]
ops = [{ op = "shader", path = "a.wgsl", params = { a = [[1, 2]], b = "#fff" } }]
"""
CUBE = 'TITLE "a"\nLUT_3D_SIZE 2\nDOMAIN_MAX 2 2 2\n' + "".join(
    f"{i % 2}.0 {i // 2 % 2}.0 {i // 4}.0\n" for i in range(8)
)
VALUES = [
    *("0", "-1", "1e38", "1e400", "nan", "9" * 30, "0.5", "true", "[]", "[[]]", "{}", "1979-05-27"),
    *('""', '"{"', '"{frame}"', '"{gain:c}"', '"~nobody/a"', '"1e999s"', '"\\u0000"', '"\\\\"'),
    *("{ keys = [] }", "{ keys = [[0, 1]] }", '"auto"', "“a”", "0,5", '"{env.}"', '"²"'),
]


def mutated(r, text):
    tokens = re.findall(r'"[^"\n]*"|[\w.]+|.|\n', text)
    words = [i for i, token in enumerate(tokens) if token[0] == '"' or token[0].isalnum()]
    values = [i for i in words if not tokens[i][0].isalpha()]
    for _ in range(r.randint(1, 2)):
        if r.random() < 0.7:
            tokens[r.choice(values)] = r.choice(VALUES)
        else:
            tokens[r.choice(words)] = tokens[r.choice(words)]
    data = bytearray("".join(tokens).encode(r.choice(["utf-8"] * 9 + ["utf-16"])))
    if r.random() < 0.15:
        at = r.randrange(len(data))
        data[at : at + r.randint(0, 4)] = r.randbytes(r.randint(0, 2))
    return bytes(data)


def decode_job(data):
    job = Job(load_bytes(data, "job", Path()), {}, Files(), Memo())
    job.config()
    return job.renders(job.frames.order[-1])


def outcomes(read, inputs):
    """How many are accepted."""
    accepted = 0
    for data in inputs:
        try:
            read(data)
            accepted += 1
        except JobError as error:
            assert str(error), data
    return accepted


@pytest.mark.parametrize("seed", range(3))
def test_jobs(tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    assert decode_job(JOB.encode())
    r = random.Random(seed)
    assert 0 < outcomes(decode_job, (mutated(r, JOB) for _ in range(500))) < 250


@pytest.mark.parametrize(("extension", "text"), [("cube", CUBE), ("cc", CDL)])
def test_luts(cpu, extension, text):
    def load(data):
        (path := cpu.path(extension)).write_bytes(data)
        return lut_steps(path, LutOptions(None, True, False), Files())

    assert load(text.encode())
    r = random.Random(0)
    assert 0 < outcomes(load, (mutated(r, text) for _ in range(300))) < 300
