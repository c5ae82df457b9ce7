"""Builds a part of a frame only if the last one built at its place does not hold."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from ..base.memo import Memo
from ..picture.context import Context

Built = TypeVar("Built")


class Recall:
    """A memo, for what is built under one context."""

    def __init__(self, memo: Memo, context: Context) -> None:
        self._memo, self._context, self._within = memo, context, context.canvas.viewport_index
        self._settings = context.settings()

    def __call__(self, place: Hashable, build: Callable[..., Built], *given: Any) -> Built:
        """`build(*given, context)`, which must depend on nothing else."""
        inputs, place, key = self._context.inputs, (self._within, place), (given, self._settings)
        built: Built
        if found := self._memo.find(place, key):
            built, used = found
            if used is None:
                return built
            if inputs.still_give(used):
                inputs.adopt(used)
                return built
        own = inputs.apart()
        built = build(*given, self._context.but(inputs=own))
        if not own.used.is_volatile:
            self._memo.keep(place, key, (built, own.used or None))
        inputs.adopt(own.used)
        return built
