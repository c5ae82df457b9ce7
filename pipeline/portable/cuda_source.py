"""Writes one file of CUDA C++ that has the functions of the C interface."""

import textwrap

import numpy as np

from ...backends.cuda.emit import emit
from ...backends.structured import BLOCK_HEIGHT, BLOCK_WIDTH
from ...shaders.compiler.ir.program import Target
from .interface import filled, header
from .look import PortableLook

_NVIDIA = Target(simd=False, native_logs=True)
_INCLUDES = "#include <atomic>\n#include <cstdint>\n#include <cuda_runtime.h>\n"


def cuda_source(look: PortableLook) -> str:
    kernel = look.work.lowered(_NVIDIA)
    driver = filled(
        "driver.cu",
        look,
        word_list=_listed(look.work.words),
        block_width=str(BLOCK_WIDTH),
        block_height=str(BLOCK_HEIGHT),
        block_rows=str(BLOCK_HEIGHT * kernel.rows),
    )
    parts = (
        header(look),
        _INCLUDES,
        "namespace {\n",
        emit(kernel, "tr_kernel"),
        _array("constants", np.frombuffer(kernel.constants, np.uint32)),
        _array("tables", look.work.tables),
        "}  // namespace\n",
        driver,
    )
    return "\n".join(parts)


def _array(name: str, words: np.ndarray) -> str:
    return f"__device__ u32 {name}[] = {{\n{_listed(words) or 0}}};\n"


def _listed(words: np.ndarray) -> str:
    return textwrap.fill(", ".join(map(hex, words.tolist())), 100)
