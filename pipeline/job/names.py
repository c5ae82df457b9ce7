"""Puts in the pictures and layers that `"@NAME"` stands for."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from ..base.errors import JobError, Problems, suggestion
from ..base.limits import MAX_NESTING
from .schema import Layer, Reference


def resolved(layers: Sequence[Layer], pictures: Sequence[Layer]) -> tuple[Layer, ...]:
    """The layers that are drawn, each holding what it refers to. All references are checked."""
    tables = (*layers, *pictures)
    if any(isinstance(table.fill, Reference) for table in tables):
        names, problems = _Names(tables), Problems()
        done = []
        for table in tables:
            with problems.gathering():
                done.append(names.resolved(table, ()))
        problems.raise_any()
        layers = done[: len(layers)]
    return tuple([layer for layer in layers if layer.visible])


class _Names:
    """One frame's pictures and layers, by their names."""

    def __init__(self, tables: Sequence[Layer]) -> None:
        self._tables: dict[str, list[Layer]] = defaultdict(list)
        for table in tables:
            if table.name:
                self._tables[table.name].append(table)

    def resolved(self, layer: Layer, users: tuple[Layer, ...]) -> Layer:
        """`users` are those that have led to it."""
        if not isinstance(layer.fill, Reference):
            return layer
        users, target = (*users, layer), self._called(layer.fill.name, layer)
        for place, user in enumerate(users):
            if user is target:
                raise _circle(users[place:])
        if len(users) > MAX_NESTING:
            raise users[0].error("fill", f"names may lead through at most {MAX_NESTING} pictures")
        target = self.resolved(target, users)
        layer = replace(layer, fill=replace(layer.fill, layer=target))
        if layer.at is not None:
            return layer
        # A picture keeps its place unless the layer gives it another.
        return replace(layer, at=target.at, animated=layer.animated | (target.animated & {"at"}))

    def _called(self, name: str, user: Layer) -> Layer:
        found = self._tables.get(name, [])
        if len(found) > 1:
            raise user.error(
                "fill", f"{found[0].where.key} and {found[1].where.key} are both called {name}"
            )
        if not found:
            hint = suggestion(name, self._tables) if self._tables else f"add [picture.{name}]"
            raise user.error("fill", f"no picture or layer is called {name}: {hint}")
        return found[0]


def _circle(layers: tuple[Layer, ...]) -> JobError:
    """It is the same whichever of them the search began at, and so is told once."""
    first = min(range(len(layers)), key=lambda index: layers[index].name)
    names = [layer.name for layer in (*layers[first:], *layers[: first + 1])]
    return layers[first].error("fill", f"these use each other in a circle: {' > '.join(names)}")
