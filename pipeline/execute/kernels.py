"""Gets a device the kernel for a program: from memory, from the store, or by compiling it."""

import threading
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ...backends.device import Compiled, Device
from ...backends.kernels import compile_program
from ...shaders.compiler.ir.program import Program
from ..base.digests import source_digest
from ..base.report import Recorder
from ..base.store import Store, StoreKey

_NAMESPACE = uuid.UUID("0b0e6f5e-6c0f-4d0c-9a52-6f1d4a7be3c1")
_PROJECT = Path(__file__).parents[2]


class Loaded(NamedTuple):
    """A kernel that a device's queues can launch."""

    handle: Any
    may_fault: bool
    program: Program


class Kernels:
    """One device's kernels. It outlives runs, so each call names the run to report to."""

    def __init__(self, device: Device, store: Store) -> None:
        self.device, self._store = device, store
        self._loaded: dict[bytes, Loaded] = {}
        self._lock = threading.Lock()

    def get(self, program: Program, recorder: Recorder) -> Loaded:
        def compile_and_count() -> Compiled:
            tuning = self._store.read(self._tuning_key(recipe))
            binary = compile_program(self.device, program, bytes(tuning) if tuning else None)
            recorder.report.kernels_compiled += 1
            return binary

        # Unlike equality, JSON tells the constant 1 from 1.0 and from true.
        recipe = msgspec.json.encode(program)
        if recipe not in self._loaded:
            with self._lock:
                if recipe not in self._loaded:
                    key = self._key(recipe)
                    binary = self._binary(key, compile_and_count, recorder)
                    self._loaded[recipe] = Loaded(
                        self.device.load(binary), binary.may_fault, program
                    )
        return self._loaded[recipe]

    def program_of(self, handle: Any) -> Program:
        return next(each.program for each in self._loaded.values() if each.handle is handle)

    def keep_tuning(self, program: Program, record: bytes) -> None:
        """The next run that needs the kernel compiles it by the record. Raises OSError."""
        recipe = msgspec.json.encode(program)
        self._store.write(self._tuning_key(recipe), record)
        if binary := self._store.find(self._key(recipe)):
            binary.unlink(missing_ok=True)

    def _key(self, recipe: bytes) -> StoreKey:
        return kernel_key(recipe, f"{self.device.toolchain} {self.device.target}")

    def _tuning_key(self, recipe: bytes) -> StoreKey:
        """A record outlasts the library's version, since no shape can make a kernel wrong."""
        name = f"{self.device.toolchain} {recipe.decode()}"
        return StoreKey("tuning", uuid.uuid5(_NAMESPACE, name))

    def cached(self, recipe: str, make: Callable[[], bytes], recorder: Recorder) -> bytes:
        """For code that comes from no program. `recipe` says all that shapes it."""
        key = kernel_key(recipe.encode(), "")
        return self._binary(key, lambda: Compiled(make(), b"", (), 0, False), recorder).code

    def _binary(self, key: StoreKey, make: Callable[[], Compiled], recorder: Recorder) -> Compiled:
        if (payload := self._store.read(key)) is not None:
            return msgspec.msgpack.decode(payload, type=Compiled)
        binary = make()
        try:
            self._store.write(key, msgspec.msgpack.encode(binary))
        except OSError as error:
            recorder.notify(
                f"cannot write to the cache {self._store.folder_of('kernel')} ({error.strerror}), "
                "so every run compiles its kernels; choose another folder with --cache-dir"
            )
        return binary


def kernel_key(recipe: bytes, toolchain: str) -> StoreKey:
    """It changes whenever the shader library, the compiler or an emitter does."""
    compiler = source_digest(_PROJECT / "backends") + source_digest(_PROJECT / "shaders")
    return StoreKey("kernel", uuid.uuid5(_NAMESPACE, f"{compiler} {toolchain} {recipe.decode()}"))
