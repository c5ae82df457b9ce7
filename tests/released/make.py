"""Runs the released commit, taken from git's history, and keeps what it writes.

`python -m tests.released.make` writes `data/` anew. It needs the diffusion extra.
"""

import io
import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from .cases import (
    COMMANDS,
    COMMIT,
    DIFFUSION_SAMPLES,
    SAMPLES,
    STAMPED,
    files_in,
    sample_flags,
    with_folder_hidden,
)

HERE = Path(__file__).parent
DATA, JOBS = HERE / "data", HERE / "jobs"

_LIST_FLAGS = """
import json, typer
from tensor_render.cli.main import app
group = typer.main.get_command(app)
print(json.dumps({
    name: [flag for p in command.params for flag in p.opts + p.secondary_opts if flag[0] == "-"]
    for name, command in {"": group, **group.commands}.items()
}))
"""
_STAMP_FILES = """
import json, sys
from tensor_render.pipeline import api
from tensor_render.pipeline.images import atomic
stamps, seal = {}, atomic.seal
def note_and_seal(path, extension, stamp, cache_folder):
    stamps[extension] = stamp
    seal(path, extension, stamp, cache_folder)
atomic.seal = note_and_seal
api.render("job.toml", cache_dir="cache")
print(json.dumps(stamps))
"""


class Release:
    """The released commit, unpacked in a folder. Raises CalledProcessError without history."""

    def __init__(self, folder):
        self._folder, package = folder, folder / "tensor_render"
        command = ["git", "-C", HERE.parents[1], "archive", COMMIT]
        archive = subprocess.run(command, capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            for member in tar:
                if member.isfile():
                    (package / member.name).parent.mkdir(parents=True, exist_ok=True)
                    (package / member.name).write_bytes(tar.extractfile(member).read())
        # As a regular package, it comes before the installed one.
        (package / "__init__.py").touch()
        self.samples = package / "samples"

    def python(self, *arguments, cwd, check=True):
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(self._folder), *sys.path]),
            "TENSOR_RENDER_BACKEND": "cpu",
            "TENSOR_RENDER_CACHE_DIR": str(self._folder / "cache"),
        }
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True)
        assert not (check and done.returncode), done.stderr.decode()
        return done

    def command(self, *arguments, **options):
        return self.python("-m", "tensor_render.cli", *arguments, **options)

    def make_goldens(self, name, golden, is_small):
        """The goldens of plates must be made before those of dailies, whose inputs they are."""
        flags = [*sample_flags(name, is_small), "--golden", golden, "--update"]
        self.command("check", f"{name}.toml", *flags, cwd=self.samples)
        if name == "plates":
            shutil.copytree(golden, self.samples / "out" / "plates")


def _make_diffusion(release, scratch):
    from ..diffusion.models import build

    build("sd").save_pretrained((folder := release.samples / "diffusion") / "model")
    for name, flags in DIFFUSION_SAMPLES.items():
        golden = DATA / "goldens" / "diffusion" / name
        more = ["--golden", golden, "--update", "--cache-dir", scratch / "served"]
        release.command("check", f"{name}.toml", *shlex.split(flags), *more, cwd=folder)
    shutil.copytree(scratch / "served" / "diffusion", DATA / "cache" / "diffusion")


def _make_stamps(release):
    (folder := DATA / "stamped").mkdir()
    outputs = "".join(f"[[output]]\npath = 'a.{extension}'\n" for extension in STAMPED)
    (folder / "job.toml").write_text(f"viewport.size = [8, 8]\nlayer.fill = 'noise'\n{outputs}")
    (folder / "stamps.json").write_bytes(release.python("-c", _STAMP_FILES, cwd=folder).stdout)
    shutil.rmtree(folder / "cache" / "kernels")


def _record_commands(release, scratch):
    records = {}
    for name, lines in COMMANDS.items():
        folder = shutil.copytree(JOBS, scratch / name)
        records[name] = []
        for line in lines:
            done = release.command(*shlex.split(line), cwd=folder, check=False)
            record = {"line": line, "code": done.returncode, "files": files_in(folder)}
            if done.stdout.startswith((b"{", b"[")):
                record["json"] = json.loads(with_folder_hidden(done.stdout.decode(), folder))
            elif "--stdout" in line:
                record["bytes"] = len(done.stdout)
            records[name].append(record)
        if name == "benchmark":
            _write_json(scratch / "benchmark.json", records[name][0]["json"])
    shutil.copy(scratch / "benchmark.json", DATA)
    _write_json(DATA / "commands.json", records)
    flags = release.python("-c", _LIST_FLAGS, cwd=scratch).stdout
    _write_json(DATA / "flags.json", json.loads(flags))


def _write_json(path, value):
    """With a line for each key at the top."""
    lines = (f"{json.dumps(key)}: {json.dumps(item)}" for key, item in value.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main():
    shutil.rmtree(DATA, ignore_errors=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        release = Release(scratch / "release")
        shutil.copytree(release.samples, DATA / "samples")
        for sample in SAMPLES:
            release.make_goldens(sample, DATA / "goldens" / sample, is_small=True)
        jobs = shutil.copytree(JOBS, DATA / "jobs")
        release.command("check", "keys.toml", "--golden", "../goldens/keys", "--update", cwd=jobs)
        shutil.rmtree(jobs)
        _make_stamps(release)
        _record_commands(release, scratch)
        _make_diffusion(release, scratch)


if __name__ == "__main__":
    main()
