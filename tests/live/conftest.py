"""A preview, and a browser that shows it."""

import pytest

from .browser import Tab, chromium, previewing
from .support import save

SOLID = """viewport.size = [8, 8]
output.path = "out/a.png"
[layer]
fill = "solid"
color = "{}"
"""


@pytest.fixture(scope="module")
def preview(tmp_path_factory):
    """One process for all, whose job each test replaces."""
    folder = tmp_path_factory.mktemp("previewed")
    save(folder / "job.toml", SOLID.format("#000"))
    with previewing(folder, "job.toml") as (command, address):
        yield command, address, folder


@pytest.fixture(scope="module")
def driver():
    with chromium() as started:
        yield started


@pytest.fixture
def tab(driver, preview):
    yield Tab(driver, *preview[:2])
    assert driver.get_log("browser") == []


@pytest.fixture
def job(preview):
    return preview[2] / "job.toml"
