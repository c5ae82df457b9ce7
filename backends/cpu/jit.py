"""Turns LLVM's text into machine code for this processor, and loads it."""

import ctypes
import os
import sys
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec

# What a function names in its head to get the attributes that suit the system.
SYSTEM_ATTRIBUTES = "#0"


def host_features() -> Any:
    """The processor's, by LLVM's names, less AVX-512 if the environment turns that off."""
    import llvmlite.binding as llvm

    features = llvm.get_host_cpu_features()
    if os.environ.get("TENSOR_RENDER_AVX512") == "off":
        features.update(
            {name: False for name in features if name.startswith(("avx512", "avx10", "amx"))}
        )
    return features


class Platform(NamedTuple):
    """A system and a processor to compile for, as LLVM spells them."""

    triple: str
    cpu: str
    features: str

    def machine(self) -> Any:
        import llvmlite.binding as llvm

        # LLVM's loader takes only ELF on Windows.
        triple = f"{self.triple}-elf" if "windows" in self.triple else self.triple
        # A GPU's driver breaks up the address space, so code and its constants may be loaded more
        # than the small model's 2 GB apart. Position-independent code would not do: ARM's ELF has
        # no large model for it, and on x86 its calls from one object file to another crash.
        return llvm.Target.from_triple(triple).create_target_machine(
            cpu=self.cpu,
            features=self.features,
            opt=2,
            reloc="static",
            codemodel="large",
            jit=True,
        )

    def compile(self, text: str) -> bytes:
        """An object file."""
        machine = self.machine()
        return optimized(parsed(text, machine), machine)


def stack_probes(triple: str) -> str:
    """The attribute by which a large frame touches each of its pages in turn."""
    # On Windows `__chkstk` does that, and LLVM would take "inline-asm" for another such function.
    return "" if "windows" in triple else '"probe-stack"="inline-asm"'


def parsed(text: str, machine: Any, more_attributes: str = "") -> Any:
    import llvmlite.binding as llvm

    attributes = f"nounwind {stack_probes(machine.triple)} {more_attributes}"
    module = llvm.parse_assembly(f"{text}\nattributes {SYSTEM_ATTRIBUTES} = {{ {attributes} }}")
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    return module


def optimized(module: Any, machine: Any) -> bytes:
    """The module as an object file."""
    import llvmlite.binding as llvm

    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_unrolling = False
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    return bytes(machine.emit_object(module))


class Jit:
    """Compiles LLVM's text for the host, and loads the result. Any thread may call it."""

    def __init__(self) -> None:
        import llvmlite.binding as llvm

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        if sys.platform == "win32":
            probe = ctypes.cast(ctypes.CDLL("ntdll")["__chkstk"], ctypes.c_void_p)
            llvm.add_symbol("__chkstk", probe.value)
        self._llvm = llvm
        self._lock = threading.Lock()
        self.features = host_features()
        self._host = Platform(
            llvm.get_process_triple(), llvm.get_host_cpu_name(), self.features.flatten()
        )
        self.toolchain = f"LLVM {llvm.llvm_version_info} {self._host}"

    def compile(self, modules: str | Sequence[str]) -> bytes:
        """One module's text, or several that call each other. Signals are handled between them."""
        texts = [modules] if isinstance(modules, str) else modules
        with self._lock:
            return msgspec.msgpack.encode([self._host.compile(text) for text in texts])

    def load(self, code: bytes) -> Any:
        """An engine, which owns the machine code and knows its functions' addresses."""
        llvm = self._llvm
        with self._lock:
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), self._host.machine())
            for object_file in msgspec.msgpack.decode(code):
                engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
            engine.finalize_object()
        return engine


@cache
def jit() -> Jit:
    return Jit()
