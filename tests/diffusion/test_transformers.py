"""Stable Diffusion 3 and Flux, against their pipelines."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from tensor_render.pipeline import api

from ..conftest import device_for
from .reference import codes_apart, drawn, pipeline_in

FOX = {"prompt": "a red fox", "width": 24, "height": 16}
WIDE = {"size": (24, 16), "latent": [12, 8]}


@pytest.mark.parametrize(
    ("kind", "keys", "theirs"),
    [
        ("sd3", {"negative": "blur"}, {"negative_prompt": "blur"}),
        ("sd3 without t5", {"guidance": 1}, {"guidance_scale": 1}),
        ("flux", {}, {}),
        ("schnell", {"steps": None}, {"steps": 4}),
    ],
)
def test_each_family(fills, kind, keys, theirs):
    assert kind != "schnell" or list(fills.model(kind).glob("transformer/*.index.json"))
    absent = {"text_encoder_3": None, "tokenizer_3": None} if "without" in kind else {}
    expected = drawn(pipeline_in(fills.model(kind), parts=absent), **FOX, **theirs)
    assert codes_apart(fills.still(kind, **WIDE, **keys), expected) < 0.5
    assert codes_apart(fills.still(kind, **WIDE, **keys, prompt="an owl"), expected) > 2


@pytest.mark.parametrize("kind", ["sd3", "flux"])
def test_starting_from_a_picture(fills, kind):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8))
    image.save(path := fills.folder / "init.png")
    pipeline = pipeline_in(fills.model(kind), cls="AutoPipelineForImage2Image")
    expected = drawn(pipeline, image=image, strength=0.5, guidance_scale=2, **FOX)
    found = fills.still(kind, **WIDE, init=path, strength=0.5, guidance=2)
    assert codes_apart(found, expected) < 0.5


def test_a_latent_longer_than_the_table_of_positions_is_denoised_in_windows(fills):
    found = fills.still("sd3", (60, 16), latent=[30, 8], steps=1)
    in_windows = fills.still("sd3", (60, 16), latent=[30, 8], steps=1, window=[24, 8])
    assert fills.report.diffusion_runs == 0 and codes_apart(found, in_windows) == 0


def test_what_does_not_apply_is_told_by_name(fills):
    with pytest.raises(api.JobError, match='Flux takes only "euler"'):
        fills.still("flux", scheduler="ddim")
    with pytest.raises(api.JobError, match="Stable Diffusion 3 needs each side to be a multiple"):
        fills.still("sd3", latent=[9, 8])
    device_for("wgpu")
    fills.still("schnell", steps=1, guidance=3, negative="blur", options={"backend": "wgpu"})
    assert fills.noticed("Flux does not run on WebGPU")
    assert fills.noticed("guidance has no effect") and fills.noticed("negative has no effect")


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("text_encoder_3/config.json", {"attn_implementation": "owner/kernel"}, "never run"),
        ("model_index.json", {"transformer": ["mine", "SD3Transformer2DModel"]}, "never run"),
        ("transformer/config.json", {"quantization_config": {"a": 1}}, "stored quantized"),
        ("scheduler/scheduler_config.json", {"_class_name": "DDIMScheduler"}, "made for DDIM"),
    ],
)
def test_other_kinds_of_model_are_refused(fills, file, change, message):
    copy = shutil.copytree(fills.model("sd3"), fills.folder / "copy")
    (copy / file).write_text(json.dumps(json.loads((copy / file).read_text()) | change))
    with pytest.raises(api.JobError, match=message):
        api.plan(fills.job(model=copy), backend="cpu", cache_dir=fills.cache)
