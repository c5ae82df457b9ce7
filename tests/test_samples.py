"""Every sample renders, and shows what it is meant to."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from tensor_render.pipeline import api

from .support import read_image

SAMPLES = Path(__file__).parent.parent / "samples"


@pytest.fixture
def render(tmp_path, backend):
    folder = shutil.copytree(SAMPLES, tmp_path / "samples", ignore=shutil.ignore_patterns("out"))

    def render(name, **options):
        """The files by their path under out/, without the extension."""
        report = api.render(folder / f"{name}.toml", backend=backend, **options)
        assert not report.notices
        paths = (Path(output.path) for output in report.outputs)
        return {
            path.relative_to(folder / "out").with_suffix("").as_posix(): read_image(path)[0] * 1.0
            for path in paths
        }

    return render


def test_aurora(render):
    picture = render("aurora")["aurora"]
    assert picture.shape == (1080, 1920, 3)
    assert (picture[:700, :, 1] > picture[:700, :, 0] + 80).mean() > 0.03
    assert np.median(picture[-1]) < 16


def test_wall(render):
    files = render(
        "wall", frames="0,1,299", variables={"size": [1536, 216], "processor": [384, 216]}
    )
    last, first, second = (
        np.hstack([files[f"wall/{col}/wall.{frame:04}"] for col in range(4)])
        for frame in (299, 0, 1)
    )
    assert files["wall/preview.0000"].shape == (270, 1920, 3)
    steps = np.abs(first - np.roll(first, 1, 1)).mean((0, 2))
    assert steps[0] < 1.2 * steps[1:].max()
    assert np.abs(first - last).mean() == pytest.approx(np.abs(second - first).mean(), rel=0.1)
    assert first.std() > 40


def test_dailies(render):
    assert render("plates", frames="1001")["plates/sh010.1001"].max() > 30
    picture = render("dailies")["dailies/sh010.1001"]
    assert picture.shape == (1080, 1920, 3)
    assert picture[:138, 500:1400].max() == 0
    assert picture[950:, :300].max() == picture[950:, -300:].max() == 255
    assert picture[140:500].mean() > 80


def test_button(render):
    files = render("button")
    assert [file.shape[1] for file in files.values()] == [280, 420, 560, 840, 1120]
    small, large = files["button/desktop"], files["button/tv"]
    assert (small[0, 0, 3], small[56, 40, 3]) == (0, 255)
    assert np.abs(large.reshape(112, 4, 280, 4, 4).mean((1, 3)) - small)[..., 3].mean() < 1


def test_julia(render):
    picture = render("julia")["julia"]
    assert picture.std() > 40
    assert np.abs(picture - picture[::-1, ::-1]).mean() < 2
