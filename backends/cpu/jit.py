"""Turns LLVM's text into machine code for this processor, and loads it."""

import threading
from functools import cache
from typing import Any


class Jit:
    """Compiles LLVM's text and loads the result. Any thread may call it."""

    def __init__(self) -> None:
        import llvmlite.binding as llvm

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self._llvm = llvm
        self._lock = threading.Lock()
        self.features = llvm.get_host_cpu_features()
        self._processor = {"cpu": llvm.get_host_cpu_name(), "features": self.features.flatten()}
        self.toolchain = (
            f"LLVM {llvm.llvm_version_info} {llvm.get_process_triple()} {self._processor}"
        )

    def _machine(self) -> Any:
        target = self._llvm.Target.from_triple(self._llvm.get_process_triple())
        # A GPU's driver breaks up the address space, so code and its constants may be loaded more
        # than the small model's 2 GB apart.
        return target.create_target_machine(
            **self._processor, opt=2, reloc="pic", codemodel="large", jit=True
        )

    def compile(self, text: str) -> bytes:
        llvm = self._llvm
        with self._lock:
            machine = self._machine()
            module = llvm.parse_assembly(text)
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            module.verify()
            options = llvm.create_pipeline_tuning_options(speed_level=1)
            options.loop_unrolling = False
            builder = llvm.create_pass_builder(machine, options)
            builder.getModulePassManager().run(module, builder)
            return bytes(machine.emit_object(module))

    def load(self, code: bytes) -> Any:
        """An engine, which owns the machine code and knows its functions' addresses."""
        llvm = self._llvm
        with self._lock:
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), self._machine())
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
        return engine


@cache
def jit() -> Jit:
    return Jit()
