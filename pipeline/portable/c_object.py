"""Makes an object file that needs only the C library."""

import llvmlite.binding as llvm

from ...backends.cpu.device import CpuDevice
from ...backends.cpu.emit import emit
from ...backends.cpu.jit import optimized, parsed, stack_probes
from ...backends.cpu.shapes import WHOLE_ROW, Shape
from .interface import filled
from .look import PortableLook

_LANES = 32
_X86_LEVEL = '"target-cpu"="x86-64-v3"'
_ALWAYS_RUNS = "define i1 @can_run() { ret i1 true }"


def object_file(look: PortableLook) -> bytes:
    """For this system. On x86 only the kernel needs AVX2, so that its lack can be reported."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    triple = llvm.get_process_triple()
    is_x86 = triple.startswith("x86_64")
    machine = llvm.Target.from_triple(triple).create_target_machine(
        opt=2, reloc="pic", codemodel="small"
    )
    kernel = look.work.lowered(CpuDevice.target)
    texts = [
        filled("driver.ll", look, probes=stack_probes(triple)),
        _array("words", look.work.words.tobytes()),
        _array("constants", kernel.constants),
        _array("tables", look.work.tables.tobytes()),
    ]
    module = parsed("\n".join(texts), machine)
    module.link_in(parsed(filled("x86.ll", look) if is_x86 else _ALWAYS_RUNS, machine))
    for text in emit(kernel, Shape(_LANES, WHOLE_ROW, 1)):
        module.link_in(parsed(text, machine, _X86_LEVEL if is_x86 else ""))
    for function in module.functions:
        if not function.is_declaration and not function.name.startswith("tr_"):
            function.linkage = "internal"
    return optimized(module, machine)


def _array(name: str, data: bytes) -> str:
    # A gather may read a few words past the last.
    data += bytes(16)
    text = "\\" + data.hex("\\")
    return f'@{name} = internal constant [{len(data)} x i8] c"{text}", align 64'
