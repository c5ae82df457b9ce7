"""The network makes the pictures that it made in the released commit. See tests/released."""

import gc
import shlex
import shutil

import pytest

from ..released.cases import DIFFUSION_SAMPLES
from ..released.make import DATA
from ..released.test_stored import assert_passes


@pytest.mark.parametrize("name", DIFFUSION_SAMPLES)
def test_goldens_of_the_samples_pass_with_an_empty_cache(
    model, trained, tmp_path, monkeypatch, name
):
    monkeypatch.chdir(tmp_path)
    job = shutil.copy(DATA / "samples" / "diffusion" / f"{name}.toml", tmp_path)
    shutil.copytree(model("sd"), tmp_path / "model")
    golden = shutil.copytree(DATA / "goldens" / "diffusion" / name, tmp_path / "golden")
    flags = [*shlex.split(DIFFUSION_SAMPLES[name]), "--cache-dir", tmp_path / "cache"]
    assert_passes(job, golden, *flags)


def test_release_frees_the_loaded_model(fills):
    import diffusers
    from tensor_render.pipeline.diffusion.network.engine import release

    def networks():
        gc.collect()
        return sum(type(o) is diffusers.UNet2DConditionModel for o in gc.get_objects())

    fills.model("sd")
    release()
    before = networks()
    fills.still()
    assert networks() == before + 1
    release()
    assert networks() == before
