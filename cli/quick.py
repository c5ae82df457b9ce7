"""Reads a plain command line without typer's parser, which takes a quarter of a warm start.

The command's signature is still the only definition. Help, mistakes and anything unusual are left
to typer.
"""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args

_CONVERTERS: dict[Any, Callable[[str], Any]] = {
    str | None: str,
    int | None: int,
    Path | None: Path,
    list[str] | None: lambda text: [text],
}


def parsed(command: Callable[..., None], words: Sequence[str]) -> dict[str, Any] | None:
    """For a command whose first parameter is its list of arguments."""
    first, *options = inspect.signature(command).parameters.values()
    types = {option.name: get_args(option.annotation)[0] for option in options}
    found: dict[str, Any] = {option.name: option.default for option in options} | {first.name: []}
    rest = iter(words)
    for word in rest:
        flag, equals, text = {"-q": "--quiet"}.get(word, word).partition("=")
        name = flag[2:].replace("-", "_") if flag[:2] == "--" and "_" not in flag else ""
        if word == "-" or not word.startswith("-"):
            found[first.name].append(word)
        elif types.get(name) is bool and not equals:
            found[name] = True
        elif convert := _CONVERTERS.get(types.get(name)):
            try:
                value = convert(text if equals else next(rest))
            except (StopIteration, ValueError):
                return None
            found[name] = [*(found[name] or ()), *value] if isinstance(value, list) else value
        else:
            return None
    return found if found[first.name] else None
