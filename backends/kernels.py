"""Compiles a program for a device."""

from ..shaders.compiler.ir.program import Program
from .device import Compiled, Device


def compile_program(device: Device, program: Program) -> Compiled:
    # Imported late: a run that finds its kernels in the cache never loads the parser.
    from ..shaders.compiler.lower.lower import lower

    kernel = lower(program, device.target)
    code = device.compile(kernel)
    may_fault = device.can_fault(kernel)
    rows, stores = kernel.rows, len(kernel.stores)
    return Compiled(code, kernel.constants, kernel.layouts, kernel.words, may_fault, rows, stores)
