"""Verdicts as JUnit XML, which CI services display."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from .golden import Verdict


def junit_xml(verdicts: Sequence[Verdict], error: str | None = None) -> bytes:
    """`error` is why there are no verdicts."""
    errors = 1 if error else 0
    counts = {
        "name": "tensor-render check",
        "tests": str(len(verdicts) + errors),
        "failures": str(sum(not verdict.passed for verdict in verdicts)),
        "errors": str(errors),
    }
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts)

    def add(name: str, tag: str | None, type: str, lines: Sequence[str]) -> None:
        case = ElementTree.SubElement(suite, "testcase", classname="golden", name=_legal(name))
        if tag:
            problem = ElementTree.SubElement(case, tag, type=type, message=_legal(lines[0]))
            problem.text = _legal("\n".join(lines))

    for verdict in verdicts:
        add(verdict.name, None if verdict.passed else "failure", verdict.outcome, verdict.details)
    if error:
        add("render", "error", "error", error.splitlines())
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def may_replace(path: Path) -> bool:
    """Whether writing there would lose nothing but an earlier JUnit file."""
    try:
        if not path.is_file():
            return True
        with path.open("rb") as file:
            start = file.read(256)
    except OSError:
        return False
    return not start or b"<testsuite" in start


def _legal(text: str) -> str:
    """XML cannot hold these, even escaped."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "?", text)
