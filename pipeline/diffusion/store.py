"""The cache of latents, pictures and exports. docs/diffusion.md describes its format."""

import contextlib
import os
import re
import secrets
import shutil
import threading
import time
import uuid
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
import xxhash

MAGIC = b"tensor-render diffusion 1\n"
Kind = Literal["model", "digest", "latent", "picture", "export"]
_NAMESPACE = uuid.UUID("7d1f0c52-3b8e-4a67-8c19-e5a40b6d92f3")
# A user may name any folder as the cache, so files with other names are left alone.
_OWN_NAME = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(\.[a-z]+)?|\w{11,16}\.tmp")
# What a killed process left half written is removed after this long.
_ABANDONED_SECONDS = 24 * 3600


class Key(NamedTuple):
    kind: Kind
    id: uuid.UUID

    def __str__(self) -> str:
        return f"{self.id}.{self.kind}"


def key_of(kind: Kind, *parts: Any) -> Key:
    text = msgspec.json.encode([MAGIC, kind, *parts], order="sorted").decode()
    return Key(kind, uuid.uuid5(_NAMESPACE, text))


class Entry(msgspec.Struct, frozen=True):
    data: bytes
    element: str = "|u1"
    shape: tuple[int, ...] = (-1,)
    # Shown again whenever the entry is used.
    notices: tuple[str, ...] = ()

    @classmethod
    def of(cls, array: np.ndarray, notices: tuple[str, ...] = ()) -> "Entry":
        return cls(array.tobytes(), array.dtype.str, array.shape, notices)

    @property
    def array(self) -> np.ndarray:
        return np.frombuffer(self.data, self.element).reshape(self.shape)


class MemoryStore:
    """Pictures are dropped before anything else, as they are the cheapest to make again."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Key, Entry] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def read(self, key: Key) -> Entry | None:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
            return self._entries.get(key)

    def write(self, key: Key, entry: Entry, limit: int) -> None:
        """The newest picture and the newest latent stay, whatever their size."""
        with self._lock:
            self._drop(key)
            self._entries[key] = entry
            self._bytes += len(entry.data)
            for kind in ("picture", "latent"):
                for old in [other for other in self._entries if other.kind == kind][:-1]:
                    if self._bytes <= limit:
                        return
                    self._drop(old)

    def _drop(self, key: Key) -> None:
        if entry := self._entries.pop(key, None):
            self._bytes -= len(entry.data)


class Item(NamedTuple):
    path: Path
    size: int
    used: float


def items_in(folder: Path) -> list[Item]:
    """Least recently used first. Another process may remove any of them at any time."""
    items = []
    for path in filter(lambda path: _OWN_NAME.fullmatch(path.name), folder.glob("*")):
        with contextlib.suppress(OSError):
            files = path.iterdir() if path.is_dir() else [path]
            size = sum(file.stat().st_size for file in files)
            items.append(Item(path, size, path.stat().st_mtime))
    return sorted(items, key=lambda item: item.used)


def remove(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        if path.is_dir():
            # Renamed first, so that nobody finds half of it.
            shutil.rmtree(path.rename(path.with_name(f"{secrets.token_hex(8)}.tmp")))
        else:
            path.unlink()


class DiskStore:
    def __init__(self, cache_folder: Path, limit: int) -> None:
        self.folder, self._limit = cache_folder / "diffusion", limit

    def find(self, key: Key) -> Path | None:
        """Counts as a use."""
        path = self.folder / str(key)
        with contextlib.suppress(OSError):
            os.utime(path)
        return path if os.path.exists(path) else None

    def read(self, key: Key) -> Entry | None:
        """A missing or damaged entry is a miss."""
        try:
            data = memoryview(path.read_bytes() if (path := self.find(key)) else b"")
        except OSError:
            return None
        head, payload = data[: len(MAGIC) + 16], data[len(MAGIC) + 16 :]
        return msgspec.msgpack.decode(payload, type=Entry) if head == _head(key, payload) else None

    def write(self, key: Key, entry: Entry) -> None:
        """Raises OSError."""
        payload = msgspec.msgpack.encode(entry)
        with self.placing(key) as path, path.open("wb") as file:
            file.writelines((_head(key, payload), payload))

    @contextlib.contextmanager
    def placing(self, key: Key) -> Iterator[Path]:
        """Gives a path to make a file or a folder at. Other processes see all of it or none."""
        self.folder.mkdir(parents=True, exist_ok=True)
        temporary, final = self.folder / f"{secrets.token_hex(8)}.tmp", self.folder / str(key)
        try:
            yield temporary
            # A folder cannot replace the one that another process has just made.
            if not final.is_dir():
                os.replace(temporary, final)
        finally:
            remove(temporary)
        self._evict(final)

    def _evict(self, newest: Path) -> None:
        items = items_in(self.folder)
        total = sum(item.size for item in items)
        for path, size, used in items:
            if path.suffix in (".tmp", ".lock"):
                unwanted = time.time() - used > _ABANDONED_SECONDS
            else:
                # Offline, a model's pictures cannot be found without its record.
                unwanted = total > self._limit and path != newest and path.suffix != ".model"
            if unwanted:
                with contextlib.suppress(OSError):
                    remove(path)
                    total -= size

    @contextlib.contextmanager
    def claiming(self, key: Key, poll: Callable[[], None]) -> Iterator[None]:
        """Waits while another process makes the entry. Without locks, both just make it."""
        import filelock

        path = self.folder / f"{key.id}.lock"
        lock = filelock.FileLock(path)
        with contextlib.suppress(OSError, NotImplementedError):
            self.folder.mkdir(parents=True, exist_ok=True)
            while not lock.is_locked:
                with contextlib.suppress(filelock.Timeout):
                    lock.acquire(timeout=0.1)
                poll()
        try:
            yield
        finally:
            lock.release()
            with contextlib.suppress(OSError):
                path.unlink()


def file_digest(path: Path) -> bytes:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            digest.update(block)
    return digest.digest()


def _head(key: Key, payload: bytes | memoryview) -> bytes:
    digest = xxhash.xxh3_128(key.id.bytes)
    digest.update(payload)
    return MAGIC + digest.digest()
