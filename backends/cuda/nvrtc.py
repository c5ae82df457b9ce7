"""Compiles CUDA C with NVRTC, which needs neither a GPU nor a driver."""

import threading
from concurrent.futures import Future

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


def version() -> tuple[int, int]:
    from cupy_backends.cuda.libs import nvrtc

    major, minor = nvrtc.getVersion()
    return major, minor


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


def _compile(source: str, capability: int) -> bytes:
    from cupy_backends.cuda.libs import nvrtc

    known = [arch for arch in nvrtc.getSupportedArchs() if arch <= capability]
    if not known:
        raise DeviceError(
            f"NVRTC {version()[0]} does not support this card (compute capability "
            f"{capability / 10}); install the extra cuda12 in place of cuda"
        )
    native = capability in known
    program = nvrtc.createProgram(source, "kernel.cu", [], [])
    try:
        arch = f"--gpu-architecture={'sm' if native else 'compute'}_{max(known)}"
        nvrtc.compileProgram(program, [*_OPTIONS, arch])
        return bytes(nvrtc.getCUBIN(program) if native else nvrtc.getPTX(program))
    except nvrtc.NVRTCError:
        raise DeviceError(f"NVRTC refused a kernel:\n{nvrtc.getProgramLog(program)}") from None
    finally:
        nvrtc.destroyProgram(program)
