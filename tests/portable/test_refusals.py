"""What is not a function of each pixel is refused by name, and nothing is written."""

from pathlib import Path

import pytest

from ..run.support import invoke
from ..support import random_picture, write_image
from .support import PLATE

SHADER = 'ops = [{{ op = "shader", code = "fn main({}) -> vec4f {{ return {}; }}" }}]'
BOX = '[[layer]]\nfill = "solid"\ncolor = "#f008"\n'
SIZE = "[viewport]\nsize = [8, 8]\n"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("kind", "job", "said"),
    [
        ("c", PLATE + 'ops = ["aces", { op = "blur", sigma = 2 }]', "blur cannot be compiled"),
        ("c", PLATE + 'ops = [{ op = "flip", axis = "x" }]', "flip cannot be compiled"),
        ("cuda", PLATE + '[[output]]\nops = [{ op = "resize", scale = 0.5 }]', "resize cannot"),
        ("wgsl", PLATE + 'ops = [{ op = "text", text = "a" }]', "text cannot be compiled"),
        ("c", PLATE + '[[layer]]\nfill = "image"\npath = "a.exr"', "image cannot be compiled"),
        ("c", PLATE + PLATE.replace("plate", "other"), "is a second array"),
        ("c", SIZE + '[[layer]]\nfill = "solid"\ncolor = "#f00"', "it shows no array"),
        ("c", PLATE + SHADER.format("picture: Picture", "load(picture, vec2i(0))"), "other pixels"),
        ("c", PLATE + SHADER.format("uv: vec2f", "uv.xyxy"), "add a [viewport]"),
        ("c", PLATE + SHADER.format("color: vec4f, size: vec2f", "color * size.x"), "[viewport]"),
        ("c", PLATE + BOX + "size = [900, 500]", "add a [viewport]"),
        ("c", PLATE + BOX + "size = [9, 9]\nat = [900, 500]", "layer[2]"),
        ("c", PLATE + '[[output]]\nops = [{ op = "resize", width = 64 }]', "resize cannot"),
        ("cube", SIZE + PLATE + SHADER.format("uv: vec2f", "uv.xyxy"), "knows only colours"),
        ("cube", PLATE + "opacity = 0.5", "changes alpha"),
        ("cube", PLATE + SHADER.format("color: vec4f", "vec4f(1 / color.rgb, 1)"), "finite"),
    ],
)
def test_refusal(kind, job, said):
    write_image("a.exr", random_picture(8, 8))
    Path("look.toml").write_text(job)
    done = invoke("compile", "look.toml", "--emit", kind, "--cube-size", 2, "-o", "out", code=2)
    assert said in " ".join(done.stderr.split()), done.stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("op", "kind", "text"),
    [
        ("shader", "wgsl", "fn main(color: vec4f) -> vec4f { return color; }"),
        ("lut", "cube", "LUT_1D_SIZE 2\n0 0 0\n0.5 1 1\n"),
    ],
)
def test_an_input_of_the_job_is_not_overwritten(op, kind, text):
    Path(f"look.{kind}").write_text(text)
    Path("look.toml").write_text(
        PLATE + f'ops = [{{ op = "{op}", path = "look.{kind}", space = "working" }}]'
    )
    done = invoke("compile", "look.toml", "--emit", kind, "--cube-size", 2, code=2)
    assert "one of the job's inputs" in done.stderr
    assert Path(f"look.{kind}").read_text() == text


@pytest.mark.parametrize(
    "rest",
    [
        '[[output]]\n[[output]]\nops = [{ op = "lut", path = "look1.cube", space = "working" }]',
        'ops = [{ op = "lut", path = "look{frame}.cube", space = "working" }]',
    ],
)
def test_nor_is_an_input_of_another_output_or_frame(rest):
    for frame in (0, 1):
        Path(f"look{frame}.cube").write_text(text := "LUT_1D_SIZE 2\n0 0 0\n0.5 1 1\n")
    Path("look1.toml").write_text(f'frames = "0-1"\n{PLATE}{rest}')
    done = invoke("compile", "look1.toml", "--emit", "cube", "--cube-size", 2, code=2)
    assert "one of the job's inputs" in done.stderr
    assert Path("look1.cube").read_text() == text
