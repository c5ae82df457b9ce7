"""Every released flag, exit code and JSON field does what it did."""

import json
import re
import shlex
import shutil
import signal
import subprocess
import sys

import pytest
from tensor_render.pipeline.reference.starters import SCHEMA_FILE

from ..run.support import invoke, needs_dask, needs_program, posix, wait_until
from .cases import COMMANDS, files_in, with_folder_hidden
from .make import DATA, JOBS

RECORDS = json.loads((DATA / "commands.json").read_text())
# These follow the machine, the planner or the wording, so only their presence and type must hold.
MAY_CHANGE = {
    *("device", "machine", "folder", "available", "priority", "memory_source", "description"),
    *("seconds", "cold_seconds", "bandwidth", "bandwidth_share", "peers", "title", "bytes"),
    *("memory", "memory_limit", "peak_memory", "tiles", "tile", "launches", "rewrites"),
    *("kernels", "kernels_compiled", "notices", "failures", "error"),
}


def assert_holds(new, old, where, is_exact=True):
    """`new` has all that `old` has, and may have more fields."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{where}.{key} is lost"
            assert_holds(new[key], value, f"{where}.{key}", is_exact and key not in MAY_CHANGE)
    elif isinstance(old, list):
        assert isinstance(new, list), where
        assert len(new) == len(old) or not is_exact, where
        for index, (new_item, old_item) in enumerate(zip(new, old, strict=False)):
            assert_holds(new_item, old_item, f"{where}[{index}]", is_exact)
    elif is_exact:
        assert new == old, where
    else:
        assert None in (new, old) or type(new) is type(old), where


def comparable(line, value):
    if line.startswith("presets"):
        return {f"{preset['for']} {preset['name']}": preset for preset in value}
    if line.startswith("devices"):
        return {info["backend"]: {"device": info} for info in value}
    if line.startswith("run"):
        return value | {"outputs": sorted(value["outputs"], key=lambda output: output["path"])}
    return value


@pytest.mark.parametrize("name", COMMANDS)
def test_commands_end_write_and_print_as_they_did(data, monkeypatch, name):
    if name == "cluster":
        needs_dask()
    if name == "benchmark":
        needs_program("ffmpeg")
    folder = shutil.copytree(JOBS, data / "jobs")
    assert [record["line"] for record in RECORDS[name]] == COMMANDS[name]
    for record in RECORDS[name]:
        monkeypatch.chdir(folder)
        line = record["line"]
        done = invoke(*shlex.split(line), code=record["code"])
        # Only what `init` writes for editors is new.
        files = [name for name in files_in(folder) if not name.endswith(SCHEMA_FILE)]
        assert files == record["files"], line
        if "json" in record:
            printed = json.loads(with_folder_hidden(done.stdout, folder))
            assert_holds(comparable(line, printed), comparable(line, record["json"]), line)
        if "bytes" in record:
            assert len(done.stdout_bytes) == record["bytes"], line


def test_the_commands_use_every_flag_and_exit_code():
    records = [record for group in RECORDS.values() for record in group]
    assert {record["code"] for record in records} == {0, 1, 2, 3, 4}
    for command, flags in json.loads((DATA / "flags.json").read_text()).items():
        lines = (record["line"] for record in records if record["line"].startswith(command))
        unused = set(flags) - set(" ".join(lines).split())
        # These two need a shell, and one of them writes to its settings.
        assert unused <= {"--install-completion", "--show-completion"}, command
        shown = invoke(*command.split(), "-h").stdout
        assert unused <= set(re.findall(r"--[\w-]+", shown))


def test_the_environment_chooses_as_it_did(data, monkeypatch):
    job = shutil.copy(JOBS / "small.toml", data)
    monkeypatch.setenv("TENSOR_RENDER_CACHE_DIR", str(data / "named"))
    monkeypatch.setenv("TENSOR_RENDER_CACHE_LIMIT", "3MB")
    monkeypatch.setenv("TENSOR_RENDER_MEMORY", "64MB")
    assert json.loads(invoke("plan", job, "--json").stdout)["memory_limit"] <= 64 << 20
    listing = json.loads(invoke("cache", "--json").stdout)
    assert (listing["folder"], listing["diffusion_limit"]) == (str(data / "named"), 3 << 20)
    for name in ("TENSOR_RENDER_BACKEND", "VFX_BACKEND"):
        monkeypatch.setenv(name, "abacus")
        assert name in invoke("plan", job, code=2).stderr
        monkeypatch.delenv(name)


@posix
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_has_its_exit_code(data, number, code):
    job = shutil.copy(JOBS / "small.toml", data)
    command = [sys.executable, "-m", "tensor_render.cli", "run", job, "--set", "frames=1-9000"]
    with subprocess.Popen(command) as process:
        wait_until(lambda: list(data.glob("out/*.png")), process)
        process.send_signal(number)
        assert process.wait() == code
