"""The plan's `graph`, as text for Graphviz or Mermaid."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ..base.errors import JobError, Problem, Where
from ..base.escapes import escaped
from .flow import FlowItem
from .plan_table import kernels_of, title_of

Drawing = Callable[[Sequence[FlowItem]], Iterator[str]]

_LONGEST_LINE = 60
# What could mean something to Mermaid, or to the Markdown and HTML that it reads in a label.
_MERMAID_MARKS = re.compile(
    r"""
      [^\w ,@./\[\]-]
    | (?<![^\W_]) (?<!\]) [-_./]  |  [-_.] (?![^\W_])  # unless they join two words
    | (?<=\S) @  |  ^[ ]
    | (?<=direction) [ ]  # "direction TB" is a command even inside quotes
    """,
    re.VERBOSE,
)


def drawing_for(path: str) -> Callable[[Sequence[FlowItem]], str]:
    """The function that writes the syntax which the path's extension stands for."""
    drawings: dict[str, Drawing] = {
        ".dot": _graphviz,
        ".gv": _graphviz,
        ".mmd": _mermaid,
        ".md": _markdown,
    }
    if not (lines := drawings.get(Path(path).suffix.lower())):
        message = f"{path} must end in .dot or .gv for Graphviz, or in .mmd or .md for Mermaid"
        raise JobError(Problem(message, Where("--graph")))
    return lambda items: "".join(f"{line}\n" for line in lines(items))


def _by_kernel(items: Sequence[FlowItem]) -> list[tuple[int, list[FlowItem]]]:
    """Each item goes with its last kernel, and one that has none with 0."""
    groups = defaultdict(list)
    for item in items:
        groups[max(item["kernels"], default=0)].append(item)
    return sorted(groups.items())


def _caption(item: FlowItem) -> Iterator[str]:
    lines = [title_of(item), *item["files"], item["key"]]
    if len(item["kernels"]) > 1:
        lines.append(kernels_of(item))
    for line in map(escaped, filter(None, lines)):
        half = _LONGEST_LINE // 2
        yield line if len(line) <= _LONGEST_LINE else f"{line[:half]}…{line[1 - half :]}"


def _graphviz(items: Sequence[FlowItem]) -> Iterator[str]:
    yield "digraph plan {"
    yield '  graph [fontname="Helvetica", fontsize=10, labeljust=l]'
    yield '  node [fontname="Helvetica", fontsize=11, shape=box, style=filled, fillcolor=white]'
    for kernel, group in _by_kernel(items):
        if kernel:
            yield f"  subgraph cluster_{kernel} {{"
            yield f'    label="kernel {kernel}"; style="rounded,filled"; color="#dde6f3"'
        for item in group:
            label = "\\n".join(map(_for_graphviz, _caption(item)))
            shape = "note" if item["kind"] == "output" else "cylinder" if item["stored"] else "box"
            yield f'    n{item["id"]} [label="{label}", shape={shape}]'
        if kernel:
            yield "  }"
    yield from (f"  n{input} -> n{item['id']}" for item in items for input in item["inputs"])
    yield "}"


def _for_graphviz(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _mermaid(items: Sequence[FlowItem]) -> Iterator[str]:
    yield "flowchart TD"
    for kernel, group in _by_kernel(items):
        if kernel:
            yield f'  subgraph k{kernel} ["kernel {kernel}"]'
        for item in group:
            label = "<br>".join(map(_for_mermaid, _caption(item)))
            shape = "([{}])" if item["kind"] == "output" else "[({})]" if item["stored"] else "[{}]"
            yield f"    n{item['id']}" + shape.format(f'"{label}"')
        if kernel:
            yield "  end"
    yield from (f"  n{input} --> n{item['id']}" for item in items for input in item["inputs"])


def _for_mermaid(text: str) -> str:
    return _MERMAID_MARKS.sub(lambda mark: f"#{ord(mark[0])};", text)


def _markdown(items: Sequence[FlowItem]) -> Iterator[str]:
    yield "```mermaid"
    yield from _mermaid(items)
    yield "```"
