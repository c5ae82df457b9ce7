"""Launches laid out for one native loop, so that many small ones cost a single call."""

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..device import Command, Recording

# It is compiled with each kernel, since a module of its own would take as long to load as one.
LOOP = """
define i32 @replay(ptr %rows, i64 %count) nounwind {
entry:
  br label %command
command:
  %index = phi i64 [0, %entry], [%following, %done]
  %row = getelementptr [3 x ptr], ptr %rows, i64 %index
  %entries = load [3 x ptr], ptr %row
  %kernel = extractvalue [3 x ptr] %entries, 0
  %params = extractvalue [3 x ptr] %entries, 1
  %buffers = extractvalue [3 x ptr] %entries, 2
  %size = load [2 x i32], ptr %params
  %width = extractvalue [2 x i32] %size, 0
  %height = extractvalue [2 x i32] %size, 1
  %has_columns = icmp ne i32 %width, 0
  %has_rows = icmp ne i32 %height, 0
  %has_pixels = and i1 %has_columns, %has_rows
  br i1 %has_pixels, label %launch, label %done
launch:
  %fault = call i32 %kernel(ptr %params, ptr %buffers, i32 0, i32 %height)
  %is_sound = icmp eq i32 %fault, 0
  br i1 %is_sound, label %done, label %leave
done:
  %following = add i64 %index, 1
  %has_more = icmp ult i64 %following, %count
  br i1 %has_more, label %command, label %leave
leave:
  %code = phi i32 [%fault, %launch], [0, %done]
  ret i32 %code
}
"""
_POINTER, _ROW = ctypes.c_void_p, ctypes.c_int32
_KERNEL = ctypes.CFUNCTYPE(ctypes.c_uint32, _POINTER, _POINTER, _ROW, _ROW)
_LOOP = ctypes.CFUNCTYPE(ctypes.c_uint32, _POINTER, ctypes.c_int64)
# Handing rows to another thread costs about as much as a cheap kernel on this many pixels.
_PIXELS_PER_TASK = 16384


class NativeKernel:
    """A kernel's machine code, loaded."""

    def __init__(self, engine: Any, constants: bytes, stores: int) -> None:
        # A gather may read a few words past the last.
        self._engine, self._constants = engine, np.frombuffer(constants + bytes(16), np.uint8)
        self.address: int = engine.get_function_address("kernel")
        self.constants: int = self._constants.ctypes.data
        # A cheap kernel stores up to four planes.
        self.pixels_per_task = _PIXELS_PER_TASK // max(1, stores // 4)
        self.call = _KERNEL(self.address)
        self.loop = _LOOP(engine.get_function_address("replay"))

    def set_block_size(self, width: int, height: int) -> None:
        """Not while it runs. The width must be a multiple of its lanes."""
        address = self._engine.get_global_value_address("block_size")
        (ctypes.c_int32 * 2).from_address(address)[:] = width, height


class NativeCommand(NamedTuple):
    """A command, and the memory that its row points to."""

    kernel: NativeKernel
    words: np.ndarray
    addresses: np.ndarray


class CpuRecording(Recording):
    """A table with a row for each command: its function, its parameters and its buffers."""

    def __init__(self, commands: Sequence[Command], threads: int) -> None:
        self._threads = threads
        self.rows = np.zeros((len(commands), 3), np.uintp)
        self.address: int = self.rows.ctypes.data
        self.commands: dict[int, NativeCommand] = {}
        # Those that are worth sharing among threads.
        self.large: set[int] = set()
        for index, command in enumerate(commands):
            self.replace(index, command)

    def replace(self, index: int, command: Command) -> None:
        kernel, words, buffers = command
        addresses = np.array([kernel.constants, *[b.ctypes.data for b in buffers]], np.uintp)
        self.commands[index] = NativeCommand(kernel, words, addresses)
        self.rows[index] = kernel.address, words.ctypes.data, addresses.ctypes.data
        width, height = words[:2].tolist()
        if self._threads > 1 and width * height >= 2 * kernel.pixels_per_task:
            self.large.add(index)
        else:
            self.large.discard(index)
