"""A 32768 x 16384 picture under --memory 256MB, and one a tenth as high. Needs 6 GB of disk.

python -m tests.benchmarks.large [BACKEND]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MAKE = """
viewport.size = [32768, {height}]
layer = {{ fill = "noise", feature = 2000, octaves = 6, ops = [{{ op = "blur", sigma = 20 }}] }}
output.path = "large.{extension}"
"""
READ_BACK = """
layer = {{ fill = "image", path = "large.{extension}" }}
[output]
path = "small.{extension}"
ops = [{{ op = "flip", axis = "y" }}, {{ op = "resize", scale = 0.125 }}]
"""


def measure(folder, job, backend, memory="256MB"):
    """Seconds, and peak resident megabytes."""
    (folder / "job.toml").write_text(job)
    flags = ["--backend", backend, "--memory", memory, "--quiet"]
    start = time.perf_counter()
    line = [sys.executable, "-m", "tensor_render.cli", "run", folder / "job.toml", *flags]
    with subprocess.Popen(line) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main(backend="cpu"):
    for extension in ("png", "exr"):
        # The first height only fills the kernel cache.
        for height in (64, 1638, 16384):
            with tempfile.TemporaryDirectory(dir=".") as folder:
                for name, job in (("render", MAKE), ("read back", READ_BACK)):
                    text = job.format(height=height, extension=extension)
                    seconds, megabytes = measure(Path(folder), text, backend)
                    if height > 64:
                        case = f"{extension} {height} rows, {name}"
                        print(f"{case}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
