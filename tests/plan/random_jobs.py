"""Makes random jobs: stacks of layers, and graphs of pictures that use one another."""

import random

import numpy as np

from ..scene.reference import PORTER_DUFF
from ..scene.w3c import MODES
from ..support import random_picture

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


def random_stack(seed, studio):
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


MIRROR = """fn main(uv: vec2f, color: vec4f, other: Picture) -> vec4f {
    return mix(color, sample(other, vec2f(uv.y, 1.0 - uv.x)), 0.5);
}"""
# One from each, so that any few jobs have them all.
GRAPH_OPS = (
    ("transform", "pin", "stmap", "displace"),
    ("convolve", "defocus"),
    ("erode", "median", "bloom", "shadow", "outline", "draw", "shader", "shuffle", "blur"),
)


def graph_op(r, studio, name, names):
    """An op that keeps its picture's size, and may read any of those names."""

    def edges():
        return [r.choice(["clamp", "wrap", "black"]) for _ in "xy"]

    def smooth_map():
        return {"fill": "gradient", "type": "mesh", "corners": random_corners(r)}

    def large_kernel():
        pixels = random_picture(r.randint(25, 70), r.randint(25, 70), 1, r.randrange(99))
        return {"kernel": studio.image(pixels)["path"], "normalize": True, "edge": edges()}

    def pin():
        corners = [
            [x + r.randint(-25, 25), y + r.randint(-25, 25)] for y in (0, 99) for x in (0, 99)
        ]
        return {"op": "transform", "corners": corners}

    makers = {
        "transform": lambda: {"rotate": r.uniform(-99, 99), "scale": r.choice([0.15, 0.7, 1.9])},
        "pin": pin,
        "stmap": lambda: {"map": smooth_map(), "edge": edges()},
        "displace": lambda: {"map": r.choice(names), "amount": r.choice([3, 40]), "edge": edges()},
        "convolve": large_kernel,
        "defocus": lambda: {"radius": r.uniform(9, 30), "blades": r.choice([5, 6])},
        "erode": lambda: {"radius": r.randint(1, 12), "shape": r.choice(["square", "disc"])},
        "median": lambda: {"radius": 1},
        "bloom": lambda: {"threshold": 0.4, "sigma": r.choice([2, 12])},
        "shadow": lambda: {"offset": [r.randint(-9, 9), 4.5], "sigma": r.choice([1, 10])},
        "outline": lambda: {"width": r.uniform(1, 4)},
        "draw": lambda: {"picture": r.choice(names)},
        "shader": lambda: {"code": MIRROR, "params": {"other": r.choice(names)}},
        "shuffle": lambda: {"channels": {"R": "B", "G": 0.25, "Z": "A"}},
        "blur": lambda: {"sigma": 3, "edge": edges()},
    }
    op = {"op": name, **makers[name]()}
    if name != "stmap" and r.random() < 0.3:
        op |= {"mask": {"picture": r.choice(names), "invert": r.random() < 0.5}, "mix": 0.8}
    return op


def random_corners(r):
    return [[x + r.uniform(-0.3, 0.3), y + r.uniform(-0.3, 0.3), 0] for y in (1, 0) for x in (0, 1)]


def placing(r, names):
    keys = {"at": [r.choice([-30, 7.5, 70]), r.randint(-30, 50)], "wrap": r.random() < 0.5}
    keys |= {"blend": r.choice(["normal", "add-color", "multiply", *PORTER_DUFF])}
    return keys | r.choice(
        [
            {"scale": r.uniform(0.3, 1.5), "rotate": r.uniform(-40, 40)},
            {"radius": [20, 0, 9, 3], "border": {"width": 2.5, "color": "#f808"}},
            {"mask": r.choice(names)},
        ]
    )


def random_graph(seed, studio):
    """Each has a shared picture, a group, `@below`, a warp and a large kernel."""
    r = random.Random(seed)
    image = studio.image(random_picture(r.randint(90, 150), r.randint(90, 150), 4, seed))
    pictures = {"image": image, "noise": {"fill": "noise", "octaves": 2}}
    names = ["@image", "@noise"]
    for choices in r.sample(GRAPH_OPS, len(GRAPH_OPS)):
        name = choices[seed % len(choices)]
        pictures[name] = {"fill": r.choice(names), "ops": [graph_op(r, studio, name, names)]}
        names.append(f"@{name}")
    inner = [{"fill": names[2]}, {"fill": names[3], **placing(r, names)}]
    below = graph_op(r, studio, r.choice(GRAPH_OPS[2]), names)
    layers = [
        {"fill": "@image"},
        {"fill": "group", "layers": inner, "opacity": 0.7, **r.choice([{}, {"size": [80, 110]}])},
        {"fill": "@below", "ops": [below], "opacity": 0.5},
        {"fill": names[4], **placing(r, names), "blend": r.choice(["normal", "xor", "add-color"])},
    ]
    outputs = [{"path": studio.path("npy")}, {"path": studio.path("exr"), "picture": names[3]}]
    job = {"picture": pictures, "layer": layers, "output": outputs}
    if r.random() < 0.5:
        job["viewport"] = {"size": [r.randint(100, 160), r.randint(100, 160)], "wrap": "x"}
    return job
