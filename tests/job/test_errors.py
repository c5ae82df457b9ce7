"""A mistake is refused before anything is written, with its file, its key and a remedy."""

import pytest
from tensor_render.pipeline import api
from tensor_render.pipeline.api import JobError

from ..support import one_pixel, write_image


def job(layer='fill = "solid"', output="", top="", viewport="size = [8, 8]", path="o.png"):
    viewport = f"[viewport]\n{viewport}" if viewport else ""
    return f'{top}\n{viewport}\n[[layer]]\n{layer}\n[[output]]\npath = "{path}"\n{output}\n'


def op(keys):
    return job(output=f"ops = [{{ {keys} }}]")


NOISE, IMAGE = 'fill = "noise"\n', 'fill = "image"\npath = "in.exr"\n'
MISTAKES = [
    (
        op('op = "erode", radius = -1'),
        "job.toml:8: output[1].ops[1].radius: radius must be",
    ),
    (op('op = "dilate", radius = [1, 2000], shape = "disc"'), "to 1024 pixels, not 2000"),
    (op('op = "median", radius = 65'), "radius must be from 0 to 64 pixels, not 65"),
    (op('op = "median", shape = "disk"'), "did you mean disc?"),
    (op('op = "bloom", sigma = 2e4'), "job.toml:8: output[1].ops[1].sigma: sigma must be"),
    (op('op = "bloom", amount = -1'), "amount: must be at least 0"),
    (op('op = "shadow", offset = [2e6, 0]'), "ops[1].offset: this gives"),
    (op('op = "outline", width = "3mm"'), "ops[1].width: a length in mm"),
    (op('op = "grade", gamma = [1, 0, 1]'), "gamma[2]: must be at least 0.01"),
    (op('op = "ramp", stops = [[1, "#000"], [0, "#fff"]]'), "stops: stops must be in order"),
    (op('op = "ramp", stops = []'), "job.toml:8: output[1].ops[1].stops: stops needs 1 to"),
    (job(NOISE + "octavs = 3"), "job.toml:6: layer[1].octavs: did you mean octaves?"),
    (job(NOISE + "octaves = 17"), "layer[1].octaves: must be at most 16, not 17"),
    (job(NOISE + "octaves = 2.5"), "expected a whole number, not 2.5"),
    (job(NOISE + 'octaves = "3"'), "drop the quotes"),
    (job(NOISE + "persistence = nan"), "expected a finite number"),
    (job(NOISE + "feature = 0"), "feature: must be above 0"),
    (job(NOISE + 'feature = "3cm"'), "needs a viewport with `physical`"),
    (job(NOISE + "opacity = true"), "not true"),
    (job(NOISE + 'blend = "mutliply"'), "did you mean multiply?"),
    (job(NOISE + "size = { keys = [[0, [1, 1]]] }"), "cannot be keyframed"),
    (job(NOISE + "seed = { keys = [[5, 1], [2, 2]] }"), "in order of time"),
    (job(NOISE + 'seed = { keys = [[0, 1]], ease = "easy" }'), "did you mean ease?"),
    (job('fill = "nois"'), "layer[1].fill: 'nois' is not known: did you mean noise?"),
    (job("opacity = 1"), "layer[1]: fill is required"),
    (job('fill = "solid"\ncolor = "redd"'), 'expected a colour, as "#rrggbb"'),
    (job('fill = "gradient"\nstops = [[1, "#000"], [0, "#fff"]]'), "in order of position"),
    (job('fill = "gradient"\ntype = "mesh"'), "corners"),
    (job('fill = "image"\npath = "no.exr"'), "layer[1].path: no.exr does not exist"),
    (job('fill = "image"\npath = "no.#.exr"'), "no file matches no.{frame:01}.exr"),
    (job('fill = "image"\npath = "D:\\new\\frame.exr"'), "backslashes"),
    (
        job(IMAGE + 'space = "ACESgc"'),
        "layer[1].space: unknown colour space 'ACESgc': did you mean",
    ),
    (job(IMAGE + 'channels = ["Z"]'), "there is no channel Z"),
    (job(IMAGE + 'part = "left"'), "there is no part 'left'"),
    (job(IMAGE, path="./in.exr"), "is one of the job's inputs"),
    (op('op = "exposur"'), "output[1].ops[1].op: 'exposur' is not known: did you mean exposure?"),
    (op('op = "exposure"'), "ops[1]: stops is required"),
    (op('op = "lut", path = "in.exr"'), "space is required"),
    (op('op = "lut", path = "job.toml", space = "working"'), "cannot load"),
    (op('op = "view", view = "ACES 2"'), "unknown view of sRGB - Display"),
    (op('op = "look", name = "teal"'), "unknown look"),
    (op('op = "resize"'), "give one of size, scale, width or height"),
    (op('op = "blur", sigma = -1'), "sigma must be from 0"),
    (op('op = "matrix", rows = [[1, 0], [0, 1]]'), "3 rows of 3"),
    (op('op = "text", text = "{shot}"'), "{shot} is not defined"),
    (job(output='ops = ["blur"]'), 'write { op = "blur" }'),
    (job(output='ops = ["a"]', top='presets = { a = ["a"] }'), "contains itself"),
    (job(output='depth = "half"'), ".png takes 8 or 16"),
    (job(output='viewports = ["tv"]'), "no viewport is called tv"),
    (job(output="split = [4, 8]"), "put {col} in the path"),
    (
        job(output='[[output]]\npath = "./o.png"'),
        "output[2].path: o.png is also written by output[1]",
    ),
    (job(top='frames = "1-3"'), "put {frame:04} in the path"),
    (job(top='frames = "1..3"'), "is not a frame range"),
    (job(top='frames = "1-999999999"'), "at most 1000000 frames"),
    (job(top="fps = 0"), "fps: expected a rate above 0"),
    (job(top="version = 2"), "version"),
    (job(top="layers = []"), "did you mean layer?"),
    (job(top='color = { config = "no.ocio" }'), "color.config: cannot load the config"),
    (job(top="fps = .5"), "job.toml:1:7: Invalid value, in `fps = .5`; write 0.5"),
    (job(viewport="size = [0, 8]"), "viewport.size[1]: must be at least 1"),
    (job(viewport=""), "nothing sets the size"),
    (job(path="o.xyz"), "cannot write .xyz files"),
    ("", "the job has no layer"),
]


@pytest.mark.parametrize(("text", "message"), MISTAKES, ids=[m[-30:] for _, m in MISTAKES])
def test_mistake(tmp_path, monkeypatch, text, message):
    monkeypatch.chdir(tmp_path)
    write_image("in.exr", one_pixel(1, 1, 1))
    (tmp_path / "job.toml").write_text(text)
    with pytest.raises(JobError) as caught:
        api.render("job.toml", backend="cpu")
    assert message in str(caught.value)
    assert str(caught.value).startswith("job.toml")
    assert len(list(tmp_path.iterdir())) == 2


def test_all_of_a_jobs_mistakes_come_at_once():
    text = job(
        NOISE + 'octavs = 3\nblend = "x"', output='ops = [{ op = "blur", sigm = 1 }]\ndept = 8'
    )
    with pytest.raises(JobError) as caught:
        api.plan(text.encode())
    keys = [problem.where.key for problem in caught.value.problems]
    assert keys == ["layer[1].octavs", "layer[1].blend", "output[1].ops[1].sigm", "output[1].dept"]
