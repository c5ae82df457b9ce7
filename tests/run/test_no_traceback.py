"""Odd names, missing files, closed streams and full disks give an error that names the cause.

`invoke` lets any other exception through, which fails the test.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from tensor_render import JobError, Renderer, RenderError, Report, check, render

from ..support import command_line, read_image, write_image
from .support import invoke
from .test_overwriting import write_colored_job

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs its names and devices")
SOLID = 'viewport.size = [2, 2]\nlayer.fill = "solid"\noutput.path = "a.png"'
LATIN, LONG = os.fsdecode(b"caf\xe9"), "x" * 300


@pytest.fixture(autouse=True)
def files(in_a_folder_of_its_own):
    write_colored_job()
    Path("solid.toml").write_text(SOLID)


@pytest.mark.parametrize("name", ["space.ctf", "inner.cube", "look.cube", "view.cube"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("nonsense")])
def test_a_lut_of_a_config_is_missing_or_damaged(name, damage):
    damage(Path("luts", name))
    with pytest.raises(JobError, match=name):
        render("job.toml")


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("output.path=@.exr", 1),
        ("output.path=@/a.tif", 1),
        ("output.space=@", 2),
        ("color.config=@.ocio", 2),
        ("color.context.SHOT=@", 2),
        ("output.ops[1].name=@", 2),
    ],
)
def test_a_latin1_name_that_a_library_cannot_take(flags, code):
    job = "solid.toml" if "path" in flags else "job.toml"
    message = invoke("run", job, "--set", flags.replace("@", LATIN), code=code).stderr
    assert r"caf\xe9" in message and "is not UTF-8" in message


def test_a_latin1_name_of_a_lut_a_shader_or_a_shot():
    shutil.copy("luts/look.cube", f"{LATIN}.cube")
    Path(f"{LATIN}.wgsl").write_text("fn main(color: vec4f) -> vec4f { return color; }")
    ops = [
        {"op": "lut", "path": "{v}.cube", "space": "working"},
        {"op": "shader", "path": "{v}.wgsl"},
    ]
    report = render("solid.toml", each={"v": [LATIN]}, overrides={"layer.ops": ops}, trace="t")
    assert report.frames == 1 and r"caf\udce9" in Path("t").read_text()


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("run @.toml", 2),
        ("run solid.toml --set output.path=@.png", 1),
        ("run solid.toml --set color.config=@", 2),
        ("run job.toml --set layer.path=@.exr", 2),
        ("run solid.toml --report @", 1),
        ("check solid.toml --golden @ --update", 1),
        ("init @", 1),
    ],
)
def test_a_name_of_300_characters(line, code):
    message = invoke(*line.replace("@", LONG).split(), code=code).stderr
    assert LONG in message and "too long" in message


@pytest.mark.parametrize(
    "line",
    [
        "run ~no-such-user/job.toml",
        "run solid.toml --each a=@~no-such-user/list",
        f"run solid.toml --set layer.color={'[' * 5000}",
        f"run solid.toml --memory {'[' * 5000}",
        f"run solid.toml --set layer.{'9' * 5000}.opacity=1",
        f"run solid.toml --var v={'9' * 5000} --set output.path={{v:04}}.png",
        f"run solid.toml --set layer.color=[0x{'f' * 5000},0,0]",
        "run solid.toml --var v=-1 --set output.path={v:c}.png",
        f"run solid.toml --cluster local:{'9' * 5000}",
    ],
    ids=range(9),
)
def test_other_odd_words(line):
    assert invoke(*line.split(), code=2).stderr.startswith("error: ")


@pytest.mark.parametrize(
    "arguments",
    [
        {"job": None},
        {"job": "a\0b"},
        {"variables": ["a=1"]},
        {"each": {"shot": 5}},
        {"overrides": {1: 2}},
        {"only": None},
        {"shard": (1, 2)},
        {"stdout": True},
        {"cache_dir": 5},
        {"trace": True},
        {"golden": None},
        {"golden": "golden", "tolerance": "0.1"},
    ],
    ids=repr,
)
def test_an_argument_of_the_wrong_type_is_named(arguments):
    function = check if "golden" in arguments else render
    with pytest.raises(JobError, match=list(arguments)[-1]):
        function(**{"job": "solid.toml"} | arguments)


def test_an_argument_of_a_prepared_job_is_named():
    with Renderer() as renderer:
        job = renderer.prepare("solid.toml")
        with pytest.raises(JobError, match="inputs: expected a mapping"):
            job.array(0, np.zeros((2, 2, 3)))
        with pytest.raises(JobError, match="no viewport is called 5"):
            job.array(viewport=5)


def test_one_name_is_not_taken_for_its_letters():
    assert render("solid.toml", overrides={"output.name": "review"}, only="review").frames == 1
    job = {"layer": {"fill": "image", "path": "p.exr"}, "output": {"path": "a.exr"}}
    write_image("p.exr", np.ones((2, 2, 3), np.float32), note="old")
    check(job, "golden", update=True)
    write_image("p.exr", np.ones((2, 2, 3), np.float32), note="new")
    assert not check(job, "golden", ignore="camera*")[0].passed
    assert check(job, "golden", ignore="no*")[0].passed


def test_the_current_folder_has_been_removed(monkeypatch):
    (folder := Path("gone").absolute()).mkdir()
    monkeypatch.chdir(folder)
    folder.rmdir()
    assert "current folder" in invoke("run", "job.toml", code=2).stderr


def in_a_shell(line):
    script = ["sh", "-c", f'exec "$@" {line}', "sh", *command_line()]
    return subprocess.run(script, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("streams", ["2>&-", "2>/dev/full", "<&- >&- 2>&-"])
def test_it_renders_with_nowhere_to_speak(streams):
    assert in_a_shell(f"run solid.toml {streams}").returncode == 0
    assert read_image("a.png")[0].shape[:2] == (2, 2)


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("run missing.toml 2>&-", 2, ""),
        ("run --no-such-flag 2>/dev/full", 2, ""),
        ("run - <&-", 2, "cannot read standard input: it is closed"),
        ("run solid.toml --each a=@- 0>/dev/null", 2, "cannot read standard input: Bad file"),
        ("export solid.toml >&-", 1, "cannot write to standard output: it is closed"),
        ("presets >&-", 1, "cannot write to standard output: it is closed"),
        ("--help >/dev/full", 1, "No space left"),
        ("run --help >/dev/full", 1, "No space left"),
    ],
)
def test_a_closed_or_full_stream(line, code, message):
    done = in_a_shell(line)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr and len(done.stderr.splitlines()) == bool(message)


@contextmanager
def no_room():
    """No file can grow, as on a full disk."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("is_known", [False, True])
@pytest.mark.parametrize(
    "line",
    [
        "run solid.toml --set layer.ops=[{op='lut',path='own.cube',space='working'}]",
        "run solid.toml --stdout png",
        "check solid.toml --golden golden --update",
    ],
)
def test_a_full_temporary_folder(line, is_known, tmp_path, monkeypatch):
    """Python finds the folder by writing to it, so it may find none."""
    Path("own.cube").write_text(f"# {tmp_path}\nLUT_1D_SIZE 2\n0 0 0\n1 1 1\n")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path) if is_known else None)
    with no_room():
        message = invoke(*line.split(), code=1).stderr
    assert ("File too large" if is_known else "set TMPDIR") in message


def test_a_full_cache_disk_is_a_notice():
    job = {"viewport": {"size": [2, 2]}, "layer": {"fill": "solid"}, "output": {"path": "a.png"}}
    report = Report()
    with no_room(), pytest.raises(RenderError, match=r"cannot write a\.png: File too large"):
        render(job, cache_dir="cache", report=report)
    assert "cannot write to the cache" in report.notices[0]
