"""Launches laid out for one native loop, which any number of threads go through together.

Each thread claims rows of a launch until none are left, then waits for those that others have
claimed. So nobody waits for a thread that the system is slow to wake, or for Python's lock.

A filter reads the rows round each claim again, so the first claims are large: one for each thread.
The rows that they leave go in small claims, which even out the threads' times.
"""

import ctypes
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np

from ..device import Command, Recording

# It is compiled with each kernel, since a module of its own would take as long to load as one.
# `%progress` has a tally for the replay, whose first word is the fault, then one for each command.
LOOP = """
define void @replay(ptr %rows, ptr %progress, ptr %give_way, i64 %start, i64 %count) nounwind {
entry:
  br label %command
command:
  %index = phi i64 [%start, %entry], [%following, %done]
  %following = add i64 %index, 1
  %claimed = getelementptr [16 x i32], ptr %progress, i64 %following
  %finished = getelementptr i32, ptr %claimed, i32 1
  %sizes_at = getelementptr i32, ptr %claimed, i32 2
  %sizes = load [4 x i32], ptr %sizes_at
  %height = extractvalue [4 x i32] %sizes, 0
  %large = extractvalue [4 x i32] %sizes, 1
  %large_end = extractvalue [4 x i32] %sizes, 2
  %small = extractvalue [4 x i32] %sizes, 3
  br label %look
look:
  %first = load atomic i32, ptr %claimed monotonic, align 4
  %left = sub i32 %height, %first
  %has_rows = icmp ne i32 %left, 0
  br i1 %has_rows, label %claim, label %wait
claim:
  %is_early = icmp ult i32 %first, %large_end
  %wanted = select i1 %is_early, i32 %large, i32 %small
  %is_last = icmp ult i32 %left, %wanted
  %taken = select i1 %is_last, i32 %left, i32 %wanted
  %end = add i32 %first, %taken
  %exchange = cmpxchg ptr %claimed, i32 %first, i32 %end monotonic monotonic
  %is_mine = extractvalue {i32, i1} %exchange, 1
  br i1 %is_mine, label %check, label %look
check:
  %earlier = load atomic i32, ptr %progress monotonic, align 4
  %was_sound = icmp eq i32 %earlier, 0
  br i1 %was_sound, label %launch, label %finish
launch:
  %row = getelementptr [3 x ptr], ptr %rows, i64 %index
  %entries = load [3 x ptr], ptr %row
  %kernel = extractvalue [3 x ptr] %entries, 0
  %params = extractvalue [3 x ptr] %entries, 1
  %buffers = extractvalue [3 x ptr] %entries, 2
  %fault = call i32 %kernel(ptr %params, ptr %buffers, i32 %first, i32 %end)
  %is_sound = icmp eq i32 %fault, 0
  br i1 %is_sound, label %finish, label %report
report:
  store atomic i32 %fault, ptr %progress monotonic, align 4
  br label %finish
finish:
  %before = atomicrmw add ptr %finished, i32 %taken acq_rel
  br label %look
wait:
  %now = load atomic i32, ptr %finished acquire, align 4
  %is_done = icmp eq i32 %now, %height
  br i1 %is_done, label %done, label %idle
idle:
  call void %give_way()
  br label %wait
done:
  %has_more = icmp ult i64 %following, %count
  br i1 %has_more, label %command, label %leave
leave:
  ret void
}
"""
# A tally has a line of the cache to itself. Its words count rows: those that are claimed, those
# that are finished, all of the launch's, a large claim's, all the large claims', and a small one's.
_TALLY_WORDS, _SIZES = 16, slice(2, 6)
# The large claims leave one row in this many.
_SPARED = 16
_POINTER = ctypes.c_void_p
_LOOP = ctypes.CFUNCTYPE(None, _POINTER, _POINTER, _POINTER, ctypes.c_int64, ctypes.c_int64)
if sys.platform == "win32":
    _GIVE_WAY = ctypes.cast(ctypes.WinDLL("kernel32").SwitchToThread, _POINTER)
else:
    _GIVE_WAY = ctypes.cast(ctypes.CDLL(None).sched_yield, _POINTER)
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
        self.loop = _LOOP(engine.get_function_address("replay"))

    def set_block_size(self, width: int, height: int) -> None:
        """Not while it runs. The width must be a multiple of its lanes."""
        address = self._engine.get_global_value_address("block_size")
        (ctypes.c_int32 * 2).from_address(address)[:] = [width, height]


class NativeCommand(NamedTuple):
    """A command, and the memory that its row points to."""

    kernel: NativeKernel
    words: np.ndarray
    addresses: np.ndarray


class CpuRecording(Recording):
    """A table with a row for each command: its function, its parameters and its buffers."""

    def __init__(self, commands: Sequence[Command], threads: int) -> None:
        self._threads = threads
        self._rows = np.zeros((len(commands), 3), np.uintp)
        self._tallies = np.zeros((len(commands) + 1, _TALLY_WORDS), np.uint32)
        self.commands: dict[int, NativeCommand] = {}
        # For each command, how many threads it is worth.
        self._shares = [1] * len(commands)
        for index, command in enumerate(commands):
            self.replace(index, command)

    def replace(self, index: int, command: Command) -> None:
        kernel, words, buffers = command
        addresses = np.array([kernel.constants, *[b.ctypes.data for b in buffers]], np.uintp)
        self.commands[index] = NativeCommand(kernel, words, addresses)
        self._rows[index] = kernel.address, words.ctypes.data, addresses.ctypes.data
        width, height = words[:2].tolist()
        height = height if width else 0
        fewest = -(-kernel.pixels_per_task // max(width, 1))
        self._shares[index] = shares = max(1, min(self._threads, height // fewest))
        large = max(fewest, (height - height // _SPARED) // shares) if shares > 1 else height
        self._tallies[index + 1, _SIZES] = height, large, large * shares, fewest

    def replay(self, pool: Executor, pauses: Iterable[int]) -> int:
        """Returns the fault code. Helpers go on working through the pauses."""
        # A helper that starts late finds every row claimed in these, and touches nothing else.
        progress, count, done = self._tallies.copy(), len(self._rows), 0
        # Unlike a bare address, this keeps its array for as long as a helper may start.
        rows, tallies = self._rows.ctypes.data, progress.ctypes.data_as(_POINTER)

        def work(start: int, end: int) -> None:
            if start < end:
                self.commands[0].kernel.loop(rows, tallies, _GIVE_WAY, start, end)

        helpers = []
        try:
            for _ in range(max(self._shares, default=1) - 1):
                helpers.append(pool.submit(work, 0, count))
            for pause in pauses:
                work(done, pause)
                done = pause
        except BaseException:
            # As after a fault, the rows that are left are claimed and not run.
            progress[0, 0] = 1
            raise
        finally:
            # No helper may be at work once this has returned.
            work(done, count)
        for helper in helpers:
            helper.cancel()
        return int(progress[0, 0])
