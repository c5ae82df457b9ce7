"""A 16384 x 8192 picture through an ST map, under --memory 512MB. Needs 4 GB of disk.

python -m tests.benchmarks.large_map [BACKEND]
"""

import sys
import tempfile
from pathlib import Path

from .large import measure

PICTURE = """
viewport.size = [{width}, {height}]
layer = {{ fill = "noise", feature = 300, octaves = 4 }}
output.path = "picture.exr"
"""
# A lens's distortion, upside down, so that the first rows need the last.
MAP = """
viewport.size = [{width}, {height}]
output = {{ path = "map.exr", depth = "float", channels = "rgb" }}
[[layer]]
fill = "shader"
code = '''
fn main(uv: vec2f) -> vec4f {{
    let offset = uv - 0.5;
    return vec4f(0.5 + offset * (0.92 + 0.16 * dot(offset, offset)), 0.0, 1.0);
}}
'''
"""
WARP = """
layer = { fill = "image", path = "picture.exr", ops = [{ op = "stmap", map = "map.exr" }] }
output.path = "warped.exr"
"""


def main(backend="cpu"):
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        folder = Path(scratch)
        for job in (PICTURE, MAP):
            measure(folder, job.format(width=16384, height=8192), backend)
        seconds, megabytes = measure(folder, WARP, backend, "512MB")
        print(f"{seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
