"""Each figure in the Jobs and Pictures tables of docs/limits.md works, and one more is refused.

Those that take more than a few seconds at the limit run only with TENSOR_RENDER_SLOW set.
"""

import os
from pathlib import Path

import numpy as np
import pytest
from tensor_render import JobError, RenderError, render

from ..run.support import needs_fribidi
from ..support import assert_close, read_image, write_image

slow = pytest.mark.skipif(
    not os.environ.get("TENSOR_RENDER_SLOW"), reason="TENSOR_RENDER_SLOW is not set"
)
GREY = {"fill": "solid", "color": [0.25, 0.25, 0.25]}
TEXT = 'viewport.size = [2, 2]\noutput.path = "out/a.npy"\n'
TEXT += 'layer = { fill = "solid", color = [0.25, 0.25, 0.25] }\n'


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENSOR_RENDER_BACKEND", "cpu")


def job(*ops, size=(2, 2), layer=GREY, path="out/a.npy", **keys):
    output = {"path": path, "ops": list(ops)}
    return {"viewport": {"size": size}, "layer": layer, "output": output} | keys


def colors(source, **options):
    """Of the last file that the job writes."""
    return np.load(render(source, **options).outputs[-1].path)[0, ..., :3]


def is_grey(source, **options):
    assert_close(colors(source, **options), 0.25, 1e-4)


def padded(path, text, size):
    """With lines of comment."""
    line = b"#" * 999 + b"\n"
    count, rest = divmod(size - len(text), len(line))
    with open(path, "wb") as file:
        file.writelines([text.encode(), *[line] * count, b"\n" * rest])
    return path


def job_bytes(count):
    is_grey(padded("job.toml", TEXT, count))


def files(count):
    Path("empty.toml").write_text("")
    Path("job.toml").write_text(f"include = {['empty.toml'] * (count - 1)}\n{TEXT}")
    is_grey("job.toml")


def include_depth(depth):
    for i in range(depth):
        Path(f"{i}.toml").write_text(f'include = "{i + 1}.toml"')
    Path(f"{depth}.toml").write_text(TEXT)
    is_grey("0.toml")


def nesting(depth):
    """The table `vars` is one level."""
    is_grey(f"vars.deep = {'[' * (depth - 1)}1{']' * (depth - 1)}\n{TEXT}".encode())


def frames(count):
    report = render(job(path="out/{frame}.npy", frames=f"1-{count}"), shard="50000/50000")
    assert [output.frame for output in report.outputs] == list(range(50000, count + 1, 50000))


def shots(count):
    report = render(job(path="out/{shot}.npy"), each={"shot": range(count)})
    assert len(os.listdir("out")) == len(report.outputs) == count


def layers(count):
    def dot(i):
        return {"fill": "solid", "color": [i / count] * 3, "at": divmod(i, 100), "size": [1, 1]}

    found = colors(job(size=(100, 100), layer=list(map(dot, range(count)))))
    assert_close(found[..., 0].T.ravel(), np.arange(count) / count, 1e-6)


def viewports(count):
    named = [{"name": f"v{i}", "size": [i + 1, 1]} for i in range(count)]
    assert colors(job(path="out/{viewport}.npy", viewport=named)).shape == (1, count, 3)
    assert len(os.listdir("out")) == count


def outputs(count):
    is_grey(job(output=[{"path": f"out/{i}.npy"} for i in range(count)]))
    assert len(os.listdir("out")) == count


def ops_of(*kinds):
    def ops(count):
        plate = write_image("plate.exr", np.full((2, 2, 3), 0.25, np.float32))
        listed = [kinds[i % len(kinds)] for i in range(count)]
        is_grey(job(*listed, layer={"fill": "image", "path": plate}))

    return ops


def panels(count):
    output = {"path": "out/{col}.{row}.npy", "split": [1, 1]}
    is_grey(job(size=(count, 1), output=output))
    assert len(os.listdir("out")) == count


def side_of(extension, axis):
    def side(pixels):
        size = (pixels, 1) if axis == "width" else (1, pixels)
        render(job(size=size, path=f"out/a.{extension}"))
        found = colors({"layer": {"fill": "image", "path": f"out/a.{extension}"}, **AS_ARRAY})
        assert found.shape == (*size[::-1], 3)
        assert_close(found, 0.25, 0.01)

    return side


AS_ARRAY = {"output": {"path": "out/b.npy"}}


def channels(count):
    names = ["R", "G", "B", *(f"extra{i}.Y" for i in range(count - 3))]
    write_image("plate.exr", np.full((2, 2, count), 0.25, np.float32), names=names)
    render({"layer": {"fill": "image", "path": "plate.exr"}, "output": {"path": "out/a.exr"}})
    pixels, spec = read_image("out/a.exr")
    assert set(spec.channelnames) >= set(names) and np.all(pixels[..., :3] == 0.25)


def length(pixels):
    far = {"fill": "solid", "color": "#ffffff", "at": [pixels, -pixels], "size": [1, 1]}
    is_grey(job(layer=[GREY, far]))


def viewport_scale(scale):
    layer = GREY | {"size": [1, 1]}
    found = colors(job(layer=layer, viewport={"size": [2048, 1], "scale": scale}))
    assert np.count_nonzero(found[..., 0]) == scale


def resize_scale(scale):
    found = colors(job({"op": "resize", "scale": [scale, 1]}))
    assert found.shape == (2, 2 * scale, 3)
    assert_close(found, 0.25, 1e-5)


def sigma(pixels):
    halves = np.repeat(np.float32([0, 0.5]), 8 * 3).reshape(1, 16, 3)
    layer = {"fill": "image", "path": write_image("plate.exr", halves)}
    blur = {"op": "blur", "sigma": pixels, "edge": "clamp"}
    assert_close(colors(job(blur, size=(16, 1), layer=layer)), 0.25, 1e-3)


def kernel_side(side):
    weights = np.random.default_rng(0).random((side, side, 1), np.float32)
    kernel = write_image("kernel.exr", weights / weights.sum())
    layer = {"fill": "image", "path": write_image("p.exr", np.full((2, 2, 3), 0.25, np.float32))}
    is_grey(job({"op": "convolve", "kernel": kernel, "edge": "clamp"}, layer=layer))


def octaves(count):
    found = colors(job(size=(64, 64), layer={"fill": "noise", "octaves": count, "feature": 16}))
    assert np.isfinite(found).all() and found.std() > 0.01


def stops(count):
    levels = [[i / (count - 1)] * 3 for i in range(count)]
    layer = {"fill": "gradient", "angle": 90, "stops": levels}
    found = colors(job(size=(64, 1), layer=layer))
    assert_close(found[0, :, 0], (np.arange(64) + 0.5) / 64, 1e-4)


def characters(count):
    text = (("x" * 255 + "\n") * 257)[:count]
    assert colors(job({"op": "text", "text": text, "size": 8}, size=(32, 32))).max() > 0.5


def text_pixels(size):
    """The box round one letter grows with its size."""
    needs_fribidi()
    op = {"op": "text", "text": "H", "size": size, "background": "#ffffff"}
    assert colors(job(op)).min() > 0.99


def lut_bytes(count):
    path = padded("a.cube", "LUT_1D_SIZE 2\n0 0 0\n0.25 0.25 0.25\n", count)
    white = {"fill": "solid", "color": [1, 1, 1]}
    is_grey(job({"op": "lut", "path": path, "space": "working"}, layer=white))


def lut_side(side):
    Path("a.cube").write_text(f"LUT_3D_SIZE {side}\n" + ".25 .25 .25\n" * side**3)
    is_grey(job({"op": "lut", "path": "a.cube", "space": "working"}, layer={"fill": "noise"}))


EXPOSURES = {"op": "exposure", "stops": 1}, {"op": "exposure", "stops": -1}
FILTERS = {"op": "blur", "sigma": 1, "edge": "clamp"}, {"op": "rotate", "degrees": 90}
CURVES = ({"op": "contrast", "amount": 1.001, "pivot": 0.25},)
# The case, its limit, and what the refusal says.
QUICK = {
    "files": (files, 1000, "at most 1000 files"),
    "include depth": (include_depth, 32, "nest 32 deep"),
    "nesting": (nesting, 32, "nested too deeply"),
    "frames": (frames, 1_000_000, "at most 1000000 frames"),
    "exposures": (ops_of(*EXPOSURES), 1000, "at most 1000 ops"),
    "exr width": (side_of("exr", "width"), 1 << 20, "at most 1048576"),
    "png width": (side_of("png", "width"), 1 << 20, "at most 1048576"),
    "jpeg width": (side_of("jpg", "width"), 65500, "65500"),
    "jpeg height": (side_of("jpg", "height"), 65500, "65500"),
    "webp width": (side_of("webp", "width"), 16383, "16383"),
    "webp height": (side_of("webp", "height"), 16383, "16383"),
    "channels": (channels, 1024, "1025"),
    "length": (length, 1 << 24, "at most 16777216"),
    "viewport scale": (viewport_scale, 1024, "at most 1024"),
    "resize scale": (resize_scale, 65536, "at most 65536"),
    "sigma": (sigma, 16384, "to 16384"),
    "octaves": (octaves, 16, "at most 16"),
    "stops": (stops, 1024, "1 to 1024"),
    "characters": (characters, 65536, "65536"),
    "text pixels": (text_pixels, 6261, "67108864"),
}
SLOW = {
    "kernel side": (kernel_side, 1025, "1 to 1025"),
    "job bytes": (job_bytes, 1 << 26, "larger than"),
    "viewports": (viewports, 1000, "at most 1000"),
    "outputs": (outputs, 1000, "at most 1000"),
    "filters": (ops_of(*FILTERS), 1000, "at most 1000 ops"),
    "curves": (ops_of(*CURVES), 1000, "at most 1000 ops"),
    "panels": (panels, 10_000, "limit is 10000"),
    "exr height": (side_of("exr", "height"), 1 << 20, "at most 1048576"),
    "tiff width": (side_of("tif", "width"), 1 << 20, "at most 1048576"),
    "tiff height": (side_of("tif", "height"), 1 << 20, "at most 1048576"),
    "lut side": (lut_side, 129, "129"),
    "layers": (layers, 10_000, "at most 10000"),
    "lut bytes": (lut_bytes, 1 << 30, "larger than"),
    "shots": (shots, 100_000, "at most 100000 shots"),
}
CASES = QUICK | SLOW


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=slow) for name in SLOW)])
def test_a_job_at_a_limit_renders(name):
    case, limit, _ = CASES[name]
    case(limit)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=slow) if "lut" in name else name for name in CASES]
)
def test_a_job_past_a_limit_is_refused(name):
    case, limit, message = CASES[name]
    with pytest.raises(RenderError if name == "channels" else JobError, match=message):
        case(limit + 1)
    assert not Path("out").exists()
