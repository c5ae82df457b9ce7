"""Turns CuPy's errors into ours."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import DeviceError, OutOfMemory

_OUT_OF_MEMORY = 2  # in both the runtime's and the driver's numbering


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        import cupy

        kinds = cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError
        if not isinstance(error, kinds):
            raise
        kind = OutOfMemory if error.status == _OUT_OF_MEMORY else DeviceError
        raise kind(f"CUDA failed: {error}") from None
