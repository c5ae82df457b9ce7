"""`fit`, against pictures that OpenColorIO and SciPy have made with known values."""

import json
import shlex
from pathlib import Path

import numpy as np
import PyOpenColorIO as ocio
import pytest
import tomli
from tensor_render import JobError, Observer, render
from tensor_render.cli.main import app
from tensor_render.pipeline.fit import fitting, residuals
from tensor_render.pipeline.fit.problem import FitRequest
from tensor_render.pipeline.run.options import Options
from typer.testing import CliRunner

from ..support import random_picture, write_image
from ..test_docs import blocks
from . import pictures

PLATE = random_picture(40, 36) * 0.4 + 0.05
STOPS = "layer.ops.exposure.stops"
EXPOSURE = {"op": "exposure", "stops": 0}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENSOR_RENDER_BACKEND", "cpu")
    write_image("plate.exr", PLATE)
    write_image("twice.exr", PLATE * 2)


class Notices(Observer, list):
    def notice(self, text):
        self.append(text)


def job_of(*ops, **layer):
    return {"layer": {"fill": "image", "path": "plate.exr", "ops": list(ops), **layer}}


def fit(job, to, *free, write=(), options=None, notices=None, **flags):
    request = FitRequest(to=to, free=list(free), write=list(map(Path, write)), **flags)
    observer = Notices() if notices is None else notices
    return fitting.fit_job(job, request, Options(**options or {}), observer)


def recipe(name, op):
    (job,) = (block for block in blocks("fitting.md", "toml") if f'"{op}"' in block)
    (line,) = (block for block in blocks("fitting.md", "sh") if name in block)
    Path(name).write_text(job)
    done = CliRunner().invoke(app, shlex.split(line.replace("\\\n", " "))[1:])
    assert done.exit_code == 0 and "notice: the" not in done.stderr, done.stderr
    return job, done


def test_a_cdl_is_recovered_through_the_view_despite_grey_bars_and_a_burn_in():
    plate = pictures.scene(256, 144).astype(np.float16)
    clean = pictures.graded(plate, ocio.CDLTransform(*pictures.GRADE.values()))
    burnt = clean.copy()
    burnt[:22] = burnt[-22:] = 16
    burnt[118:138, 20:160] = 200, 190, 30
    write_image("plate.exr", plate)
    write_image("graded.png", burnt)
    job, done = recipe("grade.toml", "cdl")

    cdl = ocio.CDLTransform.CreateFromFile("grade.cc", "grade")
    found = [*cdl.getSlope(), *cdl.getOffset(), *cdl.getPower(), cdl.getSat()]
    assert np.abs(found - np.hstack(list(pictures.GRADE.values()))).max() < 0.005
    assert np.abs(pictures.graded(plate, cdl).astype(int) - clean).max() <= 1
    printed = [json.loads(line.partition("=")[2]) for line in done.stdout.splitlines()]
    assert np.allclose(np.hstack(printed), found)
    keys = ", ".join(f"{key} = {value}" for key, value in zip(pictures.GRADE, printed, strict=True))
    assert Path("grade.toml").read_text() == job.replace('"ACEScct" }', f'"ACEScct", {keys} }}')


def test_a_corner_pin_converges_though_its_filter_makes_some_pixels_jump():
    write_image("plate.exr", pictures.scene(160, 96) ** 1.5)
    job = job_of({"op": "transform", "corners": [[0, 0], [160, 0], [0, 96], [160, 96]]})
    true = {"layer.ops.transform.corners": [[3, 2], [157, -3], [-4, 94], [163, 99]]}
    render(job | {"output": {"path": "to.exr"}}, overrides=true)
    result = fit(job, "to.exr", *true)
    assert result.converged and result.iterations < 20
    assert np.abs(np.subtract(*result.values.values(), *true.values())).max() < 0.01


def test_values_that_make_the_result_not_finite_are_no_fit():
    code = (
        "fn main(color: vec4f, gain: f32) -> vec4f {"
        " let nan = bitcast<f32>(0x7fc00000u + u32(gain));"
        " return vec4f(color.rgb * select(gain, nan, gain > 1.5), 1.0); }"
    )
    job = job_of({"op": "shader", "code": code, "params": {"gain": 1.0}})
    (gain,) = fit(job, "twice.exr", "layer.ops.shader.params.gain").values.values()
    assert 1.4 < gain <= 1.5


@pytest.mark.parametrize("is_float", [False, True])
def test_an_untagged_picture_is_in_the_space_that_the_output_names(is_float):
    log = (np.log2(PLATE * 2) + 9.72) / 17.52
    np.save("to.npy", log) if is_float else write_image("to.tif", np.uint16(log * 65535 + 0.5))
    job = job_of(EXPOSURE, space="ACEScg")
    job["output"] = {"path": "out.dpx" if is_float else "out.exr", "space": "ACEScct"}
    result = fit(job, "to.npy" if is_float else "to.tif", STOPS)
    assert result.space == "ACEScct" and result.values[STOPS] == pytest.approx(1, abs=1e-3)


def test_a_difference_that_is_not_noise_gets_a_notice():
    write_image("plate.exr", plate := pictures.scene(128, 72).clip(0, 0.9))
    noise = np.random.default_rng(0).normal(0, 0.02, plate.shape)
    for reference, is_told in ((plate + noise, False), (plate * [1.1, 1, 0.9], True)):
        write_image("to.exr", reference.astype(np.float32))
        fit(job_of(EXPOSURE), "to.exr", STOPS, notices=(notices := Notices()))
        assert any("not noise" in text for text in notices) == is_told


def test_two_noisy_plates_are_aligned():
    pictures.write_move(Path(), 400, 240)
    result = json.loads(recipe("align.toml", "transform")[1].stdout)
    found = dict(zip(pictures.MOVE, result["values"].values(), strict=True))
    assert pictures.corner_error(400, 240, found, pictures.MOVE) < 0.05
    assert result["converged"] and result["error"] < result["start_error"] / 2


def test_a_mask_and_what_is_not_finite_leave_pixels_out(backend, monkeypatch):
    # So that rows are skipped, as in a large picture.
    monkeypatch.setattr(residuals, "_SAMPLE", 1000)
    plate, wanted = pictures.scene(60, 131).clip(0, 0.45), np.zeros((131, 60, 1), np.uint8)
    reference = plate * 0.3
    reference[:, :15], wanted[:, :15] = plate[:, :15] * 2, 255
    reference[5], plate[:, 7] = np.nan, np.inf
    for name, pixels in (("plate.exr", plate), ("to.exr", reference), ("mask.png", wanted)):
        write_image(name, pixels)
    options = {"backend": backend, "tile": 23}
    result = fit(job_of(EXPOSURE), "to.exr", STOPS, mask="mask.png", options=options)
    assert result.values[STOPS] == pytest.approx(1, abs=1e-5) and result.error < 1e-5
    counted = np.delete(np.delete(plate[:, :15], 5, 0), 7, 1).astype(np.float64)
    assert result.start_error == pytest.approx(np.sqrt(np.square(counted).mean()), 1e-4)


def test_an_integer_picture_is_compared_in_its_space_and_without_its_clipped_values():
    light = np.minimum(PLATE * 8, 1)
    write_image("to.tif", np.round((1.055 * light ** (1 / 2.4) - 0.055) * 255).astype(np.uint8))
    for keep_clipped in (False, True):
        notices = Notices()
        result = fit(job_of(EXPOSURE), "to.tif", STOPS, keep_clipped=keep_clipped, notices=notices)
        assert result.values[STOPS] == pytest.approx(3, abs=2e-3) and result.error < 0.0012
        assert any("read as srgb" in text for text in notices)
    write_image("white.png", np.full(PLATE.shape, 255, np.uint8))
    with pytest.raises(JobError, match="no pixel is left"):
        fit(job_of(EXPOSURE), "white.png", STOPS)


def test_lengths_colours_variables_and_limits():
    box = {"fill": "solid", "name": "box", "color": "#888", "size": [14, 12], "radius": "5%"}
    job = job_of({"op": "exposure", "stops": "{gain * 2}"}, opacity=0.5)
    output = {"path": "to.npy", "channels": "rgba"}
    job = {"vars": {"gain": 0}, "layer": [job["layer"], box], "output": output}
    true = {
        "vars.gain": -0.25,
        "layer[1].opacity": 1,
        "layer.box.color": [0.6, 0.1, 0.2],
        "layer.box.radius": "12.5%",
    }
    render(job, overrides=true)
    found = fit(job, "to.npy", *true).values
    assert float(found.pop("layer.box.radius").removesuffix("%")) == pytest.approx(12.5, abs=0.01)
    for path, value in found.items():
        assert value == pytest.approx(true[path], abs=1e-4)


def test_a_movie_that_lacks_the_frame_is_refused_with_a_remedy():
    pytest.importorskip("av")
    job = job_of(EXPOSURE) | {"frames": "1001-1002"}
    render(job | {"output": {"path": "to.mkv"}}, overrides={STOPS: 1})
    with pytest.raises(JobError, match=r"0 to 1, and none for frame 1001.*@NAME"):
        fit(job, "to.mkv", STOPS)
    job["picture"] = {"to": {"fill": "image", "path": "to.mkv", "frame": "{frame - 1001}"}}
    assert fit(job, "@to", STOPS).values[STOPS] == pytest.approx(1, abs=0.01)


def test_a_named_picture_and_a_keyframe():
    job = job_of({"op": "exposure", "stops": {"keys": [[0, 0], [4, 1]]}})
    job |= {"frames": "0-4", "picture": {"to": {"fill": "image", "path": "twice.exr"}}}
    (value,) = fit(job, "@to", f"{STOPS}.keys[2][2]", frame=1).values.values()
    assert value == pytest.approx(4, abs=1e-4)


def test_it_says_what_the_picture_does_not_determine():
    free, notices = ["layer.ops[1].stops", "layer.ops[2].stops", "layer.priority"], Notices()
    result = fit(job_of(EXPOSURE, EXPOSURE), "twice.exr", *free, notices=notices)
    assert result.undetermined == free and result.error < 1e-5
    assert "as well" in notices[-2] and "changes no pixel" in notices[-1]


def test_a_grey_plate_leaves_the_saturation_where_it_was():
    grey = np.repeat(PLATE[..., :1], 3, axis=2)
    write_image("plate.exr", grey)
    write_image("to.exr", grey * 1.3 + (random_picture(40, 36, seed=3) - 0.5) / 200)
    slope, saturation = "layer.ops.cdl.slope", "layer.ops.cdl.saturation"
    result = fit(job_of({"op": "cdl", "slope": [1, 1, 1]}), "to.exr", slope, saturation)
    assert saturation in result.undetermined and result.values[saturation] == 1
    assert result.values[slope] == pytest.approx([1.3] * 3, abs=1e-3)


def test_it_says_when_the_picture_is_another():
    write_image("other.exr", random_picture(40, 36, seed=9))
    fit(job_of(EXPOSURE), "other.exr", STOPS, notices=(notices := Notices()))
    assert any("still far" in text for text in notices)


def test_a_fit_that_has_not_converged_writes_nothing(monkeypatch):
    monkeypatch.setattr(fitting, "scales_for", lambda size: [residuals.Scale(1)])
    monkeypatch.setattr(fitting, "_FINE", fitting._FINE._replace(iterations=1))
    Path("job.toml").write_text(TEXT)
    line = f"fit job.toml --to twice.exr --free {STOPS} --write new.toml --json"
    done = CliRunner().invoke(app, line.split())
    assert done.exit_code == 1 and "did not converge" in done.stderr
    assert json.loads(done.stdout)["converged"] is False and not Path("new.toml").exists()


TEXT = """# A comment
[Layer]
fill = 'image'
path = "plate.exr"

[Layer.ops]
op    = "exposure"
Stops = 0.25   # a guess
"""


def test_a_job_is_written_as_it_was_saved():
    saved = TEXT.replace("\n", "\r\n").encode("utf-8-sig")
    Path("job.toml").write_bytes(saved)
    value = fit("job.toml", "twice.exr", STOPS, write=["job.toml"]).values[STOPS]
    assert value == pytest.approx(1, abs=1e-5)
    assert Path("job.toml").read_bytes() == saved.replace(b"0.25", repr(value).encode())


def test_a_job_with_includes_is_written_at_its_own_layer():
    Path("base.toml").write_text("[[layer]]\nfill = 'image'\npath = 'plate.exr'\n")
    Path("job.toml").write_text(f"include = 'base.toml'\n{TEXT}")
    fit("job.toml", "twice.exr", "layer[2].ops[1].stops", write=["new.toml"])
    written = tomli.loads(Path("new.toml").read_text())
    assert written["Layer"]["ops"]["Stops"] == pytest.approx(1, abs=1e-5)
    with pytest.raises(JobError, match="comes from base"):
        fit("job.toml", "twice.exr", "layer[1].opacity", write=["new.toml"])
    with pytest.raises(JobError, match="one of the job's inputs"):
        fit("job.toml", "twice.exr", "layer[2].opacity", write=["base.toml"])


def test_opencolorio_takes_the_plate_to_the_outputs_space_with_the_cube():
    light = PLATE * (1 + PLATE @ np.float32([[0.2126], [0.7152], [0.0722]]))
    write_image("to.exr", light)
    job = job_of(EXPOSURE | {"mask": "@plate"}, fill="@plate")
    job["picture"] = {"plate": {"fill": "image", "path": job["layer"].pop("path")}}
    fit(job | {"output": {"path": "out.png"}}, "to.exr", STOPS, write=["look.cube"])
    expected = 1.055 * light ** (1 / 2.4) - 0.055
    lut = ocio.FileTransform(str(Path("look.cube").absolute()), interpolation=ocio.INTERP_BEST)
    pixels = PLATE.copy()
    ocio.Config.CreateRaw().getProcessor(lut).getDefaultCPUProcessor().applyRGB(pixels)
    assert np.abs(pixels - expected).max() < 0.01


def test_the_values_are_told_even_if_their_file_cannot_hold_them():
    write_image("to.exr", 1 - PLATE)
    job, notices = job_of({"op": "cdl", "slope": 1, "offset": 1}), Notices()
    with pytest.raises(JobError, match="cannot hold these values"):
        fit(job, "to.exr", "layer.ops.cdl.slope", write=["a.cc"], notices=notices)
    assert float(notices[-1].split("layer.ops.cdl.slope=")[1]) == pytest.approx(-1, abs=1e-4)


def test_flags_and_keys_are_not_passed_over_quietly():
    job = job_of({"op": "exposure", "stops": "{gain}"}) | {"vars": {"gain": 0}}
    with pytest.raises(JobError, match="--var holds this fixed"):
        fit(job, "twice.exr", "vars.gain", options={"variables": {"gain": 1}})
    job["output"], notices = {"path": "a.exr", "channels": ["B", "G", "R"]}, Notices()
    with pytest.raises(JobError, match="the path is empty"):
        fit(job, "twice.exr", "vars.gain", mask="", notices=notices)
    assert any("lists channels" in text for text in notices)

    Path("a.cc").write_text(
        "<ColorCorrection><SatNode><Saturation>2</Saturation></SatNode></ColorCorrection>"
    )
    job = job_of({"op": "cdl", "path": "a.cc", "space": "working"})
    with pytest.raises(JobError, match="has its grade from"):
        fit(job, "twice.exr", "layer.ops.cdl.mix", write=["b.cc"])


@pytest.mark.parametrize(
    ("change", "free", "write", "message"),
    [
        ((), "layer.opacty", None, "did you mean opacity"),
        ((), "layer.path", None, "only numbers, lengths and colours"),
        ((), "layer.pivot", None, "no value to start from"),
        ((), "viewport.size", None, "no key of a layer"),
        ((), f"{STOPS} layer.ops[1].stops", None, "frees this already"),
        (("fill =", "size = [40, 36]\nfill ="), "layer.size", None, "cannot be keyframed"),
        (("fill =", "size = [9, 9]\nfill ="), STOPS, None, "is 40x36, and the job's output 9x9"),
        (("[Layer]", f"vars.many = {[1] * 65}\n[Layer]"), "vars.many", None, "1 to 64 numbers"),
        ((), STOPS, "a.png", "expected a .toml, .cc or .cube"),
        ((), STOPS, "a.cc", "one cdl op"),
        ((), STOPS, "plate.exr/a.cube", "no folder that can be written"),
        ((), STOPS, "elsewhere/job.toml", "paths start from its folder"),
        (("0.25", "{ keys = [[0, 1]] }"), STOPS, "job.toml", "replace the keyframes"),
        (("0.25", '"{1 + 1}"'), STOPS, "job.toml", "replace the variable"),
        (('"exposure"\nStops', '"blur"\nsigma'), "layer.ops.blur.sigma", "a.cube", "other pixels"),
    ],
)
def test_what_cannot_be_fitted_or_written_is_refused(change, free, write, message):
    Path("job.toml").write_text(text := TEXT.replace(*change) if change else TEXT)
    before = sorted(Path().iterdir())
    with pytest.raises(JobError, match=message):
        fit("job.toml", "twice.exr", *free.split(), write=[write] if write else [])
    assert sorted(Path().iterdir()) == before and Path("job.toml").read_text() == text
