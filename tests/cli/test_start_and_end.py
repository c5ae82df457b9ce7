import json
import os
import subprocess
import sys

import pytest
from tensor_render.cli import progress
from tensor_render.pipeline import api

from ..run.support import invoke

COMMANDS = [
    "run",
    "preview",
    "plan",
    "check",
    "export",
    "compile",
    "fit",
    "convert",
    "info",
    "stats",
    "diff",
    "benchmark",
    "devices",
    "presets",
    "ops",
    "schema",
    "init",
    "cache",
]
JOB = "viewport.size = [8, 8]\nlayer.fill = 'solid'\noutput.path = 'a.png'\nrender.backend = 'cpu'"
MAIN = [sys.executable, "-m", "tensor_render.cli"]


@pytest.fixture(autouse=True)
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.toml").write_text(JOB)


def test_help_lists_every_command_and_a_typo_gets_the_nearest():
    listed = invoke("--help").stdout.partition("Commands:")[2]
    assert [line.split()[0] for line in listed.strip().splitlines()] == COMMANDS
    assert "Did you mean 'plan'?" in invoke("plna", code=2).stderr
    assert "--keep-going" in invoke("run", "-h").stdout


def test_a_run_imports_no_other_command():
    script = (
        "import sys; from tensor_render.cli.main import app;"
        "app(['run', 'job.toml', '-q'], standalone_mode=False); print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    modules = done.stdout.split()
    assert [name for name in COMMANDS if f"tensor_render.cli.{name}" in modules] == ["run"]
    assert "rich" not in modules


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("line", ["cache --json", "presets", "run job.toml -q --report -"])
def test_a_full_disk_behind_standard_output_is_an_error(line):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*MAIN, *line.split()], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert done.stderr == b"error: cannot write to standard output: No space left on device\n"


@pytest.mark.parametrize("line", ["presets --json", "presets"])
def test_a_reader_that_has_left_is_no_error(line):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        done = subprocess.run([*MAIN, *line.split()], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_tolerance_that_is_no_number_is_refused():
    api.check("job.toml", "golden", update=True)
    refused = invoke("check", "job.toml", "--golden", "golden", "--tolerance", "nan", code=2)
    assert "--tolerance" in refused.stderr
    for tolerance in (float("nan"), -1):
        with pytest.raises(api.JobError, match="tolerance"):
            api.check("job.toml", "golden", tolerance=tolerance)


def test_a_name_that_standard_output_cannot_encode_is_escaped():
    command, narrow = [*MAIN, "cache", "--cache-dir", "caf\xe9"], {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, env=os.environ | narrow, capture_output=True)
    assert done.returncode == 0 and b"caf\\xe9" in done.stdout


def test_a_refused_check_replaces_only_a_junit_file(tmp_path):
    arguments = ["check", "job.toml", "--golden", "golden", "--set", "layer.fill=nothing"]
    (plate := tmp_path / "plate.exr").write_bytes(b"pixels")
    (earlier := tmp_path / "junit.xml").write_bytes(b"<testsuites/>")
    for path in (plate, earlier):
        invoke(*arguments, "--junit", path, code=2)
    assert plate.read_bytes() == b"pixels" and b"nothing" in earlier.read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_path_that_is_not_utf8_comes_back_from_the_report(tmp_path):
    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    (folder / "job.toml").write_text(JOB)
    report = json.loads(invoke("run", folder / "job.toml", "-q", "--report", "-").stdout)
    assert os.path.samefile(report["outputs"][0]["path"], folder / "a.png")


def test_a_terminal_gets_bars_only_once_a_run_has_lasted(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    for delay in (3600, 0):
        monkeypatch.setattr(progress, "_SECONDS_BEFORE_BARS", delay)
        observer = progress.BarProgress()
        observer.started(8)
        observer.advanced(2)
        observer.stepped("steps", 1, 5)
        if not delay:
            observer._timer.join()
        observer.advanced(1)
        observer.close()
        shown = capsys.readouterr().err
        assert ("3/8" in shown and "1/5" in shown) if not delay else not shown
