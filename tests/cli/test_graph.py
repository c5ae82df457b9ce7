"""The graph that `plan` shows and draws."""

import html
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from tensor_render.pipeline import api
from tensor_render.pipeline.run.drawing import drawing_for

from ..support import command, random_picture, write_image

JOB = """
[picture.plate]
fill = "image"
path = "plate.exr"

[picture.spot]
fill = "gradient"

[picture.unused]
fill = "noise"

[[layer]]
fill = "@plate"
ops = [{ op = "exposure", stops = 1, mask = "@spot" }, { op = "blur", sigma = 2 }]

[[output]]
path = "out.png"
"""
ODD_TEXT = [
    'a"]; x -> y [label="\\N\\',
    "<b>&amp;</b> #35; `x` $$x$$ %%{init}%% ```",
    "_a_ *b* fa:fa-car direction TB",
    "1. 日本 é [a](b)",
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENSOR_RENDER_BACKEND", "cpu")
    write_image("plate.exr", random_picture(16, 8))
    (tmp_path / "job.toml").write_text(JOB)
    return tmp_path


def graph(*layers, **job):
    job = {"viewport": {"size": [32, 32]}, "layer": layers, "output": {"path": "o.png"}} | job
    return api.plan(job)["graph"]


def test_it_has_what_the_job_says_and_where_that_runs(folder):
    plan = api.plan("job.toml")
    fields = "name", "key", "pictures", "files", "inputs", "kernels", "stored"
    assert [[item[field] for field in fields] for item in plan["graph"]] == [
        ["image", "picture.plate", ["plate"], ["plate.exr"], [], [], True],
        ["gradient", "picture.spot", [], [], [], [1], False],
        ["layer", "picture.spot", ["spot"], [], [2], [1], True],
        ["exposure", "layer[1].ops[1]", [], [], [1, 3], [2], True],
        ["blur", "layer[1].ops[2]", [], [], [4], [3, 4], False],
        ["output", "output[1]", [], ["out.png"], [5], [4], False],
    ]
    assert "exposure" in plan["launches"][1] and "blur y" in plan["launches"][3]


def test_groups_and_what_lies_below_are_composites(folder):
    group = {"fill": "group", "layers": [{"fill": "noise"}, {"fill": "gradient", "blend": "add"}]}
    below = {"fill": "@below", "ops": [{"op": "invert"}], "opacity": 0.5}
    items = {item["id"]: item for item in graph(group, below)}

    def under(item):
        return {item["name"]}.union(*(under(items[input]) for input in item["inputs"]))

    (invert,) = (item for item in items.values() if item["name"] == "invert")
    assert under(invert) >= {"noise", "gradient", "layer, add", "composite"}
    assert under(items[len(items)]) == {item["name"] for item in items.values()}


def test_a_merged_transform_keeps_its_place_and_has_no_kernel(folder):
    turn = {"op": "transform", "rotate": 10}
    items = graph({"fill": "noise", "ops": [turn, turn]})
    noise, first, second = items[:3]
    assert (first["inputs"], second["inputs"]) == ([noise["id"]], [first["id"]])
    assert noise["stored"] and second["kernels"] and not first["kernels"]


def test_a_costly_picture_is_computed_once_for_its_shadow_and_itself(folder):
    items = graph({"fill": "noise", "size": [9, 9], "radius": 3, "ops": [{"op": "shadow"}]})
    assert items[0]["name"] == "noise" and len(items[0]["kernels"]) == 1


def test_the_command_shows_it_and_draws_it(folder):
    shown = command("plan", "job.toml", "--graph", "docs/job.md")
    assert re.search(r"5 +blur +layer\[1\]\.ops\[2\] +4 +kernels 3-4\n", shown.stdout)
    text = (folder / "docs" / "job.md").read_text("utf-8")
    assert text.startswith("```mermaid\nflowchart TD\n") and text.endswith("\n```\n")
    assert re.findall(r"n(\d) --> n(\d)", text) == list(zip("21345", "34456", strict=True))
    assert re.search(r'"kernel 4"\]\n +n5.*\n +n6.*\n +end', text)
    as_json = command("plan", "job.toml", "--graph", "job.gv", "--json")
    assert len(json.loads(as_json.stdout)["graph"]) == 6
    assert (folder / "job.gv").read_text("utf-8").startswith("digraph")
    assert not (folder / "out.png").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [("job.png", "must end in .dot or .gv"), ("link.dot", "is one of the job's inputs")],
)
def test_a_file_that_it_must_not_write_is_refused(folder, name, message):
    (folder / "link.dot").hardlink_to("job.toml")
    shutil.copy("job.toml", "job.png")
    result = command("plan", "link.dot", "--graph", name)
    assert result.returncode == 2 and f"--graph: {name} {message}" in result.stderr
    assert (folder / name).read_text() == JOB


def oddly_named():
    names = (name.replace("{", "{{").replace("}", "}}") for name in ODD_TEXT)
    return graph(*({"fill": "solid", "name": name, "opacity": 0.5} for name in names))


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_shows_names_as_they_are(folder):
    text = drawing_for("a.dot")(items := oddly_named())
    svg = subprocess.run(["dot", "-Tsvg"], input=text.encode(), capture_output=True, check=True)
    tree = ElementTree.fromstring(svg.stdout)
    assert {f"@{name}" for name in ODD_TEXT} <= {e.text for e in tree.findall(".//{*}text")}
    assert len(tree.findall(".//{*}g[@class='node']")) == len(items)


def test_mermaid_gets_the_marks_in_names_as_entities(folder):
    labels = re.findall(r'n\d+\W+"(.*?)(?:<br>.*)?"\W+\n', drawing_for("a.mmd")(oddly_named()))
    for label in labels:
        assert re.fullmatch(r"(#\d+;|[^\W_]|[-.,@ \[\]])*", label) and "direction " not in label
    shown = {html.unescape(label.replace("#", "&#")) for label in labels}
    assert {f"@{name}" for name in ODD_TEXT} <= shown
