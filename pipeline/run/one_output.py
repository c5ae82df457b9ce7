"""Chooses the output of a job that a call from Python gives back as an array."""

import operator
from typing import Self

from ...shaders.compiler.records import record
from ..base.errors import JobError, Problem, Where, suggestion
from ..job.job import Render
from ..job.output import Output
from ..language.clock import Clock
from ..language.paths import Pattern

_NO_FILE = Pattern(("array.npy",), 0, Clock())


@record
class OneOutput:
    """Chooses one output in one viewport, and makes it an array."""

    output_index: int
    viewport_index: int

    @classmethod
    def named(cls, renders: list[Render], output: str | int | None, viewport: str | None) -> Self:
        """By default the first."""
        if output is not None:
            names = [render.output_name for render in renders]
            renders = _called(str(output), "output", names, renders)
        if viewport is not None:
            names = [render.viewport_name for render in renders]
            renders = _called(str(viewport), "viewport", names, renders)
        first = min(renders, key=operator.attrgetter("output_index"))
        return cls(first.output_index, first.viewport_index)

    def takes(self, render: Render) -> bool:
        return self == OneOutput(render.output_index, render.viewport_index)

    def __call__(self, render: Render) -> Output | None:
        return as_array(render.output) if self.takes(render) else None


def as_array(output: Output) -> Output:
    """Keys that were meant for another format are dropped."""
    if output.split:
        raise output.error("split", "an array is one picture; cut the panels out of it")
    if output.parts:
        raise output.error("parts", "an array is one picture; give each an output of its own")
    depth = 16 if output.depth in (10, 12) else output.depth
    return output.bare().as_still(path=_NO_FILE, compression=None, depth=depth)


def _called(name: str, kind: str, names: list[str], renders: list[Render]) -> list[Render]:
    found = [render for render, own in zip(renders, names, strict=True) if own == name]
    if not found:
        message = f"no {kind} is called {name}: {suggestion(str(name), names)}"
        raise JobError(Problem(message, Where(kind)))
    return found
