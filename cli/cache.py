from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from . import flags
from .display import console, print_json, print_table
from .exits import exit_codes


class Action(StrEnum):
    LIST = "list"
    CLEAR = "clear"


class Kind(StrEnum):
    KERNELS = "kernels"
    MODELS = "models"
    LATENTS = "latents"
    PICTURES = "pictures"
    EXPORTS = "exports"
    FINGERPRINTS = "fingerprints"


# What is half written is only cleared with all the rest.
_KINDS = {
    "kernel": Kind.KERNELS,
    "fingerprint": Kind.FINGERPRINTS,
    "model": Kind.MODELS,
    "digest": Kind.MODELS,
    "latent": Kind.LATENTS,
    "picture": Kind.PICTURES,
    "export": Kind.EXPORTS,
}


def cache(
    action: Annotated[Action, typer.Argument(metavar="[list|clear]")] = Action.LIST,
    clear: Annotated[bool, typer.Option("--clear", help="The same as clear.")] = False,
    only: Annotated[list[Kind] | None, typer.Option(help="Only this kind of entry.")] = None,
    cache_dir: flags.CacheDir = None,
    as_json: flags.Json = False,
) -> None:
    """Show or clear the caches of kernels, diffusion results and fingerprints."""
    with exit_codes():
        from ..pipeline.base.sizes import format_bytes
        from ..pipeline.base.store import Store
        from ..pipeline.run.options import cache_folder

        store = Store(folder := cache_folder(cache_dir))
        limit, clears = store.limit, clear or action == Action.CLEAR
        found = [(entry, _KINDS.get(entry.kind or "")) for entry in store.entries()]
        counts, sizes = Counter[Kind | None](), Counter[Kind | None]()
        for item, kind in found:
            if not only or kind in only:
                counts[kind] += 1
                sizes[kind] += item.size
                if clears:
                    _remove(item.path)
    kinds = [kind for kind in Kind if not only or kind in only]
    if as_json:
        caches = {kind: {"entries": counts[kind], "bytes": sizes[kind]} for kind in kinds}
        summary = {"version": 1, "folder": str(folder), "diffusion_limit": limit}
        print_json(summary | {"cleared": clears, "caches": caches})
    elif clears:
        print(f"Removed {counts.total()} entries ({format_bytes(sizes.total())}) from {folder}")
    else:
        rows = ((kind, counts[kind], format_bytes(sizes[kind])) for kind in kinds)
        print_table(console(), ("cache", "entries", "size"), rows, ["entries", "size"])
        print(f"In {folder}; diffusion results may take {format_bytes(limit)}")


def _remove(path: Path) -> None:
    from ..pipeline.base.errors import RenderError
    from ..pipeline.base.temporary import remove

    try:
        remove(path)
    except OSError as error:
        raise RenderError(f"cannot remove {path}: {error.strerror}") from None
