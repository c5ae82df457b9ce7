"""What the store holds, counted by the kinds that `tensor-render cache` names."""

from collections.abc import Collection
from enum import StrEnum

import msgspec

from .errors import RenderError
from .store import EntryKind, Store, disk_limit
from .temporary import remove


class CacheName(StrEnum):
    """A group of entries that can be listed or cleared."""

    KERNELS = "kernels"
    MODELS = "models"
    LATENTS = "latents"
    PICTURES = "pictures"
    EXPORTS = "exports"
    FINGERPRINTS = "fingerprints"


_NAMES: dict[EntryKind | None, CacheName] = {
    "kernel": CacheName.KERNELS,
    "tuning": CacheName.KERNELS,
    "bake": CacheName.KERNELS,
    "model": CacheName.MODELS,
    "digest": CacheName.MODELS,
    "latent": CacheName.LATENTS,
    "picture": CacheName.PICTURES,
    "export": CacheName.EXPORTS,
    "fingerprint": CacheName.FINGERPRINTS,
}


class CacheUsage(msgspec.Struct):
    """How much one group of entries takes."""

    entries: int = 0
    bytes: int = 0


class Inventory(msgspec.Struct, kw_only=True):
    """What `cache --json` prints."""

    version: int = 1
    folder: str
    # The store's limit, all of which diffusion's results may take.
    diffusion_limit: int
    cleared: bool
    caches: dict[CacheName, CacheUsage]

    @property
    def total(self) -> CacheUsage:
        groups = self.caches.values()
        return CacheUsage(sum(g.entries for g in groups), sum(g.bytes for g in groups))


def take_inventory(store: Store, only: Collection[CacheName], clear: bool) -> Inventory:
    """Counts the groups in `only`, or all if it is empty. With `clear`, it also removes them."""
    limit = disk_limit()
    caches = {name: CacheUsage() for name in CacheName if not only or name in only}
    for entry in store.entries():
        name = _NAMES.get(entry.kind)
        if name in caches:
            caches[name].entries += 1
            caches[name].bytes += entry.size
        # Locks and half-written files are in no group, and go only with everything else.
        if clear and (name in caches or not only):
            try:
                remove(entry.path)
            except OSError as error:
                raise RenderError(f"cannot remove {entry.path}: {error.strerror}") from None
    return Inventory(folder=str(store.folder), diffusion_limit=limit, cleared=clear, caches=caches)
