"""What users stored with the released commit opens whole: jobs, goldens, stamps and caches."""

import json
import shlex
import shutil

import pytest
from tensor_render.pipeline import api
from tensor_render.pipeline.images.stamp import staleness

from ..run.support import invoke, needs_fribidi, report_of
from .cases import DIFFUSION_SAMPLES, SAMPLES, STAMPED, files_in, sample_flags
from .make import JOBS


def assert_passes(job, golden, *flags):
    done = invoke("check", job, "--golden", golden, "--backend", "cpu", *flags)
    assert f": {len(files_in(golden))} same" in done.stderr


def test_every_released_sample_has_a_case(data):
    jobs = {name.removesuffix(".toml") for name in files_in(data / "samples") if ".toml" in name}
    assert jobs == {*SAMPLES, *(f"diffusion/{name}" for name in DIFFUSION_SAMPLES)}


@pytest.mark.parametrize("name", SAMPLES)
def test_small_goldens_of_the_samples_pass(data, name):
    if name in ("button", "dailies"):
        needs_fribidi()
    shutil.copytree(data / "goldens" / "plates", data / "samples" / "out" / "plates")
    job = data / "samples" / f"{name}.toml"
    assert_passes(job, data / "goldens" / name, *sample_flags(name, is_small=True))


@pytest.mark.parametrize("names", ["aurora", "button", "julia", "plates dailies", "wall"])
def test_full_size_goldens_of_the_samples_pass(release, tmp_path, names):
    for name in names.split():
        release.make_goldens(name, golden := tmp_path / name, is_small=False)
        job = release.samples / f"{name}.toml"
        assert_passes(job, golden, *sample_flags(name, is_small=False))


def test_the_keys_that_no_sample_uses_give_the_same_pictures(data):
    assert_passes(shutil.copytree(JOBS, data / "jobs") / "keys.toml", data / "goldens" / "keys")


@pytest.mark.parametrize("name", DIFFUSION_SAMPLES)
def test_its_diffusion_cache_is_served(data, monkeypatch, name):
    monkeypatch.chdir(data / "samples" / "diffusion")
    flags = [*shlex.split(DIFFUSION_SAMPLES[name]), "--cache-dir", data / "cache", "--offline"]
    report = report_of(f"{name}.toml", *flags)
    assert report["frames"] and report["diffusion_runs"] == 0 and not report["fallbacks"]
    assert_passes(f"{name}.toml", data / "goldens" / "diffusion" / name, *flags)


@pytest.mark.parametrize("extension", STAMPED)
def test_its_stamps_and_fingerprints_tell_whole_files_from_damaged_ones(data, extension):
    folder = data / "stamped"
    path, cache = folder / f"a.{extension}", folder / "cache"
    stamp = json.loads((folder / "stamps.json").read_text())[extension]
    assert staleness(path, extension, stamp, cache) is None
    path.write_bytes(path.read_bytes() + b"\0")
    assert staleness(path, extension, stamp, cache) is not None


def test_its_outputs_are_rendered_again_as_the_code_has_changed(data):
    job, cache = data / "stamped" / "job.toml", data / "stamped" / "cache"
    reasons = [output["reason"] for output in api.plan(job, cache_dir=cache)["outputs"]]
    assert reasons == ["changed"] * len(STAMPED)
    for status in ("rendered", "skipped"):
        outputs = api.render(job, cache_dir=cache, resume=True).outputs
        assert [output.status for output in outputs] == [status] * len(STAMPED)


def test_its_cache_is_listed_and_cleared(data):
    shutil.copytree(data / "stamped" / "cache", data / "cache", dirs_exist_ok=True)
    count = len(files_in(data / "cache"))
    caches = json.loads(invoke("cache", "clear", "--json", "--cache-dir", data / "cache").stdout)
    assert sum(kind["entries"] for kind in caches["caches"].values()) == count
    assert not files_in(data / "cache")
