"""Which way each part of a paragraph runs, by Unicode's bidirectional algorithm."""

import itertools
import re
import unicodedata
from collections.abc import Sequence

_RIGHT_TO_LEFT = frozenset({"R", "AL", "AN", "RLE", "RLO", "RLI"})


def has_right_to_left(text: str) -> bool:
    return not _RIGHT_TO_LEFT.isdisjoint(map(unicodedata.bidirectional, set(text)))


def levels_of(paragraph: str) -> tuple[int, list[int]]:
    """The paragraph's level, and each character's. An odd one runs from right to left."""
    if not has_right_to_left(paragraph):
        return 0, [0] * len(paragraph)
    from bidi.bidi import get_display_inner

    # The library gives levels only in this listing: one for each byte, and then the paragraph's.
    listing = get_display_inner(paragraph, None, True).rpartition("levels: [")[2]
    levels = list(map(int, re.findall(r"Level\(\s*(\d+)", listing)))
    *starts, end = itertools.accumulate((len(c.encode()) for c in paragraph), initial=0)
    return levels[end], [levels[start] for start in starts]


def visual_order(levels: Sequence[int]) -> list[int]:
    """The indices of a line's runs, from left to right."""
    order = list(range(len(levels)))
    for level in range(max(levels, default=0), 0, -1):
        groups = itertools.groupby(order, [each >= level for each in levels].__getitem__)
        order = [i for turns, group in groups for i in list(group)[:: -1 if turns else 1]]
    return order
