"""An Avid log. The adapter is given one clip at a time, since its errors name no line."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from otio_ale_adapter import ale

from ...base.errors import JobError, Problem, Problems, Where, located
from ...language.variables import BUILT_IN, Untyped
from .clips import checked_timecode, clip_row, library_errors, slope_offset_power, timecode_rate
from .rows import ShotRow, at_line, variables_of

# Each of these columns may name the reel. The first that is filled does.
_REELS = ("tape", "reel", "reel_name", "camroll")
_Lines = list[tuple[int, list[str]]]


def ale_rows(text: str, file: str, fps: Fraction) -> Iterator[ShotRow]:
    sections = _sections(text)
    if not sections["Column"]:
        raise JobError(Problem("an ALE needs the sections Heading, Column and Data", Where(file)))
    rate = _rate(sections["Heading"], file, fps)
    line, headings = sections["Column"][0]
    with located(at_line(file, line)):
        variables = variables_of(h for h in dict.fromkeys(headings) if h not in BUILT_IN)
    problems, record_in = Problems(), 0
    for number, (line, cells) in enumerate(sections["Data"], 1):
        where = at_line(file, line)
        with problems.gathering(), library_errors(where):
            if any(cells[len(headings) :]):
                raise JobError(f"the header has {len(headings)} cells, and this row {len(cells)}")
            by_heading = dict(zip(headings, cells, strict=False))
            columns = {name: by_heading.get(heading, "") for name, heading in variables.items()}
            if "V" not in (columns.get("tracks") or "V").upper():
                continue
            log = ale.read_from_string(_log_of_one(columns, rate), rate)
            given = {"event": f"{number:03}", **_grade(columns)}
            given["reel"] = next(filter(None, map(columns.get, _REELS)), "")
            row = clip_row(where.file, log[0], fps, record_in, given)
            record_in += row.values["length"]
            others = {name: Untyped(cell) or None for name, cell in columns.items()}
            filled = {name: value for name, value in row.values.items() if value is not None}
            yield row._replace(values={**row.values, **others, **filled})
    problems.raise_any()


def _sections(text: str) -> dict[str, _Lines]:
    sections: dict[str, _Lines] = {"Heading": [], "Column": [], "Data": []}
    current = "Heading"
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() in sections and current != "Data":
            current = line.strip()
        elif line.strip():
            sections[current].append((number, [cell.strip() for cell in line.split("\t")]))
    return sections


def _rate(heading: _Lines, file: str, fps: Fraction) -> float:
    """The log's own, if it has one."""
    for line, cells in heading:
        if cells[0] == "FPS":
            with library_errors(at_line(file, line)):
                return timecode_rate(float(cells[1]))
    with located(Where(file)):
        return timecode_rate(fps)


def _log_of_one(columns: dict[str, str], rate: float) -> str:
    ending = "End" if columns.get("end") else "Duration"
    if not (columns.get("start") and columns.get(ending.lower())):
        raise JobError("a clip needs a Start, and an End or a Duration")
    times = [checked_timecode(columns[name], rate) for name in ("start", ending.lower())]
    cells = "\t".join([" ".join(columns.get("name", "").splitlines()), *times])
    return f"Column\nName\tStart\t{ending}\nData\n{cells}"


def _grade(columns: dict[str, str]) -> dict[str, Any]:
    grade: dict[str, Any] = {}
    if text := columns.get("asc_sop") or columns.get("cdl"):
        grade |= slope_offset_power(text)
    # The column CDL may end in the saturation.
    fourth = (columns.get("cdl", "").split(")", 3)[3:] or [""])[0].strip("() ")
    if text := columns.get("asc_sat") or fourth:
        try:
            grade["saturation"] = float(text)
        except ValueError:
            raise JobError(f"expected a number as the saturation, not {text[:99]!r}") from None
    return grade
