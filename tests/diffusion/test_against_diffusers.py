"""Fills equal diffusers' pipelines. Half a code apart before rounding is within one after it."""

import numpy as np
import pytest
from PIL import Image

from .reference import codes_apart, drawn, pipeline_in

FOX = {"prompt": "a red fox"}


def test_trained_weights_from_the_hub(fills, trained, trained_folder):
    import diffusers

    pipeline = diffusers.DDIMPipeline.from_pretrained(trained_folder, use_safetensors=True)
    found = fills.still("pixel", (32, 32), model=trained, steps=20)
    assert codes_apart(found, drawn(pipeline, steps=20)) < 0.5
    assert (fills.report.diffusion_runs, fills.report.diffusion_device) == (1, "cpu (torch)")
    offline = {"offline": True, "fresh": True}
    again = fills.still("pixel", (32, 32), model=trained, steps=2, options=offline)
    assert codes_apart(again, drawn(pipeline, steps=2)) < 0.5


@pytest.mark.parametrize(
    ("kind", "keys", "theirs"),
    [
        ("sd", {}, {}),
        (
            "sd",
            {"negative": "blur", "guidance": 3},
            {"negative_prompt": "blur", "guidance_scale": 3},
        ),
        ("sd", {"guidance": 1}, {"guidance_scale": 1}),
        ("sd2", {}, {}),
        ("sdxl", {}, {}),
        ("sdxl", {"negative": "blur"}, {"negative_prompt": "blur"}),
        ("turbo", {"steps": None}, {"steps": 4, "guidance_scale": 0}),
        ("lcm", {}, {}),
        ("lcm", {"guidance": 2}, {"guidance_scale": 2}),
    ],
)
def test_each_family(fills, kind, keys, theirs):
    pipeline = pipeline_in(fills.model(kind), None if kind == "lcm" else "DDIMScheduler")
    expected = drawn(pipeline, width=24, height=16, **FOX, **theirs)
    assert codes_apart(fills.still(kind, (24, 16), latent=[12, 8], **keys), expected) < 0.5


@pytest.mark.parametrize(
    ("name", "cls", "changes"),
    [
        ("ddpm", "DDPMScheduler", {}),
        ("euler", "EulerDiscreteScheduler", {}),
        ("euler-a", "EulerAncestralDiscreteScheduler", {}),
        ("heun", "HeunDiscreteScheduler", {}),
        ("dpm++", "DPMSolverMultistepScheduler", {}),
        ("dpm++-karras", "DPMSolverMultistepScheduler", {"use_karras_sigmas": True}),
        ("unipc", "UniPCMultistepScheduler", {}),
        ("pndm", "PNDMScheduler", {}),
        ("lcm", "LCMScheduler", {}),
    ],
)
def test_each_scheduler(fills, name, cls, changes):
    expected = drawn(pipeline_in(fills.model("sd"), cls, **changes), **FOX)
    assert codes_apart(fills.still(scheduler=name), expected) < 0.5


@pytest.mark.parametrize("kind", ["sd", "sdxl", "lcm"])
def test_starting_from_a_picture(fills, kind):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8))
    image.save(path := fills.folder / "init.png")
    scheduler = None if kind == "lcm" else "DDIMScheduler"
    pipeline = pipeline_in(fills.model(kind), scheduler, "AutoPipelineForImage2Image")
    expected = drawn(pipeline, steps=5, image=image, strength=0.6, **FOX)
    assert codes_apart(fills.still(kind, init=path, strength=0.6, steps=5), expected) < 0.5


def test_a_starting_picture_is_converted_turned_and_cut(fills):
    from ..support import write_image

    linear = np.zeros((96, 32, 3), np.float32)
    linear[32:64, :16] = 0.2
    path = write_image(fills.folder / "init.exr", linear, Orientation=6)
    found = fills.still("pixel", init=path, steps=1000, strength=0.001)
    # A quarter turn clockwise takes the left half to the top. 0.2 is code 124 in sRGB.
    assert abs(found[1:6, 3:13].mean() - 124) < 2 and found[10:].mean() < 3


def test_embedding_files(fills):
    import torch
    from safetensors.torch import save_file

    with torch.no_grad():
        fox, blur = pipeline_in(fills.model("sd")).encode_prompt(
            "a red fox", "cpu", 1, True, "blur"
        )
        tokens, _, pooled, _ = pipeline_in(fills.model("sdxl")).encode_prompt("a red fox")
    np.save(first := fills.folder / "fox.npy", fox[0].numpy())
    save_file({"any name": blur}, second := fills.folder / "blur.safetensors")
    found = fills.still(prompt=None, embedding=first, negative_embedding=second)
    assert codes_apart(found, fills.still(negative="blur")) < 0.01
    save_file({"prompt_embeds": tokens, "pooled_prompt_embeds": pooled}, second)
    assert (
        codes_apart(fills.still("sdxl", prompt=None, embedding=second), fills.still("sdxl")) < 0.01
    )


def test_a_single_file(fills):
    from .models import save_single_file

    save_single_file(pipeline_in(fills.model("sd")), path := fills.folder / "tuned.safetensors")
    found = fills.still(model=path, config=fills.model("sd"))
    assert codes_apart(found, drawn(pipeline_in(fills.model("sd")), **FOX)) < 0.5


@pytest.mark.parametrize(("dtype", "mean_error"), [("float16", 0.5), ("bfloat16", 4)])
@pytest.mark.parametrize("kind", ["sd", "sdxl"])
def test_half_precision_stays_near(fills, kind, dtype, mean_error):
    error = np.abs(fills.still(kind, dtype=dtype) - fills.still(kind, dtype="float32"))
    assert 0 < error.mean() < mean_error
