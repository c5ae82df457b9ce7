"""A hint is either really close, or the list of choices."""

import pytest
from tensor_render import JobError, plan
from tensor_render.pipeline.base.errors import suggestion
from tensor_render.pipeline.ops.registry import OPS


def refusal(*ops, path="a.png", **keys):
    job = {"viewport": {"size": [8, 8]}, "layer": {"fill": "solid", "ops": ops}, **keys}
    with pytest.raises(JobError) as caught:
        plan(job | {"output": {"path": path}}, backend="cpu")
    return str(caught.value)


@pytest.mark.parametrize("name", ["bloom", "shadow", "glow", "constant", "r"])
def test_an_op_that_is_like_none_gets_them_all(name):
    others = [op for op in OPS if op != name]
    assert suggestion(name, others) == f"choose from {', '.join(others)}"


def test_a_job_is_told_every_op():
    assert refusal({"op": "glow"}).endswith(f"choose from {', '.join(OPS)}")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("lok", "look"), ("ltu", "lut"), ("blurr", "blur"), ("Crap", "crop"), ("sharpn", "sharpen")],
)
def test_one_slip_is_close(typed, meant):
    assert refusal({"op": typed}).endswith(f"did you mean {meant}?")


def test_a_variable_is_offered_only_those_that_have_a_value_there():
    message = refusal({"op": "text", "text": "{reelName}"}, vars={"shot": "a"})
    choices = message.partition("choose from ")[2].partition(" (")[0].split(", ")
    assert sorted(choices) == ["env.NAME", "frame", "output", "shot", "timecode", "viewport"]
    assert "did you mean frame?" in refusal(path="{frmae}.png")
    assert "did you mean reelname?" in refusal(path="{reelName}.png", vars={"reelname": "a"})


def test_a_list_that_is_cut_says_how_much_is_left_out():
    names = [f"take{i}" for i in range(300)]
    assert suggestion("plate", names).endswith("take99 and 200 more")
    assert suggestion("29", names[:100]) == "choose from take29 and 99 more"
    assert suggestion("plate", []) == "there is none to choose from"


def test_a_shader_is_not_offered_a_name_that_is_only_vaguely_alike(tmp_path):
    text = "fn main(color: vec4f) -> vec4f { let look = 1.0; return color * bloom; }"
    (path := tmp_path / "a.wgsl").write_text(text)
    assert refusal({"op": "shader", "path": path}).endswith("unknown name bloom")
