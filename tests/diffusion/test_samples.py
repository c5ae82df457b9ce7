import shutil
from pathlib import Path

import tomli
from tensor_render.pipeline import api

SAMPLES = Path(__file__).parents[2] / "samples" / "diffusion"


def test_the_button_takes_three_runs(fills, monkeypatch):
    """With a small model and small viewports in the place of its own."""
    job = tomli.loads((SAMPLES / "button.toml").read_text())
    job["layer"][0] |= {"model": fills.model("sd"), "latent": [10, 8], "steps": 2}
    for viewport in job["viewport"]:
        viewport["size"] = [side // 20 for side in viewport["size"]]
    monkeypatch.chdir(fills.folder)
    report = api.render(job, backend="cpu", threads=1, cache_dir=fills.cache)
    assert (len(report.outputs), report.diffusion_runs) == (120, 3)


def test_the_trained_samples_are_valid(fills, trained):
    for name in ("still", "wrapped", "inpaint"):
        job = Path(shutil.copy(SAMPLES / f"{name}.toml", fills.folder))
        summary = api.plan(job, backend="cpu", cache_dir=fills.cache)
        assert summary["frames"] == 1 and not summary["notices"]
