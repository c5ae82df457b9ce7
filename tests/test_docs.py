"""The manual's code is the code that runs."""

import re
import tomllib
from pathlib import Path

import numpy as np

from .support import read_image

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENSOR_RENDER_BACKEND", "cpu")
    names = {}
    for block in blocks("python.md", "python"):
        exec(block, names)
    assert read_image("noise.png")[0].shape == (512, 512, 3)
    # ACES 2.0 shows middle grey at a tenth of the display's white.
    assert np.allclose(names["pixels"], 1.055 * 0.1 ** (1 / 2.4) - 0.055, atol=1e-3)


def test_the_op_that_is_walked_through_is_the_real_one():
    files = (
        "shaders/color.wgsl",
        "pipeline/ops/contrast.py",
        "pipeline/ops/registry.py",
        "tests/color/test_ops.py",
    )
    for block, file in zip(blocks("architecture.md", "[a-z]+"), files, strict=True):
        assert " ".join(block.split()) in " ".join((ROOT / file).read_text("utf-8").split())


def anchors_in(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_link_leads_somewhere_and_the_readme_to_each_page():
    pages, broken, listed = list(ROOT.glob("docs/*.md")), [], set()
    for page in [ROOT / "README.md", *pages]:
        prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_in(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
            if page.name == "README.md":
                listed.add(target)
    assert not broken
    assert not set(pages) - listed


def test_each_environment_variable_is_on_its_page():
    sources = [
        *ROOT.glob("pipeline/**/*.py"),
        *ROOT.glob("backends/**/*.py"),
        *ROOT.glob("cli/*.py"),
    ]
    code = "".join(source.read_text("utf-8") for source in sources)
    listed = re.findall(r"`(TENSOR_RENDER_\w+)", (ROOT / "docs/environment.md").read_text("utf-8"))
    assert set(listed) == set(re.findall(r'"(TENSOR_RENDER_\w+)"', code))


def test_the_extras_in_the_manual_are_those_that_install():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    page = (ROOT / "docs" / "installing.md").read_text("utf-8")
    table = page.partition("| Extra | For |")[2].partition("\n\n")[0]
    first_cells = " ".join(row.split("|")[1] for row in table.strip().splitlines())
    assert set(re.findall("`(.+?)`", first_cells)) == set(project["optional-dependencies"])
