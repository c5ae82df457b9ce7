"""Finds the line of each key in valid TOML, which tomli does not tell."""

import re
from functools import lru_cache

import tomli

_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}'
    r"|'''.*?'{3,5}"
    r'|"(?:\\.|[^"\\])*"'
    r"|'[^']*'|#[^\n]*|[\n\[\]{},=.]|[^\s\[\]{},=.#\"']+",
    re.DOTALL,
)


def line_of(text: str, key: str) -> int | None:
    """Of a key such as `layer[1].ops[2].stops`, or else of the nearest table that holds it."""
    lines, key = _lines(text), key.lower()
    while key and key not in lines:
        key = key[: max(key.rfind("."), key.rfind("["), 0)]
    return lines.get(key)


@lru_cache(8)
def _lines(text: str) -> dict[str, int]:
    lines: dict[str, int] = {}
    # How many items each list has so far.
    counts: dict[str, int] = {}
    # The inline tables and lists that are open: their bracket and their key.
    within: list[tuple[str, str]] = []
    table, value, line = "", "", 1
    names: list[str] = []
    expecting = "key"

    def joined(base: str, follow_last: bool = True) -> str:
        for i, name in enumerate(names):
            base = f"{base}.{name}".removeprefix(".")
            lines.setdefault(base, line)
            if base in counts and (follow_last or i < len(names) - 1):
                base += f"[{counts[base]}]"
        names.clear()
        return base

    def next_item(key: str) -> str:
        counts[key] = counts.get(key, 0) + 1
        lines[item := f"{key}[{counts[key]}]"] = line
        return item

    for token in _TOKEN.findall(text):
        if token == "\n":
            expecting = expecting if within else "key"
        elif token[0] == "#" or token == ".":
            pass
        elif token in ("]", "}") and within:
            within.pop()
            expecting = "nothing"
        elif token == "," and within:
            expecting = "item" if within[-1][0] == "[" else "key"
        elif expecting in ("value", "item"):
            value = next_item(within[-1][1]) if expecting == "item" else value
            expecting = {"[": "item", "{": "key"}.get(token, "nothing")
            if expecting != "nothing":
                within.append((token, value))
        elif expecting == "nothing":
            pass
        elif token == "[":
            expecting = "list header" if expecting == "header" else "header"
        elif token == "]":
            table = next_item(joined("", False)) if expecting == "list header" else joined("")
            expecting = "nothing"
        elif token == "=":
            value, expecting = joined(within[-1][1] if within else table), "value"
        else:
            names.append((tomli.loads(f"k={token}")["k"] if token[0] in "\"'" else token).lower())
        line += token.count("\n")
    return lines
