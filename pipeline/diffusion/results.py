"""Latents, pictures and models' records, as the cache keeps them. See docs/diffusion.md."""

import threading
import uuid
from collections import OrderedDict
from typing import Any

import msgspec
import numpy as np

from ..base.errors import JobError
from ..base.store import EntryKind, StoreKey, version_line

_NAMESPACE = uuid.UUID("7d1f0c52-3b8e-4a67-8c19-e5a40b6d92f3")


def key_of(kind: EntryKind, *parts: Any) -> StoreKey:
    try:
        text = msgspec.json.encode([version_line(kind), kind, *parts], order="sorted").decode()
    except UnicodeEncodeError as error:
        raise JobError(f"{error.object} is not UTF-8") from None
    return StoreKey(kind, uuid.uuid5(_NAMESPACE, text))


class CachedResult(msgspec.Struct, frozen=True):
    """A latent, a picture or a record as the cache keeps it: bytes, and how to view them."""

    data: bytes
    element: str = "|u1"
    shape: tuple[int, ...] = (-1,)
    # Shown again whenever the entry is used.
    notices: tuple[str, ...] = ()

    @classmethod
    def of(cls, array: np.ndarray, notices: tuple[str, ...] = ()) -> "CachedResult":
        return cls(array.tobytes(), array.dtype.str, array.shape, notices)

    @property
    def array(self) -> np.ndarray:
        return np.frombuffer(self.data, self.element).reshape(self.shape)


class RecentResults:
    """Results in memory. Pictures are dropped first, as they are the cheapest to make again."""

    def __init__(self) -> None:
        self._entries: OrderedDict[StoreKey, CachedResult] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def read(self, key: StoreKey) -> CachedResult | None:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
            return self._entries.get(key)

    def write(self, key: StoreKey, entry: CachedResult, limit: int) -> None:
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

    def _drop(self, key: StoreKey) -> None:
        if entry := self._entries.pop(key, None):
            self._bytes -= len(entry.data)
