"""Programs that have no Python in them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tensor_render import Renderer
from tensor_render.backends import selection
from tensor_render.backends.errors import Unavailable

from ..color.reference import TOLERANCE
from ..conftest import device_for
from ..support import assert_close, random_picture
from ..test_docs import blocks
from .support import ACES, COLORS, OPAQUE, PLATE, aces_view, applied, built, compiled, run

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the program uses POSIX threads")

BUILDS = {"c": ("cc", "look.o"), "cuda": ("nvcc", "--fmad=false", "look.cu")}
VIGNETTE = f"""
frames = "1-3"
[viewport]
size = [70, 21]
{PLATE}
[[layer]]
fill = "gradient"
stops = ["#000", "#fff"]
blend = "multiply"
[[output]]
[[output.ops]]
op = "exposure"
stops = "{{frame}}"
[[output.ops]]
op = "shader"
code = "fn main(color: vec4f, uv: vec2f) -> vec4f {{ return color * (1.0 - 0.5 * uv.y); }}"
"""


def program_for(folder, job, kind, *flags):
    if kind == "cuda":
        device_for("cuda")
    compiled(folder, job, kind, *flags)
    return built(folder, *BUILDS[kind])


@pytest.mark.parametrize("kind", BUILDS)
def test_the_aces_view_from_several_threads_and_the_codes_of_bad_calls(tmp_path, kind):
    program = program_for(tmp_path, ACES, kind)
    found = applied(program, OPAQUE, threads=7)
    assert_close(found[..., :3], aces_view(COLORS), TOLERANCE)
    assert (found[..., 3] == 1).all()
    assert np.array_equal(applied(program, OPAQUE[:1, :1]), found[:1, :1])

    lines = subprocess.check_output([program], text=True).splitlines()
    assert dict(line.split("=") for line in lines) == {
        "no place for a context": "2",
        "no context": "2",
        "made-up context": "2",
        "no input": "2",
        "no output": "2",
        "no pixels": "0",
        "too large": "4",
        "overlap": "4",
        "destroy": "0",
        "create again": "0",
        "destroyed context": "2",
        "destroy twice": "2",
        "too many contexts": "3",
    }


@pytest.mark.parametrize("kind", BUILDS)
def test_work_that_depends_on_place_gives_what_the_batch_gives_and_takes_one_size(tmp_path, kind):
    program = program_for(tmp_path, VIGNETTE, kind, "--frame", 2)
    pixels = random_picture(70, 21, 4)
    with Renderer(backend="cpu") as renderer:
        expected = renderer.prepare(tmp_path / "look.toml").array(2, {"plate": pixels})
    assert_close(applied(program, pixels), expected, 1e-6)
    assert run(program, pixels[:20]).returncode == 4


def test_with_no_gpu_the_cuda_source_links_and_says_that_it_could_not_start(tmp_path):
    with pytest.raises(Unavailable):
        selection.open_device("cuda", print)
        pytest.skip("there is a GPU")
    compiled(tmp_path, PLATE + 'ops = [{ op = "convert", to = "ACEScct" }]', "cuda")
    assert run(built(tmp_path, *BUILDS["cuda"]), OPAQUE).returncode == 1


def test_the_recipe(tmp_path):
    (tmp_path / "look.toml").write_text(*blocks("compile.md", "toml"))
    (tmp_path / "main.c").write_text(blocks("compile.md", "c")[0])
    (script,) = blocks("compile.md", "sh")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    printed = subprocess.check_output(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, text=True
    )
    grey = aces_view(np.full((1, 1, 3), 0.18))[0, 0, 0]
    assert printed.split()[-1] == script.split()[-1] == f"{grey:.3f}"
