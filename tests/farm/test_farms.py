"""Real Dask clusters on loopback, and Open Job Description's own tools."""

import json
import logging
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from ..run.support import (
    NOISE,
    contents,
    invoke,
    needs_dask,
    needs_program,
    posix,
    wait_until,
    write_shots,
)
from ..support import command, command_line

EACH = ("job.toml", "--each", "shot=@shots.txt")


def taken():
    found = contents("out")
    shutil.rmtree("out")
    return found


@posix
def test_a_whole_run_its_shards_and_a_cluster_that_loses_a_worker_write_the_same_bytes():
    needs_dask()
    Path("job.toml").write_text(NOISE)
    invoke("run", "job.toml")
    whole = taken()
    for shard in ("1/3", "2/3", "3/3"):
        invoke("run", "job.toml", "--shard", shard)
    assert taken() == whole

    flags = ["--cluster", "local:2", "--report", "report.json", "--trace", "trace.json"]
    process = subprocess.Popen(command_line("run", "job.toml", *flags))
    ours = psutil.Process(process.pid)

    def writer():
        for child in ours.children(recursive=True):
            with suppress(psutil.Error):
                if any(file.path.endswith(".tmp") for file in child.open_files()):
                    return child
        return None

    wait_until(lambda: len(list(Path("out").glob("[!.]*"))) > 12, process)
    victim = wait_until(writer, process)
    victim.suspend()
    sockets = [c for p in (ours, *ours.children(recursive=True)) for c in p.net_connections()]
    victim.kill()
    assert {c.laddr.ip for c in sockets if c.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert process.wait(200) == 0 and taken() == whole
    report = json.loads(Path("report.json").read_text())
    assert [output["frame"] for output in report["outputs"]] == sorted([*range(1, 25)] * 3)
    assert (report["frames"], report["backend"]) == (24, "cpu") and report["seconds"]["compute"]
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert sum(event["name"].startswith("frame ") for event in events) == 24


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    needs_dask()
    from distributed import LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    settings |= {"worker_dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("workers"))
        patch.setenv("TENSOR_RENDER_BACKEND", "cpu")
        with LocalCluster(n_workers=2, threads_per_worker=2, **settings) as cluster:
            yield cluster.scheduler_address


def on_cluster(address, *flags, code=0):
    done = command("run", *flags, "--cluster", address, "--report", "-")
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)


def test_workers_elsewhere_take_the_clients_folder_and_environment(address, monkeypatch):
    write_shots(3, frames=(1, 2, 3, 4))
    monkeypatch.setenv("STOPS", "1")
    flags = [*EACH, "--set", 'output.ops=[{ op = "exposure", stops = "{env.STOPS}" }]']
    invoke("run", *flags)
    whole = taken()
    report = on_cluster(address, *flags)
    assert contents("out") == whole and report["frames"] == 12
    os.remove("out/sh001.0003.png")
    assert on_cluster(address, *flags, "--resume")["frames"] == 1 and contents("out") == whole


def test_a_damaged_frame_on_a_cluster(address):
    write_shots(2, frames=(1, 2, 3))
    os.truncate("plates/sh001.0002.exr", 900)
    assert "cannot read plates/sh001.0002.exr" in on_cluster(address, *EACH, code=1)["error"]
    report = on_cluster(address, *EACH, "--keep-going", code=1)
    assert len(report["failures"]) == 1 and report["frames"] == len(contents("out")) == 5


@pytest.mark.parametrize("address", ["local:0", "local:many", "local"])
def test_a_cluster_that_cannot_be(address):
    Path("job.toml").write_text(NOISE)
    assert "expected local:N" in invoke("run", "job.toml", "--cluster", address, code=2).stderr


@posix
def test_openjd_checks_and_runs_the_template(tmp_path_factory):
    openjd = needs_program("openjd")
    write_shots(2, frames=(1, 2, 3))
    flags = [*EACH, "--set", "output.depth=16", "--threads", 1]
    invoke("run", *flags)
    whole, elsewhere = taken(), tmp_path_factory.mktemp("farm")
    invoke("export", *flags, "--chunk", 3, "-o", elsewhere / "job.yaml")
    assert not Path("out").exists()
    for verb in ("check", "run"):
        done = subprocess.run([openjd, verb, "job.yaml"], cwd=elsewhere, capture_output=True)
        assert done.returncode == 0, done.stdout
    assert done.stdout.count(b"Wrote 3 files") == 2 and contents("out") == whole
