"""Decides which of a file's channels are the picture. They go by name, never by position."""

from collections.abc import Sequence

from ...base.errors import JobError, suggestion

_SPELLINGS = ("R G B A", "red green blue alpha", "Y A")
# The last word of the layer in which renderers keep the finished picture.
_BEAUTY = ("", "combined", "beauty", "rgba", "rgb", "main", "c")


def choose_channels(names: Sequence[str], wanted: str | Sequence[str] | None) -> tuple[int, ...]:
    """The indices of grey, grey and alpha, RGB or RGBA. `wanted` names channels, or a layer."""
    if wanted is None:
        return in_layer(names, "") or _beauty(names)
    is_layer = isinstance(wanted, str) and wanted not in names
    if is_layer and (found := in_layer(names, f"{wanted}.")):
        return found
    wanted = [wanted] if isinstance(wanted, str) else wanted
    if not 1 <= len(wanted) <= 4:
        raise JobError("channels takes one to four names")
    for name in wanted:
        if name not in names:
            hint = suggestion(name, [*picture_layers(names), *names])
            raise JobError(f"there is no channel {name}: {hint}")
    return tuple(map(names.index, wanted))


def has_beauty(names: Sequence[str]) -> bool:
    """Whether the names say which channels are the finished picture."""
    return bool(in_layer(names, "")) or any(map(_is_beauty, picture_layers(names)))


def _is_beauty(layer: str) -> bool:
    return layer.rpartition(".")[2].lower() in _BEAUTY


def picture_layers(names: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """The layers that hold a picture, each with the indices of its channels."""
    layers = dict.fromkeys(name.rpartition(".")[0] for name in names if "." in name)
    return {layer: found for layer in layers if (found := in_layer(names, f"{layer}."))}


def _beauty(names: Sequence[str]) -> tuple[int, ...]:
    """For a file with no R, G and B outside its layers."""
    layers = picture_layers(names)
    beauties = list(filter(_is_beauty, layers))
    candidates = beauties or list(layers)
    if len(candidates) == 1:
        return layers[candidates[0]]
    if len(names) == 1:
        return (0,)
    if layers:
        raise JobError(f"it has several pictures; set channels to one of {', '.join(layers)}")
    raise JobError(f"it has no R, G and B; set channels to some of {', '.join(names)}")


def in_layer(names: Sequence[str], prefix: str) -> tuple[int, ...]:
    """Letter case is ignored, unless it is all that tells two of the layer's channels apart."""
    exact = {name[len(prefix) :]: i for i, name in enumerate(names) if name.startswith(prefix)}
    folded = {name.lower(): i for name, i in exact.items()}
    case_matters = len(folded) < len(exact)
    for spelling in _SPELLINGS:
        # Beside an X, the Y is a coordinate; beside an RY, it is half of the colour.
        if spelling == "Y A" and ("x" in folded or "ry" in folded):
            continue
        *colors, alpha = spelling.split()
        indices = exact
        if not (case_matters and all(color in exact for color in colors)):
            indices, (*colors, alpha) = folded, spelling.lower().split()
        if all(color in indices for color in colors):
            return tuple(indices[name] for name in (*colors, alpha) if name in indices)
    return ()
