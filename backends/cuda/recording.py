"""Launches as a CUDA graph, so that many cost a single call.

Parameters stay in the launch itself, where kernels read them fastest. A command that changes
updates its own node.
"""

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..device import Command, Recording
from ..structured import BLOCK_HEIGHT, BLOCK_WIDTH
from . import driver
from .memory import Memory
from .module import Module

# With fewer launches, a graph saves less than updating it costs.
_SMALLEST_GRAPH = 4


class CudaKernel(NamedTuple):
    """A kernel that is loaded on the card."""

    module: Module
    function: int
    constants: Memory
    may_fault: bool
    block_rows: int


class _NodeParams(ctypes.Structure):
    """The driver's CUDA_KERNEL_NODE_PARAMS, in its first version."""

    _fields_ = [
        ("function", ctypes.c_void_p),
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_uint),
        ("arguments", ctypes.c_void_p),
        ("extra", ctypes.c_void_p),
    ]


class _Launch:
    """A command as the driver takes it."""

    def __init__(self, command: Command, status: int) -> None:
        self.kernel, self._words, buffers = command
        width, height = self._words[:2].tolist()
        addresses = [status, self.kernel.constants.ptr, *[buffer.ptr for buffer in buffers]]
        # The addresses, and then a pointer to each argument: the words, and each address.
        count = len(addresses)
        self._memory = np.empty(2 * count + 1, np.uint64)
        start = self._memory.ctypes.data
        pointers = self._words.ctypes.data, *range(start, start + 8 * count, 8)
        self._memory[:] = [*addresses, *pointers]
        # A grid cannot be empty, but threads beyond the width and the height do nothing.
        self._grid = (
            max(1, -(-width // BLOCK_WIDTH)),
            max(1, -(-height // self.kernel.block_rows)),
            1,
        )
        self._arguments = start + 8 * count

    def node_params(self) -> Any:
        block = BLOCK_WIDTH, BLOCK_HEIGHT, 1
        params = _NodeParams(self.kernel.function, self._grid, block, 0, self._arguments, None)
        return ctypes.byref(params)

    def start(self, stream: int) -> None:
        function, shape = self.kernel.function, (*self._grid, BLOCK_WIDTH, BLOCK_HEIGHT, 1)
        driver.enqueue("cuLaunchKernel", function, *shape, 0, stream, self._arguments, None)


class CudaRecording(Recording):
    """Launches one by one the first time, and becomes a graph if it is replayed."""

    def __init__(self, commands: Sequence[Command], status: int) -> None:
        """`status` is the address at which kernels leave a fault's code."""
        self._status = status
        self._launches = [_Launch(command, status) for command in commands]
        self.may_fault = any(command.kernel.may_fault for command in commands)
        self._has_run = False
        self._nodes: list[int] = []
        self._executable = 0

    def replace(self, index: int, command: Command) -> None:
        self._launches[index] = launch = _Launch(command, self._status)
        if self._executable:
            node = self._nodes[index]
            driver.enqueue(
                "cuGraphExecKernelNodeSetParams", self._executable, node, launch.node_params()
            )

    def start(self, stream: int) -> None:
        if self._has_run and not self._executable and len(self._launches) >= _SMALLEST_GRAPH:
            self._make_graph()
        self._has_run = True
        if self._executable:
            driver.enqueue("cuGraphLaunch", self._executable, stream)
        else:
            for launch in self._launches:
                launch.start(stream)

    def _make_graph(self) -> None:
        graph, nodes = driver.made_by("cuGraphCreate", 0), list[int]()
        driver.release_with(self, "cuGraphDestroy", graph)
        for launch in self._launches:
            # Each follows the one before.
            before = ctypes.byref(ctypes.c_void_p(nodes[-1])) if nodes else None
            count, params = 1 if nodes else 0, launch.node_params()
            nodes.append(driver.made_by("cuGraphAddKernelNode", graph, before, count, params))
        executable = driver.made_by("cuGraphInstantiateWithFlags", graph, 0)
        driver.release_with(self, "cuGraphExecDestroy", executable)
        self._nodes, self._executable = nodes, executable
