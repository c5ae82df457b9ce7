"""Which device is chosen, on machines that are made up."""

import importlib.util
import sys
from types import SimpleNamespace

import pytest
from tensor_render.backends import gpu_memory, selection
from tensor_render.backends.cuda import device as cuda
from tensor_render.backends.errors import Unavailable
from tensor_render.backends.webgpu import adapters
from tensor_render.backends.webgpu import device as webgpu

DISCRETE, INTEGRATED, SOFTWARE = "DiscreteGPU", "IntegratedGPU", "CPU"


def adapter(kind, api="Vulkan"):
    info = {
        "device": kind,
        "adapter_type": kind,
        "backend_type": api,
        "vendor_id": 1,
        "device_id": 2,
    }
    return SimpleNamespace(info=info, limits={"max-storage-buffer-binding-size": 2**27})


@pytest.fixture
def machine(monkeypatch):
    """Sets up the drivers' answers. Opening a device then gives its `DeviceInfo`."""
    # Loading the backend replaces `wgpu.gpu`, so that must come before the patch.
    import wgpu.backends.wgpu_native

    def set_up(*kinds, nvidia=False, cupy=False, cuda_error=None, broken=()):
        def properties(_):
            if cuda_error:
                raise RuntimeError(cuda_error)
            return {"name": b"RTX"}

        def open_backend(backend):
            if backend in broken:
                raise Unavailable(f"{backend} would not open")
            return selection.describe(backend)[0]

        def find_spec(name, *args, real=importlib.util.find_spec):
            return (cupy or None) if name == "cupy" else real(name, *args)

        runtime = SimpleNamespace(getDeviceProperties=properties, memGetInfo=lambda: (5, 8))
        found = [*map(adapter, kinds), adapter(DISCRETE, "OpenGL")]
        patch = monkeypatch.setattr
        monkeypatch.setitem(
            sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(runtime=runtime))
        )
        patch(importlib.util, "find_spec", find_spec)
        patch(cuda.nvrtc, "version", lambda: (13, 0))
        patch(cuda, "_driver_loads", lambda: False)
        patch(gpu_memory, "nvidia_cards", lambda: [("RTX", 1, 5)] * nvidia)
        patch(gpu_memory, "free_memory", lambda _: None)
        patch(wgpu.gpu, "enumerate_adapters_sync", lambda: found)
        patch(webgpu, "find_adapters", adapters.find_adapters.__wrapped__)
        patch(selection, "_open", open_backend)
        patch(selection, "may_have_gpu", lambda: True)

    return set_up


def chosen(backend="auto"):
    notices = []
    info = selection.open_device(backend, notices.append)
    return info.backend, info.priority, notices


def test_devices_are_listed_by_priority(machine):
    machine(SOFTWARE, INTEGRATED, DISCRETE, nvidia=True, cupy=True)
    listed = [(info.backend, info.priority) for info in selection.list_devices()]
    assert listed == [("cuda", 150), ("wgpu", 100), ("wgpu", 50), ("cpu", 10), ("wgpu", 0)]


@pytest.mark.parametrize(
    ("kinds", "nvidia", "expected"),
    [
        ((DISCRETE,), True, ("cuda", 150)),
        ((INTEGRATED, DISCRETE), False, ("wgpu", 100)),
        ((SOFTWARE, INTEGRATED), False, ("wgpu", 50)),
        ((SOFTWARE,), False, ("cpu", 10)),
        ((), False, ("cpu", 10)),
    ],
)
def test_auto_takes_the_best_in_silence(machine, kinds, nvidia, expected):
    machine(*kinds, nvidia=nvidia, cupy=True)
    assert chosen() == (*expected, [])


def test_a_name_wins_over_priority(machine):
    machine(SOFTWARE, nvidia=True, cupy=True)
    assert chosen("wgpu") == ("wgpu", 0, [])
    assert chosen("cpu") == ("cpu", 10, [])


@pytest.mark.parametrize(("backend", "why"), [("cuda", "no NVIDIA card"), ("wgpu", "GPU's driver")])
def test_a_named_backend_that_is_missing_is_refused(machine, backend, why):
    machine()
    with pytest.raises(Unavailable, match=f"the {backend} backend is unavailable: .*{why}"):
        chosen(backend)


def test_only_auto_moves_on_from_a_device_that_will_not_open(machine):
    machine(DISCRETE, broken=["wgpu"])
    assert chosen() == ("cpu", 10, ["wgpu would not open"])
    with pytest.raises(Unavailable, match="would not open"):
        chosen("wgpu")


def test_an_nvidia_card_without_cupy_says_how_to_get_it(machine):
    machine(DISCRETE, nvidia=True)
    backend, _, (notice,) = chosen()
    assert backend == "wgpu"
    assert "RTX" in notice and "CuPy is not installed" in notice and "the extra cuda" in notice
    with pytest.raises(Unavailable, match="the extra cuda"):
        chosen("cuda")


@pytest.mark.parametrize(
    ("error", "remedy"),
    [("cudaErrorNoDevice", "CUDA_VISIBLE_DEVICES"), ("cudaErrorInsufficientDriver", "cuda12")],
)
def test_a_card_that_cupy_cannot_use_is_explained(machine, error, remedy):
    machine(nvidia=True, cupy=True, cuda_error=error)
    backend, _, (notice,) = chosen()
    assert backend == "cpu"
    assert error in notice and remedy in notice
