"""Host memory that is pinned for CUDA, with a driver that is made up."""

import mmap
import weakref
from contextlib import nullcontext

import pytest
from tensor_render.backends.cuda import driver
from tensor_render.backends.cuda.memory import pinned_bytes
from tensor_render.backends.errors import DeviceError, OutOfMemory


def driver_that(monkeypatch, error=None):
    calls = []

    def call(name, *arguments):
        calls.append(name)
        if error:
            raise error("refused")

    monkeypatch.setattr(driver, "call", call)
    monkeypatch.setattr(driver, "current", nullcontext)
    return calls


@pytest.mark.parametrize("error", [None, DeviceError])
def test_pages_last_as_long_as_a_view_whether_or_not_they_can_be_pinned(monkeypatch, error):
    calls, whole = driver_that(monkeypatch, error), pinned_bytes(10_000)
    assert whole.size >= 10_000 and whole.ctypes.data % mmap.PAGESIZE == 0
    view, pages = whole[5:], weakref.ref(whole.base._pages)
    del whole
    assert pages() is not None and calls == ["cuMemHostRegister_v2"]
    del view
    assert pages() is None and calls[1:] == ([] if error else ["cuMemHostUnregister"])


def test_a_lack_of_memory_is_still_told(monkeypatch):
    driver_that(monkeypatch, OutOfMemory)
    with pytest.raises(OutOfMemory):
        pinned_bytes(10_000)
