"""The cache as one fill sees it: memory in front of the disk."""

import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Literal

import msgspec

from ..base.digests import file_digest
from ..base.environment import Environment
from ..base.errors import RenderError
from ..base.store import Store, StoreKey, disk_limit
from .results import CachedResult, RecentResults, key_of

CacheMode = Literal["disk", "memory", "off"]
_MEMORY_LIMIT = 512 << 20
_OF_PROCESS = RecentResults()


class ResultCache:
    """Keeps results in memory, and for the mode `disk` also in the store."""

    def __init__(self, mode: CacheMode, environment: Environment) -> None:
        self._environment = environment
        self._memory = _OF_PROCESS if mode == "memory" else RecentResults()
        self.memory_limit = (
            min(_MEMORY_LIMIT, environment.memory // 16) if environment.memory else _MEMORY_LIMIT
        )
        self.disk = Store(environment.cache_folder) if mode == "disk" else None
        # A limit that is no size is refused now, and not after minutes of denoising.
        if self.disk:
            disk_limit()

    def has(self, key: StoreKey) -> bool:
        return bool(self._memory.read(key) or (self.disk and self.disk.find(key)))

    def read(self, key: StoreKey) -> CachedResult | None:
        entry = self._memory.read(key)
        if not entry and self.disk and (payload := self.disk.read(key)):
            entry = msgspec.msgpack.decode(payload, type=CachedResult)
            self._memory.write(key, entry, self.memory_limit)
        for notice in entry.notices if entry else ():
            self._environment.recorder.notify(notice)
        return entry

    def write(self, key: StoreKey, entry: CachedResult) -> CachedResult:
        self._memory.write(key, entry, self.memory_limit)
        if self.disk:
            try:
                self.disk.write(key, msgspec.msgpack.encode(entry))
            except OSError as error:
                self._environment.recorder.notify(
                    f"diffusion results cannot be kept in {self.disk.folder_of(key.kind)}: "
                    f"{error.strerror}"
                )
        return entry

    def claiming(self, key: StoreKey) -> AbstractContextManager[None]:
        return self.disk.claiming(key, self._environment.check_stop) if self.disk else nullcontext()

    def digest(self, path: Path) -> str:
        """Of a file's contents, which are read again only when the file has been touched."""
        try:
            status = path.stat()
            times = status.st_mtime_ns, status.st_ctime_ns
            key = key_of("digest", os.fsencode(path.resolve()), status.st_size, times)
            if entry := self.read(key):
                return entry.data.hex()
            digest = file_digest(path)
        except OSError as error:
            raise RenderError(f"cannot read {path}: {error.strerror}") from None
        # Reading a small file again is no slower than reading its entry.
        if status.st_size > 1 << 20:
            self.write(key, CachedResult(bytes.fromhex(digest)))
        return digest
