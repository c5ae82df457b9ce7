"""A small warm run imports only what it uses, since importing is most of its time.

If this fails, import the new module where it is used, or through a `Registry`.
"""

import subprocess
import sys

import pytest

from ..support import random_picture, write_image

RUN = """
import sys
before = set(sys.modules)
from tensor_render.cli.main import app
app(['run', 'job.toml', '--backend', 'cpu'], standalone_mode=False)
print(*set(sys.modules) - before)
"""
NOISE = "viewport.size = [64, 64]\nlayer.fill = 'noise'\noutput.path = 'a.png'"
IMAGE = "layer = { fill = 'image', path = 'plate.exr' }\noutput.path = 'a.png'"
# Each job's libraries, besides those that they import themselves.
LIBRARIES = "numpy PyOpenColorIO llvmlite.binding typer msgspec psutil tomli xxhash platformdirs "
LIBRARIES += "deflate isal.isal_zlib zlib_ng.zlib_ng"
SLOW_STANDARD_MODULES = {"asyncio", "email", "http", "multiprocessing", "sqlite3", "ssl", "xml"}
# The folders with a module for each kind of thing, and the modules that any job needs of them.
ALWAYS = {
    "backends.cpu": "device jit recording",
    "backends.cuda": "",
    "backends.webgpu": "",
    "shaders.compiler.lower": "",
    "shaders.compiler.syntax": "",
    "pipeline.fills": "base group kinds plate registry",
    "pipeline.ops": "base draw normal registry",
    "pipeline.images.codecs.routines": "",
    "pipeline.images.write": "atomic attributes film formats multipart png",
    "pipeline.run.lists": "",
    "pipeline.benchmark": "",
    "pipeline.check": "",
    "pipeline.diffusion": "",
    "pipeline.farm": "",
    "pipeline.live": "",
    "pipeline.portable": "",
    "pipeline.shell": "",
}


def modules_after(script, folder):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=folder)
    assert done.returncode == 0, done.stderr.decode()
    return set(done.stdout.decode().split())


def packages_of(modules):
    return {name.partition(".")[0] for name in modules} - sys.stdlib_module_names


def unwanted(modules, allowed):
    own = {name.removeprefix("tensor_render.") for name in modules}
    return {
        name
        for folder, wanted in allowed.items()
        for name in own
        if name.startswith(f"{folder}.") and name[len(folder) + 1 :] not in wanted.split()
    }


@pytest.mark.parametrize(
    ("job", "libraries", "allowed"),
    [
        (
            NOISE,
            LIBRARIES,
            {"pipeline.fills": f"{ALWAYS['pipeline.fills']} noise", "pipeline.images.read": ""},
        ),
        (
            IMAGE,
            f"{LIBRARIES} OpenImageIO",
            {"pipeline.fills": f"{ALWAYS['pipeline.fills']} image image_extras"},
        ),
    ],
    ids=["noise", "image"],
)
def test_a_small_warm_run(tmp_path, job, libraries, allowed):
    write_image(tmp_path / "plate.exr", random_picture(64, 64))
    (tmp_path / "job.toml").write_text(job)
    modules_after(RUN, tmp_path)
    modules = modules_after(RUN, tmp_path)
    imports = f"import sys, {', '.join(libraries.split())}; print(*sys.modules)"
    assert packages_of(modules) - packages_of(modules_after(imports, tmp_path)) == {"tensor_render"}
    assert not modules & SLOW_STANDARD_MODULES
    assert not unwanted(modules, ALWAYS | allowed)
