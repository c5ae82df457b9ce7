"""Finds the lines of a job or a shader that an error points at."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..base.errors import JobError
from ..base.escapes import escaped
from ..base.limits import MAX_SHADER_BYTES
from ..base.text import decode_text, read_bytes
from .messages import Complaint

_MOST_COMPLAINTS, _MOST_QUOTED = 40, 200


def complaints_of(error: Exception, files: Sequence[Path]) -> list[Complaint]:
    """Only a line of one of these `files`, which the job has read, is quoted."""
    lines = (str(error) or "out of memory; set --memory").split("\n")
    found = [_complaint(text, files) for text in lines[:_MOST_COMPLAINTS]]
    if len(lines) > _MOST_COMPLAINTS:
        found.append(Complaint(f"and {len(lines) - _MOST_COMPLAINTS} more"))
    return found


def _complaint(text: str, files: Sequence[Path]) -> Complaint:
    # The error of a shader may come after the place of the key that names it.
    places = [
        (found.start(), path, int(found[1]))
        for path in files
        if (name := escaped(str(path))) in text
        for found in re.finditer(rf"(?<!\S){re.escape(name)}:(\d{{1,9}}):", text)
    ]
    if not places:
        return Complaint(text)
    _, path, line = max(places)
    try:
        quoted = decode_text(read_bytes(path, MAX_SHADER_BYTES)).split("\n")[line - 1]
    except (JobError, IndexError):
        return Complaint(text)
    return Complaint(text, line, escaped(quoted.strip()[:_MOST_QUOTED].expandtabs(4)))
