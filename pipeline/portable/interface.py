"""The C interface that the object file and the CUDA source share."""

from importlib import resources
from string import Template

from .look import PortableLook

MAX_CONTEXTS = 16384
# Kernels index pixels with 32-bit integers.
MAX_PIXELS = 1 << 30


def header(look: PortableLook) -> str:
    return f"{look.comment()}\n{filled('interface.h', look)}"


def filled(name: str, look: PortableLook, **more: str) -> str:
    """One of this folder's templates."""
    only_width, only_height = look.size or (0, 0)
    return Template(resources.files(__package__).joinpath(name).read_text("utf-8")).substitute(
        contexts=MAX_CONTEXTS,
        max_pixels=MAX_PIXELS,
        only_width=only_width,
        only_height=only_height,
        words=len(look.work.words),
        **more,
    )
