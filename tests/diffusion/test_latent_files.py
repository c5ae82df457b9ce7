"""Latents as an output and an input."""

import shutil

import numpy as np
import pytest
from tensor_render.pipeline import api

from .reference import codes_apart, decoded, drawn, pipeline_in
from .test_guides import HOLE, in_hole


def denoised(fills, *args, output=None, **keys):
    path = fills.folder / "latent.safetensors"
    return fills.job(*args, **keys) | {"output": {"path": path} | (output or {})}, path


def test_one_machine_denoises_and_another_decodes(fills):
    from safetensors.numpy import load_file

    job, path = denoised(fills, latent=[12, 8], ops=[{"op": "exposure", "stops": 1}])
    fills.run(job)
    pipeline = pipeline_in(fills.model("sd"))
    expected = drawn(pipeline, prompt="a red fox", width=24, height=16, output_type="latent")
    assert np.allclose(load_file(path)["latent"], expected, atol=1e-3)
    assert np.array_equal(load_file(path)["latent"][0], fills.cached_latent())
    assert not list(fills.cache.glob("*/*.picture"))
    fills.run(job, resume=True)
    assert fills.report.outputs[0].status == "skipped"

    only_vae = shutil.copytree(fills.model("sd"), fills.folder / "only vae")
    for part in ("unet", "text_encoder"):
        next((only_vae / part).glob("*.safetensors")).unlink()
    keys = {"model": only_vae, "latent": path, "prompt": None, "options": {"fresh": True}}
    found = fills.still(size=(24, 16), **keys)
    assert fills.report.diffusion_runs == 0
    assert np.array_equal(found, fills.still(size=(24, 16), latent=[12, 8]))
    with pytest.raises(api.JobError, match=r"is a latent of Stable Diffusion 1\.x .* is SDXL"):
        fills.still("sdxl", latent=path)


def test_a_latent_that_diffusers_saved_is_decoded(fills):
    import torch
    from safetensors.torch import save_file

    latent = torch.randn(1, 16, 8, 8, generator=torch.Generator().manual_seed(0)).bfloat16()
    save_file({"any name": latent}, path := fills.folder / "theirs.safetensors")
    expected = decoded(pipeline_in(fills.model("sd3")), latent.float())
    assert codes_apart(fills.still("sd3", latent=path), expected) < 0.05
    with pytest.raises(api.JobError, match="has 16 channels"):
        fills.still(latent=path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(api.JobError, match="cut short"):
        fills.still("sd3", latent=path)


def test_goldens_of_latents_are_compared(fills):
    options = {"golden": fills.folder / "golden", "backend": "cpu", "cache_dir": fills.cache}
    api.check(denoised(fills, "pixel")[0], update=True, **options)
    verdicts = (api.check(denoised(fills, "pixel", seed=seed)[0], **options) for seed in (5, 6))
    assert [verdict.outcome for (verdict,) in verdicts] == ["same", "different"]


def test_the_output_needs_one_fill_and_takes_no_ops(fills):
    job, path = denoised(fills, "pixel")
    layers = [job["layer"], job["layer"] | {"seed": 6, "name": "top", "opacity": 0.5}]
    weights = shutil.copy(next(fills.model("pixel").glob("*/*.safetensors")), fills.folder)
    for changes, message in [
        ({"output": {"path": weights}}, "other tensors than a latent, and would be lost"),
        ({"layer": {"fill": "noise"}}, "this picture has none"),
        ({"layer": layers}, "has 2; choose one with picture"),
        ({"output": {"path": path, "ops": ["aces"]}}, "ops: a .safetensors file holds a latent"),
    ]:
        with pytest.raises(api.JobError, match=message):
            fills.run(job | changes)
    fills.run(job | {"layer": layers, "output": {"path": path, "picture": "@top"}})
    assert np.array_equal(fills.still("pixel", latent=path), fills.still("pixel", seed=6))


def test_a_fill_that_steers_another_does_not_count(fills):
    job, path = denoised(fills, "pixel", output={"picture": "@top"})
    first = job["layer"]
    top = first | {"name": "top", "seed": 6, "init": "@below", "inpaint": HOLE}
    fills.run(job | {"layer": [first, top]})
    found = fills.still("pixel", latent=path)
    (expected,) = fills.run(fills.job("pixel") | {"layer": [first, top]})
    assert codes_apart(found[in_hole()], expected[in_hole()]) < 0.01


def test_a_size_as_text_is_not_taken_for_a_file(fills):
    with pytest.raises(api.JobError, match=r"expected \[width, height\]"):
        fills.still("pixel", latent="64x64")
