"""A list of objects: from a JSON file, or as mappings from Python."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...base.errors import JobError, Problem, Problems, Where, located
from ...base.limits import MAX_NESTING, MAX_SHOTS
from ...language.variables import Untyped
from .rows import ShotRow, at_line, places, variables_of

_GAP = re.compile(r"[\s,]*")


def parsed_json(text: str, file: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        problem = Problem(f"this is not JSON: {error.msg}", at_line(file, error.lineno))
    except RecursionError:
        problem = Problem("values are nested too deeply", Where(file))
    except ValueError:
        problem = Problem("a number has too many digits", Where(file))
    raise JobError(problem)


def json_rows(text: str, file: str) -> Iterator[ShotRow]:
    if not isinstance(items := parsed_json(text, file), list):
        message = 'expected a list with an object for each shot, as [{"shot": "sh010"}]'
        raise JobError(Problem(message, Where(file)))
    lines = _starting_lines(text, file, min(len(items), MAX_SHOTS + 1))
    return _rows(items, places(file, lines))


def given_rows(items: Sequence[Mapping[str, Any]]) -> Iterator[ShotRow]:
    return _rows(items, [f"row {i + 1}" for i in range(len(items))])


def _starting_lines(text: str, file: str, count: int) -> list[int]:
    """Of the first items of a valid list. Parsing each in turn also finds repeated keys."""
    decoder = json.JSONDecoder(object_pairs_hook=_refuse_repeats)
    lines, line, counted, at = [], 1, 0, text.index("[") + 1
    for _ in range(count):
        gap = _GAP.match(text, at)
        start = gap.end() if gap else at
        lines.append(line := line + text.count("\n", counted, start))
        with located(at_line(file, line)):
            counted, at = start, decoder.raw_decode(text, start)[1]
    return lines


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise JobError(f"{key} is given twice")
        seen.add(key)


def _rows(items: Sequence[Any], named: Sequence[str]) -> Iterator[ShotRow]:
    problems = Problems()
    for place, item in zip(named, items, strict=False):
        with problems.gathering(), located(Where(place)):
            if not (isinstance(item, Mapping) and all(isinstance(key, str) for key in item)):
                raise JobError('expected names with their values, as {"shot": "sh010"}')
            variables = variables_of(item)
            yield ShotRow(place, {name: _value(item[key]) for name, key in variables.items()})
    problems.raise_any()


def _value(value: Any, depth: int = 0) -> Any:
    """Text may spell a number, as a cell does."""
    if depth > MAX_NESTING:
        raise JobError("values are nested too deeply")
    if isinstance(value, Mapping):
        return {key: _value(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_value(item, depth + 1) for item in value]
    return Untyped(value) if isinstance(value, str) else value
