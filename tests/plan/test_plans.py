"""Rewrites, fusion, memory and compiling."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from tensor_render.backends.errors import OutOfMemory
from tensor_render.backends.selection import open_device
from tensor_render.pipeline import api

from ..support import assert_close, random_picture, read_image


def job_of(studio, *ops, size=(64, 64), extension="npy"):
    output = {"path": studio.path(extension), "ops": ops}
    return {"viewport": {"size": size}, "layer": {"fill": "noise"}, "output": output}


def launches(cpu, *ops):
    return [" > ".join(labels) for labels in api.plan(job_of(cpu, *ops), backend="cpu")["launches"]]


def test_matrices_and_exposures_fold(cpu):
    ops = [
        {"op": "exposure", "stops": 1},
        {"op": "saturation", "amount": 0.5},
        {"op": "convert", "to": "ACEScg"},
    ]
    assert launches(cpu, *ops) == [
        "perlin noise > exposure + saturation + primaries + encode ACEScg > pack float"
    ]
    pixels = random_picture(9, 9)
    one_by_one = pixels
    for op in ops:
        one_by_one = cpu.after(one_by_one, op)
    assert_close(cpu.after(pixels, *ops), one_by_one, 1e-6)


@pytest.mark.parametrize(
    "ops",
    [
        [{"op": "exposure", "stops": 0}, {"op": "saturation", "amount": 1}, {"op": "cdl"}],
        [{"op": "exposure", "stops": 2}, {"op": "exposure", "stops": -2}],
        [{"op": "convert", "to": "ACEScct"}, {"op": "convert", "to": "working"}],
        [{"op": "exposure", "stops": s, "space": "ACEScct"} for s in (1, -1)],
    ],
)
def test_what_changes_nothing_is_dropped(cpu, ops):
    assert launches(cpu, *ops) == ["perlin noise > pack float"]


def test_image_grade_lut_view_and_packing_are_one_launch_a_tile(studio, monkeypatch):
    (lut := studio.path("cube")).write_text(
        "LUT_3D_SIZE 2\n" + "".join(f"{i & 1} {i >> 1 & 1} {i // 4 * 0.9}\n" for i in range(8))
    )
    ops = [
        {"op": "exposure", "stops": 0.5},
        {"op": "cdl", "slope": 1.1, "power": 0.9, "space": "ACEScct"},
        {"op": "lut", "path": lut, "space": "ACEScct", "to": "ACEScct"},
        {"op": "view"},
    ]
    queue = open_device(studio.backend, print).queue(1)
    queue.close()
    calls, real = [], type(queue).record

    def record(self, commands):
        calls.extend(commands)
        return real(self, commands)

    monkeypatch.setattr(type(queue), "record", record)
    layer = studio.image(random_picture(100, 60).astype(np.float16), space="ACEScg")
    path = studio.file("png", layer, output={"ops": ops}, options={"tile": 32})
    assert read_image(path)[0].dtype == np.uint8
    assert (studio.report.kernels, studio.report.tiles, len(calls)) == (1, 8, 8)


def test_a_very_long_chain_is_cut_into_kernels(cpu):
    ops = [{"op": "cdl", "offset": 0.001}] * 200 + [{"op": "blur", "sigma": 0.01}] * 600
    pixels = random_picture(8, 8)
    assert_close(cpu.after(pixels, *ops), pixels + 0.2, 1e-4)


def moving(a, b):
    return {"keys": [[0, a], [5, b]]}


def test_a_job_whose_values_are_all_keyframed_compiles_once(studio):
    identity = np.eye(3).tolist()
    ops = [
        {"op": "exposure", "stops": moving(0, 2)},
        {"op": "saturation", "amount": moving(1, 0)},
        {"op": "contrast", "amount": moving(1, 1.5), "pivot": moving(0.18, 0.5)},
        {"op": "cdl", "slope": moving([1, 1, 1], [2, 1, 1]), "power": moving(1, 2)},
        {"op": "matrix", "rows": moving(identity, identity[::-1])},
        {"op": "clamp", "max": moving(1, 0.5)},
        {"op": "blur", "sigma": moving(0, 40)},
        {"op": "sharpen", "amount": moving(0, 1)},
        {"op": "rotate", "degrees": moving(0, 450)},
        {"op": "crop", "at": moving([0, 0], [-9, 9]), "size": [64, 48]},
        {"op": "text", "text": "{frame}", "color": moving("#fff", "#f008"), "size": moving(9, 90)},
    ]
    shader = studio.shader("fn main(level: f32) -> vec4f { return vec4f(level); }")
    layers = [
        {
            "fill": "noise",
            "feature": moving(9, 30),
            "warp": moving(0, 1),
            "evolve": moving(0, 1),
            "octaves": moving(1, 6),
            "seed": moving(0, 9),
        },
        {
            "fill": "gradient",
            "angle": moving(0, 90),
            "stops": [[moving(0, 0.9), moving("#000", "#f000")], [1, "#fff"]],
            "opacity": moving(1, 0),
        },
        {
            "fill": "solid",
            "color": moving("#f00", "#00f"),
            "at": moving([0, 0], [200, 3.3]),
            "radius": moving(0, 9),
        },
        {
            "fill": "shader",
            "path": shader,
            "params": {"level": moving(0, 1)},
            "blend": "screen",
            "size": [9, 9],
        },
    ]
    job = {"size": [64, 48], "frames": "0-5", "output": {"ops": ops}}
    cache = {"cache_dir": studio.folder}
    studio.frames(*layers, options=cache | {"frames": "0"}, **job)
    assert studio.report.kernels_compiled > 0
    frames = studio.frames(*layers, options=cache, **job)
    assert studio.report.kernels_compiled == 0
    assert len({frame.tobytes() for frame in frames.values()}) == 6


def test_a_warm_run_parses_no_shader_and_loads_no_torch(cpu):
    job = job_of(
        cpu,
        "aces",
        {"op": "shader", "path": cpu.shader("fn main(color: vec4f) -> vec4f { return color; }")},
    )
    cpu.run(job)
    script = (
        "import sys; from pathlib import PosixPath, WindowsPath\n"
        "from tensor_render.pipeline import api\n"
        f"api.render({job!r}, backend='cpu'); print({{'lark', 'torch', 'wgpu'}} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize("sigma", [4, 200])
def test_memory_does_not_follow_the_picture(cpu, sigma):
    def memory(height):
        job = job_of(cpu, {"op": "blur", "sigma": sigma}, size=(32768, height), extension="png")
        plan = api.plan(job, backend="cpu", memory="256MB")
        assert not plan["spills"]
        return plan["memory"]

    assert memory(16384) == pytest.approx(memory(1638), rel=0.1)


def test_too_little_memory_is_refused_with_what_is_needed(cpu):
    with pytest.raises(OutOfMemory, match=r"needs .*B .* but 1 KB"):
        cpu.run(job_of(cpu, size=(4000, 4000)), memory="1KB")
    assert not list(cpu.folder.iterdir())


def test_the_devices_binding_and_dispatch_limits_are_kept(studio, monkeypatch):
    pixels, ops = (
        random_picture(300, 300),
        [{"op": "flip", "axis": "y"}, {"op": "blur", "sigma": 3}],
    )
    whole = studio.after(pixels, *ops)
    device = open_device(studio.backend, print)
    monkeypatch.setattr(device, "max_buffer", 300_000)
    monkeypatch.setattr(device, "max_launch", (128, 1000))
    sizes = failing_above(studio, monkeypatch, 300_000)
    assert np.array_equal(studio.after(pixels, *ops), whole)
    assert max(sizes) <= 300_000
    assert studio.report.tiles % 3 == 0


def failing_above(studio, monkeypatch, limit):
    queue = open_device(studio.backend, print).queue(1)
    queue.close()
    sizes, real = [], type(queue).allocate

    def allocate(self, size):
        sizes.append(size)
        if size > limit:
            raise OutOfMemory("full")
        return real(self, size)

    monkeypatch.setattr(type(queue), "allocate", allocate)
    return sizes


def test_a_failed_allocation_leads_to_smaller_tiles_before_giving_up(studio, monkeypatch):
    pixels, blur = random_picture(300, 300), {"op": "blur", "sigma": 2}
    whole = studio.after(pixels, blur)
    failing_above(studio, monkeypatch, 200_000)
    assert np.array_equal(studio.after(pixels, blur), whole)
    assert any("smaller tiles" in notice for notice in studio.report.notices)
    failing_above(studio, monkeypatch, 100)
    with pytest.raises(OutOfMemory):
        studio.after(pixels, blur)


def test_what_a_failed_attempt_has_staged_is_freed_for_the_next(studio, monkeypatch):
    sizes = failing_above(studio, monkeypatch, 200_000)
    (queue := open_device(studio.backend, print).queue(1)).close()
    real = type(queue).release_staging
    monkeypatch.setattr(type(queue), "release_staging", lambda self: sizes.append(0) or real(self))
    studio.after(random_picture(300, 300), {"op": "blur", "sigma": 2})
    after_failures = [after for size, after in itertools.pairwise(sizes) if size > 200_000]
    assert set(after_failures) == {0}


def test_a_real_allocation_failure_is_recognised(device):
    queue = device.queue(1)
    if device.info.backend == "wgpu":
        pytest.skip("wgpu refuses a buffer beyond its limit before it tries to allocate it")
    with pytest.raises(OutOfMemory):
        queue.allocate(1 << 55)
    queue.close()
