"""A frame that replays an earlier one's plan has the bytes of one that is planned afresh."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
from tensor_render import Renderer
from tensor_render.pipeline.plan import bindings, planner
from tensor_render.pipeline.scene import pictures

from ..scene.w3c import MODES
from ..support import random_picture, write_image

SEEDS = range(int(os.environ.get("TENSOR_RENDER_JOB_SEEDS", "12")))
FRAMES = range(6)
TINT = "fn main(color: vec4f, time: f32, k: f32) -> vec4f { return color * (k + time); }"


def track(r, make):
    """Keys that often repeat, so that values meet and part, and stand still for a while."""
    values = [make(), make()]
    keys = [[frame, r.choice([*values, make()])] for frame in sorted(r.sample(FRAMES, 3))]
    return {"keys": keys, "ease": r.choice(["linear", "step-end"])}


def maybe(r, make):
    return track(r, make) if r.random() < 0.6 else make()


def random_op(r, studio):
    def lut():
        pattern = studio.path("{frame}.cube")
        for frame in FRAMES:
            rows = np.linspace(0, r.uniform(0.5, 1), r.choice([3, 3, 5])).repeat(3).reshape(-1, 3)
            path = str(pattern).format(frame=frame)
            np.savetxt(path, rows, "%.4f", header=f"LUT_1D_SIZE {len(rows)}", comments="")
        return {"path": pattern, "space": "working"}

    edge = r.choice(["clamp", "wrap", "black"])
    makers = {
        "exposure": lambda: {"stops": maybe(r, lambda: r.choice([0, 0.5, -1]))},
        "saturation": lambda: {"amount": maybe(r, lambda: r.choice([1, 0.3]))},
        "blur": lambda: {"sigma": maybe(r, lambda: r.choice([0.5, 2, 11])), "edge": edge},
        "rotate": lambda: {"degrees": maybe(r, lambda: r.choice([0, 3, 90, 200]))},
        "crop": lambda: {
            "at": maybe(r, lambda: [r.randint(-150, 150), r.randint(-9, 150)]),
            "size": [90, 170],
        },
        "resize": lambda: {"size": [r.randint(40, 300), r.randint(40, 300)]},
        "flip": lambda: {"axis": r.choice("xy")},
        "text": lambda: {"text": "i{frame}W", "size": maybe(r, lambda: r.choice([9, 30]))},
        "shader": lambda: {"path": studio.shader(TINT), "params": {"k": maybe(r, r.random)}},
        "lut": lut,
    }
    name = r.choice(list(makers))
    return {"op": name, **makers[name]()}


def random_sequence(r, studio):
    """Its data window, its channels and its compression change now and then."""
    pattern, shape = studio.path("{frame}.exr"), None
    for frame in FRAMES:
        if shape is None or r.random() < 0.3:
            shape = r.randint(60, 200), r.randint(60, 400), r.choice([3, 4])
            header = {"origin": (r.randint(-9, 9), 0), "compression": r.choice(["zip", "piz"])}
        pixels = random_picture(*shape, seed=r.randrange(99)).astype(np.float16)
        write_image(str(pattern).format(frame=frame), pixels, display=(0, 0, 150, 380), **header)
    return {"fill": "image", "path": pattern}


def random_layer(r, studio, earlier):
    def place():
        return [r.choice([-400, -20, 0, 7.5, 60]), r.choice([-30, 0, 40.25, 150, 330, 700])]

    images = [layer for layer in earlier if layer["fill"] == "image"]
    makers = [
        lambda: {"fill": "solid", "color": maybe(r, lambda: r.choice(["#f80", "#08f8"]))},
        lambda: {"fill": "gradient", "angle": maybe(r, lambda: r.randint(0, 360))},
        lambda: {
            "fill": "noise",
            "evolve": r.choice([0, 2]),
            "octaves": maybe(r, lambda: r.randint(1, 3)),
        },
        lambda: studio.image((255 * random_picture(70, 300, 4)).astype(np.uint8), "png"),
        lambda: random_sequence(r, studio),
        lambda: {"fill": "image", "path": r.choice(images)["path"]} if images else {"fill": "none"},
    ]
    layer = r.choice(makers)() | {"ops": [random_op(r, studio) for _ in range(r.choice([0, 0, 1]))]}
    choices = {
        "at": lambda: maybe(r, place),
        "size": lambda: [r.randint(9, 99), r.randint(9, 350)],
        "opacity": lambda: maybe(r, lambda: r.choice([0, 0.5, 1])),
        "blend": lambda: r.choice(MODES),
        "priority": lambda: maybe(r, lambda: r.randint(-1, 1)),
    }
    return layer | {key: make() for key, make in choices.items() if earlier and r.random() < 0.4}


def random_job(seed, studio):
    r, stack = random.Random(seed), []
    for _ in range(r.randint(1, 7)):
        stack.append(random_layer(r, studio, stack))
    ops = [random_op(r, studio) for _ in range(r.randint(0, 2))]
    outputs = [
        {"path": studio.path("{frame}.npy"), "ops": ops},
        {"path": studio.path("{frame}.exr"), "frames": "1-3,5"},
    ]
    job = {"frames": "0-5", "layer": stack, "output": outputs[: r.randint(1, 2)]}
    if stack[0]["fill"] != "image" or r.random() < 0.5:
        job["viewport"] = {"size": [r.randint(100, 150), r.randint(300, 420)]}
    return job, r.choice([{}, {"tile": 48}, {"tile": 48, "threads": 2}, {"memory": "3MB"}])


def written(report):
    return {record.path: Path(record.path).read_bytes() for record in report.outputs}


@pytest.mark.parametrize("seed", SEEDS)
def test_same_bytes(studio, seed):
    job, options = random_job(seed, studio)
    afresh = {}
    for frame in FRAMES:
        with Renderer(backend=studio.backend) as renderer:
            afresh |= written(renderer.render(job, frames=str(frame)))
    with Renderer(backend=studio.backend, **{"threads": 1} | options) as renderer:
        assert written(renderer.render(job)) == afresh
        # From what the first run has left, and against the flow of time.
        assert written(renderer.render(job, frames="5-0")) == afresh


@pytest.fixture
def counts(monkeypatch):
    """How often a template is made, a frame is tiled, and a layer is placed."""
    found = {"make_template": 0, "plan_tiles": 0, "placed": 0}

    def counting(name, real):
        def counted(*args):
            found[name] += 1
            return real(*args)

        return counted

    for module, name in zip((bindings, planner, pictures), found, strict=True):
        monkeypatch.setattr(module, name, counting(name, getattr(module, name)))
    return found


@pytest.mark.parametrize("place", [0, 49])
@pytest.mark.parametrize(
    "keys",
    [
        {"opacity": {"keys": [[0, 1], [19, 0]]}},
        {"color": {"keys": [[0, "#f00"], [19, "#00f"]]}},
        {"at": {"keys": [[0, [-9, 0]], [19, [50, 40]]]}},
        {"ops": [{"op": "rotate", "degrees": {"keys": [[0, 0], [19, 90]]}}]},
    ],
)
def test_a_frame_costs_only_what_has_changed(cpu, counts, keys, place):
    stack = [{"fill": "solid", "size": [9, 9], "at": [i, i], "opacity": 0.5} for i in range(49)]
    stack.insert(place, {"fill": "solid", "size": [20, 20], **keys})
    job = {"frames": "0-19", "viewport": {"size": [64, 64]}, "layer": stack}
    with Renderer(backend="cpu", threads=1) as renderer:
        renderer.render(job | {"output": {"path": cpu.path("#.png")}})
    # What moves is tiled once more, with slack.
    assert counts.pop("plan_tiles") <= (2 if "at" in keys else 1)
    assert counts == {"make_template": 1, "placed": 50 + 19}


def test_a_second_run_builds_only_the_layer_that_was_edited(cpu, counts):
    stack = [{"fill": "solid", "size": [9, 9], "at": [i, i], "color": "#fff"} for i in range(20)]
    job = {"viewport": {"size": [64, 64]}, "layer": stack, "output": {"path": cpu.path("npy")}}
    with Renderer(backend="cpu") as renderer:
        renderer.render(job)
        stack[19]["color"] = [0.25, 0.5, 0.75]
        renderer.render(job)
    assert counts == {"make_template": 1, "plan_tiles": 1, "placed": 21}
    assert np.load(job["output"]["path"])[0, 25, 25].tolist() == [0.25, 0.5, 0.75, 1]


def test_a_second_run_reads_its_variables_and_environment_again(cpu, monkeypatch):
    layer = {"fill": "solid", "color": ["{env.RED}", "{green}", 0]}
    for red, green in ((0.25, 0.5), (0.75, 0.5), (0.75, 1)):
        monkeypatch.setenv("RED", str(red))
        found = cpu.pixels(layer, size=[1, 1], options={"variables": {"green": green}})
        assert found.ravel().tolist() == [red, green, 0]
