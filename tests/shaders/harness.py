"""Runs a WGSL `main` through the compiler on a device, or untranslated on wgpu."""

import numpy as np
from tensor_render.backends.device import Command
from tensor_render.backends.kernels import compile_program
from tensor_render.shaders.compiler.ir.program import (
    Call,
    Param,
    Program,
    Result,
    ShaderText,
    Target,
)
from tensor_render.shaders.compiler.ir.values import FIRST_PARAM, FIRST_SOURCE, Layout
from tensor_render.shaders.compiler.lower.lower import lower

RGBA = Layout("float32", 4)
WIDTH, N = Param("i32", 0), Param("i32", FIRST_PARAM)
INTRINSICS = tuple((name, Call(name)) for name in ("load", "store", "consecutive"))
# The call to the shader under test is the second.
FAULT = 2

_WRITER = """
fn main(color: vec4f, p: vec2i, width: i32) -> vec4f {
    store(p.y * width + p.x, color);
    return color;
}"""
_ENTRY = """
@group(0) @binding(0) var<storage, read_write> target_pixels: array<vec4f>;
@group(0) @binding(1) var<storage> launch: vec2i;
@compute @workgroup_size(1) fn entry(@builtin(global_invocation_id) id: vec3u) {
    target_pixels[id.y * u32(launch.x) + id.x] = shade(vec2i(id.xy), launch.y);
}"""


def shader_call(text, imports=()):
    """`main` may take the pixel `p`, and the launch's `n` and `width`."""
    source = ShaderText("wgsl", "test.wgsl", text)
    return Call("main", (Result(0), N, WIDTH), source, ("p", "n", "width"), imports)


def write_call(color):
    writer = ShaderText("wgsl", "writer.wgsl", _WRITER)
    return Call("main", (color, Result(0), WIDTH), writer, imports=INTRINSICS)


def program_of(text, imports=()):
    calls = (Call("launch_pixel"), shader_call(text, imports), write_call(Result(1)))
    return Program(calls, (Layout("uint32"), Layout("uint32"), RGBA, RGBA), FIRST_PARAM + 1)


def lowered(text, simd=False):
    return lower(program_of(text), Target(simd, native_logs=not simd))


def launch_on(queue, kernel, words, buffers):
    queue.replay(queue.record([Command(kernel, words, buffers)]))


def loaded(device, program):
    return device.load(compile_program(device, program))


def launch(device, kernel, words, target, source, threads=1):
    """Overwrites `target` with what the kernel makes of it, and returns the fault code."""
    queue = device.queue(threads)
    try:
        buffers = [queue.allocate(size) for size in (16, target.nbytes, source.nbytes)]
        queue.upload(buffers[1], 0, target)
        queue.upload(buffers[2], 0, source)
        launch_on(queue, kernel, np.array(words, np.int32).view(np.uint32), buffers)
        fault = queue.finish()
        queue.download(buffers[1], target)
    finally:
        queue.close()
    return fault


def attempt(device, text, width, height, n=0):
    """The fault code and the picture."""
    picture = np.zeros((height, width, 4), np.float32)
    kernel = loaded(device, program_of(text))
    return launch(device, kernel, (width, height, n), picture, np.zeros(4, np.float32)), picture


def render(device, text, width=1, height=1, n=0):
    fault, picture = attempt(device, text, width, height, n)
    assert fault == 0
    return picture


def apply(device, expression, *columns):
    """A vec4f expression of `a`, `b`, `c` and `d`, for each row of the float32 columns."""
    source = np.zeros((len(columns[0]), 4), np.float32)
    source[:, : len(columns)] = np.stack(columns, axis=1)
    # Lanes beyond the end of the row load too.
    loads = (
        f"let {name} = load({FIRST_SOURCE}, min(p.x, width - 1), {channel});"
        for channel, name in enumerate("abcd")
    )
    text = f"fn main(p: vec2i, width: i32) -> vec4f {{ {' '.join(loads)} return {expression}; }}"
    results = np.zeros_like(source)
    kernel = loaded(device, program_of(text, INTRINSICS))
    assert launch(device, kernel, (len(source), 1, 0), results, source) == 0
    return results


def render_untranslated(gpu, text, width=1, height=1, n=0):
    """`gpu` is wgpu's own device, and `main` takes `p` and `n`."""
    module = gpu.create_shader_module(code=text.replace("fn main(", "fn shade(") + _ENTRY)
    pipeline = gpu.create_compute_pipeline(
        layout="auto", compute={"module": module, "entry_point": "entry"}
    )
    buffers = (
        gpu.create_buffer(size=16 * width * height, usage="STORAGE|COPY_SRC"),
        gpu.create_buffer_with_data(data=np.array([width, n], np.int32), usage="STORAGE"),
    )
    entries = [{"binding": i, "resource": {"buffer": b}} for i, b in enumerate(buffers)]
    group = gpu.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    encoder = gpu.create_command_encoder()
    work = encoder.begin_compute_pass()
    work.set_pipeline(pipeline)
    work.set_bind_group(0, group)
    work.dispatch_workgroups(width, height)
    work.end()
    gpu.queue.submit([encoder.finish()])
    return np.frombuffer(gpu.queue.read_buffer(buffers[0]), np.float32).reshape(height, width, 4)
