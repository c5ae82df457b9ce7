"""The keys of a job file that hold its other tables. `Job` reads each in its own way."""

from typing import Any

from ..language.paths import Pattern
from ..language.values import Table
from .layer import Layer
from .op_list import Ops
from .output import Output
from .schema import Viewport


class TopLevel(Table, frozen=True):
    """The keys that stand beside those of `Settings`."""

    viewport: Viewport | tuple[Viewport, ...] = ()
    """The [canvases](job-format.md#viewport). Each output is written for each."""
    layer: Layer | tuple[Layer, ...] = ()
    """The [layers](job-format.md#layer), from the bottom up."""
    output: Output | tuple[Output, ...] = ()
    """The [files to write](job-format.md#output)."""
    picture: dict[str, Layer] = {}
    """Layers that are not drawn, but [used by name](compositing.md#names)."""
    vars: dict[str, Any] = {}
    """Defaults for [variables](job-format.md#variables)."""
    presets: dict[str, Ops] = {}
    """Named lists of ops. A bare string in `ops` names one of these, or a built-in one."""
    include: tuple[Pattern, ...] | Pattern = ()
    """Job files that are [merged in first](job-format.md#includes)."""
