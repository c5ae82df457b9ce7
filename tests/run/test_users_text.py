"""Text from files, jobs and flags is shown escaped, and passed on unchanged."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from tensor_render import JobError, RenderError, render
from tensor_render.pipeline.base.escapes import escaped

from ..support import write_image
from .support import invoke, needs_program, posix
from .test_overwriting import write_colored_job

# These set a terminal's title, colour what follows, and turn it round.
NASTY = "\x1b]0;x\x07\x9b31m\u202e"
SHOWN = r"\x1b]0;x\x07\x9b31m\u202e"
SOLID = 'viewport.size = [2, 2]\nlayer.fill = "solid"\noutput.path = "out/{v}.png"\nvars.v = "a"'


def shown(*args, code=0):
    done = invoke(*args, code=code, color=True)
    text = done.stdout + done.stderr
    assert not set(text) & set("\x1b\x07\x9b\u202e")
    return text


def test_letters_and_emoji_are_not_escaped():
    text = "Ærø 東京 שלום 👩\u200d🚀\xa0[red]{0}\\"
    assert escaped(text) == text
    assert escaped("a\nb\r\udce9") == r"a\nb\r\xe9"


@pytest.fixture
def plate():
    names = ["R", "G", "B", *(f"{NASTY}\nx.{channel}" for channel in "RGB")]
    write_image("p.exr", np.ones((2, 2, 6), np.float32), names=names, colorInteropID=NASTY)
    Path("job.toml").write_text('layer = { fill = "image", path = "p.exr" }\noutput.path = "a.exr"')


def test_a_channel_or_an_attribute_in_an_error_or_a_notice(plate):
    flags = "run", "job.toml", "--set", "layer.space=linear"
    assert rf"{SHOWN}\nx" in shown(*flags, "--set", "layer.channels=none", code=2)
    assert f"{SHOWN}" in shown(*flags, "--set", "output.space=ACEScg")
    with pytest.raises(JobError) as caught:
        render("job.toml", overrides={"layer.channels": "none"})
    assert SHOWN in str(caught.value)


def test_an_attribute_that_differs_from_its_golden():
    Path("job.toml").write_text('layer = { fill = "image", path = "p.exr" }\noutput.path = "a.exr"')
    write_image("p.exr", np.ones((2, 2, 3), np.float32))
    invoke("check", "job.toml", "--golden", "golden", "--update")
    write_image("p.exr", np.ones((2, 2, 3), np.float32), **{NASTY: "a"})
    assert SHOWN in shown("check", "job.toml", "--golden", "golden", code=1)


def test_a_key_of_a_config():
    write_colored_job()
    with open("config.ocio", "a") as config:
        config.write('"odd\\e[31m": 1\n')
    assert r"odd\x1b[31m" in shown("run", "job.toml")


def test_a_key_of_a_job():
    Path("job.toml").write_text(f"{SOLID}\n{json.dumps(NASTY)} = 1")
    assert SHOWN in shown("run", "job.toml", code=2)


@posix
def test_a_path_in_a_summary_a_table_and_an_error():
    (folder := Path(NASTY)).mkdir()
    (job := folder / "job.toml").write_text(SOLID)
    for command in ("plan", "run"):
        assert f"{SHOWN}/out/a.png" in shown(command, job)
    report = json.loads(shown("run", job, "-q", "--report", "-"))
    assert report["outputs"][0]["path"] == f"{NASTY}/out/a.png"
    assert SHOWN in shown("init", folder / "new.toml")
    assert SHOWN in shown("cache", "--cache-dir", folder)
    assert SHOWN in shown("-C", folder / "none", "presets", code=2)
    with pytest.raises(RenderError) as caught:
        render(job, trace=folder)
    assert SHOWN in str(caught.value)


@pytest.mark.parametrize("line", ["{}", "--{}", "run a --{}", "run a --tile {}", "presets {}"])
def test_a_word_that_the_command_line_does_not_know(line):
    assert "x1b" in shown(*line.format(NASTY[:-1]).split(), code=2)


@posix
@pytest.mark.parametrize("template", ["job.yaml", "job.json"])
def test_a_template_passes_braces_and_emoji_on(template, monkeypatch):
    openjd = needs_program("openjd")
    (folder := Path("reel {{1}} 🎬")).mkdir()
    monkeypatch.chdir(folder)
    Path(job := "🎞 }}.toml").write_text(SOLID)
    value = "a}}b{{Param.Folder}}}{c} 👩\u200d🚀\xa0\u2028"
    invoke("export", job, "--var", f"v={value}", "-o", template)
    for verb in ("check", "run"):
        done = subprocess.run([openjd, verb, template], capture_output=True)
        assert done.returncode == 0, done.stdout
    assert os.listdir("out") == [f"{value}.png"]


@pytest.mark.parametrize(("value", "name"), [("a\x1b", r"\x1b"), ("caf\udce9", r"\xe9")])
def test_a_template_refuses_what_it_cannot_hold(value, name):
    Path("job.toml").write_text(SOLID)
    refusal = shown("export", "job.toml", "--var", f"unused={value}", code=2)
    assert f"cannot hold the character {name}, in --var=unused=" in refusal
