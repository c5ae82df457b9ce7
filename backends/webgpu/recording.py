"""Launches with their parameters and bindings on the device, so that many are one submission."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..device import Buffer, Command, Recording
from ..structured import BLOCK_WIDTH

# WebGPU promises that a uniform binding may start at any multiple of 256 bytes.
_ALIGNMENT_WORDS = 64


class Pipeline(NamedTuple):
    """A kernel that is loaded on the adapter."""

    pipeline: Any
    layout: Any
    constants: Any
    block_rows: int


class _Dispatch(NamedTuple):
    """A command as a compute pass takes it."""

    pipeline: Any
    group: Any
    blocks: tuple[int, int]


def _slot_words(command: Command) -> int:
    return -(-len(command.words) // _ALIGNMENT_WORDS) * _ALIGNMENT_WORDS


class WgpuRecording(Recording):
    """WebGPU cannot submit anything twice, so this keeps all but the encoding."""

    def __init__(self, gpu: Any, commands: Sequence[Command], status: Buffer) -> None:
        self._gpu, self._status = gpu, status
        *self._starts, count = itertools.accumulate(map(_slot_words, commands), initial=0)
        self._words = np.zeros(count, np.uint32)
        self._params = gpu.create_buffer(size=self._words.nbytes, usage="UNIFORM|COPY_DST")
        self._groups: dict[tuple[Any, ...], Any] = {}
        self._dispatches: dict[int, _Dispatch] = {}
        for index, command in enumerate(commands):
            self.replace(index, command)

    def replace(self, index: int, command: Command) -> None:
        kernel, words, _ = command
        self._words[self._starts[index] :][: len(words)] = words
        self._is_uploaded = False
        width, height = words[:2].tolist()
        blocks = -(-width // BLOCK_WIDTH), -(-height // kernel.block_rows)
        self._dispatches[index] = _Dispatch(kernel.pipeline, self._group(command), blocks)

    def _group(self, command: Command) -> Any:
        bound = (command.kernel.constants, *command.buffers, self._status)
        if bound not in self._groups:
            # A group keeps its buffers from being freed. A command alternates between two at most.
            if len(self._groups) >= 2 * len(self._starts):
                self._groups.clear()
            resources = [{"buffer": buffer} for buffer in bound]
            resources.append({"buffer": self._params, "size": 4 * _slot_words(command)})
            entries = [{"binding": i, "resource": r} for i, r in enumerate(resources)]
            layout = command.kernel.layout
            self._groups[bound] = self._gpu.create_bind_group(layout=layout, entries=entries)
        return self._groups[bound]

    def submit(self) -> None:
        if not self._is_uploaded:
            self._gpu.queue.write_buffer(self._params, 0, self._words)
            self._is_uploaded = True
        encoder = self._gpu.create_command_encoder()
        work, current = encoder.begin_compute_pass(), None
        for index, (pipeline, group, blocks) in self._dispatches.items():
            if all(blocks):
                if pipeline is not current:
                    work.set_pipeline(current := pipeline)
                work.set_bind_group(0, group, [4 * self._starts[index]])
                work.dispatch_workgroups(*blocks)
        work.end()
        self._gpu.queue.submit([encoder.finish()])
