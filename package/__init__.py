"""A batch renderer. The manual's page "From Python" describes these names.

They are imported when first used, so that the command line starts without them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .pipeline.api import (
        Cancelled,
        JobError,
        Observer,
        OutOfMemory,
        PreparedJob,
        Renderer,
        RenderError,
        Report,
        Unavailable,
        check,
        plan,
        render,
    )

__all__ = [
    "Cancelled",
    "JobError",
    "Observer",
    "OutOfMemory",
    "PreparedJob",
    "RenderError",
    "Renderer",
    "Report",
    "Unavailable",
    "check",
    "plan",
    "render",
]

# Hidden from type checkers, which would take any name for one of the package's.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(".pipeline.api", __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
