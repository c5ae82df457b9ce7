"""A refusal names a --memory with which the job runs, and 2% less is refused."""

import pickle
import re

import numpy as np
import pytest
from tensor_render import OutOfMemory
from tensor_render.pipeline.base.sizes import format_bytes, parse_bytes, rounded_up

from ..support import random_picture, write_image

GROWING = {"keys": [[1, 1], [3, 40], [4, 2]]}
CASES = {
    "plain": ([], {}),
    "blur": ([{"op": "blur", "sigma": 30}], {}),
    "shrink": ([{"op": "resize", "scale": 0.05}], {}),
    "flip": ([{"op": "flip", "axis": "y"}], {}),
    "turn and blur": ([{"op": "rotate", "degrees": 90}, {"op": "blur", "sigma": 9}], {}),
    "a later frame": ([{"op": "blur", "sigma": GROWING}], {"frames": "1-4"}),
}


def named_least(studio, job, **options):
    with pytest.raises(OutOfMemory) as caught:
        studio.run(job, memory="1KB", **options)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    return re.search(r"--memory (\S+) or more", str(caught.value))[1]


def assert_is_the_least(studio, job, **options):
    least = named_least(studio, job, **options)
    roomy = [np.load(output.path) for output in studio.run(job, **options).outputs]
    report = studio.run(job, memory=least, **options)
    assert report.peak_memory <= parse_bytes(least)
    for output, expected in zip(report.outputs, roomy, strict=True):
        assert np.array_equal(np.load(output.path), expected)
    for share in (0.98, 0.7, 0.4):
        with pytest.raises(OutOfMemory):
            studio.run(job, memory=int(share * parse_bytes(least)), **options)


@pytest.mark.parametrize("name", CASES)
def test_the_memory_that_is_named_is_the_least(cpu, name):
    ops, keys = CASES[name]
    layer = cpu.image(random_picture(200, 300), ops=ops)
    assert_is_the_least(cpu, {"layer": layer, "output": {"path": cpu.path("#.npy")}, **keys})


def test_it_serves_the_largest_shot(studio):
    for name, width in (("a", 20), ("b", 900), ("c", 100)):
        write_image(studio.folder / f"{name}.exr", random_picture(width, 12))
    layer = {"fill": "image", "path": studio.folder / "{shot}.exr"}
    job = {"layer": layer, "output": {"path": studio.folder / "{shot}.npy"}}
    assert_is_the_least(studio, job, each={"shot": "abc"})


def test_an_amount_is_never_shown_as_less_than_it_is():
    for count in {int(1.0137**power) for power in range(2200)}:
        assert count <= parse_bytes(format_bytes(rounded_up(count))) <= count * 1.002
