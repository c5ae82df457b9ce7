"""`Renderer`, `prepare` and `array`."""

import gc
import os
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import PyOpenColorIO as ocio
import pytest
from scipy.ndimage import gaussian_filter
from tensor_render import Cancelled, JobError, Observer, OutOfMemory, Renderer, RenderError, render
from tensor_render.pipeline.color.manager import DEFAULT_CONFIG

from ..conftest import device_for
from ..support import assert_close, random_picture, write_image

PLATE = {"fill": "array", "name": "plate"}
BLUR = {"layer": PLATE, "output": {"ops": [{"op": "blur", "sigma": 2}]}}
CONFIG = """ocio_profile_version: 2
search_path: .
roles: {scene_linear: lin, default: lin}
displays: {monitor: [!<View> {name: plain, colorspace: lin}]}
colorspaces:
  - !<ColorSpace> {name: lin}
  - !<ColorSpace> {name: dim, to_scene_reference: !<FileTransform> {src: gain.spimtx}}
"""
# Each holds the same pixels in another way.
LAYOUTS = {
    "packed": lambda xp, a: a,
    "planar": lambda xp, a: xp.ascontiguousarray(a.transpose(2, 0, 1)).transpose(1, 2, 0),
    "cropped": lambda xp, a: xp.pad(a, ((1, 2), (3, 2), (0, 0)))[1:-2, 3:-2],
    "some channels": lambda xp, a: xp.pad(a, ((0, 0), (0, 0), (1, 1)))[..., 1:-1],
    "reversed": lambda xp, a: xp.ascontiguousarray(a[::-1, ::-1, ::-1])[::-1, ::-1, ::-1],
    "transposed": lambda xp, a: xp.ascontiguousarray(a.transpose(1, 0, 2)).transpose(1, 0, 2),
    "off by an element": lambda xp, a: xp.pad(a.ravel(), (1, 0))[1:].reshape(a.shape),
}


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.fixture
def renderer(backend):
    with Renderer(backend=backend) as renderer:
        yield renderer


@pytest.fixture
def on_cpu():
    with Renderer(backend="cpu") as renderer:
        yield renderer


@pytest.fixture
def on_cuda():
    device_for("cuda")
    with Renderer(backend="cuda") as renderer:
        yield renderer


def blurred(pixels):
    return gaussian_filter(pixels.astype(np.float64), (2, 2, 0), mode="nearest")


def test_a_view_matches_opencolorio(renderer):
    job = renderer.prepare({"layer": PLATE | {"space": "ACEScg"}, "output": {"ops": ["aces"]}})
    view = ocio.DisplayViewTransform(
        "ACEScg", "sRGB - Display", "ACES 2.0 - SDR 100 nits (Rec.709)"
    )
    processor = ocio.Config.CreateFromFile(DEFAULT_CONFIG).getProcessor(view)
    for seed, width in enumerate((33, 33, 70)):
        pixels = 0.1 + random_picture(width, 21, seed=seed)
        found = job.array(frame=0, inputs={"plate": pixels})
        processor.getOptimizedCPUProcessor(ocio.OPTIMIZATION_NONE).applyRGB(pixels)
        assert isinstance(found, np.ndarray) and found.dtype == np.float32
        assert_close(found, pixels, 2e-4)
    assert job.report.frames == 3 and job.report.kernels == 1


@pytest.mark.parametrize(
    "keys", [{}, {"depth": 8, "dither": True}, {"depth": "half", "layout": "nchw"}]
)
def test_the_result_is_what_a_npy_file_holds(renderer, keys):
    write_image("p.exr", random_picture(30, 20, 4))
    moving = {"fill": "solid", "size": [5, 5], "at": {"keys": [[1, [0, 0]], [3, [20, 9]]]}}
    job = {"frames": "1-3", "layer": [{"fill": "image", "path": "p.exr"}, moving]}
    renderer.render(job | {"output": {"path": "#.npy", **keys}})
    prepared = renderer.prepare(job | {"output": keys or {"path": "#.png"}})
    for frame in prepared.frames:
        found, expected = prepared.array(np.int64(frame)), np.load(f"{frame}.npy")[0]
        assert found.dtype == expected.dtype and np.array_equal(found, expected)
    assert not list(Path().glob("*.png"))


@pytest.mark.parametrize("tile", [None, 16])
@pytest.mark.parametrize("channels", [3, 4])
def test_any_strides_in_and_out(renderer, channels, tile):
    job, pixels = renderer.prepare(BLUR, tile=tile), random_picture(37, 41, channels)
    expected = job.array(inputs={"plate": pixels})
    assert_close(expected, blurred(pixels), 1e-3)
    for name, lay_out in LAYOUTS.items():
        out = lay_out(np, np.full_like(expected, np.nan))
        assert job.array(inputs={"plate": OnlyDlpack(lay_out(np, pixels))}, out=out) is out
        assert np.array_equal(out, expected), name
    job.array(inputs={"plate": pixels}, out=pixels)
    assert np.array_equal(pixels, expected)


@pytest.mark.parametrize("tile", [None, 16])
@pytest.mark.parametrize("channels", [3, 4])
def test_arrays_on_the_gpu_stay_there(on_cuda, channels, tile):
    import cupy

    job, pixels = on_cuda.prepare(BLUR, tile=tile), random_picture(37, 41, channels)
    expected = on_cuda.prepare(BLUR).array(inputs={"plate": pixels})
    for name, lay_out in LAYOUTS.items():
        given = lay_out(cupy, cupy.asarray(pixels))
        assert np.array_equal(job.array(inputs={"plate": given}).get(), expected), name
        out = lay_out(cupy, cupy.full(expected.shape, np.nan, np.float32))
        job.array(inputs={"plate": given}, out=out)
        assert np.array_equal(out.get(), expected), name
    assert job.report.seconds["download"] == 0
    job.array(inputs={"plate": given}, out=given)
    assert np.array_equal(given.get(), expected)
    assert np.array_equal(job.array(inputs={"plate": cupy.asarray(pixels)}, out=pixels), expected)
    with pytest.raises(JobError, match="move it to the host"):
        on_cuda.prepare(BLUR, backend="cpu").array(inputs={"plate": given})


def test_a_tensor_that_is_still_being_written_is_waited_for(on_cuda):
    torch = pytest.importorskip("torch")
    job = on_cuda.prepare({"layer": PLATE, "output": {"ops": [{"op": "exposure", "stops": 1}]}})
    for level in range(1, 4):
        with torch.cuda.stream(torch.cuda.Stream()):
            tensor = torch.zeros((3, 512, 512), device="cuda")
            torch.cuda._sleep(100_000_000)
            tensor += level
            found = torch.from_dlpack(job.array(inputs={"plate": tensor.permute(1, 2, 0)}))
            assert found.is_cuda and bool((found == 2 * level).all())


@pytest.mark.parametrize(
    ("pixel", "dtype", "keys", "expected"),
    [
        ([0.5], "f8", {}, [0.5, 0.5, 0.5]),
        ([0.5, 0.25, 1], ">f4", {}, [0.5, 0.25, 1]),
        ([0.25, 0.25, 0.5, 0.5], "f2", {}, [0.25, 0.25, 0.5, 0.5]),
        ([0.5, 0.5, 1, 0.5], "f4", {"alpha": "straight"}, [0.25, 0.25, 0.5, 0.5]),
        ([0.5, 0.5, 1, 0], "f4", {"alpha": "none"}, [0.5, 0.5, 1]),
        ([255, 188, 0, 51], "u1", {}, [0.2, 0.2 * 0.502886, 0, 0.2]),
        ([65535, 13107], "u2", {"space": "linear"}, [0.2, 0.2, 0.2, 0.2]),
    ],
)
def test_types_channels_and_alpha(on_cpu, pixel, dtype, keys, expected):
    job = on_cpu.prepare({"layer": PLATE | keys})
    found = job.array(inputs={"plate": np.broadcast_to(np.array(pixel, dtype), (2, 3, len(pixel)))})
    assert found.shape == (2, 3, len(expected))
    assert_close(found, expected, 1e-5)


def test_an_array_may_be_a_mask_and_outputs_and_viewports_are_chosen_by_name(on_cpu):
    layer = {"fill": "solid", "color": "#fff", "mask": {"fill": "array", "name": "matte"}}
    viewports = [{"name": "small", "size": [2, 2]}, {"name": "large", "size": [4, 4]}]
    outputs = [{"name": "plain"}, {"name": "dim", "ops": [{"op": "exposure", "stops": -1}]}]
    job = on_cpu.prepare({"viewport": viewports, "layer": layer, "output": outputs})
    inputs = {"matte": np.full((4, 4), 0.5, np.float32)}
    assert_close(job.array(inputs=inputs), np.full((2, 2, 4), 0.5), 1e-6)
    found = job.array(inputs=inputs, output="dim", viewport="large")
    assert_close(found, np.broadcast_to([0.25, 0.25, 0.25, 0.5], (4, 4, 4)), 1e-6)


def test_threads_share_a_job(renderer):
    gain = {"op": "exposure", "stops": {"keys": [[0, 0], [3, 3]]}}
    job = renderer.prepare({"layer": PLATE, "output": {"ops": [gain, {"op": "flip", "axis": "y"}]}})

    def is_right(number):
        pixels = random_picture(20 + number % 3, 30, seed=number)
        return np.array_equal(
            job.array(number % 4, {"plate": pixels}), pixels[::-1] * 2 ** (number % 4)
        )

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(60)))


class AfterLooks(threading.Event):
    """Is set once it has been looked at so many times."""

    def __init__(self, looks):
        super().__init__()
        self.looks = looks

    def is_set(self):
        self.looks -= 1
        return self.looks < 0


def test_a_call_that_is_cancelled_leaves_the_job_usable(renderer):
    job, pixels = renderer.prepare(BLUR, tile=8), random_picture(40, 40)
    out, never = np.full_like(pixels, np.nan), AfterLooks(1000)
    job.array(inputs={"plate": pixels}, cancel=never)
    with pytest.raises(Cancelled):
        job.array(inputs={"plate": pixels}, out=out, cancel=AfterLooks((1000 - never.looks) // 2))
    assert np.isfinite(out).any() and np.isnan(out).any()
    assert_close(job.array(inputs={"plate": pixels}), blurred(pixels), 1e-3)


def test_the_cpus_other_threads_stop_with_a_call_that_is_cancelled():
    pixels = random_picture(1024, 2048)
    out = np.full_like(pixels, np.nan)
    with Renderer(backend="cpu", threads=3, tile=256) as renderer:
        job = renderer.prepare(BLUR)
        with pytest.raises(Cancelled):
            job.array(inputs={"plate": pixels}, out=out, cancel=AfterLooks(4))
        left = out.copy()
        assert_close(job.array(inputs={"plate": pixels}), blurred(pixels), 1e-3)
    assert np.array_equal(out, left, equal_nan=True)


def test_a_run_that_is_cancelled_leaves_only_whole_files():
    cancel = threading.Event()

    class Impatient(Observer):
        def advanced(self, frames):
            if Path("out/2.npy").exists():
                cancel.set()

    job = {"frames": "1-50", "viewport": {"size": [8, 32]}, "layer": {"fill": "solid"}}
    with pytest.raises(Cancelled):
        render(
            job | {"output": {"path": "out/#.npy"}},
            observer=Impatient(),
            cancel=cancel,
            threads=1,
            tile=8,
        )
    assert sorted(path.name for path in Path("out").iterdir()) == ["1.npy", "2.npy"]


def test_a_prepared_job_sees_a_file_that_has_been_edited(on_cpu):
    shader = "fn main() -> vec4f {{ return vec4f({}, 0.0, 0.0, 1.0); }}"
    Path("a.wgsl").write_text(shader.format(0.5))
    job = on_cpu.prepare(
        {"viewport": {"size": [1, 1]}, "layer": {"fill": "shader", "path": "a.wgsl"}}
    )
    assert job.array()[0, 0, 0] == 0.5
    Path("a.wgsl").write_text(shader.format(0.25))
    assert job.array()[0, 0, 0] == 0.25


def test_a_prepared_job_sees_a_new_tag_of_its_first_frame(on_cpu):
    red = np.array([[[1, 0, 0]]], np.float32)
    write_image("p.1.exr", red, colorInteropID="lin_rec709_scene")
    job = on_cpu.prepare({"frames": "1", "layer": {"fill": "image", "path": "p.#.exr"}})
    job.array()
    os.replace(write_image("new.exr", red, colorInteropID="lin_ap1_scene"), "p.1.exr")
    assert np.array_equal(job.array(), red)


@pytest.mark.parametrize("pattern", ["d/a.{frame}.exr", "d/{frame}/a.exr"])
def test_a_prepared_job_holds_a_frame_that_has_come_since(on_cpu, pattern):
    write_image(pattern.format(frame=1), np.ones((1, 1, 3), np.float32))
    Path("d/2").mkdir()
    job = on_cpu.prepare(
        {"frames": "1-3", "layer": {"fill": "image", "path": pattern, "missing": "hold"}}
    )
    assert job.array(3).max() == 1
    write_image(pattern.format(frame=2), np.full((1, 1, 3), 2, np.float32))
    assert job.array(3).max() == 2


def test_a_prepared_job_sees_an_edited_lut_of_its_config(on_cpu):
    Path("c.ocio").write_text(CONFIG)
    Path("gain.spimtx").write_text("2 0 0 0 0 2 0 0 0 0 2 0")
    job = on_cpu.prepare(
        {"color": {"config": "c.ocio", "working": "lin"}, "layer": PLATE | {"space": "dim"}}
    )
    inputs = {"plate": np.ones((1, 1, 3))}
    assert job.array(inputs=inputs).max() == 2
    Path("gain.spimtx").write_text("3 0 0 0 0 3 0 0 0 0 3 0\n")
    assert job.array(inputs=inputs).max() == 3


def test_a_prepared_job_keeps_its_folder_and_environment(on_cpu, monkeypatch):
    for folder, level in ((".", 1), ("other", 3)):
        write_image(f"{folder}/p.exr", np.full((1, 1, 3), level, np.float32))
    monkeypatch.setenv("STOPS", "1")
    ops = [{"op": "exposure", "stops": "{env.STOPS}"}]
    job = on_cpu.prepare({"layer": {"fill": "image", "path": "p.exr", "ops": ops}})
    os.utime("p.exr", ns=(1, 1))
    monkeypatch.setenv("STOPS", "2")
    monkeypatch.chdir("other")
    assert job.array().max() == 2


def test_a_lack_of_memory_holds_only_for_its_call(renderer, monkeypatch):
    job, pixels = renderer.prepare(BLUR), random_picture(40, 40)

    def full(self, size):
        raise OutOfMemory("full")

    job.array(inputs={"plate": pixels[:9]})
    with closing(device_for(job.report.backend).queue(1)) as queue, monkeypatch.context() as patch:
        patch.setattr(type(queue), "allocate", full)
        with pytest.raises(OutOfMemory):
            job.array(inputs={"plate": pixels})
    assert_close(job.array(inputs={"plate": pixels}), blurred(pixels), 1e-3)


FORKED = """
import os, sys, numpy as np, tensor_render
renderer = tensor_render.Renderer(backend="cpu", threads=2)
job = renderer.prepare({"layer": {"fill": "array", "name": "p"}})
pixels = np.ones((400, 400, 3), np.float32)
job.array(inputs={"p": pixels})
if child := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
import signal
signal.alarm(60)
os._exit(0 if job.array(inputs={"p": 2 * pixels}).min() == 2 else 1)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_may_go_on_with_a_job():
    assert subprocess.run([sys.executable, "-c", FORKED]).returncode == 0


def test_a_call_keeps_none_of_its_arrays(renderer):
    job, pixels = renderer.prepare(BLUR), random_picture(40, 40)
    gc.disable()
    try:
        kept = [weakref.ref(pixels), weakref.ref(job.array(inputs={"plate": pixels}))]
        del pixels
        assert [reference() for reference in kept] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, r"layer.fill: its pixels come from Python"),
        ({"inputs": {"plates": np.zeros((2, 2, 3))}}, "no array called plates: did you mean plate"),
        ({"inputs": {"plate": [[1.0]]}}, r"inputs\['plate'\]: expected a NumPy array.* not list"),
        ({"inputs": {"plate": np.zeros((3, 8, 8))}}, r"1 to 4 channels, not \(3, 8, 8\)"),
        ({"inputs": {"plate": np.zeros((0, 8, 3))}}, "each side must be 1 to"),
        ({"inputs": {"plate": np.zeros((2, 2, 3), int)}}, "or float64, not int64"),
        ({"out": np.zeros((2, 2, 4), "f4")}, r"the result is \(2, 2, 3\) of float32"),
        ({"out": np.zeros((2, 2, 3))}, "not .* of float64"),
        ({"out": np.broadcast_to(np.float32(0), (2, 2, 3))}, "read-only"),
        ({"inputs": np.zeros((2, 2, 3))}, "expected a mapping from names to arrays"),
        ({"viewport": 0}, "no viewport is called 0"),
        ({"frame": 0.5}, "expected a whole number"),
        ({"frame": 9}, "frame 9 is not in the job, which runs from 0 to 3"),
        ({"output": "review"}, "no output is called review"),
    ],
)
def test_mistakes_are_named(on_cpu, arguments, message):
    job = on_cpu.prepare({"frames": "0-3", "layer": PLATE})
    inputs = {"inputs": {"plate": np.zeros((2, 2, 3))}} if arguments else {}
    with pytest.raises(JobError, match=message):
        job.array(**inputs | arguments)


def test_closing_ends_the_threads_and_further_calls():
    before = set(threading.enumerate())
    with Renderer(backend="cpu", threads=2) as renderer:
        job = renderer.prepare(BLUR)
        job.array(inputs={"plate": random_picture(400, 400)})
        assert set(threading.enumerate()) - before
    assert not set(threading.enumerate()) - before
    for call in (job.array, lambda: renderer.prepare(BLUR)):
        with pytest.raises(RenderError, match="has been closed"):
            call()


HOST = """
import os, sys
import OpenImageIO as oiio

def settings():
    names = "threads", "exr_threads", "limits:imagesize_MB", "openexr:core"
    return dict(os.environ), [oiio.get_int_attribute(name) for name in names]

for name, value in (("threads", 3), ("exr_threads", 5), ("limits:imagesize_MB", 1)):
    oiio.attribute(name, value)
before = settings()
import tensor_render
assert "tensor_render.pipeline" not in sys.modules
job = {"layer": {"fill": "image", "path": "p.exr"}, "output": {"path": "out/a.tif"}}
with tensor_render.Renderer(backend=sys.argv[1], threads=12) as renderer:
    assert renderer.prepare(job).array().shape == (500, 600, 3)
    assert settings() == before
    renderer.render(job)
    renderer.check(job, "golden", update=True)
    renderer.plan(job)
assert settings() == before
"""


def test_the_host_keeps_its_settings_and_environment(backend):
    write_image("p.exr", random_picture(600, 500), compression="piz")
    done = subprocess.run([sys.executable, "-c", HOST, backend], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
