"""Compiles CUDA C with NVRTC, which needs neither a GPU nor a driver."""

from ..errors import DeviceError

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
