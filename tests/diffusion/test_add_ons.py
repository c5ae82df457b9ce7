"""LoRAs, other autoencoders, and weights of fewer bits."""

import itertools
import shutil

import numpy as np
import pytest
from tensor_render.pipeline import api
from tensor_render.pipeline.base.files import Lookout
from tensor_render.pipeline.diffusion import layout

from .reference import codes_apart, drawn, held_bytes, pipeline_in
from .test_guides import RAMP, noise_file

FOX = {"prompt": "a red fox", "width": 16, "height": 16}


def lora_for(fills, kind, name="style", **options):
    from .models import build, save_lora

    return save_lora(build(kind), fills.folder / f"{name}.safetensors", **options)


@pytest.mark.parametrize("kind", ["sd", "sdxl", "sd3", "flux"])
def test_loras_equal_their_pipeline(fills, kind):
    """The pipeline keeps them apart from the weights, where a fill merges them."""
    first, second = lora_for(fills, kind), lora_for(fills, kind, "b", seed=4, kohya=kind == "sd")
    pipeline = pipeline_in(fills.model(kind))
    pipeline.load_lora_weights(first, "first")
    pipeline.load_lora_weights(second, "second")
    pipeline.set_adapters(["first", "second"], [1.0, 0.6])
    expected, plain = drawn(pipeline, **FOX), fills.still(kind)
    found = fills.still(kind, lora=[first, {"path": second, "weight": 0.6}])
    assert codes_apart(found, expected) < 0.5 and codes_apart(plain, expected) > 5
    if kind == "sd":
        assert np.array_equal(fills.still(options={"fresh": True}), plain)


def test_a_resized_lora_has_a_rank_and_an_alpha_for_each_layer(fills):
    """Against weights to which its products are added here. Some layers state no alpha."""
    import torch
    from safetensors.torch import save_file

    pipeline, tensors = pipeline_in(fills.model("sd")), {}
    sizes = itertools.cycle([(2, 1.0), (4, 8.0), (4, 1.0), (3, None), (2, 1.0)])
    torch.manual_seed(0)
    for prefix, network in (("unet", pipeline.unet), ("te_text_model", pipeline.text_encoder)):
        for name, layer in network.requires_grad_(False).named_modules():
            if name.endswith(("to_q", "to_v", "net.2", "v_proj", "out_proj", "fc1")):
                rank, alpha = next(sizes)
                down = torch.randn(rank, layer.in_features) * 0.2
                up = torch.randn(layer.out_features, rank) * 0.2
                layer.weight += 0.8 * (alpha or rank) / rank * up @ down
                stem = f"lora_{prefix}_{name.removeprefix('text_model.').replace('.', '_')}"
                tensors |= {f"{stem}.lora_down.weight": down, f"{stem}.lora_up.weight": up}
                tensors |= {f"{stem}.alpha": torch.tensor(alpha)} if alpha else {}
    save_file(tensors, path := fills.folder / "resized.safetensors")
    found = fills.still(lora=[{"path": path, "weight": 0.8}])
    assert codes_apart(found, drawn(pipeline, **FOX)) < 0.5


def test_a_lora_and_its_weight_are_in_the_key_and_need_not_be_there_offline(fills):
    path = lora_for(fills, "sd")

    def runs(weight, **keys):
        fills.still(lora=[{"path": path, "weight": weight}], steps=1, **keys)
        return fills.report.diffusion_runs

    assert [runs(1), runs(0.5), runs(1, ops=[{"op": "exposure", "stops": 1}])] == [1, 1, 0]
    lora_for(fills, "sd", seed=7)
    assert runs(1) == 1
    path.unlink()
    assert runs(1, options={"offline": True}) == 0
    with pytest.raises(api.Unavailable, match=r"style\.safetensors cannot be read"):
        runs(0.2, options={"offline": True})


def test_a_lora_that_is_replaced_during_a_job_is_not_cached_as_the_first(fills):
    lora = {"path": lora_for(fills, "sd"), "weight": {"keys": [[0, 1], [1, 0.5]]}}
    job = fills.job(lora=[lora], steps=1, top={"frames": "0-1"})
    with api.Renderer(backend="cpu", threads=1, cache_dir=fills.cache) as renderer:
        prepared = renderer.prepare(job)
        prepared.array(0)
        lora_for(fills, "sd", seed=7)
        with pytest.raises(api.RenderError, match="changed while it was in use"):
            prepared.array(1)
    assert len(list(fills.cache.glob("*/*.latent"))) == 1


def test_a_lora_that_does_not_fit_is_an_error(fills):
    import torch
    from safetensors.torch import load_file, save_file

    with pytest.raises(api.RenderError, match="layers that the model lacks"):
        fills.still(lora=[lora_for(fills, "sd"), lora_for(fills, "sd3", "other")], steps=1)
    with pytest.raises(api.RenderError, match="cannot load the LoRA"):
        fills.still(lora=[lora_for(fills, "sdxl")], steps=1)
    tensors = {name: t.clone() for name, t in load_file(lora_for(fills, "sd")).items()}
    extra = {f"unet.up_blocks.7.to_q.lora_{side}.weight": torch.ones(4, 4) for side in "AB"}
    save_file(tensors | extra, partly := fills.folder / "partly.safetensors")
    with pytest.raises(api.RenderError, match="layers that the model lacks"):
        fills.still(lora=[partly], steps=1)
    torch.save(tensors, pickle := fills.folder / "style.bin")
    with pytest.raises(api.JobError, match="allow_pickle"):
        fills.still(lora=[pickle])
    with pytest.raises(api.JobError, match="is not a LoRA"):
        fills.still(lora=[fills.model("sd") / "unet"])


@pytest.fixture
def tiny(fills):
    from .models import tiny_vae

    (vae := tiny_vae()).save_pretrained(folder := fills.folder / "tiny")
    return vae, folder


def test_a_tiny_autoencoder_decodes_the_same_latent_and_encodes_too(fills, tiny):
    plain, parts = fills.still(), {"vae": tiny[0]}
    found = fills.still(vae=tiny[1])
    assert fills.report.diffusion_runs == 0 and codes_apart(found, plain) > 20
    assert codes_apart(found, drawn(pipeline_in(fills.model("sd"), parts=parts), **FOX)) < 0.5
    image, path = noise_file(fills)
    pipeline = pipeline_in(fills.model("sd"), cls="AutoPipelineForImage2Image", parts=parts)
    fills.still(init=path)
    expected = drawn(pipeline, image=image, prompt="a red fox")
    assert codes_apart(fills.still(vae=tiny[1], init=path), expected) < 0.5


def test_add_ons_come_from_the_hub_by_name(fills, tiny, monkeypatch):
    import huggingface_hub

    (style := fills.folder / "style").mkdir()
    lora = lora_for(fills, "sd").rename(style / "any name.safetensors")
    repositories = {"owner/tiny": tiny[1], "owner/style": style}

    def info(name, **_):
        files = [{"rfilename": path.name} for path in repositories[name].iterdir()]
        return huggingface_hub.ModelInfo(id=name, sha=f"commit of {name}", siblings=files)

    monkeypatch.setattr(huggingface_hub, "model_info", info)
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda name, file, **_: repositories[name] / file
    )
    keys = {"vae": "owner/tiny", "lora": ["owner/style"], "steps": 1}
    found = fills.still(**keys)
    assert np.array_equal(found, fills.still(vae=tiny[1], lora=[lora], steps=1))
    repositories.clear()
    assert np.array_equal(found, fills.still(**keys, options={"offline": True}))


def test_the_tiles_of_a_tiny_autoencoder_join(fills, tiny, monkeypatch):
    from tensor_render.pipeline.diffusion.network import autoencoding

    keys = {"size": (80, 16), "latent": [40, 8], "vae": tiny[1], "init": RAMP, "steps": 2}
    whole = fills.still(**keys)
    monkeypatch.setattr(layout, "TILE", 8)
    monkeypatch.setattr(autoencoding, "decodes_whole", lambda *_: False)
    assert codes_apart(fills.still(**keys, options={"fresh": True}), whole) < 0.05


def test_another_full_autoencoder_as_a_folder_or_a_file(fills):
    from .models import build, save_single_file

    other = build("sd", seed=1)
    other.vae.save_pretrained(folder := fills.folder / "other")
    save_single_file(other, file := fills.folder / "other.safetensors")
    expected = drawn(pipeline_in(fills.model("sd"), parts={"vae": other.vae}), **FOX)
    for vae in (folder, file):
        assert codes_apart(fills.still(vae=vae), expected) < 0.5
    with pytest.raises(api.JobError, match="has latents of 16 channels"):
        fills.still(vae=fills.model("flux"))
    with pytest.raises(api.JobError, match="not an AutoencoderKL"):
        fills.still(vae=shutil.copytree(fills.model("sd") / "unet", fills.folder / "unet"))


@pytest.mark.parametrize(("weights", "mean_error"), [("fp8", 2), ("nvfp4", 8)])
@pytest.mark.parametrize("kind", ["sd", "sd3"])
def test_weights_of_fewer_bits_stay_near_and_are_in_the_key(fills, kind, weights, mean_error):
    keys = {"lora": [lora_for(fills, kind)]} if (kind, weights) == ("sd", "fp8") else {}
    plain, found = fills.still(kind, **keys), fills.still(kind, weights=weights, **keys)
    assert fills.report.diffusion_runs == 1
    assert 0.01 < np.abs(found - plain).mean() < mean_error


@pytest.mark.parametrize(("weights", "share", "error"), [("fp8", 0.52, 0.05), ("nvfp4", 0.29, 0.2)])
def test_matrices_and_convolutions_take_a_half_or_a_quarter(model, weights, share, error):
    import torch
    from tensor_render.pipeline.diffusion.network import quantizing

    torch.manual_seed(0)
    network = torch.nn.Sequential()
    network.block = torch.nn.Sequential(torch.nn.Conv2d(64, 128, 3), torch.nn.Linear(256, 256))
    x = torch.randn(1, 64, 3, 258)
    expected, before = network.requires_grad_(False)(x), held_bytes(network) / 2
    quantizing.quantize(network, weights, torch.device("cpu"), torch.bfloat16)
    assert held_bytes(network) < share * before
    assert (network(x.bfloat16()) - expected).norm() < error * expected.norm()


def test_what_diffusers_leaves_out_of_a_lora_gets_a_notice(fills):
    import torch
    from safetensors.torch import save_file

    layers = "lora_unet_double_blocks_0_img_attn_proj", "lora_te3_encoder_block_0_layer_0_q"
    for count in (1, 2):
        tensors = {f"{layer}.lora_down.weight": torch.ones(1, 1) for layer in layers[:count]}
        save_file(tensors, path := fills.folder / "kohya.safetensors")
        plan = api.plan(fills.job("flux", lora=[path]), backend="cpu", cache_dir=fills.cache)
        assert any("such as lora_te3_" in notice for notice in plan["notices"]) == (count == 2)


def test_add_ons_are_watched_even_while_they_are_missing(fills, tiny, monkeypatch):
    noted, lora = [], fills.folder / "absent.safetensors"
    monkeypatch.setattr(Lookout, "note", lambda self, path, *_, **__: noted.append(path))
    with pytest.raises(api.JobError, match="does not exist"):
        fills.still(lora=[lora], vae=tiny[1])
    assert {lora, tiny[1] / "diffusion_pytorch_model.safetensors"} <= set(noted)
