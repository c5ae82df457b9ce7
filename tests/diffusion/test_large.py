"""Windows, tiles, wrapping and enlargement."""

import uuid

import numpy as np
import pytest
from tensor_render.pipeline.diffusion import layout

from .reference import codes_apart, decoded, drawn, pipeline_in


@pytest.mark.parametrize("wraps", [False, True])
@pytest.mark.parametrize(("side", "length"), [(64, 64), (65, 64), (480, 64), (43, 40), (5, 1)])
def test_windows_share_out_every_pixel(side, length, wraps):
    indices, weights = layout.window_spans(side, length, wraps)
    assert np.bincount(indices.ravel(), weights.ravel()) == pytest.approx(np.ones(side))
    crosses = (np.diff(indices) < 0).any()
    assert crosses == (wraps and length > 1)


@pytest.mark.parametrize("wraps", [False, True])
@pytest.mark.parametrize("side", [3, 64, 101, 129, 480])
def test_tiles_keep_every_pixel_once_and_away_from_cut_edges(side, wraps):
    tiles = layout.tiles_along(side, 18, wraps)
    kept = [i for tile in tiles for i in tile.indices[tile.skip :][: tile.length]]
    assert kept == list(range(side))
    for indices, skip, _, length in tiles:
        assert skip >= 18 or (not wraps and indices[0] == 0)
        assert len(indices) - skip - length >= 18 or (not wraps and indices[-1] == side - 1)


@pytest.mark.parametrize(
    ("size", "scale", "made"),
    [
        ((200, 100), 1, "50x26"),
        ((400, 200), 2, "50x26"),
        ((128, 32), 1, "32x8"),
        ((64, 16), 1, None),
    ],
)
def test_the_default_latent(fills, size, scale, made):
    fills.still(size=size, viewport={"scale": scale}, steps=1)
    assert fills.noticed(f"from {made} to") if made else not fills.noticed("enlarged")


def test_the_picture_is_cut_rather_than_stretched(fills):
    assert codes_apart(fills.still(size=(16, 8), latent=[8, 8]), fills.still()[4:12]) < 0.001


def test_tiles_join_exactly(fills, monkeypatch):
    """When the survey is the whole latent, tiles must equal diffusers' decoding in one piece."""
    from tensor_render.pipeline.diffusion.network import autoencoding

    monkeypatch.setattr(layout, "TILE", 8)
    monkeypatch.setattr(autoencoding, "decodes_whole", lambda *_: False)
    pipeline = pipeline_in(fills.model("sd"))
    expected = drawn(pipeline, prompt="a red fox", width=96, height=80)
    assert codes_apart(fills.still(size=(96, 80), latent=[48, 40]), expected) < 0.05


def test_a_starting_picture_is_encoded_in_tiles_that_join(fills, monkeypatch):
    from tensor_render.pipeline.diffusion.network import autoencoding

    from ..support import random_picture, write_image

    path = write_image(fills.folder / "init.exr", random_picture(96, 80))
    keys = {"size": (96, 80), "latent": [48, 40], "init": path, "options": {"fresh": True}}
    whole = fills.still(**keys, strength=0.4)
    monkeypatch.setattr(layout, "TILE", 8)
    monkeypatch.setattr(autoencoding, "decodes_whole", lambda *_: False)
    assert codes_apart(fills.still(**keys, strength=0.4), whole) < 0.05


def test_tiles_keep_their_colours_across_a_picture_that_changes(fills):
    import torch
    from tensor_render.pipeline.diffusion.network.local import SurveyPass, TilePass, layers_of

    pipeline = pipeline_in(fills.model("sd"))
    torch.manual_seed(0)
    latent = (torch.randn(1, 4, 24, 384) + torch.linspace(-2, 2, 384)) * 0.18
    source, layers = latent / pipeline.vae.config.scaling_factor, layers_of(pipeline.vae, True)
    with torch.no_grad():
        findings = SurveyPass(layers)(source[..., layout.survey_indices(384)])
        (left,) = TilePass(layers)(source[..., :96], *findings)
    left = (left[0] / 2 + 0.5).clamp(0, 1).permute(1, 2, 0).numpy() * 255
    whole, alone = decoded(pipeline, latent), decoded(pipeline, latent[..., :96])
    ours, naive = (
        np.abs((tile[:, :128] - whole[:, :128]).mean((0, 1))).max() for tile in (left, alone)
    )
    # A survey is a sample, so it leaves a small offset, which all tiles share.
    assert naive > 5 * ours


def test_windows_blend_the_networks_predictions(fills):
    import diffusers
    import torch

    pipeline = diffusers.DDIMPipeline.from_pretrained(fills.model("pixel"))
    pipeline.scheduler.set_timesteps(3)
    image = torch.randn(1, 3, 16, 46, generator=torch.Generator().manual_seed(5))
    fade = torch.sin(torch.pi * (torch.arange(16) + 0.5) / 16) ** 2
    for time in pipeline.scheduler.timesteps:
        total, weight = torch.zeros_like(image), torch.zeros(46)
        for x in (0, 10, 20, 30):
            with torch.no_grad():
                total[..., x : x + 16] += fade * pipeline.unet(image[..., x : x + 16], time).sample
            weight[x : x + 16] += fade
        image = pipeline.scheduler.step(total / weight, time, image).prev_sample
    expected = (image[0] / 2 + 0.5).clamp(0, 1).permute(1, 2, 0).numpy() * 255
    assert codes_apart(fills.still("pixel", (46, 16), latent=[46, 16]), expected) < 0.5


def test_a_wrapped_latent_decodes_as_if_it_were_repeated(fills):
    import msgspec
    import torch
    from tensor_render.pipeline.base.store import Store, StoreKey
    from tensor_render.pipeline.diffusion.results import CachedResult

    found = fills.still(size=(32, 16), latent=[16, 8], viewport={"wrap": "x"})
    (path,) = (fills.cache / "diffusion").glob("*.latent")
    key = StoreKey("latent", uuid.UUID(path.stem))
    entry = msgspec.msgpack.decode(Store(fills.cache).read(key), type=CachedResult)
    latent = torch.tensor(entry.array)[None]
    pipeline = pipeline_in(fills.model("sd"))
    repeated = decoded(pipeline, latent.repeat(1, 1, 1, 9))[:, 128:160]
    seam = [0, 1, -2, -1]
    error, cut = (np.abs(p - repeated)[:, seam].mean() for p in (found, decoded(pipeline, latent)))
    assert error < 2 and cut > 5 * error


def test_stretching_a_wrapped_picture_is_reported(fills):
    fills.still(size=(16, 8), viewport={"wrap": "y"}, latent=[8, 8], steps=1)
    assert fills.noticed("stretched from 16x16 to 16x8")


def test_a_fill_can_be_a_mask(fills):
    job = fills.job()
    job["layer"] = {"fill": "solid", "color": "#fff", "mask": job["layer"]}
    fills.run(job)
    (path,) = fills.out.glob("*.npy")
    alpha = np.load(path)[0, ..., 3] * 255
    assert codes_apart(alpha, fills.still() @ np.array([0.2126, 0.7152, 0.0722])) < 0.5
