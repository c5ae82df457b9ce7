"""CuPy, which is needed only for a caller's arrays on the card."""

from functools import cache
from importlib import import_module
from typing import Any

from .. import host
from ..errors import Unavailable


@cache
def cupy() -> Any:
    try:
        # It makes a cache folder when it is imported, though nothing here uses that.
        with host.defaults_in_environment(CUPY_CACHE_IN_MEMORY="1"):
            return import_module("cupy")
    except ImportError:
        message = "arrays on the GPU need CuPy; install tensor-render with the extra cuda"
        raise Unavailable(message) from None
