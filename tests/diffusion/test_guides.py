"""Pictures of the job that steer a fill: `init`, `inpaint` and ControlNets."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tensor_render.pipeline import api

from ..support import write_image
from .reference import codes_apart, decoded, drawn, pipeline_in

FOX = {"prompt": "a red fox", "width": 16, "height": 16}
RAMP = {"fill": "gradient", "stops": [[0, "#102080"], [1, "#ffd040"]]}
HOLE = {"fill": "solid", "color": "#fff", "size": [8, 6], "anchor": "top-left", "at": [4, 2]}


def noise_file(fills, seed=0, size=(16, 16)):
    image = Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*size[::-1], 3), "u1"))
    image.save(path := fills.folder / f"noise{seed}.png")
    return image, path


def in_hole():
    inside = np.zeros((16, 16), bool)
    inside[2:8, 4:12] = True
    return inside


@pytest.fixture(scope="session")
def controlnet(model, tmp_path_factory):
    """From a kind of model to a ControlNet for it, and its folder."""
    from . import models

    def saved(kind, **changes):
        network = models.controlnet(kind, **changes).eval()
        network.save_pretrained(folder := tmp_path_factory.mktemp("controlnet"))
        return network, folder

    return saved


def test_init_is_any_picture_of_the_job(fills):
    ramp = fills.still(top={"layer": RAMP})
    pipeline = pipeline_in(fills.model("sd"), cls="AutoPipelineForImage2Image")
    expected = drawn(pipeline, steps=4, image=ramp[None] / 255, strength=0.5, prompt="a red fox")
    keys = {"steps": 4, "strength": 0.5}
    named = fills.still(init="@ramp", top={"picture": {"ramp": RAMP}}, **keys)
    assert codes_apart(named, expected) < 0.5
    assert codes_apart(fills.still(init=RAMP, **keys), expected) < 0.5
    job = fills.job(init="@below", **keys)
    assert codes_apart(fills.run(job | {"layer": [RAMP, job["layer"]]})[0], expected) < 0.5


def test_one_fill_can_start_from_another(fills):
    first = fills.job(seed=9)["layer"]
    found = fills.still(init="@first", top={"picture": {"first": first}})
    assert fills.report.diffusion_runs == 2
    pipeline = pipeline_in(fills.model("sd"), cls="AutoPipelineForImage2Image")
    image = fills.still(seed=9)[None] / 255
    assert codes_apart(found, drawn(pipeline, image=image, prompt="a red fox")) < 0.5


def test_an_array_from_python_is_keyed_by_its_pixels(fills):
    job = fills.job(init="@given", top={"picture": {"given": {"fill": "array"}}})
    dark, light = (np.full((16, 16, 3), level, np.float32) for level in (0.1, 0.8))
    with api.Renderer(backend="cpu", threads=1, cache_dir=fills.cache) as renderer:
        prepared = renderer.prepare(job)
        found = [prepared.array(inputs={"given": each}) for each in (dark, light, dark.copy())]
        assert prepared.report.diffusion_runs == 2
    assert np.array_equal(found[0], found[2]) and not np.array_equal(found[0], found[1])


@pytest.mark.parametrize(
    ("kind", "keys", "scheduler"),
    [
        ("sd", {"scheduler": "euler-a"}, "EulerAncestralDiscreteScheduler"),
        ("sdxl", {"strength": 0.7}, "DDIMScheduler"),
        ("inpainting", {}, "DDIMScheduler"),
        ("sd3", {"strength": 0.5}, None),
        ("flux", {}, None),
    ],
)
def test_inpainting_equals_its_pipeline(fills, kind, keys, scheduler):
    (image, path), inside = noise_file(fills), in_hole()
    pipeline = pipeline_in(fills.model(kind), scheduler, "AutoPipelineForInpainting")
    theirs = {"strength": keys.get("strength", 1.0), "guidance_scale": 3}
    theirs |= {"image": image, "mask_image": Image.fromarray(inside), **FOX}
    if kind == "sd3":
        # This pipeline alone leaves the autoencoder's shift out when it decodes.
        expected = decoded(pipeline, drawn(pipeline, output_type="latent", **theirs))
    else:
        expected = drawn(pipeline, **theirs)
    top = {"picture": {"hole": HOLE}}
    found = fills.still(kind, init=path, inpaint="@hole", guidance=3, top=top, **keys)
    assert codes_apart(found[inside], expected[inside]) < 0.5
    assert codes_apart(found[inside], np.array(image)[inside]) > 20
    assert codes_apart(found[~inside], np.array(image)[~inside]) < 0.01


@pytest.mark.parametrize("latent", [[8, 8], [10, 6]])
def test_pixels_outside_the_mask_keep_their_very_values(fills, latent):
    plate = np.random.default_rng(0).uniform(-1, 900, (16, 16, 4)).astype(np.float32)
    plate[..., 3], plate[15, 15, 0] = 0.5, np.inf
    path, inside = write_image(fills.folder / "plate.exr", plate), in_hole()
    Image.fromarray(~inside).save(mask := fills.folder / "keep.png")
    job = fills.job(init="@below", inpaint={"picture": mask, "invert": True}, latent=latent)
    job["layer"] = [{"fill": "image", "path": path}, job["layer"] | {"name": "out"}]
    job["output"] |= {"space": "working", "picture": "@out"}
    fills.run(job)
    found = np.load(next(fills.out.glob("*.npy")))[0]
    assert np.array_equal(found[~inside], plate[~inside])
    assert found[inside].max() < 2 and (found[inside][:, 3] == 1).all()
    assert fills.noticed("shows twice")


def test_a_hidden_plate_is_inpainted_once_and_an_opaque_one_gets_no_notice(fills):
    plate = np.full((16, 16, 4), 0.5, np.float32)
    hidden = {"fill": "image", "path": write_image(fills.folder / "plate.exr", plate)}
    job = fills.job(init="@plate", inpaint=HOLE, steps=1)
    job["layer"] = [hidden | {"name": "plate", "visible": False}, job["layer"]]
    job["output"]["space"] = "working"
    fills.run(job)
    assert (np.load(next(fills.out.glob("*.npy")))[0][~in_hole()] == 0.5).all()
    job = fills.job(init="@below", inpaint=HOLE, steps=1)
    fills.run(job | {"layer": [RAMP, job["layer"]]})
    assert not fills.noticed("shows twice")


def test_guides_line_up_with_the_layer_when_the_latent_is_cut(fills):
    """At so low a strength, the model's picture is nearly the one that it starts from."""
    keys = {"steps": 1000, "strength": 0.001, "latent": [32, 16]}
    found = fills.still("pixel", init="@hole", top={"picture": {"hole": HOLE}}, **keys)
    assert np.array_equal(found.mean(2) > 128, in_hole())


def test_a_mask_that_repaints_nothing_gets_a_notice(fills):
    fills.still(init=RAMP, inpaint={"fill": "solid", "color": "#000"}, steps=1)
    assert fills.noticed("inpaint repaints nothing")


def test_a_mask_that_was_saved_with_an_opaque_alpha_gets_a_notice(fills):
    Image.fromarray(in_hole()).convert("RGBA").save(path := fills.folder / "mask.png")
    fills.still(init=RAMP, inpaint=path, steps=1)
    assert fills.noticed("inpaint repaints everything")
    mask = {"fill": "image", "path": path, "channel": "luminance"}
    found = fills.still(init=RAMP, inpaint=mask, steps=1)
    assert not fills.noticed("inpaint repaints")
    assert np.array_equal(found, fills.still(init=RAMP, inpaint=HOLE, steps=1))


@pytest.mark.parametrize(
    ("kind", "cls", "changes"),
    [
        ("sd", "StableDiffusionControlNetPipeline", {}),
        ("sdxl", "StableDiffusionXLControlNetPipeline", {}),
        ("sd3", "StableDiffusion3ControlNetPipeline", {}),
        ("flux", "FluxControlNetPipeline", {"num_mode": 3}),
    ],
)
def test_a_controlnet_equals_its_pipeline(fills, controlnet, monkeypatch, kind, cls, changes):
    from diffusers.models.autoencoders.vae import DiagonalGaussianDistribution as Latents

    (network, folder), (image, path) = controlnet(kind, **changes), noise_file(fills)
    control = {"model": folder, "picture": path, "weight": 0.7} | ({"mode": 2} if changes else {})
    found = fills.still(kind, control=[control], guidance=3)
    theirs = {"control_image" if kind in ("sd3", "flux") else "image": image, "guidance_scale": 3}
    theirs |= {"control_mode": 2} if changes else {}
    if kind == "sd3":
        # This pipeline draws the control's latent from no generator.
        monkeypatch.setattr(Latents, "sample", lambda self: self.mean)
    pipeline = pipeline_in(fills.model(kind), cls=cls, parts={"controlnet": network})
    expected = drawn(pipeline, controlnet_conditioning_scale=0.7, **FOX, **theirs)
    assert codes_apart(found, expected) < 0.5
    unweighted = fills.still(kind, control=[control | {"weight": 0}], guidance=3)
    assert codes_apart(unweighted, expected) > 2


def test_controlnets_add_up_and_take_named_pictures_as_they_are_seen(fills, controlnet):
    (first, folder), (second, other) = controlnet("sd"), controlnet("sd", seed=2)
    (image, path), ramp = noise_file(fills), fills.still(top={"layer": RAMP})
    controls = [
        {"model": folder, "picture": "@noise", "end": 0.7},
        {"model": other, "picture": "@ramp", "weight": 0.5, "start": 0.3},
    ]
    pictures = {"noise": {"fill": "image", "path": path}, "ramp": RAMP}
    found = fills.still(control=controls, top={"picture": pictures})
    cls, parts = "StableDiffusionControlNetPipeline", {"controlnet": [first, second]}
    expected = drawn(
        pipeline_in(fills.model("sd"), cls=cls, parts=parts),
        image=[image, ramp[None] / 255],
        controlnet_conditioning_scale=[1.0, 0.5],
        control_guidance_start=[0.0, 0.3],
        control_guidance_end=[0.7, 1.0],
        **FOX,
    )
    assert codes_apart(found, expected) < 0.5


def test_each_window_follows_its_own_part_of_a_control(fills, controlnet):
    """In one step, the latent's left third is predicted by the first window alone."""
    import torch

    (network, folder), (image, path) = controlnet("sd"), noise_file(fills, size=(28, 16))
    keys = {"latent": [14, 8], "window": [8, 8], "steps": 1}
    fills.still(size=(28, 16), control=[{"model": folder, "picture": path}], **keys)
    noise = torch.randn(1, 4, 8, 14, generator=torch.Generator().manual_seed(5))
    cls, parts = "StableDiffusionControlNetPipeline", {"controlnet": network}
    pipeline = pipeline_in(fills.model("sd"), cls=cls, parts=parts)
    for first, alone in ((0, slice(0, 3)), (6, slice(5, 8))):
        cut = {"image": image.crop((2 * first, 0, 2 * first + 16, 16))}
        cut["latents"] = noise[..., first : first + 8]
        expected = drawn(pipeline, steps=1, output_type="latent", **cut, **FOX)[0]
        found = fills.cached_latent()[..., first : first + 8]
        assert np.allclose(found[..., alone], expected[..., alone], atol=1e-4)


def test_a_control_layer_is_in_the_key_and_a_grade_is_not(fills, controlnet):
    control = {"model": controlnet("sd")[1], "picture": "@hole"}

    def runs(hole=HOLE, **keys):
        fills.still(top={"picture": {"hole": hole}}, steps=1, **{"control": [control]} | keys)
        return fills.report.diffusion_runs

    assert [runs(), runs(), runs(ops=[{"op": "exposure", "stops": 1}])] == [1, 0, 0]
    assert runs(HOLE | {"at": [5, 2]}) == runs(control=[control | {"weight": 0.9}]) == 1


def test_mistakes_are_refused(fills, controlnet):
    folder = controlnet("sd")[1]
    control = {"model": folder, "picture": RAMP}
    for kind, keys, message in [
        ("sd", {"inpaint": RAMP}, "inpaint: needs init"),
        ("sd", {"init": RAMP, "init_space": "srgb"}, "only for a path"),
        ("sd", {"init": "@absent"}, "no picture or layer is called absent"),
        ("inpainting", {"init": RAMP}, "give it init and inpaint"),
        ("pixel", {"control": [control]}, "takes none"),
        ("sdxl", {"control": [control]}, "is for another model"),
        ("flux", {"control": [control]}, "Flux takes a FluxControlNetModel"),
        ("sd", {"control": [control | {"mode": 1}]}, "has no modes"),
        ("sd", {"control": [control | {"start": 1}]}, "must be below end"),
        ("sd", {"control": [control] * 17}, "at most 16"),
    ]:
        with pytest.raises(api.JobError, match=message):
            fills.still(kind, **keys)


def test_below_gets_a_notice_if_the_layer_has_a_box_of_its_own(fills):
    for keys in ({}, {"size": [8, 8], "at": [2, 2]}):
        job = fills.job("pixel", init="@below", steps=2)
        fills.run(job | {"layer": [RAMP, job["layer"] | keys]})
        assert fills.noticed("is not what lies under it") == bool(keys)


def test_what_is_painted_into_raw_values_matches_them(fills):
    """At so low a strength, the model's picture is nearly the one that it starts from."""
    keys = {"init": noise_file(fills)[1], "init_space": "raw", "steps": 1000, "strength": 0.001}
    repainted, kept = (
        fills.still("pixel", inpaint={"fill": "solid", "color": color}, **keys)
        for color in ("#fff", "#000")
    )
    assert 0 < np.abs(repainted - kept).mean() < 3


def test_a_control_that_cannot_steer_gets_a_notice(fills, controlnet):
    metres = np.linspace(2, 50, 256, dtype=np.float32).reshape(16, 16, 1)
    depth, folder = write_image(fills.folder / "depth.exr", metres), controlnet("sd")[1]
    early = {"model": folder, "picture": noise_file(fills)[1], "end": 0.3}
    fills.still(control=[early, {"model": folder, "picture": depth}], steps=2)
    assert fills.noticed("control 1 has no effect") and fills.noticed("control 2 is all white")
    assert not (fills.noticed("control 2 has no effect") or fills.noticed("control 1 is all white"))


def test_a_controlnet_is_never_loaded_in_part_or_from_other_files(fills, controlnet):
    folder = controlnet("sd")[1]
    whole, config = folder / "diffusion_pytorch_model.safetensors", folder / "config.json"

    def refused(model, message):
        job = fills.job(control=[{"model": model, "picture": RAMP}])
        with pytest.raises(api.JobError, match=message):
            api.plan(job, backend="cpu", cache_dir=fills.cache)

    refused(shutil.copy(whole, whole.with_suffix(".v2.safetensors")), "loaded in its place")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_control_type": 6}))
    refused(folder, "has num_control_type")
    # diffusers would go by the index, and not by the whole file beside it.
    (folder / "shard.bin").touch()
    Path(f"{whole}.index.json").write_text(json.dumps({"weight_map": {"a": "shard.bin"}}))
    refused(folder, "not safetensors")
