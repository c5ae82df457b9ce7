"""Backends, the cache and the corpus.

A backend that is missing skips its tests, unless TENSOR_RENDER_REQUIRE names it (as in
"cpu,wgpu,nvrtc"); then they fail.
"""

import os
from pathlib import Path

import pytest
from tensor_render.backends import selection
from tensor_render.backends.cuda import nvrtc
from tensor_render.backends.cuda.device import CudaDevice
from tensor_render.backends.cuda.emit import emit as emit_cuda
from tensor_render.backends.errors import Unavailable
from tensor_render.pipeline.execute import kernels
from tensor_render.shaders.compiler.lower.lower import lower

from .support import Studio


def missing(name, reason):
    required = name in os.environ.get("TENSOR_RENDER_REQUIRE", "").split(",")
    (pytest.fail if required else pytest.skip)(reason)


def device_for(backend):
    try:
        return selection.open_device(backend, print)
    except Unavailable as error:
        return missing(backend, str(error))


def need_nvrtc():
    try:
        nvrtc.version()
    except (ImportError, OSError, RuntimeError):
        missing("nvrtc", "NVRTC is not installed")


@pytest.fixture(params=["cpu", "wgpu", "cuda"])
def backend(request):
    device_for(request.param)
    return request.param


@pytest.fixture
def device(backend):
    return device_for(backend)


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory):
    """Keeps the user's settings and cache out of the tests."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("OCIO", "VFX_BACKEND", "TENSOR_RENDER_BACKEND", "TENSOR_RENDER_MEMORY"):
            patch.delenv(name, raising=False)
        patch.setenv("TENSOR_RENDER_CACHE_DIR", str(folder))
        yield folder


@pytest.fixture(scope="session", autouse=True)
def every_kernel_compiles_as_cuda():
    """With no GPU to run them, this at least puts each kernel that a test renders with to NVRTC."""
    if "nvrtc" not in os.environ.get("TENSOR_RENDER_REQUIRE", "").split(","):
        yield
        return
    real, seen = kernels.compile_program, set()

    def both(device, program, *tuning):
        binary = real(device, program, *tuning)
        if device.info.backend == "cpu" and program not in seen:
            seen.add(program)
            # For a card that it does not know, NVRTC stops at PTX, in a quarter of the time.
            assert nvrtc.compile_cuda(emit_cuda(lower(program, CudaDevice.target)), 91)
        return binary

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels, "compile_program", both)
        yield


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("TENSOR_RENDER_CORPUS")
    if not folder:
        return missing("corpus", "TENSOR_RENDER_CORPUS is not set")
    return Path(folder).resolve()


@pytest.fixture
def studio(tmp_path, backend):
    """For what depends on kernels."""
    return Studio(tmp_path, backend)


@pytest.fixture
def cpu(tmp_path):
    """For what is the same on every backend."""
    return Studio(tmp_path, "cpu")
