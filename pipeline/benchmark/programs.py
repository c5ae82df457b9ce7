"""Runs whole commands: ours, and the peers'."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import OpenImageIO as oiio

from ..base.errors import RenderError
from .bench import Bench
from .results import timed

# A run must not be slowed, or sped up, by these.
_SETTINGS = ("TENSOR_RENDER_BACKEND", "VFX_BACKEND", "PYTHONDONTWRITEBYTECODE")


def find_program(name: str) -> str | None:
    """OpenImageIO's wheel has oiiotool itself, and a slower script that starts it."""
    folders = Path(oiio.__file__).with_name("bin"), sysconfig.get_path("scripts")
    return shutil.which(name, path=os.pathsep.join(map(str, folders))) or shutil.which(name)


class RawFrames(NamedTuple):
    """The rgb24 frames that a command sends down a pipe, and the PPM file that keeps the first."""

    size: tuple[int, int]
    frames: int
    first: Path

    def take(self, stream: Any) -> float:
        """Returns how many have come."""
        first = stream.read(3 * self.size[0] * self.size[1])
        total, block = len(first), bytearray(1 << 20)
        while count := stream.readinto(block):
            total += count
        self.first.write_bytes(b"P6 %d %d 255\n" % self.size + first)
        return total / (3 * self.size[0] * self.size[1])


def execute(
    line: Sequence[object], folder: Path | None = None, raw: RawFrames | None = None
) -> None:
    environment = {name: value for name, value in os.environ.items() if name not in _SETTINGS}
    words, name = list(map(str, line)), Path(str(line[0])).name
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(
            words,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if raw else subprocess.DEVNULL,
            stderr=errors,
        ) as process:
            try:
                count = raw.take(process.stdout) if raw else 0
                process.wait()
            finally:
                process.kill()
        if process.returncode:
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip().splitlines() or ["no message"]
            raise RenderError(f"{name} failed with code {process.returncode}: {said[-1]}")
    if raw and count != raw.frames:
        raise RenderError(f"{name} sent {count:g} of {raw.frames} frames")


def our_command(
    bench: Bench, backend: str, arguments: Sequence[object], raw: RawFrames | None = None
) -> tuple[Callable[[], None], float]:
    """What runs it warm, and the seconds that it took cold."""
    cache, package = bench.folder / f"command-cache-{backend}", __name__.partition(".")[0]
    shutil.rmtree(cache, ignore_errors=True)
    line = [sys.executable, "-m", f"{package}.cli", "run", *arguments, "--cache-dir", cache]
    line += ["--backend", backend, *(["--stdout", "rgb24"] if raw else [])]
    run = partial(execute, line, raw=raw)
    return run, timed([run], 1)[0].median
