"""Decides which of a file's channels are the picture. They go by name, never by position."""

from collections.abc import Sequence

from ...base.errors import JobError, suggestion

_SPELLINGS = ("r g b a", "red green blue alpha", "y a")


def choose_channels(names: Sequence[str], wanted: str | Sequence[str] | None) -> tuple[int, ...]:
    """The indices of grey, grey and alpha, RGB or RGBA. `wanted` names channels, or a layer."""
    is_layer = isinstance(wanted, str) and wanted not in names
    if is_layer and (found := in_layer(names, f"{wanted}.")):
        return found
    if wanted is not None:
        wanted = [wanted] if isinstance(wanted, str) else wanted
        if not 1 <= len(wanted) <= 4:
            raise JobError("channels takes one to four names")
        for name in wanted:
            if name not in names:
                raise JobError(f"there is no channel {name}: {suggestion(name, names)}")
        return tuple(map(names.index, wanted))
    layers = {name.rpartition(".")[0] for name in names}
    only = layers.pop() if len(layers) == 1 else ""
    if found := in_layer(names, f"{only}." if only else ""):
        return found
    if len(names) == 1:
        return (0,)
    raise JobError(f"it has no R, G and B; set channels to some of {', '.join(names)}")


def in_layer(names: Sequence[str], prefix: str) -> tuple[int, ...]:
    indices = {n[len(prefix) :].lower(): i for i, n in enumerate(names) if n.startswith(prefix)}
    for spelling in _SPELLINGS:
        *colors, alpha = spelling.split()
        # Beside an X, the Y is a coordinate; beside an RY, it is half of the colour.
        if all(c in indices for c in colors) and (colors != ["y"] or not {"x", "ry"} & {*indices}):
            return tuple(indices[name] for name in (*colors, alpha) if name in indices)
    return ()
