"""`--set KEY.PATH=VALUE`: changes a job's raw tables before they are checked."""

import re
from pathlib import Path
from typing import Any

from ..base.errors import JobError, Where, located, suggestion
from ..base.text import plain
from .source import LISTS, NAMED_BY_USER, Section, tagged, toml_value
from .variables import Untyped

_PATH = re.compile(r"[^.\[\]]+(\.[^.\[\]]+|\[[^\[\]]+\])*")


def parse_value(text: str) -> Any:
    """A list, table or quoted string is TOML. A number stays text unless its key wants one."""
    if re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?|true|false", text):
        return Untyped(text)
    if text.startswith(("[", "{", '"', "'")) and (value := toml_value(text)) is not None:
        return value
    return text


def override(job: Section, path: str, value: Any, folder: Path) -> None:
    where = Where("--set", path)
    with located(where):
        if not _PATH.fullmatch(path):
            raise JobError("expected keys joined by points, as in layer[1].opacity")
        steps = re.findall(r"[^.\[\]]+", path)
        if steps[0].lower() == "include":
            raise JobError("this cannot be set from the command line")
        value = value if isinstance(value, Untyped) else tagged(value, where, folder)
        _set(job, steps, value, where, "")
        for key in LISTS:
            job[key] = job[key] if isinstance(job[key], list) else [job[key]]
            if not all(isinstance(item, Section) for item in job[key]):
                raise JobError(f"expected a table, or a key of it, as {key}.name=VALUE")


def _set(holder: Any, steps: list[str], value: Any, where: Where, name: str) -> None:
    """`name` is the holder's own key."""
    step, *rest = steps
    if isinstance(holder, list):
        if name in LISTS and not holder:
            holder.append(Section(Where("--set", name)))
        chosen = _chosen(holder, step, name)
        for i in chosen:
            if rest:
                _set(holder[i], rest, value, where, "")
            else:
                holder[i] = value
        if not chosen:
            _set_in_all(holder, steps, value, where, name)
    elif isinstance(holder, Section):
        key = step if name in (*NAMED_BY_USER, "picture") else step.lower()
        if not rest:
            holder[key], holder.places[key] = value, where
            return
        if key == "ops" and not isinstance(holder.setdefault(key, []), list):
            holder[key] = [holder[key]]
        _set(holder.setdefault(key, Section(where)), rest, value, where, key)
    else:
        raise JobError(f"{holder!r} has no key {step}; set it as a whole")


def _names(item: Any) -> list[str]:
    keys = ("name", "op") if isinstance(item, Section) else ()
    return [str(item[key]) for key in keys if key in item]


def _chosen(items: list[Any], step: str, name: str) -> list[int]:
    named = [i for i, item in enumerate(items) if plain(step) in map(plain, _names(item))]
    if named or not step.isdecimal():
        return named
    if not 1 <= float(step) <= len(items):
        raise JobError(f"{name} has {len(items)} items, which count from 1")
    return [int(float(step)) - 1]


def _set_in_all(items: list[Any], steps: list[str], value: Any, where: Where, name: str) -> None:
    if name not in LISTS:
        known = [name for item in items for name in _names(item)]
        hint = suggestion(steps[0], known) if known else "give a number, from 1"
        raise JobError(f"{name} has no {steps[0]}: {hint}")
    for item in items:
        _set(item, steps, value, where, "")
