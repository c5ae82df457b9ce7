"""Times each of a frame's CPU kernels in several shapes, and keeps the fastest in the store."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from ...backends.cpu.device import CpuDevice
from ...backends.cpu.shapes import WHOLE_ROW, Shape, candidates, tuning_record, usual_shape
from ...backends.device import Command, DeviceInfo, Queue
from ...backends.kernels import described_code
from ...shaders.compiler.ir.program import Program
from ...shaders.compiler.lower.lower import lower
from ..api import PreparedJob
from .bench import Bench
from .results import Peer, Row, Timing, timed

# A smaller gain than this may be chance, and the usual shape stays.
_LEAST_GAIN = 1.05


def tuned_rows(
    bench: Bench,
    info: DeviceInfo,
    name: str,
    title: str,
    job: PreparedJob,
    frame: int | None = None,
    inputs: Mapping[str, Any] | None = None,
) -> Iterator[Row]:
    """One for each kernel, beside its time in the usual shape."""
    with job.commands(frame, inputs) as (worker, commands):
        kernels = worker.kernels
        assert isinstance(kernels.device, CpuDevice)
        handles = list(dict.fromkeys(command.kernel for command in commands))
        for number, handle in enumerate(handles, 1):
            label = f"{title}, kernel {number} of {len(handles)}"
            bench.tell(label)
            program = kernels.program_of(handle)
            own = [command for command in commands if command.kernel is handle]
            times = _times(kernels.device, program, own, bench.runs)
            usual, best = next(iter(times)), min(times, key=lambda shape: times[shape].low)
            if times[usual].low < _LEAST_GAIN * times[best].low:
                best = usual
            kernels.keep_tuning(program, tuning_record(best))
            row = Row.on(info, name, f"{label}: {_described(best)}", "kernel", times[best])
            row.beside(Peer(name="untuned", seconds=times[usual], note=_described(usual)), True)
            yield row


def _times(
    device: CpuDevice, program: Program, commands: Sequence[Command], runs: int
) -> dict[Shape, Timing]:
    """On one thread. The usual shape comes first."""
    kernel = lower(program, device.target)
    usual = usual_shape(kernel, device.register_lanes)
    shapes = list(dict.fromkeys([usual, *candidates(device.register_lanes)]))
    handles = {}
    for lanes in {shape.lanes for shape in shapes}:
        code = device.compile_shaped(kernel, Shape(lanes, 0, 0))
        handles[lanes] = device.load(described_code(device, kernel, code))
    with closing(device.queue(1)) as queue:
        recordings = {
            lanes: queue.record([command._replace(kernel=handle) for command in commands])
            for lanes, handle in handles.items()
        }
        works = [partial(_run, queue, handles[s.lanes], recordings[s.lanes], s) for s in shapes]
        return dict(zip(shapes, timed(works, runs), strict=True))


def _run(queue: Queue, handle: Any, recording: object, shape: Shape) -> None:
    handle.set_block_size(shape.block_width, shape.block_height)
    queue.replay(recording)
    queue.finish()


def _described(shape: Shape) -> str:
    lanes, width, height = shape
    return f"{lanes} lanes, {'whole rows' if width == WHOLE_ROW else f'{width}x{height} blocks'}"
