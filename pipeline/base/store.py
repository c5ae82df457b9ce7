"""The cache folder: kernels, diffusion's results and fingerprints, under one limit.

Processes share it without locks. An entry appears whole or not at all, a damaged one is a miss, and
any entry may vanish at any time. To keep a new kind of entry, add it to `EntryKind` and `_KINDS`.
"""

import contextlib
import os
import random
import re
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import xxhash

from ...shaders.compiler.records import record
from .errors import Where, located
from .sizes import parse_bytes
from .temporary import TEMPORARY_NAME, remove, replacing

EntryKind = Literal[
    "kernel", "tuning", "bake", "model", "digest", "latent", "picture", "export", "fingerprint"
]
_LIMIT_VARIABLE = "TENSOR_RENDER_CACHE_LIMIT"
_DEFAULT_LIMIT = "20GB"
# A user may name any folder as the cache, so files with other names are left alone.
_OWN_NAME = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(\.[a-z]+)?|\w{11,16}\.tmp")
# What a killed process left half written is removed after this long.
_ABANDONED_SECONDS = 24 * 3600
# While a section fills its share, the store is measured and trimmed about this many times.
_TRIMS_PER_SHARE = 256
_chance = random.Random()


class _Section(NamedTuple):
    """One of the store's folders."""

    name: str
    version_line: bytes
    most_bytes: float

    def share(self, limit: int, left: int = 0) -> float:
        """The bytes it may take when the sections before it leave `left` of the store's limit.

        It always gets a sixteenth, or a store full of latents would compile kernels in every run.
        """
        return min(self.most_bytes, max(left, limit / 16))


_DIFFUSION = _Section("diffusion", b"tensor-render diffusion 1\n", float("inf"))
_KERNELS = _Section("kernels", b"tensor-render kernel 1\n", 1 << 30)
# A fingerprint is only its version line, so this is over a million of them.
_FINGERPRINTS = _Section("fingerprints", b"tensor-render fingerprint 1\n", 32 << 20)
# What is dearest to make again has the first claim on the limit.
_SECTIONS = (_DIFFUSION, _KERNELS, _FINGERPRINTS)


class _Place(NamedTuple):
    """Where the entries of one kind are kept."""

    section: _Section
    suffix: str = ""
    is_evicted: bool = True


_KINDS: dict[EntryKind, _Place] = {
    "kernel": _Place(_KERNELS),
    # It is small, and nothing would make it again unasked.
    "tuning": _Place(_KERNELS, ".tuning", is_evicted=False),
    "bake": _Place(_KERNELS, ".bake"),
    # Offline, a model's pictures cannot be found without its record.
    "model": _Place(_DIFFUSION, ".model", is_evicted=False),
    "digest": _Place(_DIFFUSION, ".digest"),
    "latent": _Place(_DIFFUSION, ".latent"),
    "picture": _Place(_DIFFUSION, ".picture"),
    "export": _Place(_DIFFUSION, ".export"),
    "fingerprint": _Place(_FINGERPRINTS),
}


class StoreKey(NamedTuple):
    """Names an entry. As text, it is the name of the entry's file."""

    kind: EntryKind
    id: uuid.UUID

    def __str__(self) -> str:
        return f"{self.id}{_KINDS[self.kind].suffix}"


class StoreEntry(NamedTuple):
    """An entry as it was found on disk. Locks and half-written files have no kind."""

    path: Path
    kind: EntryKind | None
    size: int
    last_used: float


def default_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("tensor-render")


def disk_limit() -> int:
    """The bytes that a store may take."""
    with located(Where(_LIMIT_VARIABLE)):
        return parse_bytes(os.environ.get(_LIMIT_VARIABLE) or _DEFAULT_LIMIT)


def version_line(kind: EntryKind) -> bytes:
    """What an entry begins with. It names the format and its version."""
    return _KINDS[kind].section.version_line


@record
class Store:
    """A cache folder, from which the least recently used entries go when it is full."""

    folder: Path

    def folder_of(self, kind: EntryKind) -> Path:
        return self.folder / _KINDS[kind].section.name

    def find(self, key: StoreKey) -> Path | None:
        """Where the entry is, if it exists. This counts as a use."""
        path = self.folder_of(key.kind) / str(key)
        # A store that is only readable still serves.
        with contextlib.suppress(OSError):
            os.utime(path)
        return path if os.path.exists(path) else None

    def read(self, key: StoreKey) -> memoryview | None:
        """The payload that `write` was given, or None if the entry is missing or damaged."""
        if (path := self.find(key)) is None:
            return None
        try:
            data = memoryview(path.read_bytes())
        except OSError:
            return None
        start = len(version_line(key.kind)) + 16
        return data[start:] if data[:start] == _head(key, data[start:]) else None

    def write(self, key: StoreKey, payload: bytes) -> None:
        """Keeps `payload` behind a version line and a checksum. Raises OSError."""
        with self.placing(key) as path, path.open("wb") as file:
            file.writelines((_head(key, payload), payload))

    def mark(self, key: StoreKey) -> None:
        """Makes an entry that says all it has to by existing. Raises OSError."""
        with self.placing(key) as path:
            path.write_bytes(version_line(key.kind))

    @contextlib.contextmanager
    def placing(self, key: StoreKey, as_folder: bool = False) -> Iterator[Path]:
        """Gives an empty file or folder, which becomes the entry once filled. Raises OSError."""
        limit, final = disk_limit(), self.folder_of(key.kind) / str(key)
        final.parent.mkdir(parents=True, exist_ok=True)
        with replacing(final, as_folder) as path:
            yield path
            size = _size_of(path)
        # Trimming lists the whole store, so doing it for each frame would take quadratic time. A
        # chance in proportion to the size spaces it out, with no count for processes to share.
        share = _KINDS[key.kind].section.share(limit)
        if _chance.random() * share < size * _TRIMS_PER_SHARE:
            self._trim(limit, final)

    @contextlib.contextmanager
    def claiming(self, key: StoreKey, poll: Callable[[], None]) -> Iterator[None]:
        """Waits while another process makes the entry. Without locks, both just make it."""
        import filelock

        path = self.folder_of(key.kind) / f"{key.id}.lock"
        lock = filelock.FileLock(path)
        with contextlib.suppress(OSError, NotImplementedError):
            path.parent.mkdir(parents=True, exist_ok=True)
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

    def entries(self) -> list[StoreEntry]:
        return [entry for section in _SECTIONS for entry in self._entries_in(section)]

    def _entries_in(self, section: _Section) -> list[StoreEntry]:
        """Least recently used first."""
        folder = self.folder / section.name
        kinds = {place.suffix: kind for kind, place in _KINDS.items() if place.section is section}
        try:
            names = os.listdir(folder)
        except OSError:
            return []
        entries = []
        for name in names:
            if _OWN_NAME.fullmatch(name) or TEMPORARY_NAME.fullmatch(name):
                path = folder / name
                with contextlib.suppress(OSError):
                    kind, last_used = kinds.get(path.suffix), path.stat().st_mtime
                    entries.append(StoreEntry(path, kind, _size_of(path), last_used))
        return sorted(entries, key=lambda entry: entry.last_used)

    def _trim(self, limit: int, newest: Path) -> None:
        left = limit
        for section in _SECTIONS:
            entries, share = self._entries_in(section), section.share(limit, left)
            taken = sum(entry.size for entry in entries)
            for entry in entries:
                if entry.path.suffix in (".tmp", ".lock"):
                    is_unwanted = time.time() - entry.last_used > _ABANDONED_SECONDS
                elif entry.path == newest or (entry.kind and not _KINDS[entry.kind].is_evicted):
                    is_unwanted = False
                else:
                    is_unwanted = taken > share
                if is_unwanted:
                    with contextlib.suppress(OSError):
                        remove(entry.path)
                        taken -= entry.size
            left -= taken


def _size_of(path: Path) -> int:
    files = path.iterdir() if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files)


def _head(key: StoreKey, payload: bytes | memoryview) -> bytes:
    digest = xxhash.xxh3_128(key.id.bytes)
    digest.update(payload)
    return version_line(key.kind) + digest.digest()
