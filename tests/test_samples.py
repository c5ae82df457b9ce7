"""Every sample renders, and shows what it is meant to."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import binary_closing, label, map_coordinates
from tensor_render.pipeline import api

from .images.movies import decoded, probe
from .images.planes import read_parts, stacked
from .run.support import invoke
from .support import assert_close, read_image

SAMPLES = Path(__file__).parent.parent / "samples"


def pixels_of(path):
    """A movie's are by frame."""
    if path.suffix != ".mov":
        return read_image(path)[0] * 1.0
    video = probe(path)["video"]
    return decoded(path, (video["width"], video["height"])) * 1.0


@pytest.fixture
def render(tmp_path, backend):
    folder = shutil.copytree(SAMPLES, tmp_path / "samples", ignore=shutil.ignore_patterns("out"))

    def render(name, **options):
        """The files by their path under out/, without the extension."""
        report = api.render(folder / f"{name}.toml", backend=backend, **options)
        assert not report.notices
        paths = (Path(output.path) for output in report.outputs)
        return {
            path.relative_to(folder / "out").with_suffix("").as_posix(): pixels_of(path)
            for path in paths
        }

    return render


def test_aurora(render):
    picture = render("aurora")["aurora"]
    assert picture.shape == (1080, 1920, 3)
    assert (picture[:700, :, 1] > picture[:700, :, 0] + 80).mean() > 0.03
    assert (picture[:700, :, 0] > picture[:700, :, 1] + 20).mean() > 0.005
    # The lake, below row 821, is a darker mirror of what stands above it.
    above, below = picture[821 - 250 : 821 : 5, :, 1], picture[821 + 200 : 821 : -4, :, 1]
    assert np.corrcoef(above.ravel(), below.ravel())[0, 1] > 0.6 and below.mean() < above.mean()


def test_wall(render, tmp_path):
    files = render(
        "wall", frames="0,1,299", variables={"size": [1536, 216], "processor": [384, 216]}
    )
    first, second, last = np.concatenate([files[f"wall/processor-{col}"] for col in range(4)], 2)
    assert probe(tmp_path / "samples/out/wall/processor-3.mov")["video"]["codec_name"] == "hap"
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


def test_slap_comp_equals_numpy(render, tmp_path):
    inputs = render("passes", variables={"size": [320, 134]})
    render("slap-comp")
    cg, found = (
        {name: channels for name, (channels, _) in read_parts(tmp_path / path).items()}
        for path in ("samples/out/passes/cg.exr", "samples/out/slap-comp.exr")
    )
    beauty, key, rim, sky = (
        stacked(cg[name], "RGB").astype(float) for name in ("beauty", "key", "rim", "sky")
    )
    assert_close(key + rim + sky, beauty, 1e-3)
    alpha, depth = stacked(cg["beauty"], "A").astype(float), cg["depth"]["Z"]
    ranks = stacked(cg["crypto"], [f"CryptoObject00.{name}" for name in "RGBA"])
    # The hash of "hero". Where it only touches another sphere, it is the second rank.
    covered = (ranks.view("u4")[..., ::2] == 0x82CE30B4) * ranks[..., 1::2].astype(float)
    assert covered.any((0, 1)).all()
    hero, fog = covered.sum(2, keepdims=True), np.clip((depth[..., None] - 10.0) / 40, 0, 1)
    color = (0.7 * key + 2 * rim + sky) * (1 - fog) + fog * alpha * [0.3, 0.16, 0.22]
    color *= 1 - hero + hero * [1.8, 0.5, 0.2]

    lens, (height, width) = inputs["passes/lens"].astype(float), depth.shape
    places = (1 - lens[..., 1]) * height - 0.5, lens[..., 0] * width - 0.5

    def distorted(pixels, order=1):
        planes = np.moveaxis(np.atleast_3d(pixels), 2, 0)
        return np.dstack([map_coordinates(plane, places, order=order) for plane in planes])

    element = distorted(np.dstack([color, alpha])) * (1 - inputs["passes/mountains"] / 255)
    comp = element[..., :3] + inputs["passes/plate"] * (1 - element[..., 3:])
    assert [*found] == ["comp", "element", "hero", "depth"]
    # Half a step between halves is 4.9e-4.
    assert_close(stacked(found["comp"], "RGB"), comp, 6e-4)
    assert_close(stacked(found["element"], "RGBA"), element, 6e-4)
    assert_close(stacked(found["hero"], "A"), distorted(hero), 6e-4)
    is_tie = (np.abs(np.array(places) % 1 - 0.5) < 1e-3).any(0)
    assert (found["depth"]["Z"] == distorted(depth, 0)[..., 0])[~is_tie].all()
    assert fog.max() > 0.5 and (distorted(alpha) - element[..., 3:]).max() > 0.99


def test_button(render):
    files = render("button")
    assert [file.shape[1] for file in files.values()] == [280, 420, 560, 840, 1120]
    small, large = files["button/desktop"], files["button/tv"]
    assert (small[0, 0, 3], small[56, 40, 3]) == (0, 255)
    # The shadow lies under the button, and follows its round ends.
    assert small[88, 140, 3] > 50 > 10 > small[88, 24, 3] and small[20, 140, 3] < 10
    assert np.abs(large.reshape(112, 4, 280, 4, 4).mean((1, 3)) - small)[..., 3].mean() < 1


def test_julia(render):
    picture = render("julia")["julia"]
    assert picture.std() > 40
    assert np.abs(picture - picture[::-1, ::-1]).mean() < 2


def test_cards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(SAMPLES / "cards", tmp_path / "samples/cards")
    line = (folder / "cards.toml").read_text("utf-8").splitlines()[1].split()
    assert "notice" not in invoke(*line[2:], "--backend", "cpu").stderr
    assert len(list(tmp_path.glob("samples/out/cards/*.png"))) == 12
    for slug, lines in {"linear-light": 2, "dailies": 3, "led-wall": 4}.items():
        cards = [pixels_of(tmp_path / f"samples/out/cards/{slug}@{n}x.png") for n in (1, 2, 3)]
        for n, card in enumerate(cards, 1):
            assert card.shape == (315 * n, 600 * n, 3)
            # The lines end at the same words, or far more would differ.
            assert np.abs(card.reshape(315, n, 600, n, 3).mean((1, 3)) - cards[0]).mean() < 2.5
            # The logo's top is white.
            assert card[38 * n, 52 * n].min() > 220
        inked = (cards[0][74:254, 40:420].min(2) > 200).mean(1) > 0.1
        assert label(binary_closing(inked, np.ones(12)))[1] == lines


def test_drops(render):
    frames = render("drops", frames="0,12", overrides={"viewport.size": [96, 54]})
    first, later = frames["drops.0000"], frames["drops.0012"]
    # The drops move and mirror the blue sky, and the floor in front stays chequered.
    assert np.abs(first - later)[10:40, 30:66].mean() > 8 and first[-3, :, 0].std() > 20
    assert (first[:30, :, 2] > first[:30, :, 0] + 40).mean() > 0.005
