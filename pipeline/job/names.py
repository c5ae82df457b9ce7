"""Puts in the pictures and layers that `"@NAME"` and `"@below"` stand for.

Afterwards a table holds all that it is made of, so two that are equal give the same picture.
"""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from ..base.errors import JobError, Problem, Problems, Where, suggestion
from ..base.limits import MAX_NESTING, MAX_RETIMED
from ..base.memo import Memo
from ..fills.group import LayerGroup, Layers
from ..language.values import Table
from ..picture.keys import BELOW, PictureKey
from .contents import holds_pictures, with_pictures
from .layer import Layer, first_plate
from .reads import too_many_retimed

# Decodes the table of an index again, as a layer takes it at a frame.
TakenAt = Callable[[int, int], Layer]
AnyTable = TypeVar("AnyTable", bound=Table)
_PLACE_KEYS = frozenset({"at", "anchor"})


class _Resolved(NamedTuple):
    """A layer with its names put in."""

    layer: Layer
    # How many pictures lie within one another in it.
    depth: int
    uses_below: bool


class _List:
    """The job's layers, or a group's. A name is looked for here, and then in the list round it."""

    def __init__(self, layers: Sequence[Layer], outer: "_List | None", taken_at: TakenAt) -> None:
        self.layers, self.outer, self._taken_at = layers, outer, taken_at
        # If it is for another frame than `layers` are: that frame, and the first layer to ask.
        self._frame: int | None = None
        self.asker: Where | None = None
        self._in_frames: dict[int, _List] = {}
        self._taken: dict[int, Layer] = {}
        self.resolved: dict[int, _Resolved] = {}
        # By the index of the layer that it lies under.
        self.composites: dict[int, Layer] = {}
        self.indices: dict[str, list[int]] = defaultdict(list)
        for index, layer in enumerate(layers):
            if layer.name:
                self.indices[layer.name].append(index)

    def at(self, frame: int, asker: Where) -> "_List":
        """The same layers in the same order, as they are in another frame."""
        if frame not in self._in_frames:
            self._in_frames[frame] = other = copy.copy(self)
            other._frame, other.asker = frame, asker
            other.resolved, other.composites, other._taken = {}, {}, {}
            other.outer = self.outer and self.outer.at(frame, asker)
        return self._in_frames[frame]

    def in_its_frame(self, index: int, table: Layer) -> Layer:
        """Only what is used is decoded again, since the rest may make no sense there."""
        if self._frame is None:
            return table
        if index not in self._taken:
            self._taken[index] = self._taken_at(index, self._frame)
        return self._taken[index]

    def height(self, index: int) -> tuple[float, int]:
        """An index past the end is above them all."""
        return self.layers[index].priority if index < len(self.layers) else math.inf, index


class _Site(NamedTuple):
    """A place in a list of layers."""

    among: _List
    position: int


class _Use(NamedTuple):
    """A table, and the key of it that is being followed."""

    table: Table
    key: Where
    site: _Site

    def repeats(self, other: "_Use") -> bool:
        """In whatever frame."""
        return (
            (self.key, self.table.where) == (other.key, other.table.where)
            and self.site.among.layers is other.site.among.layers
            and self.site.position == other.site.position
        )


class Names:
    """One frame's layers and pictures, by their names."""

    def __init__(
        self, layers: Sequence[Layer], pictures: Sequence[Layer], taken_at: TakenAt, memo: Memo
    ) -> None:
        """`taken_at` counts the pictures after the layers."""
        self._top, self._memo = _List(layers, None, taken_at), memo
        self._pictures = {p.name: (index, p) for index, p in enumerate(pictures, len(layers))}
        # A picture that uses `@below` takes that of its user, so it has one form for each site.
        self._resolved: dict[tuple[str, _List, _Site | None], _Resolved] = {}
        self._retimed = 0
        self._path: list[_Use] = []

    def drawn(self) -> tuple[Layer, ...]:
        """The layers that are drawn. The names in all the others, and in pictures, are checked."""
        problems, end = Problems(), _Site(self._top, len(self._top.layers))
        for index in sorted(range(end.position), key=self._top.height):
            try:
                self._layer(_Site(self._top, index))
            except JobError as error:
                problems.found += error.problems
        for name in self._pictures:
            with problems.gathering():
                self._picture(name, self._top, end)
        problems.raise_any()
        return self._under(end)

    def output(self, output: AnyTable) -> AnyTable:
        """To an output, `@below` is the whole composite."""
        return self._table(output, self._top, _Site(self._top, len(self._top.layers)))[0]

    def _layer(self, site: _Site) -> _Resolved:
        among, index = site
        if index not in among.resolved:
            layer = among.in_its_frame(index, among.layers[index])
            among.resolved[index] = _Resolved(*self._table(layer, among, site))
        return among.resolved[index]

    def _picture(self, name: str, top: _List, site: _Site) -> _Resolved:
        found = self._resolved.get((name, top, None)) or self._resolved.get((name, top, site))
        if found is None:
            found = _Resolved(*self._table(top.in_its_frame(*self._pictures[name]), top, site))
            self._resolved[name, top, site if found.uses_below else None] = found
        return found

    def _table(self, table: AnyTable, among: _List, site: _Site) -> tuple[AnyTable, int, bool]:
        """Names are looked for `among` those layers, and `site` says what lies below."""
        asker = among.asker
        self._retimed += asker is not None
        if self._retimed > MAX_RETIMED:
            raise too_many_retimed(table.where)
        place = "holds pictures", table.where, asker
        if (known := self._memo.find(place, table)) is None:
            self._memo.keep(place, table, known := (table, holds_pictures(table)))
        if not known[1]:
            return known[0], 0, False
        depths, uses_below = [0], False
        if isinstance(table, Layer) and (frame := table.content_frame) is not None:
            among = among.at(frame, table.where)
            # Where it is not drawn, any `@below` will do, and this one is there already.
            if not table.beyond:
                site = _Site(site.among.at(frame, table.where), site.position)

        def followed(key: PictureKey | LayerGroup) -> PictureKey | LayerGroup:
            nonlocal uses_below
            self._enter(_Use(table, key.where, site))
            try:
                if isinstance(key, LayerGroup):
                    layers, depth = self._group(key, among)
                    depths.append(depth + 1)
                    return replace(key, layers=layers)
                found = self._target(key, among, site)
            finally:
                self._path.pop()
            depths.append(found.depth + 1)
            uses_below |= found.uses_below
            if found.depth >= MAX_NESTING:
                raise _too_deep(key.where)
            return replace(key, layer=found.layer)

        resolved = self._as_before(_with_place(with_pictures(table, followed)), asker)
        return resolved, max(depths), uses_below

    def _enter(self, use: _Use) -> None:
        for place, earlier in enumerate(self._path):
            if use.repeats(earlier):
                raise _circle(self._path[place:])
        if len(self._path) >= 2 * MAX_NESTING:
            raise _too_deep(self._path[0].key)
        self._path.append(use)

    def _as_before(self, table: AnyTable, asker: Where | None) -> AnyTable:
        """The last frame's object if that is equal, since keys compare their layers by identity."""
        place = "resolved", table.where, asker
        if (earlier := self._memo.find(place, table)) is None:
            self._memo.keep(place, table, table)
        return earlier or table

    def _group(self, group: LayerGroup, outer: _List) -> tuple[Layers, int]:
        among = _List(group.layers, outer, group.layers.taken_at)
        among.asker = outer.asker
        order = sorted(range(len(group.layers)), key=among.height)
        depths = [self._layer(_Site(among, index)).depth for index in order]
        return Layers(self._under(_Site(among, len(order)))), max(depths, default=0)

    def _target(self, key: PictureKey, among: _List, site: _Site) -> _Resolved:
        if not key.name:
            return _Resolved(*self._table(key.layer, among, site))
        home = among
        while key.name not in home.indices and home.outer:
            home = home.outer
        tables = [home.layers[index] for index in home.indices.get(key.name, ())]
        if home.outer is None and key.name in self._pictures:
            tables.append(self._pictures[key.name][1])
        if key.name == BELOW and tables:
            raise key.error("", f"this could also mean {tables[0].where.key}; rename that")
        if key.name == BELOW:
            return _Resolved(self._composite(site, key.where), 0, True)
        if len(tables) > 1:
            first, second = (table.where.key for table in tables[:2])
            raise key.error("", f"{first} and {second} are both called {key.name}")
        if not tables:
            raise self._unknown(key, among)
        if key.name not in home.indices:
            return self._picture(key.name, home, site)
        # A layer has its own place, whatever uses it.
        return self._layer(_Site(home, home.indices[key.name][0]))._replace(uses_below=False)

    def _unknown(self, key: PictureKey, among: _List | None) -> JobError:
        known: list[str] = []
        while among:
            known += among.indices
            among = among.outer
        known += self._pictures
        hint = suggestion(key.name, [*known, BELOW])
        if not known and not hint.endswith("?"):
            hint = f"add [picture.{key.name}]"
        return key.error("", f"no picture or layer is called {key.name}: {hint}")

    def _composite(self, site: _Site, user: Where) -> Layer:
        """All that lies under a site, as one group."""
        among, index = site
        if index not in among.composites:
            where = (among.layers[index].where if index < len(among.layers) else user).child(BELOW)
            group = LayerGroup(Layers(self._under(site)), where=where)
            among.composites[index] = self._as_before(Layer(group, BELOW, where=where), among.asker)
        return among.composites[index]

    def _under(self, site: _Site) -> tuple[Layer, ...]:
        """The layers drawn under a site, in the file's order.

        What one of them has taken as `@below` stands for those under it, and so is computed once.
        """
        among, top = site.among, site.among.height(site.position)
        shown = [i for i, layer in enumerate(among.layers) if layer.visible]
        shown = [index for index in shown if among.height(index) < top]
        for index in sorted(shown, key=among.height):
            self._layer(_Site(among, index))
        layers = {index: among.resolved[index].layer for index in shown}
        # One that takes it from another frame has made none in this one.
        if users := [i for i in shown if among.resolved[i].uses_below and i in among.composites]:
            last = max(users, key=among.height)
            taken = [index for index in shown if among.height(index) < among.height(last)]
            if taken:
                composite = among.composites[last]
                key = PictureKey(BELOW, composite, where=composite.where)
                # It takes the place of the one that would set the canvas.
                leader = next((i for i in taken if first_plate([layers[i]])), taken[0])
                layers[leader] = Layer(key, priority=-math.inf, where=key.where.child("fill"))
                for index in set(taken) - {leader}:
                    del layers[index]
        return tuple(layers.values())


def _with_place(table: AnyTable) -> AnyTable:
    """A picture keeps its place, unless the layer that shows it gives it another."""
    if not isinstance(table, Layer) or table.target is None:
        return table
    target, placed = table.target, replace(table, wrap=table.wrap or table.target.wrap)
    if table.at or table.anchor:
        return placed
    animated = table.animated | (target.animated & _PLACE_KEYS)
    return replace(placed, at=target.at, anchor=target.anchor, animated=animated)


def _too_deep(where: Where) -> JobError:
    return JobError(Problem(f"names may lead through at most {MAX_NESTING} pictures", where))


def _circle(uses: Sequence[_Use]) -> JobError:
    """It is the same whichever of them the search began at, and so is told once."""
    names = [getattr(use.table, "name", "") or use.table.where.key for use in uses]
    first = names.index(min(names))
    circle = " > ".join((*names[first:], *names[: first + 1]))
    return JobError(Problem(f"these use each other in a circle: {circle}", uses[first].key))
