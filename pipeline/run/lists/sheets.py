"""CSV and TSV, as spreadsheets save them."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ...base.errors import JobError, Problem, Problems, located
from ...language.variables import Untyped
from .rows import ShotRow, at_line, variables_of

_DELIMITERS = "\t;,|"
# How many rows decide which delimiter a file has.
_SAMPLE = 100
_DECIMAL = r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?"
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?(?=\n)', re.IGNORECASE)


class SheetCell(Untyped):
    """A spreadsheet's cell, which spells true as TRUE."""

    def literal(self) -> str:
        return self.lower() if self.lower() in ("true", "false") else self


class DecimalCommaCell(SheetCell):
    """A cell of a sheet that writes a half as 0,5, and so has semicolons between cells."""

    def literal(self) -> str:
        if re.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}", self):
            # The point may group thousands here, so this spells no number.
            return ""
        return self.replace(",", ".") if re.fullmatch(_DECIMAL, self) else super().literal()


class _Record(NamedTuple):
    """A row of cells, and the line that it starts on."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def sheet_rows(text: str, file: str) -> Iterator[ShotRow]:
    if declared := _DECLARED_DELIMITER.match(text):
        text, delimiter = text[declared.end() :], declared[1]
    else:
        delimiter = _delimiter(text, file)
    records = _records(text, delimiter, file)
    sample = list(itertools.islice(records, _SAMPLE))
    if not sample:
        return
    header, *first = sample[_title_count(sample) :]
    with located(at_line(file, header.line)):
        variables = variables_of(header.cells)
    columns = {name: header.cells.index(heading) for name, heading in variables.items()}
    count, needed = len(header.cells), max(columns.values()) + 1
    has_commas = delimiter == ";" and re.search(rf'(?m)(?:^|;)[ "]*{_DECIMAL}[ "]*(?:;|$)', text)
    kind = DecimalCommaCell if has_commas else SheetCell
    problems = Problems()
    for line, cells in itertools.chain(first, records):
        where = at_line(file, line)
        if len(cells) < needed or any(cells[count:]):
            hint = f"; put quotes round a cell that holds {delimiter!r}"
            message = f"the header has {count} cells, and this row {len(cells)}"
            problems.add(message + (hint if len(cells) > count else ""), where)
        else:
            yield ShotRow(where.file, {name: kind(cells[i]) or None for name, i in columns.items()})
    problems.raise_any()


def _records(text: str, delimiter: str, file: str) -> Iterator[_Record]:
    """Without the blank ones."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield _Record(line, stripped)
            line = reader.line_num + 1
    except csv.Error as error:
        message = f'{error}; a cell in quotes must end in one, and writes its own as ""'
        raise JobError(Problem(message, at_line(file, line))) from None


def _delimiter(text: str, file: str) -> str:
    """The one that divides the most rows. Cells may hold the others, but a header seldom does."""

    def fit(delimiter: str) -> tuple[int, int, int]:
        widths = []
        with contextlib.suppress(JobError):
            for record in itertools.islice(_records(text, delimiter, file), _SAMPLE):
                widths.append(len(record.cells))
        divided = [width for width in widths if width > 1]
        if not divided or (widths[0] == 1 and 2 * len(divided) <= len(widths)):
            return 0, 0, 0
        return len(divided), divided.count(divided[0]), divided[0]

    usual = "\t" if file.lower().endswith((".tsv", ".tab")) else ","
    return max(usual + _DELIMITERS, key=fit)


def _title_count(records: list[_Record]) -> int:
    """Rows of one cell are titles, if they stand above a table of several columns."""
    wide = [i for i, record in enumerate(records) if record.filled > 1]
    return wide[0] if len(wide) > 1 else 0
