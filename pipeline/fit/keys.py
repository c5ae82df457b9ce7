"""The keys that `--free` names, as one vector of numbers."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..base.errors import JobError, Problem, Where, suggestion
from ..base.limits import MAX_FREE_NUMBERS
from ..color.space import SRGB
from ..job.contents import tables_in
from ..language.decoder import keys_of
from ..language.overrides import override
from ..language.source import Section, tagged
from ..language.values import Color, Length, Table, is_number
from ..scene.scene import Scene

# The keys and indices that lead from a job's raw tables to a value.
Position = tuple[str | int, ...]

_ORIGIN = (Length(), Length())
# Where a key that is not written starts, if its default is no number or only one of three.
_NEUTRAL: dict[str, dict[str, Any]] = {
    "Cdl": {"slope": (1.0,) * 3, "offset": (0.0,) * 3, "power": (1.0,) * 3, "saturation": 1.0},
    "GradeOp": {"lift": (0.0,) * 3, "gamma": (1.0,) * 3, "gain": (1.0,) * 3},
    "Transform": {"translate": _ORIGIN, "scale": 1.0, "rotate": 0.0},
    "Layer": {"at": _ORIGIN},
}


@dataclass(frozen=True)
class FreeNumber:
    """One unknown, with the unit in which the job has it."""

    start: float
    unit: str = ""
    is_whole: bool = False

    def written(self, value: float) -> float | str:
        if self.unit:
            return f"{value:z.9f}".rstrip("0").removesuffix(".") + self.unit
        return round(value) if self.is_whole else value


@dataclass(frozen=True)
class FreeKey:
    """A key whose value is to be found."""

    path: str
    position: Position
    # Its value, in lists as TOML has it, with a `FreeNumber` for each number.
    form: Any
    # The innermost table that holds it. A variable has none.
    table: Table | None
    # Whether it is given as a keyframe, so that no value of it is an identity that drops out.
    is_track: bool = True

    @property
    def numbers(self) -> list[FreeNumber]:
        return list(_flat(self.form))

    def error(self, message: str) -> JobError:
        return JobError(Problem(message, Where("--free", self.path)))


class FreeKeys:
    """A job's raw tables, with any values for some of their keys."""

    def __init__(self, paths: Sequence[str], raw: Section, scene: Scene, frame: int) -> None:
        self.raw = raw
        renders = scene.job.renders(frame)
        tables = tables_in([table for each in renders for table in (*each.layers, each.output)])
        self.keys = [_free_key(path, raw, tables, scene) for path in dict.fromkeys(paths)]
        for index, key in enumerate(self.keys):
            for other in self.keys[:index]:
                if all(a == b for a, b in zip(key.position, other.position, strict=False)):
                    raise key.error(f"{other.path} frees this already")
        numbers = [number for key in self.keys for number in key.numbers]
        if not 1 <= len(numbers) <= MAX_FREE_NUMBERS:
            message = f"1 to {MAX_FREE_NUMBERS} numbers may be free, not {len(numbers)}"
            raise JobError(Problem(message, Where("--free")))
        self.start = np.array([number.start for number in numbers], np.float64)
        self.is_whole = np.array([number.is_whole for number in numbers])
        # The path of each number's key.
        self.owners = [key.path for key in self.keys for _ in key.numbers]

    def values(self, vector: np.ndarray, with_units: bool = True) -> dict[str, Any]:
        """By key path, as TOML would have them."""
        numbers = iter(vector.tolist())

        def filled(form: Any) -> Any:
            if isinstance(form, list):
                return list(map(filled, form))
            return form.written(next(numbers)) if with_units else next(numbers)

        return {key.path: filled(key.form) for key in self.keys}

    def job_with(self, vector: np.ndarray, as_tracks: bool) -> Section:
        raw, values = self.raw, self.values(vector)
        for key in self.keys:
            value = values[key.path]
            if as_tracks and key.is_track:
                value = tagged({"keys": [[0, value]]}, Where("--free", key.path), Path())
            raw = with_value(raw, key.position, value)
        return raw


def with_value(holder: Any, position: Position, value: Any) -> Any:
    """A copy, which shares all that has not changed."""
    if not position:
        return value
    step, rest = position[0], position[1:]
    changed = copy.copy(holder)
    changed[step] = with_value(value_at(holder, (step,)), rest, value)
    return changed


def value_at(holder: Any, position: Position) -> Any:
    """None if nothing is written there."""
    for step in position:
        if isinstance(holder, dict):
            holder = holder.get(step)
        elif isinstance(holder, list | tuple) and isinstance(step, int) and step < len(holder):
            holder = holder[step]
        else:
            return None
    return holder


def values_in(value: Any, position: Position = ()) -> Iterator[tuple[Position, Any]]:
    """It, and all that it holds."""
    yield position, value
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from values_in(item, (*position, step))


def _flat(form: Any) -> Iterator[FreeNumber]:
    return (value for _, value in values_in(form) if isinstance(value, FreeNumber))


def _free_key(path: str, raw: Section, tables: Sequence[Table], scene: Scene) -> FreeKey:
    key = FreeKey(path, _position_of(path, raw), [], None)
    written = value_at(raw, key.position)
    if key.position[0] == "vars":
        # A variable may stand in arithmetic, which takes no keyframes.
        return replace(key, form=_form(written, key, scene, False), is_track=False)
    table, rest = _table_of(key, raw, tables)
    key = replace(key, table=table)
    if "keys" in rest:
        return replace(key, form=_form(written, key, scene, False), is_track=False)
    name = str(rest[0])
    value = value_at(getattr(table, name), rest[1:])
    if written is None and len(rest) == 1 and name not in table.animated:
        value = _NEUTRAL.get(type(table).__name__, {}).get(name, value)
    return replace(key, form=_form(value, key, scene, True))


def _position_of(path: str, raw: Section) -> Position:
    """Where `--set` would put a value."""
    marked, mark, where = copy.deepcopy(raw), object(), Where("--free", path)
    try:
        override(marked, path, mark, Path())
    except JobError as error:
        raise JobError(*(Problem(each.message, where) for each in error.problems)) from None
    found = [position for position, value in values_in(marked) if value is mark]
    if len(found) != 1:
        message = f"this names {len(found)} keys; choose one by a name, or a number as in layer[2]"
        raise JobError(Problem(message, where))
    # One op may be written with no list round it.
    position: Position = ()
    for step in found[0]:
        if not (step == 0 and isinstance(value_at(raw, position), dict)):
            position += (step,)
    return position


def _table_of(key: FreeKey, raw: Section, tables: Sequence[Table]) -> tuple[Table, Position]:
    """The innermost decoded table on the way to the key, and the way on from there."""
    for depth in reversed(range(len(key.position))):
        section, name = value_at(raw, key.position[:depth]), key.position[depth]
        # A layer and its fill share a section.
        own = [each for each in tables if each.where == getattr(section, "where", None)]
        for table in own:
            if name in keys_of(type(table)):
                return table, key.position[depth:]
        if own:
            known = [each for table in own for each in keys_of(type(table))]
            raise key.error(f"there is no key {name} here: {suggestion(str(name), known)}")
    raise key.error("this is no key of a layer, an op or an output that the job uses")


def _form(value: Any, key: FreeKey, scene: Scene, is_decoded: bool) -> Any:
    """Only a decoded value shows by its type whether it must be whole."""
    if isinstance(value, Length):
        units = {"": value.pixels, "%": value.percent, "mm": value.metres * 1000}
        unit = max(units, key=lambda unit: abs(units[unit]))
        return FreeNumber(units[unit], unit)
    if isinstance(value, Color):
        _, swatch = max(value.parts, key=lambda part: part[0])
        space = SRGB if swatch.is_srgb else scene.working
        rgb = scene.colors.convert_color(swatch.rgba[:3], space, scene.working)
        return list(map(FreeNumber, rgb if value.opaque else (*rgb, swatch.rgba[3])))
    if type(value) in (list, tuple):
        return [_form(item, key, scene, is_decoded) for item in value]
    if is_number(value):
        return FreeNumber(value, is_whole=is_decoded and isinstance(value, int))
    if value is None:
        raise key.error("this has no value to start from; write one in the job")
    raise key.error("only numbers, lengths and colours can be free")
