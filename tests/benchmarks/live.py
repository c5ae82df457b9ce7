"""Times from a save to its picture: in the file with `--watch`, and in the page with `preview`.

python -m tests.benchmarks.live [watch] [preview]
"""

import os
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from ..live.browser import Tab, chromium, previewing
from ..live.support import running, save

JOB = """
viewport.size = [960, 540]
output = {{ path = "out.png", dither = true }}

[[layer]]
fill = "noise"
preset = "clouds"
warp = {warp}

[[layer]]
fill = "solid"
color = "#0b1630b0"
size = [480, 140]
radius = {radius}
ops = [{{ op = "shadow", sigma = {sigma} }}]

[[layer]]
fill = "text"
text = "Hello, tensor-render"
font_size = {font_size}
"""
NUMBERS = {"warp": 0.3, "radius": 24, "sigma": 5, "font_size": 40}
SHADER_JOB = """
viewport.size = [960, 540]
layer = { fill = "shader", path = "balls.wgsl" }
output.path = "out.png"
"""
SHADER = """\
fn blend(a: f32, b: f32, k: f32) -> f32 {
    let h = clamp(0.5 + 0.5 * (b - a) / k, 0.0, 1.0);
    return mix(b, a, h) - k * h * (1.0 - h);
}

fn scene(p: vec3f) -> f32 {
    let left = length(p - vec3f(-0.6, 0.0, 0.0)) - 0.7;
    let right = length(p - vec3f(0.7, 0.2, 0.2)) - RADIUS;
    return min(blend(left, right, 0.4), p.y + 0.8);
}

fn normal_at(p: vec3f) -> vec3f {
    let e = vec2f(0.002, 0.0);
    let x = scene(p + e.xyy) - scene(p - e.xyy);
    let y = scene(p + e.yxy) - scene(p - e.yxy);
    let z = scene(p + e.yyx) - scene(p - e.yyx);
    return normalize(vec3f(x, y, z));
}

fn march(start: vec3f, ray: vec3f) -> f32 {
    var travelled = 0.0;
    for (var i = 0; i < 48; i++) {
        let gap = scene(start + ray * travelled);
        if gap < 0.002 || travelled > 20.0 {
            break;
        }
        travelled += gap;
    }
    return travelled;
}

fn sky(ray: vec3f) -> vec3f {
    return mix(vec3f(0.8, 0.6, 0.5), vec3f(0.1, 0.3, 0.8), clamp(ray.y * 2.0, 0.0, 1.0));
}

fn main(uv: vec2f, size: vec2f) -> vec4f {
    let place = (uv - 0.5) * vec2f(size.x / size.y, -1.0);
    let eye = vec3f(0.0, 0.2, -4.0);
    let ray = normalize(vec3f(place, 1.2));
    let travelled = march(eye, ray);
    if travelled > 20.0 {
        return vec4f(sky(ray), 1.0);
    }
    let n = normal_at(eye + ray * travelled);
    let sun = normalize(vec3f(0.6, 0.7, -0.4));
    let diffuse = max(dot(n, sun), 0.0);
    let shine = pow(max(dot(reflect(ray, n), sun), 0.0), 40.0);
    let lit = vec3f(0.9, 0.4, 0.2) * diffuse + 0.2 * sky(n) + shine;
    return vec4f(mix(lit, sky(ray), 1.0 - exp(-0.01 * travelled * travelled)), 1.0);
}
"""
# The task that follows an animation frame runs once that has been painted.
NOTE_PAINT = """picture.addEventListener("shown", () =>
    requestAnimationFrame(() => setTimeout(() => (window.painted = Date.now() / 1000))))"""


@contextmanager
def watch(folder):
    """Gives a function for when the latest picture came."""
    with running(folder, "run", "job.toml", "--watch") as command:
        command.says("Watching")
        yield command, lambda: os.stat(folder / "out.png").st_ctime


@contextmanager
def preview(folder):
    with previewing(folder, "job.toml") as (command, address), chromium() as driver:
        tab = Tab(driver, command, address)
        tab.until(lambda: tab.state == "ready")
        driver.execute_script(NOTE_PAINT)
        yield command, lambda: driver.execute_script("return window.painted ?? 0")


def measure(way, folder):
    save(folder / "job.toml", JOB.format(**NUMBERS))
    with way(folder) as (command, latest):

        def after_saving(name, text):
            start = time.time()
            save(folder / name, text)
            # Asking takes a processor from the work.
            time.sleep(0.4)
            command.until(lambda: latest() > start)
            return latest() - start

        def tell(what, seconds):
            figures = statistics.median(seconds), min(seconds), max(seconds)
            print(f"{way.__name__}, {what}:", "{:.2f} s ({:.2f} to {:.2f})".format(*figures))

        numbers, seconds = dict(NUMBERS), []
        for key in [*NUMBERS] * 3:
            numbers[key] *= 1.1
            seconds.append(after_saving("job.toml", JOB.format(**numbers)))
        tell("a number", seconds)
        save(folder / "balls.wgsl", SHADER.replace("RADIUS", "0.4"))
        after_saving("job.toml", SHADER_JOB)
        shaders = [SHADER.replace("RADIUS", f"0.{digits}") for digits in range(51, 56)]
        tell("a shader", [after_saving("balls.wgsl", shader) for shader in shaders])


if __name__ == "__main__":
    for name in sys.argv[1:] or ("watch", "preview"):
        with tempfile.TemporaryDirectory() as place:
            os.environ["TENSOR_RENDER_CACHE_DIR"] = place
            measure({"watch": watch, "preview": preview}[name], Path(place))
