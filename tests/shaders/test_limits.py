"""Each figure in the Shaders table of docs/limits.md works, and one more is refused."""

import signal
import subprocess
import sys

import numpy as np
import pytest
from tensor_render.pipeline.base.errors import JobError, RenderError

from ..conftest import device_for
from ..support import random_picture


def fill(studio, body, definitions="", arguments="", **keys):
    """A layer whose red is `x` after `body`. It starts as the pixel's column."""
    text = f"""{definitions}
        fn main(pixel: vec2f, {arguments}) -> vec4f {{
            var x = floor(pixel.x); {body} return vec4f(x, 0, 0, 1);
        }}"""
    return {"fill": "shader", "path": studio.shader(text), **keys}


def reds(studio, layer, width=3):
    return studio.pixels(layer, size=[width, 1])[0, :, 0].tolist()


def test_file_size(cpu):
    layer = fill(cpu, "")
    layer["path"].write_bytes((layer["path"].read_bytes() + b"//").ljust(1 << 20, b"x"))
    assert reds(cpu, layer) == [0, 1, 2]
    layer["path"].write_bytes(layer["path"].read_bytes() + b"x")
    with pytest.raises(JobError, match="larger than"):
        reds(cpu, layer)


@pytest.mark.parametrize("shape", ["array", "scalars"])
def test_numbers_in_params(studio, shape):
    def layer(count):
        if shape == "array":
            arguments, params = f"a: array<f32, {count}>", {"a": list(range(count))}
            return fill(studio, "x += a[0] + a[511];", arguments=arguments, params=params)
        params = {f"a{i}": i for i in range(count)}
        arguments = ", ".join(f"{name}: f32" for name in params)
        return fill(studio, "x += a0 + a511;", arguments=arguments, params=params)

    assert reds(studio, layer(512)) == [511, 512, 513]
    with pytest.raises(JobError, match="512 numbers"):
        reds(studio, layer(513))


@pytest.mark.parametrize("edge", ["clamp", "wrap"])
def test_reach(studio, edge):
    pixels = random_picture(7, 5)
    path = studio.shader("fn main() -> vec4f { return source(vec2i(65536, -65536)); }")
    op = {"op": "shader", "path": path, "edge": edge}
    expected = pixels[0, -1] if edge == "clamp" else np.roll(pixels, (65536, -65536), (0, 1))
    assert (studio.after(pixels, op | {"reach": 65536})[..., :3] == expected).all()
    with pytest.raises(JobError, match="65536"):
        studio.after(pixels, op | {"reach": 65537})


def test_numbers_in_an_array(studio):
    def layer(count):
        table = f"const T = array({', '.join(f'{i}.5' for i in range(count))});"
        return fill(studio, "x = T[i32(x) + 4093];", table)

    assert reds(studio, layer(4096)) == [4093.5, 4094.5, 4095.5]
    with pytest.raises(JobError, match="4096 numbers"):
        reds(studio, layer(4097))


@pytest.mark.parametrize("kind", ["arrays", "structs"])
def test_depth_of_a_type(cpu, kind):
    def layer(depth):
        if kind == "arrays":
            type, place, types = "array<" * depth + "f32" + ", 1>" * depth, "v" + "[0]" * depth, ""
        else:
            type, place = f"S{depth}", "v" + ".a" * depth
            types = "struct S1 { a: f32 }"
            types += "".join(f"struct S{i + 1} {{ a: S{i} }}" for i in range(1, depth))
        return fill(cpu, f"var v: {type}; {place} = x; x += {place};", types)

    assert reds(cpu, layer(32)) == [0, 2, 4]
    with pytest.raises(JobError, match="more than 32 deep"):
        reds(cpu, layer(33))


def nested(kind, depth):
    """The definitions and body of a shader that counts how many levels a pixel enters."""
    if kind == "ifs":
        levels = "".join(f"if pixel.x > {i + 1} {{ x += 1; " for i in range(depth))
        return "", f"x = 0; {levels} {'}' * depth}"
    if kind == "calls":
        function = (
            "fn f{0}(x: f32) -> f32 {{ var y = 0.0; if x > {0} {{ y = 1 + {1}; }} return y; }}"
        )
        inner = [*(f"f{i + 1}(x)" for i in range(depth - 1)), "0.0"]
        return "".join(function.format(*pair) for pair in enumerate(inner)), "x = f0(x);"
    exits = "".join(f"if x <= {i} {{ return {i}; }}" for i in range(depth))
    return f"fn f(x: f32) -> f32 {{ {exits} return {depth}; }}", "x = f(x);"


@pytest.mark.parametrize("kind", ["ifs", "calls", "returns"])
def test_depth_of_branches(studio, kind):
    limit = sys.getrecursionlimit()
    definitions, body = nested(kind, 120)
    assert reds(studio, fill(studio, body, definitions), 130) == [min(i, 120) for i in range(130)]
    definitions, body = nested(kind, 121)
    with pytest.raises(JobError, match="120 deep"):
        reds(studio, fill(studio, body, definitions))
    assert sys.getrecursionlimit() == limit


def test_loops_deep_in_branches_run_only_where_they_are_reached(studio):
    levels = "".join(f"if pixel.x > {i / 100} {{ x += 1; " for i in range(100))
    body = f"{levels} if pixel.x > 2 {{ while x != 110 {{ x += 2; }} }}"
    assert reds(studio, fill(studio, body + "}" * 100)) == [50, 101, 110]


def test_a_layer_that_covers_part_of_the_picture_has_the_whole_depth(cpu):
    layer = fill(cpu, nested("ifs", 120)[1], size=[130, 1], at=[2, 0])
    pixels = cpu.pixels({"fill": "solid", "color": "#000"}, layer, size=[140, 1])
    assert pixels[0, 2:132, 0].tolist() == [min(i, 120) for i in range(130)]


def test_a_loop_is_two_levels(cpu):
    def layer(depth):
        loops = "for (var i = 0; i < min(i32(pixel.x), 1); i++) { " * depth
        return fill(cpu, f"{loops} x += 10; {'}' * depth}")

    assert reds(cpu, layer(60)) == [0, 11, 12]
    with pytest.raises(JobError, match="120 deep"):
        reds(cpu, layer(61))


def test_operations(cpu):
    def layer(count):
        """A read at an index known only at run time compares and selects for each element."""
        return fill(cpu, "var a: array<f32, 500>; a[0] = x;" + "_ = a[i32(x)];" * (count // 1004))

    assert reds(cpu, layer(499_500)) == [0, 1, 2]
    with pytest.raises(JobError, match="500000 operations"):
        reds(cpu, layer(501_500))


def test_calls_that_do_nothing_count_too(cpu, monkeypatch):
    monkeypatch.setattr("tensor_render.shaders.compiler.lower.lower.MAX_OPERATIONS", 2000)
    functions = "".join(f"fn f{i + 1}() {{ f{i}(); f{i}(); }}" for i in range(60))
    with pytest.raises(JobError, match="too large"):
        reds(cpu, fill(cpu, "f60();", "fn f0() {}" + functions))


@pytest.mark.parametrize("loops", [1, 2])
def test_loop_iterations(studio, loops):
    is_software = "llvmpipe" in device_for(studio.backend).info.device
    limit = 65_533 if is_software else 1_048_576

    def layer(count):
        loop = "for (var i = 0; i < {}; i++) {{ x += f32(i & 1); }}"
        body = loop.format("n") if loops == 1 else loop.format("n - 100") + loop.format(100)
        return fill(studio, body, arguments="n: i32", params={"n": count})

    assert reds(studio, layer(limit)) == [limit // 2 + x for x in range(3)]
    with pytest.raises(RenderError, match="iterations"):
        reds(studio, layer(limit + 1))


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_a_signal_stops_a_long_compile(cpu):
    """It is sent as LLVM gets the second piece, of about eight. No other may follow."""
    steps = "".join(f"if x > {i / 1000} {{ x = sin(x); }}" for i in range(300))
    path = fill(cpu, steps)["path"]
    (job := cpu.path("toml")).write_text(
        f"viewport.size = [8, 8]\nlayer = {{ fill = 'shader', path = '{path}' }}\n"
        "output.path = 'out.npy'"
    )
    script = """
import os, signal
from tensor_render.backends.cpu.jit import Platform
from tensor_render.cli.main import main

def compile(platform, text, real=Platform.compile):
    print("compiling", flush=True)
    if "@piece1(" in text and "@kernel" not in text:
        os.kill(os.getpid(), signal.SIGTERM)
    return real(platform, text)

Platform.compile = compile
main()
"""
    line = [sys.executable, "-c", script, "run", job, "--backend", "cpu"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 128 + signal.SIGTERM and "stopped by SIGTERM" in done.stderr
    assert done.stdout.count("compiling") == 3
