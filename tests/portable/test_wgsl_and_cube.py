"""The WGSL in plain wgpu, and the LUT in OpenColorIO."""

import numpy as np
import PyOpenColorIO as ocio
import wgpu
from tensor_render import Renderer
from tensor_render.backends.webgpu.adapters import find_adapters

from ..color.reference import TOLERANCE, through, unit_cube
from ..conftest import device_for
from ..run.support import invoke
from ..support import assert_close, random_picture
from .support import ACES, COLORS, OPAQUE, PLATE, aces_view, compiled

HOST = """
@group(0) @binding(1) var<storage, read_write> pixels: array<vec4f>;

@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) size: vec3u) {
    let index = id.y * size.x + id.x;
    pixels[index] = tr_apply(pixels[index], vec2i(id.xy));
}
"""


def in_plain_wgpu(folder, pixels):
    device_for("wgpu")
    device = find_adapters()[0].request_device_sync()
    module = device.create_shader_module(code=(folder / "look.wgsl").read_text() + HOST)
    pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
    usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC
    buffers = [
        device.create_buffer_with_data(data=data, usage=usage)
        for data in ((folder / "look.bin").read_bytes(), pixels.tobytes())
    ]
    entries = [{"binding": i, "resource": {"buffer": each}} for i, each in enumerate(buffers)]
    group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    encoder = device.create_command_encoder()
    work = encoder.begin_compute_pass()
    work.set_pipeline(pipeline)
    work.set_bind_group(0, group)
    work.dispatch_workgroups(pixels.shape[1], pixels.shape[0])
    work.end()
    device.queue.submit([encoder.finish()])
    return np.frombuffer(device.queue.read_buffer(buffers[1]), np.float32).reshape(pixels.shape)


def through_cube(folder, colors):
    lut = ocio.FileTransform(str(folder / "look.cube"), interpolation=ocio.INTERP_TETRAHEDRAL)
    return through(colors, lut)


def test_the_aces_view_in_wgsl(tmp_path):
    compiled(tmp_path, ACES, "wgsl")
    assert_close(in_plain_wgpu(tmp_path, OPAQUE)[..., :3], aces_view(COLORS), TOLERANCE)


def test_wgsl_is_told_the_place_and_has_a_buffer_even_with_no_tables(tmp_path):
    code = "fn main(color: vec4f, pixel: vec2f) -> vec4f { return vec4f(pixel, color.ba); }"
    job = f'[viewport]\nsize = [67, 96]\n{PLATE}ops = [{{ op = "shader", code = "{code}" }}]'
    assert compiled(tmp_path, job, "wgsl")["size"] == [67, 96]
    y, x = np.mgrid[:96, :67] + 0.5
    assert_close(in_plain_wgpu(tmp_path, OPAQUE), np.dstack([x, y, OPAQUE[..., 2:]]), 1e-6)


def test_scene_linear_input_gets_a_shaper_and_the_stated_error_is_true(tmp_path):
    made = compiled(tmp_path, ACES, "cube", "--cube-size", 33)
    assert made["domain"] == [0, 128]
    colors = 2 ** np.random.default_rng(5).uniform(-10, 7, (100, 100, 3)).astype(np.float32)
    found = through_cube(tmp_path, colors)
    error = np.abs(found - aces_view(colors)).max(axis=2)
    assert error.max() <= made["error"]["largest"] * 1.1
    assert 0.7 < np.quantile(error, 0.99) / made["error"]["usual"] < 1.3
    assert np.median(error) < 1 / 255


def test_log_input_gets_a_plain_cube(tmp_path):
    job = PLATE.replace("ACEScg", "ACEScct") + (
        '[[output]]\nspace = "ACEScct"\n'
        'ops = [{ op = "cdl", slope = [0.9, 0.8, 0.7], offset = 0.1, space = "ACEScct" }]'
    )
    made = compiled(tmp_path, job, "cube", "--cube-size", 5)
    assert made["domain"] == [0, 1] and made["error"]["largest"] < 1e-5
    assert (tmp_path / "look.cube").read_text().startswith("LUT_3D_SIZE 5\n")
    assert_close(through_cube(tmp_path, unit_cube()), unit_cube() * [0.9, 0.8, 0.7] + 0.1, 1e-5)


def test_a_layer_may_be_masked_by_the_array_and_three_channels_are_opaque(tmp_path):
    (job := tmp_path / "look.toml").write_text(
        'picture.plate.fill = "array"\n'
        'layer = [{ fill = "@plate" }, { fill = "@plate", blend = "add", mask = "@plate" }]\n'
        'output.channels = ["B", "G", "R"]'
    )
    invoke("compile", job, "--emit", "wgsl", "-o", tmp_path)
    pixels = random_picture(70, 50, 4)
    with Renderer(backend="cpu") as renderer:
        expected = renderer.prepare(job).array(inputs={"plate": pixels})
    assert_close(in_plain_wgpu(tmp_path, pixels), np.insert(expected, 3, 1, axis=2), 1e-6)
