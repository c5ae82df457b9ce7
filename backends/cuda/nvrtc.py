"""Compiles CUDA C with NVRTC, which needs neither a GPU nor a driver."""

import ctypes
import threading
from concurrent.futures import Future
from functools import cache
from typing import Any

from ..errors import DeviceError

# On Windows, no signal interrupts a wait.
_POLL_SECONDS = 0.1

# The simplifier has chosen the fused multiply-adds. Division and square roots are as exact as
# WGSL asks (2 units in the last place), and denormals are flushed as on other GPUs.
_OPTIONS: tuple[str, ...] = (
    "--std=c++17",
    "--fmad=false",
    "--prec-div=false",
    "--prec-sqrt=false",
    "--ftz=true",
)
# Else an older NVRTC takes a lambda for host code.
_OPTIONS += ("--device-as-default-execution-space",)


@cache
def _library() -> ctypes.CDLL:
    """Raises ImportError or RuntimeError if it is not installed."""
    from cuda.pathfinder import load_nvidia_dynamic_lib

    return ctypes.CDLL(load_nvidia_dynamic_lib("nvrtc").abs_path)


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(_library(), name)(*arguments):
        raise DeviceError(f"NVRTC failed: {name} gave status {status}")


def version() -> tuple[int, int]:
    major, minor = ctypes.c_int(), ctypes.c_int()
    _call("nvrtcVersion", ctypes.byref(major), ctypes.byref(minor))
    return major.value, minor.value


def compile_cuda(source: str, capability: int) -> bytes:
    """Machine code; or PTX, for the driver to finish, if the card is newer than NVRTC."""
    compiled: Future[bytes] = Future()

    def work() -> None:
        try:
            compiled.set_result(_compile(source, capability))
        except Exception as error:
            compiled.set_exception(error)

    # A long shader takes NVRTC many seconds, so it is on a thread that a signal can leave behind.
    thread = threading.Thread(target=work, name="nvrtc", daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(_POLL_SECONDS)
    return compiled.result()


def _architectures() -> list[int]:
    count = ctypes.c_int()
    _call("nvrtcGetNumSupportedArchs", ctypes.byref(count))
    _call("nvrtcGetSupportedArchs", found := (ctypes.c_int * count.value)())
    return list(found)


def _result(program: ctypes.c_void_p, kind: str) -> bytes:
    size = ctypes.c_size_t()
    _call(f"nvrtcGet{kind}Size", program, ctypes.byref(size))
    _call(f"nvrtcGet{kind}", program, data := ctypes.create_string_buffer(size.value))
    return data.raw


def _compile(source: str, capability: int) -> bytes:
    known = [arch for arch in _architectures() if arch <= capability]
    if not known:
        raise DeviceError(
            f"NVRTC {version()[0]} does not support this card (compute capability "
            f"{capability / 10}); install the extra cuda12 in place of cuda"
        )
    native = capability in known
    options = [*_OPTIONS, f"--gpu-architecture={'sm' if native else 'compute'}_{max(known)}"]
    texts = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    program = ctypes.c_void_p()
    _call("nvrtcCreateProgram", ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None)
    try:
        if _library().nvrtcCompileProgram(program, len(options), texts):
            log = _result(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
            raise DeviceError(f"NVRTC refused a kernel:\n{log}")
        return _result(program, "CUBIN" if native else "PTX")
    finally:
        _call("nvrtcDestroyProgram", ctypes.byref(program))
