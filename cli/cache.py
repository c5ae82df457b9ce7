from enum import StrEnum
from typing import Annotated

import typer

from ..pipeline.base.inventory import CacheName, take_inventory
from ..pipeline.base.sizes import format_bytes
from ..pipeline.base.store import Store
from . import flags
from .display import print_json, print_table, print_text


class CacheAction(StrEnum):
    """What the command does."""

    LIST = "list"
    CLEAR = "clear"


def cache(
    action: Annotated[CacheAction, typer.Argument(metavar="[list|clear]")] = CacheAction.LIST,
    clear: Annotated[bool, typer.Option("--clear", help="The same as clear.")] = False,
    only: Annotated[list[CacheName] | None, typer.Option(help="Only this kind of entry.")] = None,
    cache_dir: flags.CacheDir = None,
    as_json: flags.Json = False,
) -> None:
    """Show or clear the caches of kernels, diffusion results and fingerprints."""
    from ..pipeline.run.options import cache_folder

    store = Store(cache_folder(cache_dir))
    found = take_inventory(store, only or (), clear or action == CacheAction.CLEAR)
    if as_json:
        print_json(found)
    elif found.cleared:
        entries, size = found.total.entries, format_bytes(found.total.bytes)
        print_text(f"Removed {entries} entries ({size}) from {found.folder}")
    else:
        rows = ((name, use.entries, format_bytes(use.bytes)) for name, use in found.caches.items())
        print_table(("cache", "entries", "size"), rows, ["entries", "size"])
        print_text(f"In {found.folder}, which may take {format_bytes(found.diffusion_limit)}")
