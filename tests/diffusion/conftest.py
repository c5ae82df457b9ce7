import functools
import gc
import uuid
from pathlib import Path

import msgspec
import numpy as np
import pytest
from tensor_render.pipeline import api
from tensor_render.pipeline.base.store import Store, StoreKey
from tensor_render.pipeline.diffusion import packages
from tensor_render.pipeline.diffusion.results import CachedResult

from ..conftest import missing

TRAINED = "google/ddpm-cifar10-32"
TRAINED_FILES = (
    "model_index.json",
    "config.json",
    "scheduler_config.json",
    "diffusion_pytorch_model.safetensors",
)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """From a kind of model to its folder."""
    if absent := packages.lacking(*packages.NETWORK):
        missing("diffusion", f"{absent[0]} is not installed")
    import torch

    from .models import build

    # A second thread only spins on models this small. And whenever a model is freed, the garbage
    # collector would go through all that these libraries have imported.
    torch.set_num_threads(1)
    build("sd")
    gc.freeze()

    @functools.cache
    def saved(kind):
        folder = tmp_path_factory.mktemp(kind)
        # Real transformers come in shards.
        build(kind).save_pretrained(folder, max_shard_size="50KB" if kind == "schnell" else None)
        return folder

    yield saved
    gc.unfreeze()


@pytest.fixture(scope="session")
def trained_folder(model):
    """A model with trained weights, in the hub's own cache. Mirrors fail now and then."""
    from huggingface_hub import hf_hub_download

    for _ in range(3):
        try:
            folders = {Path(hf_hub_download(TRAINED, file)).parent for file in TRAINED_FILES}
        except OSError as error:
            reason = str(error)
            continue
        if len(folders) == 1:
            return folders.pop()
        reason = "its files are of different commits"
    return missing("hub", f"{TRAINED} cannot be downloaded: {reason}")


@pytest.fixture
def trained(trained_folder, monkeypatch):
    """Its name. From here on the hub gives the commit that was downloaded, with no network."""
    import huggingface_hub

    files = [{"rfilename": file} for file in TRAINED_FILES]
    info = huggingface_hub.ModelInfo(id=TRAINED, sha=trained_folder.name, siblings=files)
    monkeypatch.setattr(huggingface_hub, "model_info", lambda *args, **options: info)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return TRAINED


class Fills:
    """Renders one diffusion layer to sRGB values from 0 to 255, which are not rounded."""

    def __init__(self, folder, model):
        self.folder, self.model, self.cache = folder, model, folder / "cache"
        self.report, self._count = None, 0

    def job(self, kind="sd", size=(16, 16), viewport=None, top=None, **keys):
        self._count += 1
        self.out = self.folder / f"out{self._count}"
        layer = {"fill": "diffusion", "model": self.model(kind), "steps": 3, "seed": 5}
        layer |= {} if kind == "pixel" else {"prompt": "a red fox"}
        # Flux's own size is too large to be a default here.
        layer |= {"latent": [8, 8]} if kind in ("flux", "schnell") else {}
        return {
            "viewport": {"size": size} | (viewport or {}),
            "layer": {key: value for key, value in (layer | keys).items() if value is not None},
            "output": {"path": self.out / "{viewport}.{frame:03}.npy", "space": "srgb"},
        } | (top or {})

    def run(self, job, fresh=False, **options):
        cache = self.out.with_suffix(".cache") if fresh else self.cache
        self.report = api.render(
            job, **{"backend": "cpu", "threads": 1, "cache_dir": cache} | options
        )
        return [np.load(path)[0, ..., :3] * 255 for path in sorted(self.out.glob("*.npy"))]

    def frames(self, *args, options=None, **keys):
        return self.run(self.job(*args, **keys), **options or {})

    def still(self, *args, **keys):
        (pixels,) = self.frames(*args, **keys)
        return pixels

    def cached_latent(self):
        """The only one."""
        (path,) = self.cache.glob("*/*.latent")
        payload = Store(self.cache).read(StoreKey("latent", uuid.UUID(path.stem)))
        return msgspec.msgpack.decode(payload, type=CachedResult).array

    def noticed(self, text):
        return any(text in notice for notice in self.report.notices)


@pytest.fixture
def fills(tmp_path, model):
    return Fills(tmp_path, model)
