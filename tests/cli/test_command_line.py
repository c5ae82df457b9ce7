import json
import os
import signal
import subprocess
import sys
import time

import pytest

from ..support import command, random_picture, read_image, write_image

JOB = """
frames = "1-2"
vars = { name = "a", stops = 0 }
viewport = { size = [40, 30] }
layer = { fill = "solid", color = [1, 1, 1], ops = [{ op = "exposure", stops = "{stops}" }] }
output = { path = "out/{name}.#.exr" }
"""
CPU = ("--backend", "cpu")
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.fixture(autouse=True)
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.toml").write_text(JOB)
    return tmp_path / "job.toml"


def test_run_reports_on_standard_output_and_talks_on_standard_error(backend):
    done = command(
        "run",
        "job.toml",
        "--backend",
        backend,
        "--report",
        "-",
        "--tile",
        16,
        "--var",
        "name=010",
        "--var",
        "stops=2",
    )
    report = json.loads(done.stdout)
    assert done.returncode == 0
    assert (report["backend"], report["frames"], report["tiles"], report["kernels"]) == (
        backend,
        2,
        6,
        1,
    )
    assert report["outputs"] == [
        {"path": f"out/010.{f}.exr", "frame": f, "status": "rendered"} for f in (1, 2)
    ]
    assert {"version", "device", "diffusion_runs", "peak_memory", "notices"} < set(report)
    for phase in ("total", "compile", "read", "upload", "compute", "download", "write"):
        assert phase in report["seconds"] and phase in done.stderr
    assert (read_image("out/010.2.exr")[0] == 4).all()


def test_a_job_from_standard_input_quietly():
    done = command(
        "run", "-", *CPU, "--quiet", "--frames", 2, "--report", "r/report.json", input=JOB
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert os.listdir("out") == ["a.2.exr"]
    assert os.path.getsize("r/report.json")


def test_plan_writes_nothing():
    assert "solid > pack half" in command("plan", "job.toml", *CPU).stdout
    assert json.loads(command("plan", "job.toml", *CPU, "--json").stdout)["frames"] == 2
    assert os.listdir() == ["job.toml"]


def test_devices_and_presets():
    devices = json.loads(command("devices", "--json").stdout)
    assert {device["backend"] for device in devices} == {"cuda", "wgpu", "cpu"}
    assert all(device["memory"] if device["available"] else device["reason"] for device in devices)
    assert "clouds" in command("presets").stdout


@pytest.mark.parametrize("kind", ["still", "loop", "dailies", "ui"])
def test_init_writes_a_job_that_renders_and_overwrites_none(kind):
    write_image("plates/sh010.0000.exr", random_picture(32, 18))
    assert command("init", "new.toml", "--kind", kind).returncode == 0
    assert command("run", "new.toml", *CPU, "--frames", 0).returncode == 0
    assert len(os.listdir("out")) == (3 if kind == "ui" else 1)
    assert command("init").returncode == 2


def test_flags_beat_the_environment_which_beats_the_job(job):
    job.write_text(JOB + 'render = { memory = "30MB", backend = "cuda" }')

    def limit(*flags, **variables):
        done = command(
            "plan",
            "job.toml",
            "--json",
            *flags,
            env=os.environ | {"VFX_BACKEND": "cpu"} | variables,
        )
        return json.loads(done.stdout)["memory_limit"] >> 20

    assert limit() == 30
    assert limit(TENSOR_RENDER_MEMORY="20M") == 20
    assert limit("--memory", "10MB", TENSOR_RENDER_MEMORY="20M") == 10


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        (["none.toml"], 2, "cannot read none.toml"),
        (["job.toml", "none.toml"], 2, "cannot read none.toml"),
        (["job.toml", "--memory", "lots"], 2, "--memory: expected an amount"),
        (["job.toml", "--backend", "metal"], 2, "--backend"),
        (["job.toml", "--frames", "9"], 2, "not in the job"),
        (["job.toml", "--var", "stops"], 2, "NAME=VALUE"),
        (["job.toml", "--var", "stops=[red]"], 2, "not '[red]'"),
        (["job.toml", "--memory", "1KB"], 3, "set --memory"),
    ],
)
def test_exit_codes(args, code, message):
    done = command("run", *args)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr and "Traceback" not in done.stderr
    assert os.listdir() == ["job.toml"]


def test_a_backend_that_is_not_there_is_exit_code_4():
    done = command(
        "run", "job.toml", "--backend", "cuda", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    )
    assert done.returncode == 4
    assert "cuda backend is unavailable" in done.stderr


@posix
@pytest.mark.parametrize("extension", ["png", "exr", "npy"])
@pytest.mark.parametrize("short_by", [5, 20_000])
def test_a_full_disk_fails_and_keeps_the_earlier_file(job, extension, short_by):
    import resource

    job.write_text(
        f'viewport.size = [300, 200]\nlayer.preset = "grain"\noutput.path = "out/a.{extension}"'
    )
    assert command("run", job, *CPU).returncode == 0
    before = (job.parent / f"out/a.{extension}").read_bytes()
    limit = (len(before) - short_by,) * 2
    done = command(
        "run",
        job,
        *CPU,
        "--report",
        "-",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
    )
    assert done.returncode == 1
    assert f"cannot write {job.parent}/out/a.{extension}: File too large" in done.stderr
    assert json.loads(done.stdout)["outputs"][0]["status"] == "failed"
    assert [path.read_bytes() for path in job.parent.glob("out/*")] == [before]


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_partial_file(job, number):
    job.write_text(
        'viewport.size = [20000, 900000]\nlayer.fill = "noise"\noutput.path = "out/a.png"'
    )
    line = [sys.executable, "-m", "tensor_render.cli", "run", job, *CPU]
    with subprocess.Popen(line, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not list(job.parent.glob("out/.*")):
            time.sleep(0.05)
        process.send_signal(number)
        assert process.wait() == 128 + number
    assert not os.listdir("out")


@posix
def test_a_signal_that_reaches_another_thread_stops_the_run(job):
    job.write_text(
        'viewport.size = [20000, 900000]\nlayer.fill = "noise"\noutput.path = "out/a.png"'
    )
    script = """
import glob, signal, threading, time
from tensor_render.cli.main import main
def interrupt_this_thread():
    while not glob.glob("out/.*"):
        time.sleep(0.05)
    signal.pthread_kill(threading.get_ident(), signal.SIGINT)
threading.Thread(target=interrupt_this_thread, daemon=True).start()
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "run", job, *CPU], timeout=120)
    assert done.returncode == 128 + signal.SIGINT and not os.listdir("out")


def test_a_users_text_is_never_markup(job):
    name = '[red]a[b]":smile:'
    job.write_text(JOB.replace('"1-2"', "1"))
    flags = (job, *CPU, "--var", f"name={name}")
    done = command("run", *flags, "--report", "-", env=os.environ | {"FORCE_COLOR": "1"})
    assert f"{name}.1.exr" in json.loads(done.stdout)["outputs"][0]["path"]
    assert name in done.stderr
    assert name in command("plan", *flags).stdout
