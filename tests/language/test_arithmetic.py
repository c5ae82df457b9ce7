"""Arithmetic in braces, tables of variables, and variables in `include`."""

import math
import random
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from tensor_render.pipeline import api
from tensor_render.pipeline.api import JobError
from tensor_render.pipeline.language.variables import Namespace, Untyped, substitute

from ..support import one_pixel, write_image

VARIABLES = {
    "frame": 1003,
    "cut_in": Untyped("086400"),
    "cut": 10,
    "in": 3,
    "cut-in": 500,
    "Source In": "12",
    "a+b": "whole",
    "gain": 0.1,
    "shot": "sh010",
    "flag": True,
    "colors": {"hover": "#f80", "button": {"radius": 4}},
}
BASE = {"viewport": {"size": [2, 2]}, "layer": {"fill": "solid"}}


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def paths(path, options=None, **job):
    plan = api.plan(BASE | {"output": {"path": path}} | job, backend="cpu", **options or {})
    return [output["path"] for output in plan["outputs"]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{frame - 1001 + cut_in}", 86402),
        ("{frame-1001+cut_in:07}", "0086402"),
        ("1000-{1000 + cut}", "1000-1010"),
        ("{cut-in}", 500),
        ("{cut-in-1}", 499),
        ("{cut - in}", 7),
        ("{in-cut}", -7),
        ("{a+b}", "whole"),
        ("{Source In:04}", "0012"),
        ("{48 / 2:04}", "0024"),
        ("{gain * 30 // 1}", 3),
        ("{gain * 3}", 0.3),
        ("{1 / 3}s {1e-5}%", "0.333333333333s 0.00001%"),
        ("{-7 // 2} {-7 % 3} {2 - -1}", "-4 2 3"),
        ("{round(2.5)} {round(-2.5)} {round(2 / 3, 2)}", "3 -2 0.67"),
        ("{min(3, cut, 2.5)} {max(in, cut)} {abs(-2)} {floor(1.5)} {ceil(1.5)}", "2.5 10 2 1 2"),
        ("{sin(1) * cos(frame)}", math.sin(1) * math.cos(1003)),
        ("{colors.hover}", "#f80"),
        ("{colors.Button.radius * 2}", 8),
        ("{{1 + 1}} {{{1 + 1}}}", "{1 + 1} {2}"),
    ],
)
def test_results(text, expected):
    found = substitute(text, Namespace(VARIABLES))
    assert found == expected and isinstance(found, type(expected))


def test_random_arithmetic_agrees_with_python():
    choose = random.Random(0)

    def expression(depth):
        if depth == 0:
            return f"F({choose.randint(1, 20)})"
        first, second = expression(depth - 1), expression(choose.randrange(depth))
        joined = f"{first} {choose.choice(['+', '-', '*', '/', '//', '%'])} {second}"
        return choose.choice([joined, f"({joined})", f"-{joined}", f"min({first}, {second})"])

    for text in (expression(4) for _ in range(300)):
        ours = "{" + text.replace("F", "") + "}"
        try:
            expected = eval(text, {"F": Fraction})
        except ZeroDivisionError:
            with pytest.raises(JobError, match="divides by 0"):
                substitute(ours, Namespace({}))
        else:
            assert substitute(ours, Namespace({})) == float(expected), ours


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{frmae-1}", "{frmae} is not defined: did you mean frame?"),
        ("{head-in}", "{head-in} is not defined"),
        ("{shot + 1}", "{shot} is 'sh010', which is not a number"),
        ("{flag + 1}", "is True, which is not a number"),
        ("{colors + 1}", "is a list or table"),
        ("{timecode + 1}", "{timecode} is not a number"),
        ("{2 ** 3}", "expected a number or a variable at '* 3'"),
        ("{(1 + 2}", "expected a closing bracket at the end"),
        ("{1 2}", "expected one of + - * / // % at '2'"),
        ('{"a": 1}', "{{ is a plain brace"),
        ("{open(1)}", "there is no function open"),
        ("{min(1)}", "min takes two or more numbers, not 1"),
        ("{round(1, 0.5)}", "round takes 0 to 12 decimals"),
        ("{1 % (cut - 10)}", "divides by 0"),
        ("{1e30 * 1e30}", "beyond 1e38"),
        ("{1 / 2:d}", "cannot format 0.5"),
        ("{colors.hovre}", "colors has no hovre: did you mean hover?"),
        ("{shot.name}", "shot is not a table"),
        ("{" + "(" * 33 + "1" + ")" * 33 + "}", "nest 32 deep"),
        ("{" + "1+" * 500 + "1}", "at most 1000 characters"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(JobError) as error:
        substitute(text, Namespace(VARIABLES))
    assert message in str(error.value)


def test_the_largest_arithmetic_is_taken():
    assert substitute("{" + "(" * 32 + "1" + ")" * 32 + "}", Namespace({})) == 1
    assert substitute("{" + "1+" * 499 + "10}", Namespace({})) == 509


def test_arithmetic_in_frames_and_paths():
    found = paths("{frame - 1000:02}.png", frames="1001-{1000 + n}", vars={"n": 2})
    assert found == ["01.png", "02.png"]
    split = {"path": "{col + 1}-{row * 2 + frame}.png", "split": [1, 2]}
    assert paths("", frames=5, output=split) == ["1-5.png", "2-5.png"]


def test_a_path_that_two_frames_share_is_refused_in_every_shard():
    with pytest.raises(JobError, match="arithmetic must tell all apart"):
        paths("{frame % 5}.png", {"shard": "2/4"}, frames="0-7")


def test_a_path_that_fails_in_a_later_frame_is_refused():
    with pytest.raises(JobError, match=r"output.path: in frame 3, .* divides by 0"):
        paths("{12 / (3 - frame)}.png", frames="0-4")


def test_a_shifted_sequence_sets_frames_holds_gaps_and_is_protected(cpu):
    for number in (86400, 86401, 86403):
        write_image(f"in.{number:06}.exr", one_pixel(number - 86400, 0, 0))
    layer = {"fill": "image", "path": "in.{frame - 1001 + 86400:06}.exr", "missing": "hold"}
    found = cpu.frames(layer, size=[1, 1])
    assert {f: p[0, 0, 0] for f, p in found.items()} == {1001: 0, 1002: 1, 1003: 1, 1004: 3}
    with pytest.raises(JobError, match="one of the job's inputs"):
        paths("in.{frame + 85400:06}.exr", {"frames": "1003"}, layer=layer)
    with pytest.raises(JobError, match="set frames"):
        paths("out.#.exr", layer={"fill": "image", "path": "in.{frame % 2 + 86400:06}.exr"})


def test_each_shot_includes_its_own_files():
    for show, level in (("a", 0.25), ("b", 0.5), ("{odd}", 0.75)):
        Path(f"{show}.toml").write_text(f'vars = {{ level = {level}, look = "grey" }}')
    Path("grey.toml").write_text('layer = { fill = "solid", color = ["{level}", 0, 0] }')
    job = """include = ["{show}.toml", "{look}.toml"]
        vars = { show = "a" }
        viewport = { size = [1, 1] }
        output = { path = "{show}.npy" }"""

    def levels(text, **options):
        report = api.render(text.encode(), backend="cpu", **options)
        return [np.load(output.path).flat[0] for output in report.outputs]

    assert levels(job) == [0.25]
    assert levels(job, each={"show": ["a", "b"]}) == [0.25, 0.5]
    assert levels(job, overrides={"vars.show": "b"}) == [0.5]
    assert levels(job.replace("{show}.toml", "{odd}.toml")) == [0.75]
    with pytest.raises(JobError, match=r"job:1: include: \{shwo\} is not defined: did you mean"):
        levels(job.replace("{show}.toml", "{shwo}.toml"))
