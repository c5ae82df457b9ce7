"""A shot list of any kind."""

import itertools
import os
import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

from ....backends.errors import Unavailable
from ...base.errors import JobError, Problem, Where, located
from ...base.limits import MAX_SHOTS
from ...base.text import STANDARD_INPUT, decode_text, read_bytes, read_standard_input
from ...diffusion.packages import install_hint, lacking
from ..options import ListSource
from .records import given_rows, json_rows
from .rows import ShotRow
from .sheets import sheet_rows

# Of a list's bad rows.
_MOST_TOLD = 20
_BY_EXTENSION = ("csv", "tsv", "json", "edl", "ale", "otio")
# For standard input and other extensions, how each kind begins. What is none of these is a sheet.
_BY_START = {
    "otio": r'\s*\{\s*"OTIO_SCHEMA"',
    "json": r"\s*(\{|\[\s*[{\]])",
    "edl": r"\s*(TITLE|FCM):",
    "ale": r"\s*Heading\s*\n",
}
_MODULES = {
    "edl": ("opentimelineio", "otio_cmx3600_adapter"),
    "ale": ("opentimelineio", "otio_ale_adapter"),
    "otio": ("opentimelineio",),
}


class ShotList:
    """A list that has been read. Where it has timecodes, its rows depend on the job's rate."""

    def __init__(self, source: ListSource) -> None:
        self._source, self._text, self._kind, self.name = source, "", "", "each"
        self._rows: dict[Fraction, list[ShotRow]] = {}
        if isinstance(source, str | os.PathLike):
            self._read(Path(source))

    def _read(self, path: Path) -> None:
        is_piped = path == STANDARD_INPUT
        self.name = "standard input" if is_piped else str(path)
        with located(Where("--each")):
            data = read_standard_input() if is_piped else read_bytes(path)
        with located(Where(self.name)):
            if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                raise JobError("this is a workbook or an archive; save the list as CSV")
            self._text = decode_text(data)
        self._kind = path.suffix.lower().removeprefix(".")
        if self._kind not in _BY_EXTENSION:
            fitting = (kind for kind, start in _BY_START.items() if re.match(start, self._text))
            self._kind = next(fitting, "csv")
        if absent := lacking(*_MODULES.get(self._kind, ())):
            raise Unavailable(f"{self.name} needs {absent[0]}; {install_hint('editorial')}")

    @property
    def needs_rate(self) -> bool:
        return self._kind in _MODULES

    def rows(self, fps: Fraction) -> list[ShotRow]:
        if fps not in self._rows:
            try:
                rows = list(itertools.islice(self._parsed(fps), MAX_SHOTS + 1))
            except JobError as error:
                if more := len(error.problems[_MOST_TOLD:]):
                    error.problems[_MOST_TOLD:] = [Problem(f"and {more} more", Where(self.name))]
                raise
            if not rows:
                raise JobError(Problem("the list has no shot", Where(self.name)))
            self._rows[fps] = rows
        return self._rows[fps]

    def _parsed(self, fps: Fraction) -> Iterator[ShotRow]:
        if not isinstance(self._source, str | os.PathLike):
            return given_rows(self._source)
        if not self.needs_rate:
            return (json_rows if self._kind == "json" else sheet_rows)(self._text, self.name)
        if self._kind == "edl":
            from .edl import edl_rows

            return edl_rows(self._text, self.name, fps)
        if self._kind == "ale":
            from .ale import ale_rows

            return ale_rows(self._text, self.name, fps)
        from .timelines import timeline_rows

        return timeline_rows(self._text, self.name, fps)
