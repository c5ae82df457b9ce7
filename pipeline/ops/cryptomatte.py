from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Literal

import numpy as np

from ..base.errors import JobError, Problems, located, suggestion
from ..base.limits import MAX_MATTE_NAMES
from ..graph.makers import framed, transparent
from ..graph.nodes import Formula, Lookup, call
from ..picture.channels import is_pattern
from ..picture.context import Context
from ..picture.cryptomattes import (
    Description,
    Manifest,
    Rank,
    descriptions,
    id_of,
    manifest_of,
    rank_layers,
    ranks_of,
)
from ..picture.picture import Picture
from .base import Op

# The only ones that the specification has.
_METHODS = {"hash": "MurmurHash3_32", "conversion": "uint32_to_float32"}


class Cryptomatte(Op, frozen=True):
    """White, with the coverage of the named objects as alpha."""

    names: str | tuple[str, ...]
    """Names, or patterns with `*`, `?` and `[...]`."""
    layer: str | None = None
    """Which cryptomatte, if there are several."""
    missing: Literal["error", "ignore"] = "error"
    """For a name that the manifest lacks."""
    uses_channels = True

    def __post_init__(self) -> None:
        if not isinstance(self.names, str) and not 1 <= len(self.names) <= MAX_MATTE_NAMES:
            raise self.error("names", f"expected 1 to {MAX_MATTE_NAMES} names")

    def apply(self, picture: Picture, context: Context) -> Picture:
        with located(self.where.child("layer") if self.layer else self.where):
            layer, ranks, description = self._chosen(picture)
            manifest = manifest_of(description, context.inputs)
        ids = Lookup(np.array(sorted(self._ids(layer, manifest, context)), np.uint32))
        window = ranks[0].id.node.window
        for id, _ in ranks:
            window |= id.node.window
        node = transparent(window)
        for id, coverage in ranks:
            bits = call("data_bits", framed(id.node, window), id.place)
            apply = call("with_rank", node, bits, coverage.value(window), ids)
            node = Formula(window, False, "cryptomatte", apply)
        # A matte passes no channels on, though they can still be named.
        extras = [e._replace(is_spare=True) for e in picture.extras if not e.is_fourth]
        return picture.but(node, has_alpha=True, extras=tuple(extras))

    def _chosen(self, picture: Picture) -> tuple[str, list[Rank], Description]:
        """Where no header describes any, they are known by their channels' names alone."""
        layers, described = rank_layers(picture), descriptions(picture)
        known = [name for name in layers if name in described]
        known = known or [name for name, pairs in layers.items() if "00" in pairs]
        name = self.layer
        if not known:
            raise JobError("the picture has no cryptomatte: no channels like CryptoObject00.R")
        if name is None and len(known) > 1:
            raise JobError(
                f"there are several cryptomattes; set layer to one of {', '.join(known)}"
            )
        if name is None:
            name = known[0]
        elif name not in layers:
            # Some renderers put their view layer's name in front.
            ending = [each for each in known if each.endswith(f".{name}")]
            if len(ending) != 1:
                raise JobError(f"there is no cryptomatte {name}: {suggestion(name, known)}")
            name = ending[0]
        description = described.get(name, Description({}, {}, None))
        for key, method in _METHODS.items():
            if (found := description.keys.get(key, method)) != method:
                raise JobError(f"{name} has the {key} {found}, and only {method} is known")
        return name, ranks_of(name, layers[name]), description

    def _ids(self, layer: str, manifest: Manifest | str, context: Context) -> set[int]:
        """`manifest` is text if there is none, and then says why."""
        ids, problems, where = set[int](), Problems(), self.where.child("names")
        names = [self.names] if isinstance(self.names, str) else self.names
        for index, name in enumerate(names):
            place = where if isinstance(self.names, str) else where.child(index)
            with problems.gathering(), located(place):
                ids.update(self._ids_of(name, layer, manifest))
        problems.raise_any()
        if isinstance(manifest, str) and self.missing == "error":
            context.inputs.notify(
                f"the names of {where.key} cannot be checked against {layer}, as {manifest}; "
                'a misspelt one gives an empty matte; set missing = "ignore" to accept that'
            )
        return ids

    def _ids_of(self, name: str, layer: str, manifest: Manifest | str) -> Iterable[int]:
        if isinstance(manifest, str):
            if "*" in name or "?" in name:
                raise JobError(
                    f"{name} cannot be matched in {layer}, as {manifest}; give whole names"
                )
            return [id_of(name)]
        if name in manifest:
            return [manifest[name]]
        candidates = manifest.items() if is_pattern(name) else ()
        if found := [bits for each, bits in candidates if fnmatchcase(each, name)]:
            return found
        if self.missing == "error":
            raise JobError(
                f"nothing in {layer} is called {name}: {suggestion(name, manifest)} "
                '(or set missing = "ignore", if it comes and goes)'
            )
        # A manifest need not be whole.
        return [id_of(name)]
