"""The schema, judged by taplo and by the decoder; `ops`; and the manual's tables."""

import json
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
from tensor_render.pipeline.reference.entries import all_entries
from tensor_render.pipeline.reference.json_schema import schema_text

from ..run.support import invoke
from .pages import DOCS, REQUEST, rewritten

ROOT = DOCS.parent
CANVAS = 'viewport.size = [8, 8]\noutput.path = "a.png"\nvars.n = 2\n'
GOOD = [
    'layer = { fill = "Solid", anchor = "Top_Left", opacity = "{n / 4}", name = 7 }',
    'layer = { preset = "clouds", seed = 3, ops = "aces", frames = [0, "2-"] }',
    'layer = { fill = "noise", at = [{ keys = [[0, 1], [9, "5%"]] }, 2], radius = [1, 2, 3, 4] }',
    'layer = { fill = "solid", mask = { fill = "gradient", type = "radial", invert = true } }',
    'layer = { fill = "@a", mask = { picture = "@a", channel = "R" } }\npicture.a.fill = "none"',
    'layer = { fill = "group", layers = { fill = "solid", ops = { op = "hue", degrees = 9 } } }',
]
# Each by the key whose value taplo must mark.
BAD = {
    "colr": 'layer = { fill = "solid", colr = "red" }',
    "octaves": 'layer = { fill = "solid", octaves = 2 }',
    "color": 'layer = { fill = "@a", color = "red" }\npicture.a.fill = "none"',
    "sigam": '[[layer]]\nfill = "none"\nops = ["aces", { op = "sharpen", sigam = 2 }]',
    "invret": 'layer = { fill = "none", mask = { fill = "noise", invret = true } }',
    "sed": '[[layer]]\nfill = "group"\n[[layer.layers]]\nfill = "noise"\nsed = 1',
    "esae": 'layer = { fill = "none", opacity = { keys = [[0, 1]], esae = "ease" } }',
    "fsp": 'fsp = 25\nlayer.fill = "none"',
    "op": 'layer = { fill = "none", ops = [{ op = "blurr" }] }',
    "type": 'layer = { fill = "noise", type = "perlim" }',
    "opacity": 'layer = { fill = "none", opacity = 1.5 }',
}


def taplo(*args):
    line = [Path(sysconfig.get_path("scripts"), "taplo"), "check", "--no-auto-config", *args]
    return subprocess.run(line, capture_output=True, text=True, encoding="utf-8", check=False)


def pointed_at(said):
    """For each file, the keys under whose values taplo has drawn its marks."""
    found = {}
    marks = re.findall(r"┌─ (.*?):\d+:\d+\n.*\n *\d+ │ (.*)\n +│ ( *)\^", said)
    for path, line, before in marks:
        found.setdefault(Path(path).name, set()).add(line[: len(before)].split()[-2])
    return found


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    (path := tmp_path_factory.mktemp("schema") / "job.json").write_text(schema_text())
    return path.as_uri()


def test_taplo_accepts_the_samples_and_the_manuals_jobs(schema, tmp_path):
    jobs = [*ROOT.glob("samples/**/*.toml"), *ROOT.glob("presets/starters/*")]
    jobs += DOCS.rglob("*.toml")
    for page in [ROOT / "README.md", *DOCS.glob("*.md")]:
        for i, block in enumerate(re.findall(r"```toml\n(.*?)```", page.read_text("utf-8"), re.S)):
            if block.startswith("[") and "[[layer]]" in block:
                jobs.append(tmp_path / f"{page.stem}{i}.toml")
                jobs[-1].write_text(block, "utf-8")
    done = taplo("--schema", schema, *jobs)
    assert done.returncode == 0 and f"total={len(jobs)} " in done.stderr, done.stderr


def test_taplo_and_the_decoder_agree_and_taplo_points_at_the_mistake(schema, tmp_path):
    texts = {f"good{i}.toml": text for i, text in enumerate(GOOD)}
    texts |= {f"bad{i}.toml": text for i, text in enumerate(BAD.values())}
    for name, text in texts.items():
        (tmp_path / name).write_text(CANVAS + text)
        invoke("export", tmp_path / name, code=0 if name.startswith("good") else 2)
    said = taplo("--schema", schema, *(tmp_path / name for name in texts)).stderr
    assert said.count("invalid file") == len(BAD), said
    assert pointed_at(said) == {f"bad{i}.toml": {word} for i, word in enumerate(BAD)}, said


def test_init_leads_taplo_to_the_schema_and_overwrites_none(tmp_path):
    job, schema = tmp_path / "shots/job.toml", tmp_path / "shots/tensor-render.schema.json"
    invoke("init", job)
    assert schema.read_text() == invoke("schema").stdout
    assert taplo(job).returncode == 0
    job.write_text(job.read_text().replace("dither", "dihter"))
    assert pointed_at(taplo(job).stderr) == {"job.toml": {"dihter"}}
    schema.write_text("{}")
    invoke("init", job.with_name("other.toml"))
    assert schema.read_text() == "{}"


def test_ops_lists_all_and_shows_one():
    listing = invoke("ops").stdout
    assert all(f"\n  {entry.name} " in listing for entry in all_entries())
    page = " ".join(invoke("ops", "Contrast").stdout.split())
    assert "amount number from 0 to 64; required" in page
    assert "pivot number above 0; default 0.18 The value that stays." in page
    entries = json.loads(invoke("ops", "shader", "--json").stdout)
    assert [entry["kind"] for entry in entries] == ["op", "fill"]
    assert "did you mean blur?" in invoke("ops", "blurr", code=2).stderr


def test_the_manuals_tables_are_current():
    stale = [page.name for page in DOCS.glob("*.md") if rewritten(page) != page.read_text("utf-8")]
    assert not stale, "run: python -m tests.reference.pages"


def test_each_key_has_help_and_each_op_and_fill_a_place_in_the_manual():
    entries = all_entries()
    assert not [(entry.name, key.name) for entry in entries for key in entry.keys if not key.help]
    manual = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))
    placed = {(kind, name) for _, kind, names in REQUEST.findall(manual) for name in names.split()}
    assert not {(entry.kind, entry.name) for entry in entries if entry.kind != "table"} - placed
