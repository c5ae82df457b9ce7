"""Random jobs give the same bytes whatever the tiles, the threads and the memory."""

import os
import random

import numpy as np
import pytest
from tensor_render.pipeline import api

from ..scene.w3c import MODES
from ..support import Studio, random_picture

SEEDS = range(int(os.environ.get("TENSOR_RENDER_JOB_SEEDS", "24")))
WANDER = """fn main(pixel: vec2f, color: vec4f) -> vec4f {
    return 0.5 * (color + source(vec2i(5.0 * sin(pixel.yx * 0.3))));
}"""


def random_op(r, studio):
    def edge():
        return r.choice(["clamp", "wrap", "black"])

    def kernel(width, height):
        column, row = ([r.random() / 3 for _ in range(count)] for count in (height, width))
        return [[a * b + r.random() * (width < 5) / 9 for b in row] for a in column]

    def resize():
        filter = r.choice(["auto", "nearest", "box", "lanczos3", "mitchell"])
        fit = r.choice(["stretch", "contain", "letterbox", "cover"])
        return {"size": [r.randint(9, 220), r.randint(9, 220)], "filter": filter, "fit": fit}

    makers = {
        "blur": lambda: {"sigma": r.choice([0.7, 3, 9, 21, [2, 40]]), "edge": edge()},
        "sharpen": lambda: {"sigma": r.choice([1, 10]), "amount": r.random(), "edge": edge()},
        "convolve": lambda: {"kernel": kernel(r.randint(2, 8), r.randint(1, 8)), "edge": edge()},
        "resize": resize,
        "crop": lambda: {
            "at": [r.randint(-9, 20), r.randint(-9, 20)],
            "size": [r.randint(20, 150), r.randint(20, 150)],
        },
        "flip": lambda: {"axis": r.choice("xy")},
        "rotate": lambda: {"degrees": r.choice([90, 180, 270, r.uniform(-180, 180)])},
        "exposure": lambda: {"stops": r.uniform(-1, 1)},
        "cdl": lambda: {"power": 1.2, "offset": 0.02},
        "text": lambda: {"text": "Wg 7", "size": 24, "anchor": r.choice(["center", "bottom-left"])},
        "shader": lambda: {"path": studio.shader(WANDER), "reach": 5, "edge": edge()},
    }
    name = r.choice(list(makers))
    return {"op": name, **makers[name]()}


def random_layer(r, studio, first):
    if r.random() < 0.4:
        layer = {"fill": "noise", "type": r.choice(["perlin", "worley"]), "octaves": 2}
    else:
        pixels = random_picture(
            r.randint(90, 200), r.randint(90, 200), r.choice([3, 4]), r.randrange(99)
        )
        window = {"origin": (r.randint(-9, 9), r.randint(-9, 9)), "display": (0, 0, 150, 140)}
        layer = r.choice(
            [
                lambda: studio.image(pixels.astype(np.float16), header=window),
                lambda: studio.image((255 * pixels).astype(np.uint8), "png"),
            ]
        )()
    layer["ops"] = [random_op(r, studio) for _ in range(r.randint(0, 2))]
    if not first:
        layer |= {"at": [r.choice([-20, 0, 7.5, 60]), r.randint(-30, 90)], "blend": r.choice(MODES)}
        layer |= {"radius": r.choice([0, 15]), "opacity": r.choice([1, 0.6])}
    return layer


def random_job(seed, studio):
    r = random.Random(seed)
    job = {"layer": [random_layer(r, studio, i == 0) for i in range(r.randint(1, 3))]}
    if r.random() < 0.5 or job["layer"][0]["fill"] != "image":
        job["viewport"] = {
            "size": [r.randint(100, 210), r.randint(100, 210)],
            "wrap": r.choice(["x", "y", "xy"]),
        }
    ops = [random_op(r, studio) for _ in range(r.randint(1, 3))]
    job["output"] = [
        {"path": studio.path("npy"), "ops": ops},
        {
            "path": studio.path(r.choice(["png", "exr"])),
            "ops": ops[: r.randint(0, 1)],
            "dither": True,
        },
    ]
    return job


def least_memory(job, backend):
    """The smallest cap, in steps of a fifth, that the planner accepts."""
    cap = api.plan(job, backend=backend)["memory"]
    while True:
        try:
            api.plan(job, backend=backend, memory=cap * 4 // 5)
        except api.OutOfMemory:
            return cap
        cap = cap * 4 // 5


@pytest.mark.parametrize("seed", SEEDS)
def test_same_bytes(studio, seed):
    job, r = random_job(seed, studio), random.Random(seed)

    def files(**options):
        report = studio.run(job, **options)
        assert report.peak_memory <= options.get("memory", np.inf)
        return [output["path"].read_bytes() for output in job["output"]]

    whole, least = files(threads=1), least_memory(job, studio.backend)
    assert files(tile=r.randint(17, 70), threads=3) == whole
    assert files(memory=least * 2, threads=2) == whole
    assert files(memory=least) == whole
    pixels = np.load(job["output"][0]["path"])
    assert np.isfinite(pixels).all()
    # Backends differ in rounding, which the blends with a jump or a pole can magnify.
    Studio(studio.folder, "cpu").run(job)
    assert np.quantile(np.abs(pixels - np.load(job["output"][0]["path"])), 0.999) < 1e-3


@pytest.mark.parametrize(
    "op",
    [
        {"op": "flip", "axis": "y"},
        {"op": "rotate", "degrees": 90},
        {"op": "rotate", "degrees": 33},
        {"op": "blur", "sigma": 2, "edge": "wrap"},
    ],
)
def test_what_needs_late_rows_first_spills_to_disk(studio, op):
    job = {
        "layer": studio.image(random_picture(601, 500)),
        "output": {"path": studio.path("npy"), "ops": [op]},
    }
    studio.run(job)
    whole = job["output"]["path"].read_bytes()
    assert "disk" in api.plan(job, backend=studio.backend, memory="2MB")["spills"]
    studio.run(job, memory="2MB")
    assert job["output"]["path"].read_bytes() == whole


def test_a_tile_of_one_pixel(studio):
    pixels, blur = random_picture(9, 7), {"op": "blur", "sigma": 1}
    assert np.array_equal(
        studio.after(pixels, blur, options={"tile": 1}), studio.after(pixels, blur)
    )


def test_an_impulse_beside_a_tiles_edge(studio):
    pixels, blur = np.zeros((40, 40, 3), np.float32), {"op": "blur", "sigma": 2}
    pixels[15, 16] = 1
    tiled = studio.after(pixels, blur, options={"tile": 16})
    assert np.array_equal(tiled, studio.after(pixels, blur))
    assert tiled[..., 0].sum() == pytest.approx(1)
