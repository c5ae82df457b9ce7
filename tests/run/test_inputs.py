"""A run uses one whole version of each input, or fails; and it overwrites none."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from tensor_render import JobError, Observer, RenderError, plan, render
from tensor_render.pipeline.images.read.decoding import RowDecoder
from tensor_render.pipeline.images.read.exr import PlaneReader

from ..support import command, write_image

TIMES = "fn main(color: vec4f) -> vec4f {{ return vec4f(color.rgb * {}, 1.0); }}"
CUBE = "LUT_1D_SIZE 2\n0 0 0\n{0} {0} {0}\n"
CDL = """<ColorCorrection id="a"><SOPNode><Slope>{0} {0} {0}</Slope><Offset>0 0 0</Offset>
<Power>1 1 1</Power></SOPNode></ColorCorrection>"""
REFERENCE = """<?xml version="1.0" encoding="UTF-8"?><ProcessList id="a" version="2.0">
<Reference path="{}" inBitDepth="32f" outBitDepth="32f"/></ProcessList>"""


def plate(path, level, size=(8, 64), **header):
    return write_image(path, np.full((*size[::-1], 3), level, np.float32), **header)


def levels(report):
    done = (record for record in report.outputs if record.status == "rendered")
    return {record.frame: np.unique(np.load(record.path)[..., :3]).tolist() for record in done}


class After(Observer):
    """Does something once so much of the run is done, in frames."""

    def __init__(self, frames, action):
        self.left, self.action = frames, action

    def started(self, frames):
        self.advanced(0)

    def advanced(self, frames):
        self.left -= frames
        if self.left < 1e-6 and self.action:
            self.action, action = None, self.action
            action()


def sequence_job(frames="1-4", **keys):
    layer = {"fill": "image", "path": "p.#.exr", **keys}
    return {"frames": frames, "layer": layer, "output": {"path": "out/#.npy"}}


@pytest.mark.parametrize(
    ("compression", "reader", "method"),
    [("none", PlaneReader, "fill"), ("rle", RowDecoder, "_decode")],
)
def test_a_plate_that_is_overwritten_while_it_is_read(monkeypatch, compression, reader, method):
    path, new = (
        plate("p.1.exr", 0.25, compression=compression),
        plate("new.exr", 0.5, compression=compression),
    )
    real = getattr(reader, method)

    def overwriting(*args):
        found = real(*args)
        with path.open("r+b") as file:
            file.write(new.read_bytes())
        os.utime(path, ns=(1, 1))
        return found

    monkeypatch.setattr(reader, method, overwriting)
    with pytest.raises(RenderError, match=r"p\.1\.exr changed while it was in use"):
        render(sequence_job("1"), tile=16, threads=1)
    assert not list(Path("out").glob("*"))


def test_a_plate_that_is_replaced_before_its_turn_has_its_own_header_and_stamp():
    for shot in "ab":
        plate(f"{shot}.1.exr", 0.25)
    job = {
        "layer": {"fill": "image", "path": "{shot}.#.exr"},
        "output": {"path": "out/{shot}.#.exr"},
    }
    options = {"each": {"shot": ["a", "b"]}, "threads": 1}
    replace = After(0, lambda: os.replace(plate("new.exr", 0.5, (5, 3), note="new"), "b.1.exr"))
    render(job, observer=replace, **options)
    found = Path("out/b.1.exr").read_bytes()
    assert plan(job, **options)["stale"] == 0
    render(job, **options)
    assert Path("out/b.1.exr").read_bytes() == found and b"new" in found


@pytest.mark.parametrize(
    ("name", "text", "op"),
    [
        ("a.wgsl", TIMES, {"op": "shader"}),
        ("a.cube", CUBE, {"op": "lut", "space": "working"}),
        ("a.cc", CDL, {"op": "cdl", "space": "working"}),
    ],
)
def test_a_file_that_is_edited_in_mid_shot_counts_from_the_next_run(name, text, op):
    for frame in range(1, 5):
        plate(f"p.{frame}.exr", 1)
    Path(name).write_text(text.format(0.25))
    job = sequence_job(ops=[op | {"path": name}])
    edit = After(2, lambda: Path(name).write_text(text.format(0.75)))
    assert levels(render(job, observer=edit, threads=1)) == {f: [0.25] for f in range(1, 5)}
    assert levels(render(job, resume=True)) == {f: [0.75] for f in range(1, 5)}


def test_a_still_that_is_replaced_in_mid_shot_never_gives_a_mixed_shot():
    plate("still.exr", 0.25)
    job = sequence_job(path="still.exr")
    replace = After(2, lambda: os.replace(plate("new.exr", 0.5), "still.exr"))
    # It fits its buffer whole, and so is read only once.
    assert levels(render(job, observer=replace, threads=1)) == {f: [0.25] for f in range(1, 5)}
    replace = After(2, lambda: os.replace(plate("new.exr", 0.75), "still.exr"))
    with pytest.raises(RenderError, match=r"still\.exr changed"):
        render(job, observer=replace, threads=1, tile=16)
    assert [np.load(f"out/{frame}.npy").max() for frame in range(1, 5)] == [0.5, 0.5, 0.25, 0.25]


@pytest.mark.parametrize(
    "touch", [lambda path: path.chmod(0o600), Path.touch, lambda path: os.link(path, "copy.exr")]
)
def test_a_still_that_keeps_its_bytes_has_not_changed(touch):
    path = plate("still.exr", 0.25)
    report = render(
        sequence_job(path=path), observer=After(2, lambda: touch(path)), threads=1, tile=16
    )
    assert levels(report) == {frame: [0.25] for frame in range(1, 5)}


def test_the_next_run_looks_at_the_home_folder_and_at_names_again(monkeypatch):
    for level in (1, 2):
        monkeypatch.setenv("HOME", str(plate(Path(f"{level}/p.exr").absolute(), level).parent))
        assert levels(render(sequence_job("1", path="~/p.exr"))) == {1: [level]}
    for name, level in (("p.1.exr", 1), ("p.#.exr", 2)):
        plate(name, level)
        assert levels(render(sequence_job("1"))) == {1: [level]}
        os.remove(name)


@pytest.mark.parametrize(("missing", "third"), [("skip", None), ("hold", [2]), ("black", [0])])
def test_a_frame_that_vanishes_in_mid_run(missing, third):
    for frame in range(1, 5):
        plate(f"p.{frame}.exr", frame)
    vanish = After(1, Path("p.3.exr").unlink)
    report = render(sequence_job(missing=missing), observer=vanish, threads=1)
    assert levels(report) == {1: [1], 2: [2], 4: [4]} | ({3: third} if third else {})
    assert report.outputs[2].status == ("rendered" if third else "skipped")


def test_a_frame_that_vanishes_is_an_error_by_default():
    for frame in range(1, 5):
        plate(f"p.{frame}.exr", frame)
    with pytest.raises(RenderError, match=r"frame 3: .*p\.3\.exr does not exist"):
        render(sequence_job(), observer=After(1, Path("p.3.exr").unlink), threads=1)


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("resume", [False, True])
def test_a_lut_behind_a_reference_is_read_again_by_the_next_run(depth, resume):
    plate("p.1.exr", 1)
    Path("1.ctf").write_text(REFERENCE.format("inner.cube"))
    Path("2.ctf").write_text(REFERENCE.format("1.ctf"))
    job = sequence_job("1", ops=[{"op": "lut", "path": f"{depth}.ctf", "space": "working"}])
    for level in (0.25, 0.75):
        Path("inner.cube").write_text(CUBE.format(level))
        assert levels(render(job, resume=resume)) == {1: [level]}


@pytest.mark.parametrize("options", [{}, {"frames": "1"}, {"shard": "1/2"}])
def test_an_output_may_not_be_the_input_of_another_frame(options):
    for frame in (1, 11):
        plate(f"p.{frame}.exr", frame)
    job = sequence_job("1,11") | {"output": {"path": "./p.1{frame}.exr"}}
    before = Path("p.11.exr").read_bytes()
    with pytest.raises(JobError, match=r"p\.11\.exr is one of the job's inputs"):
        render(job, **options)
    assert Path("p.11.exr").read_bytes() == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["export", "j.toml", "-o", "j.toml"],
        ["export", "j.toml", "-o", "base.toml"],
        ["run", "j.toml", "--report", "p.1.exr"],
        ["run", "j.toml", "--trace", "j.toml"],
        ["check", "j.toml", "--golden", "golden", "--update", "--junit", "j.toml"],
    ],
)
def test_no_other_file_of_a_command_may_be_an_input(arguments):
    plate("p.1.exr", 1)
    Path("base.toml").write_text('output.path = "out/#.npy"')
    Path("j.toml").write_text('include = "base.toml"\nlayer = { fill = "image", path = "p.#.exr" }')
    before = Path(arguments[-1]).read_bytes()
    done = command(*arguments)
    assert done.returncode == 2 and "is one of the job's inputs" in done.stderr
    assert Path(arguments[-1]).read_bytes() == before


@pytest.mark.parametrize("shard", ["1/4", "4/4"])
@pytest.mark.parametrize("paths", [["a.npy"], ["a.{frame}.npy", "a.1{frame}.npy"]])
def test_a_shard_finds_a_file_that_another_would_write_too(shard, paths):
    job = {"frames": "1-2,4,11", "viewport": {"size": [1, 1]}, "layer": {"fill": "solid"}}
    with pytest.raises(JobError, match=r"more than once|also written by"):
        render(job | {"output": [{"path": path} for path in paths]}, shard=shard)


def test_exporting_opens_no_device_and_compiles_nothing():
    job = 'viewport.size = [8, 8]\nframes = "1-25"\noutput.path = "#.png"\n'
    Path("j.toml").write_text(job + 'layer = { fill = "shader", path = "a.wgsl" }')
    Path("a.wgsl").write_text("fn main() -> vec4f { return vec4f(1.0); }")
    arguments = "export", "j.toml", "--backend", "cuda", "--cache-dir", "cache"
    done = command(*arguments, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    (step,) = json.loads(done.stdout)["steps"]
    assert step["parameterSpace"]["taskParameterDefinitions"][0]["range"] == "1-3"
    assert not Path("cache").exists()
    Path("a.wgsl").write_text("fn main() -> vec4f { return nothing; }")
    done = command(*arguments)
    assert done.returncode == 2 and "a.wgsl:1" in done.stderr
