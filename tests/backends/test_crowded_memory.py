"""Kernels load wherever the system puts their code and constants."""

import subprocess
import sys

import pytest

# It runs in a process of its own, since LLVM answers a relocation that does not fit with an abort.
SCRIPT = """
import ctypes, mmap
from tensor_render.backends.cpu.jit import jit

GB, HOLE = 1 << 30, 8 << 10
KERNEL = '''
@table = private constant [4 x float] [float 1.5, float 2.5, float 3.5, float 4.5]
define float @kernel(i64 %index) {
  %place = getelementptr float, ptr @table, i64 %index
  %entry = load float, ptr %place
  %scaled = fmul float %entry, 0.375
  ret float %scaled
}'''
code = jit().compile(KERNEL)
jit().load(code)

libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_size_t
libc.mmap.argtypes = [ctypes.c_size_t] * 2 + [ctypes.c_int] * 3 + [ctypes.c_long]
libc.munmap.argtypes = [ctypes.c_size_t] * 2

def reserve(size):
    return libc.mmap(0, size, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)

# The system hands out the highest free addresses first.
start = reserve(64 * GB)
for size in (1 << power for power in range(30, 11, -1)):
    while (address := reserve(size)) > start:
        pass
    libc.munmap(address, size)
# One page of the first hole is taken, so that a kernel's two pages straddle two holes.
libc.munmap(start + 62 * GB, HOLE // 2)
for place in range(0, 60 * GB, 4 * GB):
    libc.munmap(start + place, HOLE)

engines = [jit().load(code) for _ in range(8)]
signature = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_int64)
print({signature(engine.get_function_address("kernel"))(2) for engine in engines})
"""


@pytest.mark.skipif(sys.platform != "linux", reason="lays out a Linux address space")
def test_code_and_constants_may_lie_gigabytes_apart():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == str({3.5 * 0.375})
