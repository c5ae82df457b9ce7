import json
import shutil
import subprocess
import sys
import uuid

import numpy as np
import pytest
from tensor_render.cli.main import app
from tensor_render.pipeline import api
from tensor_render.pipeline.base.store import Store
from tensor_render.pipeline.diffusion.results import CachedResult, RecentResults, key_of
from typer.testing import CliRunner

# Renders as if the extra were not installed.
WITHOUT_TORCH = (
    "import sys; sys.modules.update(dict.fromkeys(['torch', 'diffusers', 'transformers', "
    "'huggingface_hub', 'safetensors', 'filelock'])); "
    "from tensor_render.cli.main import main; main()"
)


def write_job(folder, steps=2, extra=""):
    (folder / "job.toml").write_text(
        "frames = '0-3'\nviewport.size = [16, 16]\noutput.path = 'out/{frame}.npy'\n[layer]\n"
        f"fill = 'diffusion'\nmodel = 'model'\nprompt = 'fox'\nsteps = {steps}\n"
        f"states.hover = '+vivid'\nevents = [[1, 'hover']]\n{extra}"
    )
    flags = ["--backend", "cpu", "--threads", "1", "--report", "-"]
    return ["run", str(folder / "job.toml"), "--cache-dir", str(folder / "cache"), *flags]


def without_torch(arguments):
    command = [sys.executable, "-c", WITHOUT_TORCH, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_moved_project_renders_offline_with_no_model_and_no_torch(tmp_path, model):
    shutil.copytree(model("sd"), (first := tmp_path / "first") / "model")
    refused = without_torch(write_job(first))
    assert refused.returncode == 4 and refused.stderr.count("\n") == 1
    assert "pip install '.[diffusion]'" in refused.stderr
    assert CliRunner().invoke(app, write_job(first)).exit_code == 0
    shutil.copytree(first / "cache", (second := tmp_path / "second") / "cache")
    assert without_torch(write_job(second)).returncode == 2
    done = without_torch([*write_job(second), "--offline"])
    assert json.loads(done.stdout)["diffusion_runs"] == 0, done.stderr
    for name in (f"out/{frame}.npy" for frame in range(4)):
        assert np.array_equal(np.load(first / name), np.load(second / name))
    refused = without_torch([*write_job(second, steps=3), "--offline"])
    assert refused.returncode == 4 and "not in the cache" in refused.stderr


def test_other_jobs_need_no_torch(tmp_path):
    job = tmp_path / "job.toml"
    job.write_text("viewport.size = [4, 4]\nlayer.fill = 'noise'\noutput.path = 'a.png'")
    assert without_torch(["run", str(job), "--backend", "cpu"]).returncode == 0


def test_parallel_processes_share_their_runs(tmp_path, model):
    shutil.copytree(model("sd"), tmp_path / "model")
    command = [sys.executable, "-m", "tensor_render.cli", *write_job(tmp_path, steps=30)]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    reports = [json.loads(process.communicate()[0]) for process in processes]
    assert [report["error"] for report in reports] == [None, None]
    assert sum(report["diffusion_runs"] for report in reports) == 2


@pytest.mark.parametrize(
    "change",
    [
        {"prompt": "an owl"},
        {"negative": "blur"},
        {"seed": 6},
        {"steps": 2},
        {"guidance": 2},
        {"scheduler": "euler"},
        {"latent": [8, 10]},
        {"window": [4, 4]},
        {"dtype": "bfloat16"},
        {"viewport": {"wrap": "x"}},
    ],
)
def test_whatever_shapes_the_picture_is_in_the_key(fills, change):
    before = fills.still()
    assert not np.array_equal(fills.still(**change), before)
    assert fills.report.diffusion_runs == 1


def test_files_count_by_their_contents(fills):
    from ..support import random_picture, write_image
    from .models import build

    init = write_image(fills.folder / "init.exr", random_picture(16, 16))
    fills.still(init=init)
    copy = shutil.copytree(fills.model("sd"), fills.folder / "copy")
    runs = []
    for change in (
        lambda: None,
        lambda: build("sd", seed=1).unet.save_pretrained(copy / "unet"),
        lambda: write_image(init, random_picture(16, 16, seed=1)),
    ):
        change()
        fills.still(model=copy, init=init)
        runs.append(fills.report.diffusion_runs)
    fills.still(model=copy, init=init, init_space="srgb")
    assert [*runs, fills.report.diffusion_runs] == [0, 1, 1, 1]


@pytest.mark.parametrize(("mode", "again"), [("disk", 0), ("memory", 0), ("off", 1)])
def test_how_long_results_are_kept(fills, mode, again):
    keys = {"cache": mode, "seed": 77, "top": {"frames": "0-2"}}
    for runs in (1, again):
        fills.frames(**keys)
        assert fills.report.diffusion_runs == runs
    assert (fills.cache / "diffusion").exists() == (mode == "disk")


def test_damaged_entries_are_made_again(fills):
    before = fills.still()
    for path in (fills.cache / "diffusion").iterdir():
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes(data)
    assert np.array_equal(fills.still(), before) and fills.report.diffusion_runs == 1


def test_a_cache_that_cannot_be_written_is_only_a_notice(fills):
    fills.cache.mkdir()
    (fills.cache / "diffusion").touch()
    fills.still()
    assert fills.noticed("cannot be kept")


def test_a_long_prompt_gets_its_notice_from_the_cache_too(fills):
    for runs in (1, 0):
        fills.still(prompt="a " * 75 + "q")
        assert fills.report.diffusion_runs == runs and fills.noticed("left out: q")
    fills.still(prompt="a " * 75)
    assert not fills.report.notices


def test_memory_drops_pictures_before_latents():
    store, keys = RecentResults(), [key_of("latent", 0), *(key_of("picture", i) for i in range(3))]
    for key in keys:
        store.write(key, CachedResult(bytes(1000)), 3000)
    assert [bool(store.read(key)) for key in keys] == [True, False, True, True]


def test_the_command_lists_and_clears_only_its_own_files(tmp_path):
    def counts(*arguments):
        result = CliRunner().invoke(app, ["cache", *arguments, "--json", "--cache-dir", tmp_path])
        caches = json.loads(result.stdout)["caches"]
        return {kind: cache["entries"] for kind, cache in caches.items() if cache["entries"]}

    for kind in ("latent", "picture"):
        Store(tmp_path).write(key_of(kind), b"x")
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels" / str(uuid.uuid4())).touch()
    (notes := tmp_path / "diffusion" / "notes.txt").touch()
    assert counts() == {"kernels": 1, "latents": 1, "pictures": 1}
    assert counts("clear", "--only", "pictures") == {"pictures": 1}
    assert counts("clear") == {"kernels": 1, "latents": 1}
    assert counts() == {} and notes.exists()


def test_a_limit_that_is_no_size_is_refused_before_denoising(fills, monkeypatch):
    fills.still()
    monkeypatch.setenv("TENSOR_RENDER_CACHE_LIMIT", "lots")
    with pytest.raises(api.JobError, match="TENSOR_RENDER_CACHE_LIMIT"):
        api.plan(fills.job(seed=6), backend="cpu", cache_dir=fills.cache)
