"""Compiles a program for a device."""

from ..shaders.compiler.ir.program import Program
from ..shaders.compiler.ir.values import Kernel
from .device import Compiled, Device


def compile_program(device: Device, program: Program, tuning: bytes | None = None) -> Compiled:
    # Imported late: a run that finds its kernels in the cache never loads the parser.
    from ..shaders.compiler.lower.lower import lower

    kernel = lower(program, device.target)
    code = device.compile_tuned(kernel, tuning) if tuning else device.compile(kernel)
    return described_code(device, kernel, code)


def described_code(device: Device, kernel: Kernel, code: bytes) -> Compiled:
    """The code, with what a launch must know of its kernel."""
    may_fault = device.can_fault(kernel)
    rows, stores = kernel.rows, len(kernel.stores)
    return Compiled(code, kernel.constants, kernel.layouts, kernel.words, may_fault, rows, stores)
