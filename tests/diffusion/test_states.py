import numpy as np
import pytest
from tensor_render.pipeline.diffusion.mixing import mixed
from tensor_render.pipeline.diffusion.states import blend_at, edits

from .reference import codes_apart, decoded, drawn, pipeline_in

STATES = {"hover": "+vivid +soft light -dull", "press": "a blue owl"}


def test_phrases_are_added_to_the_prompt_and_the_negative():
    assert edits(STATES["hover"]) == (["vivid", "soft light"], ["dull"])
    assert edits("+well-lit") == (["well-lit"], [])
    assert edits("a + b") is None


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (10, [("idle", 1)]),
        (11, [("idle", 1), ("a", 0.25)]),
        (12, [("idle", 1), ("a", 0.5)]),
        (15, [("idle", 1), ("a", 0.5), ("b", 0.75)]),
        (16, [("b", 1)]),
    ],
)
def test_an_interrupted_transition_continues_from_where_it_was(frame, expected):
    events = [(10, "a"), (12, "b"), (14, "b")]
    assert blend_at(frame, "idle", events, 4, lambda t: t) == expected


def test_slerp_follows_the_arc_and_lerp_the_line():
    x, y = np.eye(2)
    assert mixed(x, y, 1 / 3, "slerp") == pytest.approx([3**0.5 / 2, 0.5])
    assert mixed(x, y, 0.25, "lerp") == pytest.approx([0.75, 0.25])
    assert mixed(x, 3 * x, 0.5, "slerp") == pytest.approx(2 * x)
    assert mixed(0 * x, y, 0.5, "slerp") == pytest.approx(y / 2)


def test_a_sequence_for_two_viewports_takes_three_runs_and_another_grade_none(fills):
    sizes = {"watch": [16, 16], "wall": [96, 54]}
    viewports = [{"name": name, "size": size, "latent": [8, 8]} for name, size in sizes.items()]
    keys = {"states": STATES, "events": [["0.5s", "hover"], [40, "press"]]}
    keys["top"] = {"frames": "0-59", "viewport": viewports}
    frames = fills.frames(**keys, options={"threads": 3})
    assert (len(frames), fills.report.diffusion_runs) == (120, 3)
    graded = fills.frames(**keys, ops=[{"op": "exposure", "stops": -1}])
    assert (fills.report.diffusion_runs, fills.report.diffusion_device) == (0, None)
    assert graded[0].mean() < frames[0].mean() - 10
    watch = frames[60:]
    for state, resting in (("idle", [0, 12]), ("hover", [17, 40]), ("press", [45, 59])):
        still = fills.still(states=STATES, state=state, options={"fresh": True, "threads": 3})
        assert all(np.array_equal(watch[frame], still) for frame in resting)
    assert len({frame.tobytes() for frame in watch}) == 3 + 2 * 4


def test_transitions_mix_diffusers_latents(fills):
    pipeline = pipeline_in(fills.model("sd"))
    idle, hover, press = (
        drawn(pipeline, output_type="latent", prompt=prompt, negative_prompt=negative)
        for prompt, negative in (
            ("a red fox", ""),
            ("a red fox, vivid, soft light", "dull"),
            ("a blue owl", ""),
        )
    )
    frames = fills.frames(
        states=STATES,
        events=[[0, "hover"], [2, "press"]],
        transition={"duration": 4, "ease": "linear"},
        mix="lerp",
        top={"frames": "0-3"},
    )
    halfway = idle.lerp(hover, 0.5)
    expected = (idle, idle.lerp(hover, 0.25), halfway, halfway.lerp(press, 0.25))
    for found, latent in zip(frames, expected, strict=True):
        assert codes_apart(found, decoded(pipeline, latent)) < 0.05


@pytest.mark.parametrize("scheduler", ["ddim", "euler-a"])
def test_a_seed_is_the_same_in_a_batch(fills, scheduler):
    keys = {
        "states": {"hover": {"seed": 9, "guidance": 1}, "press": "a blue owl"},
        "events": [[1, "hover"], [2, "press"]],
        "transition": {"duration": 0},
        "scheduler": scheduler,
        "top": {"frames": "0-2"},
    }
    together = fills.frames(**keys, batch=True)
    assert fills.report.diffusion_runs == 3
    for found, alone in zip(together, fills.frames(**keys), strict=True):
        assert codes_apart(found, alone) < 0.5
    assert codes_apart(together[0], together[1]) > 20


def test_a_frame_alone_starts_from_the_same_noise_as_within_its_range(fills):
    job = {"top": {"frames": "1-4"}, "seed": "{frame}"}
    every = fills.frames(**job, options={"fresh": True})
    (third,) = fills.frames(**job, options={"fresh": True, "frames": "3"})
    assert np.array_equal(third, every[2])
    assert not np.array_equal(third, every[1])


def test_a_walk_between_prompts_equals_diffusers_on_mixed_embeddings(fills):
    import torch

    keys = {"states": {"owl": {"prompt": "a blue owl", "negative": "dull", "guidance": 3.5}}}
    timing = {"events": [[0, "owl"]], "transition": {"duration": 4, "ease": "linear"}}
    first, between, last = fills.frames(**keys, **timing, mix="prompt", top={"frames": "0,1,4"})
    assert fills.report.diffusion_runs == 3
    pipeline = pipeline_in(fills.model("sd"))
    with torch.no_grad():
        fox = pipeline.encode_prompt("a red fox", "cpu", 1, True)
        owl = pipeline.encode_prompt("a blue owl", "cpu", 1, True, "dull")
    prompt, negative = (a.lerp(b, 0.25) for a, b in zip(fox, owl, strict=True))
    theirs = {"prompt_embeds": prompt, "negative_prompt_embeds": negative, "guidance_scale": 6.5}
    assert codes_apart(between, drawn(pipeline, **theirs)) < 0.5
    assert codes_apart(between, fills.still(**keys, **timing, top={"frames": "1"})) > 2
    assert np.array_equal(first, fills.still())
    assert np.array_equal(last, fills.still(**keys, state="owl"))
    assert fills.report.diffusion_runs == 0


def test_a_walk_between_seeds_ends_at_the_other_seed(fills):
    keys = {"states": {"other": {"seed": 9}}, "events": [[0, "other"]], "mix": "prompt"}
    keys["transition"] = {"duration": 10000, "ease": "linear"}
    start, nearly, end = fills.frames(**keys, top={"frames": "0,9999,10000"})
    assert 0 < codes_apart(nearly, end) < 1 and codes_apart(start, end) > 20
