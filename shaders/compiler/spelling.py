"""Finds the name that a mistyped one was meant to be."""

import difflib
from collections.abc import Iterable

# Of difflib's measure. "bloom" and "look" reach 0.67, and "contrast" and "constant" 0.75.
_LIKENESS = 0.8
# In shorter names, one slip leaves too little to go by.
_LEAST_LETTERS = 3


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The one of `known` that is really close to `name`, if any is. Letter case does not count."""
    typed, choices = name.lower(), {choice.lower(): choice for choice in known}
    if typed in choices:
        return choices[typed]
    slips = [choice for choice in choices if _is_one_slip(typed, choice)]
    close = difflib.get_close_matches(typed, slips or choices, 1, 0 if slips else _LIKENESS)
    return choices[close[0]] if close else None


def _is_one_slip(typed: str, meant: str) -> bool:
    """Whether one letter is wrong, lost or added, or two neighbours have changed places."""
    if max(len(typed), len(meant)) < _LEAST_LETTERS or abs(len(typed) - len(meant)) > 1:
        return False
    while typed and typed[:1] == meant[:1]:
        typed, meant = typed[1:], meant[1:]
    is_swapped = typed[:2] == meant[:2][::-1] and typed[2:] == meant[2:]
    return is_swapped or typed[1:] in (meant, meant[1:]) or typed == meant[1:]
