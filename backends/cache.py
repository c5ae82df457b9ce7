"""The disk cache of compiled kernels."""

import contextlib
import os
import tempfile
import uuid
from functools import cache
from pathlib import Path

import msgspec
import platformdirs
import xxhash

from .device import Compiled

# An entry is MAGIC, the XXH3-128 of its key and payload, and a MessagePack `Compiled`.
MAGIC = b"tensor-render kernel 1\n"
_NAMESPACE = uuid.UUID("0b0e6f5e-6c0f-4d0c-9a52-6f1d4a7be3c1")


def default_folder() -> Path:
    return platformdirs.user_cache_path("tensor-render")


@cache
def source_digest(package: Path) -> str:
    """Of the code in one of the project's folders, whatever its line ends."""
    digest = xxhash.xxh3_128()
    for folder, folders, names in os.walk(package):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for name in sorted(names):
            if name.endswith((".py", ".wgsl", ".lark", ".cu")):
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    digest.update(file.read().replace(b"\r", b""))
    return digest.hexdigest()


def _compiler_digest() -> str:
    """Changes whenever the shader library, the compiler or an emitter does."""
    backends = Path(__file__).parent
    return source_digest(backends) + source_digest(backends.with_name("shaders"))


def kernel_key(recipe: bytes, toolchain: str) -> uuid.UUID:
    return uuid.uuid5(_NAMESPACE, f"{_compiler_digest()} {toolchain} {recipe.decode()}")


class KernelCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / "kernels"

    def read(self, key: uuid.UUID) -> Compiled | None:
        """A missing or damaged entry is a miss."""
        try:
            data = (self.folder / str(key)).read_bytes()
        except OSError:
            return None
        payload = data[len(MAGIC) + 16 :]
        if data != _entry(key, payload):
            return None
        return msgspec.msgpack.decode(payload, type=Compiled)

    def write(self, key: uuid.UUID, binary: Compiled) -> None:
        """Other processes see the whole entry or none. Raises OSError."""
        self.folder.mkdir(parents=True, exist_ok=True)
        handle, temporary = tempfile.mkstemp(dir=self.folder, suffix=".tmp")
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(_entry(key, msgspec.msgpack.encode(binary)))
            os.replace(temporary, self.folder / str(key))
        finally:
            with contextlib.suppress(OSError):
                os.unlink(temporary)


def _entry(key: uuid.UUID, payload: bytes) -> bytes:
    return MAGIC + xxhash.xxh3_128_digest(key.bytes + payload) + payload
