"""What a frame, a shard's start and a call from Python cost besides their pixels.

python -m tests.benchmarks.frames [BACKEND...]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tensor_render.pipeline import api

from ..support import command_line

FRAMES = 400
ANIMATIONS = {
    "fading": {"opacity": {"keys": [[0, 1], [FRAMES, 0.2]]}},
    "moving": {"at": {"keys": [[0, [0, 0]], [FRAMES, [40, 30]]]}},
    "turning": {"ops": [{"op": "rotate", "degrees": {"keys": [[0, 0], [FRAMES, 360]]}}]},
    "blurring": {"ops": [{"op": "blur", "sigma": {"keys": [[0, 0], [FRAMES, 6]]}}]},
}


def seconds(work, runs):
    found = []
    for _ in range(runs + 1):
        began = time.perf_counter()
        work()
        found.append(time.perf_counter() - began)
    return statistics.median(found[1:])


def a_frame(layers, backend, folder):
    """With the start taken out. The animated layer is at the bottom, where it disturbs most."""
    job = {"viewport": {"size": [64, 64]}, "layer": layers, "output": {"path": folder / "#.png"}}

    def run(count):
        return seconds(
            lambda: api.render(job | {"frames": f"1-{count}"}, backend=backend, threads=1), 3
        )

    return (run(FRAMES) - run(FRAMES // 4)) / (FRAMES - FRAMES // 4)


def layers(backend, folder):
    small = {"fill": "solid", "size": [20, 20], "radius": 4, "opacity": 0.8}
    still = [
        small | {"color": [i / 49, 0.5, 0.2], "at": [i * 7 % 44, i * 11 % 44]} for i in range(49)
    ]
    for name, keys in ANIMATIONS.items():
        animated = small | {"color": "#c86"} | keys
        one, fifty = (a_frame(stack, backend, folder) for stack in ([animated], [animated, *still]))
        print(
            f"{backend}, {name}: 1 layer {1000 * one:.2f} ms, "
            f"50 layers {1000 * fifty:.2f} ms: {fifty / one:.1f}x"
        )


def shards(folder):
    def run(count):
        job = f'frames = "1-{count}"\nviewport.size = [64, 64]\nlayer.fill = "solid"\n'
        (folder / "job.toml").write_text(f'{job}output.path = "{count}/#.png"')
        line = command_line(
            "run", folder / "job.toml", "-q", "--backend=cpu", f"--shard=1/{count // 10}"
        )
        return seconds(lambda: subprocess.run(line, check=True), 5)

    few, many = run(10), run(200_000)
    print(f"10 frames of 10: {few:.2f} s; of 200,000: {many:.2f} s: {many / few:.1f}x")


def arrays(backend):
    pixels = np.random.default_rng(0).random((2160, 3840, 3), np.float32) * 4
    given = {"NumPy array": pixels}
    if backend == "cuda":
        import torch

        tensor = torch.from_numpy(pixels).cuda()
        given |= {
            "tensor": tensor,
            "planar tensor": tensor.permute(2, 0, 1).contiguous().permute(1, 2, 0),
        }
    layer = {"fill": "array", "name": "plate", "space": "ACEScg"}
    with api.Renderer(backend=backend) as renderer:
        job = renderer.prepare({"layer": layer, "output": {"ops": ["aces"]}})
        for name, array in given.items():
            runs = 5 if array is pixels else 200
            taken = seconds(lambda array=array: job.array(inputs={"plate": array}), runs)
            print(f"{backend}, ACES 2.0 view of a 4K {name}: {1000 * taken:.2f} ms")


def main(backends):
    ram_disk = "/dev/shm" if Path("/dev/shm").is_dir() else None
    with tempfile.TemporaryDirectory(dir=ram_disk) as folder:
        for backend in backends:
            arrays(backend)
            layers(backend, Path(folder))
        shards(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:] or ["cpu"])
