"""What a value reads is known by the variables that it asks for, not by its text."""

import numpy as np
import pytest
from tensor_render import JobError

from ..support import random_picture, write_image

SOLID = {"fill": "solid", "color": "#fff"}


def test_a_name_that_starts_with_frame_is_no_animation(cpu):
    pixels, op = random_picture(64, 32), {"op": "rotate", "degrees": "{frame_turn}"}
    assert np.array_equal(cpu.after(pixels, op, vars={"frame_turn": 90}), np.rot90(pixels, -1))
    sized = cpu.pixels(SOLID, size=["{frame_width}", 32], vars={"frame_width": 5})
    assert sized.shape[:2] == (32, 5)


def test_a_doubled_brace_is_no_variable(cpu):
    layer = SOLID | {"size": [4, 4], "name": "{{frame}} {{output}} {{env.UNSET}}"}
    assert cpu.pixels(layer, size=[4, 4]).min() == 1


def test_the_frame_counts_wherever_it_is_read(cpu):
    with pytest.raises(JobError, match="cannot change from frame to frame"):
        cpu.pixels(SOLID | {"size": ["{frame:02}px", 4]}, size=[4, 4], frames="1-2")
    frames = cpu.frames(SOLID | {"color": ["{frame}", 0, 0]}, size=[1, 1], frames="1-3")
    assert [pixels[0, 0, 0] for pixels in frames.values()] == [1, 2, 3]


def test_a_preset_may_read_the_output(cpu):
    outputs = [{"name": stops, "path": cpu.path("npy")} for stops in ("1", "2")]
    presets = {"lift": [{"op": "text", "text": "{output}", "size": 20}]}
    layer = {"fill": "solid", "ops": ["lift"]}
    cpu.run({"viewport": {"size": [32, 32]}, "presets": presets, "layer": layer, "output": outputs})
    for output in outputs:
        alone = cpu.pixels(
            {"fill": "solid", "ops": [presets["lift"][0] | {"text": output["name"]}]}, size=[32, 32]
        )
        assert np.array_equal(np.load(output["path"])[0], alone)


def test_a_path_may_vary_by_its_timecode_alone(cpu):
    for frame in (1, 2):
        write_image(cpu.folder / f"00:00:00:0{frame}.exr", np.full((1, 1, 3), frame, np.float32))
    layer = {"fill": "image", "path": cpu.folder / "{timecode}.exr"}
    frames = cpu.frames(layer, size=[1, 1], frames="1-2")
    assert [pixels.max() for pixels in frames.values()] == [1, 2]
    with pytest.raises(JobError, match=r"00:00:00:03\.exr does not exist"):
        cpu.frames(layer, size=[1, 1], frames="1-3")


def test_numpy_numbers_are_numbers(cpu):
    layer = {"fill": "solid", "color": np.array([0.5, 0.25, 1], np.float32), "opacity": "{level}"}
    options = {"variables": {"level": np.float64(0.5)}, "tile": np.int64(2), "frames": np.int32(0)}
    found = cpu.pixels(layer, viewport={"size": np.array([3, 2])}, loop=np.False_, options=options)
    assert found.shape == (2, 3, 4) and found[0, 0].tolist() == [0.25, 0.125, 0.5, 0.5]
    job = {
        "viewport": {"size": [1, 1]},
        "layer": layer,
        "output": {"path": cpu.path("{level}.npy")},
    }
    assert len(cpu.run(job, each={"level": np.linspace(0, 1, 3)}).outputs) == 3
