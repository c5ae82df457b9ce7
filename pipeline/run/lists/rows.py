"""What every kind of shot list is read into."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ...base.errors import JobError, Where
from ...base.limits import MAX_COLUMNS
from ...language.variables import BUILT_IN


class ShotRow(NamedTuple):
    """One shot of a list."""

    # As messages name it, such as `shots.csv:3`.
    place: str
    # An empty cell is None.
    values: Mapping[str, Any]
    # What its user should know, though it is no mistake.
    notices: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """Its place and its first cell."""
        first = [
            f"{name}={value}"[:60] for name, value in self.values.items() if value is not None
        ][:1]
        return " ".join([self.place, *first]).replace("\n", " ")


def at_line(file: str, line: int) -> Where:
    return Where(f"{file}:{line}")


def places(file: str, lines: Sequence[int]) -> list[str]:
    """Of items that start on these lines. Those that share one are told apart by their number."""
    counts = Counter(lines)
    return [
        at_line(file, line).file + (f" item {number}" if counts[line] > 1 else "")
        for number, line in enumerate(lines, 1)
    ]


def variables_of(headings: Iterable[str]) -> dict[str, str]:
    """Each variable's heading. `Cut In` is a variable as it is written, and as `cut_in`."""
    counts = Counter(filter(None, headings))
    if len(counts) > MAX_COLUMNS:
        raise JobError(f"a shot list may have at most {MAX_COLUMNS} columns")
    for heading, count in counts.items():
        if count > 1:
            raise JobError(f"two columns are called {heading}")
        if heading in BUILT_IN:
            raise JobError(f"{heading} is a built-in variable; give the column another name")
    spelled = {heading: re.sub(r"\W+", "_", heading.lower()).strip("_") for heading in counts}
    uses = Counter(spelled.values())
    return {heading: heading for heading in counts} | {
        name: heading
        for heading, name in spelled.items()
        if name and uses[name] == 1 and name not in BUILT_IN
    }
