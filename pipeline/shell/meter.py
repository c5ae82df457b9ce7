"""Measures channels on a device."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...shaders.compiler.ir.values import Layout
from ...shaders.compiler.records import record
from ..base.errors import Where
from ..base.region import Region
from ..base.report import Observer, Recorder, Report
from ..color.space import RAW
from ..execute.sinks import Sink
from ..execute.worker import Worker
from ..graph.nodes import Node, Packed, Part
from ..graph.reduction import CELL_PIXELS, Measure, cells
from ..images.header import Header
from ..images.settings import library_threads
from ..job.output import Output
from ..job.schema import RenderDefaults
from ..language.decoder import Decoder
from ..language.source import tagged
from ..picture.inputs import Dependencies
from ..run.budget import detect_limits
from ..run.engine import Order
from ..run.options import Options, resolve
from ..run.shared import Shared
from ..scene.delivery import Delivery, Panel
from ..scene.scene import Built

_LAYOUT = Layout("float32", 4)


@record
class ChannelStatistics:
    """The first three are of the finite values, and None if there are none."""

    min: float | None
    max: float | None
    mean: float | None
    nan: int
    infinite: int


class ChannelSet(NamedTuple):
    """A node, and for each channel that it holds, which of its four components that is."""

    node: Node
    places: dict[int, int]


class _Cells(Sink):
    """Keeps all the cells of each packed part."""

    def __init__(self, window: Region, count: int) -> None:
        self.cells = np.empty((count, window.height, window.width, 4), np.float32)
        self._top = window.y0

    def write(self, band: Region, rows: np.ndarray, part: int) -> None:
        self.cells[part, band.y0 - self._top :][: len(rows)] = rows


class Meter:
    """A device, whose kernels and buffers serve picture after picture."""

    def __init__(self, options: Options) -> None:
        where, self._recorder = Where("stats"), Recorder(Report(), Observer())
        resources = resolve(
            options, Decoder().table(RenderDefaults, tagged({}, where, Path()), where)
        )
        self._engine = Shared(self._recorder).engine(resources)
        self._limits = detect_limits(self._engine.kernels.device, resources, 0)
        self._worker = Worker(self._engine.kernels, self._recorder, resources.threads)
        self._output = Decoder().table(Output, tagged({"path": "cells.npy"}, where, Path()), where)

    def close(self) -> None:
        self._worker.close()

    def measure(self, sets: Sequence[ChannelSet]) -> dict[int, ChannelStatistics]:
        """The nodes have one window, and are read in one pass over their file."""
        parts = [Part(cells(each.node, measure), _LAYOUT) for each in sets for measure in Measure]
        window = parts[0].node.window
        header = Header("npy", window, window, _LAYOUT, 32, RAW, None, 1.0, None, {}, False)
        panel = Panel(self._output.path.path, header, window)
        delivery = Delivery(self._output, Packed(tuple(parts)), (panel,), (range(len(parts)),))
        built, sink = Built([delivery], Dependencies()), _Cells(window, len(parts))
        order = Order(lambda: built, lambda *_: sink, self._recorder, check_stop=lambda: None)
        with library_threads(self._worker.threads):
            self._engine.render(order, self._worker, self._limits)
        found = sink.cells.reshape(len(sets), len(Measure), -1, 4)
        return {
            channel: _of_cells(own[..., place], each.node.window.area)
            for each, own in zip(sets, found, strict=True)
            for channel, place in each.places.items()
        }


def _of_cells(found: np.ndarray, pixels: int) -> ChannelStatistics:
    """`found` has a row for each measure. Its sums are exact, so their order plays no part."""
    nan, infinite = (int(math.fsum(found[each])) for each in (Measure.NAN, Measure.INFINITE))
    if not (finite := pixels - nan - infinite):
        return ChannelStatistics(None, None, None, nan, infinite)
    low, high = float(found[Measure.MIN].min()), float(found[Measure.MAX].max())
    mean = math.fsum(found[Measure.MEAN]) * CELL_PIXELS / finite
    # Rounding must not take the mean of a flat picture away from its value.
    return ChannelStatistics(low, high, min(max(mean, low), high), nan, infinite)
