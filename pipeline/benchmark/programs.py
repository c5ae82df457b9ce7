"""Runs whole commands: ours, and the peers'."""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Sequence
from pathlib import Path

import OpenImageIO as oiio

from ...backends.device import DeviceInfo
from ..base.errors import RenderError
from .bench import Bench
from .results import timed

# A run must not be slowed, or sped up, by these.
_SETTINGS = ("TENSOR_RENDER_BACKEND", "VFX_BACKEND", "PYTHONDONTWRITEBYTECODE")


def find_program(name: str) -> str | None:
    """OpenImageIO's wheel has oiiotool itself, and a slower script that starts it."""
    folders = Path(oiio.__file__).with_name("bin"), sysconfig.get_path("scripts")
    return shutil.which(name, path=os.pathsep.join(map(str, folders))) or shutil.which(name)


def execute(line: Sequence[object], folder: Path | None = None) -> None:
    environment = {name: value for name, value in os.environ.items() if name not in _SETTINGS}
    done = subprocess.run(
        list(map(str, line)),
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines() or ["no message"]
        raise RenderError(
            f"{Path(str(line[0])).name} failed with code {done.returncode}: {said[-1]}"
        )


def our_command(
    bench: Bench, info: DeviceInfo, arguments: Sequence[object]
) -> tuple[Callable[[], None], float]:
    """What runs it warm, and the seconds that it took cold."""
    cache, package = bench.folder / "command-cache", __name__.partition(".")[0]
    shutil.rmtree(cache, ignore_errors=True)
    line = [sys.executable, "-m", f"{package}.cli", "run", *arguments, "--cache-dir", cache]

    def run() -> None:
        execute([*line, "--backend", info.backend])

    return run, timed([run], 1)[0].median
