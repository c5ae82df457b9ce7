"""Bad input, degrading and stopping."""

import json
import shutil
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from tensor_render.pipeline import api

from .reference import codes_apart


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"prompt": None}, "prompt or embedding is required"),
        ({"state": "hovr", "states": {"hover": "+a"}}, "did you mean hover"),
        ({"events": [[1, "press"]]}, "no state press"),
        ({"events": [[2, "idle"], [1, "idle"]]}, "in order of time"),
        ({"events": [["soon", "idle"]]}, "events: expected a frame number or a time"),
        ({"states": {"idle": "a"}}, "cannot be redefined"),
        ({"states": {"hover": {"sead": 1}}}, "did you mean seed"),
        ({"transition": {"duration": "-1s"}}, "cannot be negative"),
        ({"transition": {"ease": "bounce"}}, "unknown ease"),
        ({"strength": 0.5}, "needs init"),
        ({"init": "absent.png"}, "does not exist"),
        ({"steps": 51, "scheduler": "lcm"}, "at most 50"),
        ({"model": "./absent"}, "does not exist"),
        ({"model": Path(__file__).parent}, "no model_index.json"),
        ({"model": __file__}, "not a .safetensors file"),
        ({"embedding": __file__}, "drop one of the keys"),
        ({"prompt": None, "embedding": __file__}, "pickles are not read"),
        ({"revision": "main"}, "only for a model on the hub"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(fills, keys, message):
    with pytest.raises(api.JobError, match=message):
        fills.still(**keys)
    assert not fills.out.exists()


def test_embeddings_must_fit_the_model(fills):
    np.save(path := fills.folder / "e.npy", np.ones((77, 768), np.float32))
    with pytest.raises(api.JobError, match=r"takes \(tokens, 32\)"):
        fills.still(prompt=None, embedding=path)
    np.save(path, np.ones((5, 32), np.float32))
    with pytest.raises(api.RenderError, match="5 tokens and the negative's 77"):
        fills.still(prompt=None, embedding=path)


def test_keys_with_no_effect_get_a_notice(fills):
    fills.still("pixel", prompt="a fox")
    assert fills.noticed("unconditional")
    fills.still(negative="blur", guidance=1)
    assert fills.noticed("a negative has no effect")


def test_planning_denoises_nothing(fills):
    summary = api.plan(fills.job(), backend="cpu", cache_dir=fills.cache)
    assert summary["frames"] == 1
    assert {path.suffix for path in (fills.cache / "diffusion").iterdir()} == {".model"}


@pytest.fixture
def copy(fills):
    return shutil.copytree(fills.model("sd"), fills.folder / "copy")


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model_index.json", {"unet": ["my_unet", "UNet2DConditionModel"]}, "never run"),
        ("text_encoder/config.json", {"attn_implementation": "owner/kernel"}, "never run"),
        ("model_index.json", {"unet": [None, None], "_class_name": "FluxPipeline"}, "a Flux"),
        ("scheduler/scheduler_config.json", {"_class_name": "EDMEulerScheduler"}, "made for EDM"),
        ("unet/config.json", {"in_channels": 9}, "from 9 channels to 4"),
        ("unet/config.json", {"sample_size": None}, "lacks or misstates"),
    ],
)
def test_other_kinds_of_model_are_refused(fills, copy, file, change, message):
    (copy / file).write_text(json.dumps(json.loads((copy / file).read_text()) | change))
    with pytest.raises(api.JobError, match=message):
        api.plan(fills.job(model=copy), backend="cpu", cache_dir=fills.cache)


def test_pickles_need_the_users_word(fills):
    from .models import build

    build("pixel").save_pretrained(folder := fills.folder / "old", safe_serialization=False)
    with pytest.raises(api.JobError, match="allow_pickle"):
        fills.still("pixel", model=folder)
    found = fills.still("pixel", model=folder, allow_pickle=True)
    assert codes_apart(found, fills.still("pixel")) < 0.5


@pytest.mark.parametrize("part", ["unet", "text_encoder", "vae", "single file"])
def test_missing_tensors_are_not_made_up(fills, copy, part):
    from safetensors.torch import load_file, save_file

    from .models import build, save_single_file

    keys = {"model": copy}
    if part == "single file":
        save_single_file(build("sd"), path := copy / "all.safetensors")
        keys = {"model": path}
    else:
        (path,) = (copy / part).glob("*.safetensors")
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    del tensors[max(name for name in tensors if "layer_norm1" in name or "norm1.w" in name)]
    del tensors[min(name for name in tensors if "layer_norm1" in name or "norm1.w" in name)]
    save_file(tensors, path)
    with pytest.raises(api.RenderError, match="cannot load the"):
        fills.still(**keys)


def test_a_nan_is_an_error_and_is_not_cached(fills):
    import torch

    from .models import build

    pipeline = build("pixel")
    torch.nn.init.constant_(pipeline.unet.conv_out.bias, float("nan"))
    pipeline.save_pretrained(folder := fills.folder / "broken")
    with pytest.raises(api.RenderError, match="NaN"):
        fills.still("pixel", model=folder, fallback="noise")
    assert not list(fills.cache.glob("*/*.latent"))


def test_a_model_that_cannot_be_loaded_gives_noise_only_if_allowed(fills, copy):
    weights = copy / "unet" / "diffusion_pytorch_model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    for fallback in ("error", "smaller"):
        with pytest.raises(api.RenderError, match="cannot load the unet"):
            fills.still(model=copy, fallback=fallback)
    noise = fills.still(top={"layer": {"fill": "noise", "seed": 5, "octaves": 6}})
    for model in (copy, fills.folder / "absent"):
        assert np.array_equal(fills.still(model=model, fallback="noise"), noise)
        (fallback,) = fills.report.fallbacks
        assert "falls back to noise" in fallback and fills.noticed(fallback)
    assert not list(fills.cache.glob("*/*.picture"))


def test_too_little_memory(fills):
    keys = {"size": (64, 64), "latent": [64, 64], "steps": 1}
    tight = {"memory": "20MB"}
    with pytest.raises(api.OutOfMemory, match=r"64x64 needs about .* set fallback"):
        fills.still(**keys, options=tight)
    assert not list(fills.out.glob("*"))
    found = fills.still(**keys, fallback="smaller", options=tight)
    (fallback,) = fills.report.fallbacks
    assert "a latent of 45x45" in fallback and fills.report.peak_memory <= 20 << 20
    assert np.array_equal(found, fills.still(**keys | {"latent": [45, 45]}))
    assert not np.array_equal(found, fills.still(**keys, fallback="smaller"))
    assert (fills.report.diffusion_runs, fills.report.fallbacks) == (1, [])


def test_an_allocation_that_fails_degrades_every_frame_alike(fills, monkeypatch):
    from tensor_render.pipeline.diffusion.network import engine

    def failing(*_):
        raise RuntimeError("DefaultCPUAllocator: can't allocate memory")

    monkeypatch.setattr(engine, "denoise", failing)
    frames = fills.frames(fallback="noise", top={"frames": "0-3"}, options={"threads": 2})
    assert len(frames) == 4 and len({frame.tobytes() for frame in frames}) == 1
    assert "ran out of memory" in fills.report.fallbacks[0] and not fills.noticed("tiles")


def test_progress_counts_steps_and_a_signal_stops_them(fills, request):
    # A shell starts its background commands with SIGINT ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    steps = []

    class Watcher(api.Observer):
        def stepped(self, label, done, total):
            steps.append((done, total))
            if (done, total) == (2, 900):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    fills.still(options={"observer": Watcher()})
    assert steps == [(0, 3), (1, 3), (2, 3), (3, 3)]
    with pytest.raises(KeyboardInterrupt):
        fills.still(steps=900, options={"observer": Watcher(), "fresh": True})
    assert steps[-1][0] < 450 and not list(fills.out.glob("*"))
    assert not list(fills.out.with_suffix(".cache").glob("*/*.latent"))


def test_a_picture_too_large_for_the_cap_degrades_too(fills):
    keys = {"latent": [2000, 2000], "options": {"memory": "64MB"}}
    with pytest.raises(api.OutOfMemory, match="makes a picture of"):
        fills.still(**keys)
    fills.still(**keys, fallback="noise")
    assert "falls back to noise" in fills.report.fallbacks[0]


def test_a_hub_that_does_not_answer(fills, monkeypatch):
    import huggingface_hub

    def failing(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr(huggingface_hub, "model_info", failing)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    with pytest.raises(api.Unavailable, match=r"stable-diffusion-v1-5 .* hub: no route"):
        fills.still(model=None)
    with pytest.raises(api.Unavailable, match="--offline is set"):
        fills.still(model=None, options={"offline": True})


def test_a_fallback_is_never_resumed_as_the_real_picture(fills):
    job = fills.job(size=(64, 64), latent=[64, 64], steps=1, fallback="smaller")

    def status(**options):
        fills.run(job, resume=True, **options)
        return fills.report.outputs[0].status, bool(fills.report.fallbacks)

    assert [status(memory="20MB"), status(memory="20MB")] == [("rendered", True)] * 2
    assert [status(), status()] == [("rendered", False), ("skipped", False)]
    job["layer"]["prompt"] = "a blue fox"
    assert status() == ("rendered", False)
