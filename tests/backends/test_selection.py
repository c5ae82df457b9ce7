"""Which device is chosen, on machines that are made up."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from tensor_render.backends import gpu_memory, selection
from tensor_render.backends.cuda import driver, nvrtc
from tensor_render.backends.errors import DeviceError, Unavailable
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

    def set_up(*kinds, nvidia=False, compiler=12, cuda_error=None, broken=()):
        def call(name, *arguments):
            if not nvidia:
                raise OSError("there is no such library")
            if cuda_error:
                raise DeviceError(cuda_error)
            if name == "cuDeviceGetName":
                arguments[0].value = b"RTX"

        def version():
            if compiler is None:
                raise ImportError
            return compiler, 0

        def open_backend(backend):
            if backend in broken:
                raise Unavailable(f"{backend} would not open")
            return selection.describe(backend)[0]

        found = [*map(adapter, kinds), adapter(DISCRETE, "OpenGL")]
        patch = monkeypatch.setattr
        patch(nvrtc, "version", version)
        patch(driver, "call", call)
        patch(driver, "made_by", lambda name, *_: 12080 if "Version" in name else 5)
        patch(driver, "current", nullcontext)
        patch(driver, "begin_context", lambda: None)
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
    machine(SOFTWARE, INTEGRATED, DISCRETE, nvidia=True)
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
    machine(*kinds, nvidia=nvidia)
    assert chosen() == (*expected, [])


def test_a_name_wins_over_priority(machine):
    machine(SOFTWARE, nvidia=True)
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


def test_an_nvidia_card_without_nvrtc_says_how_to_get_it(machine):
    machine(DISCRETE, nvidia=True, compiler=None)
    backend, _, (notice,) = chosen()
    assert backend == "wgpu"
    assert "RTX" in notice and "NVRTC is not installed" in notice and "the extra cuda" in notice
    with pytest.raises(Unavailable, match="the extra cuda"):
        chosen("cuda")


@pytest.mark.parametrize("has_extra", [True, False])
def test_a_context_is_begun_only_with_the_extra(machine, monkeypatch, has_extra):
    machine(DISCRETE, nvidia=True, compiler=12 if has_extra else None)
    begun = []
    monkeypatch.setattr(driver, "begin_context", lambda: begun.append(True))
    monkeypatch.setattr(selection, "find_spec", lambda name: name if has_extra else None)
    assert (chosen()[0], bool(begun)) == ("cuda" if has_extra else "wgpu", has_extra)


@pytest.mark.parametrize(
    ("fault", "cause", "remedy"),
    [
        ({"cuda_error": "CUDA_ERROR_NO_DEVICE"}, "NO_DEVICE", "CUDA_VISIBLE_DEVICES"),
        ({"compiler": 13}, "for CUDA 12", "cuda12"),
    ],
)
def test_a_card_that_cannot_be_used_is_explained(machine, fault, cause, remedy):
    machine(nvidia=True, **fault)
    backend, _, (notice,) = chosen()
    assert backend == "cpu"
    assert cause in notice and remedy in notice
