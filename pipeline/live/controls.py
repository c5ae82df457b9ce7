"""Fills with states, as controls that a real pointer and keyboard drive."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from ..fills.base import Fill
from ..fills.diffusion import Diffusion
from ..fills.solid import Solid
from ..job.contents import SCALARS, tables_in
from ..job.job import Render
from ..language.clock import Clock
from ..language.values import Color, Table

_DRIVEN = ("hover", "press", "focus")
# In frames: later than any that a job can have.
_NEVER = 1e12


class Gesture(msgspec.Struct, frozen=True, array_like=True):
    """The user has put a control into a state. With None, they have let it go."""

    state: str | None
    frames_ago: Annotated[int, msgspec.Meta(ge=0, le=1 << 30)]


# For each control's key, oldest first.
Gestures = Mapping[str, Sequence[Gesture]]


class ControlArea(NamedTuple):
    """A rectangle of a picture, in its pixels."""

    x: int
    y: int
    width: int
    height: int


def key_of(fill: Fill) -> str:
    return f"{fill.where.file}: {fill.where.key}"


def driven_states(fill: Diffusion) -> list[str]:
    return [name for name in _DRIVEN if name in (fill.states or ())]


def controls_in(render: Render) -> list[Diffusion]:
    tables = tables_in([*render.shown, *render.output.ops])
    found = {key_of(t): t for t in tables if isinstance(t, Diffusion) and driven_states(t)}
    return list(found.values())


def driven(render: Render, moves: Gestures, frame: int, clock: Clock) -> Render:
    """The moves become events that lead up to this frame, so the fill blends as in any job."""

    def with_moves(fill: Diffusion) -> Fill:
        own = [(clock.frame_at(time), state) for time, state in fill.events]
        at_rest = next((state for time, state in reversed(own) if time <= frame), fill.state)
        made = [
            (frame - move.frames_ago, move.state if move.state in driven_states(fill) else at_rest)
            for move in sorted(moves.get(key_of(fill), ()), key=lambda move: -move.frames_ago)
        ]
        if not made:
            return fill
        # Its own events are still visited, so that a batch keeps its states.
        later = [(_NEVER, state) for _, state in own]
        return msgspec.structs.replace(fill, events=((-_NEVER, at_rest), *made, *later))

    return _recast(render, with_moves) if moves else render


def painted(render: Render, white: str | None) -> Render:
    """With black for each diffusion fill, but white for the one of that key."""

    def solid(fill: Diffusion) -> Fill:
        return Solid(Color.parse("#fff" if key_of(fill) == white else "#000"), where=fill.where)

    return _recast(render, solid)


def box_of_change(black: np.ndarray, white: np.ndarray) -> ControlArea | None:
    """Round the pixels that follow a fill, leaving out the faint ones of a glow or a blur."""
    change = (np.maximum(black, white) - np.minimum(black, white))[..., :3].max(axis=2)
    change = change * white[..., 3].astype(np.uint16)
    if not change.any():
        return None
    is_strong = change > change.max() // 2
    xs, ys = np.flatnonzero(is_strong.any(axis=0)), np.flatnonzero(is_strong.any(axis=1))
    return ControlArea(int(xs[0]), int(ys[0]), int(xs[-1] - xs[0] + 1), int(ys[-1] - ys[0] + 1))


def _recast(render: Render, change: Callable[[Diffusion], Fill]) -> Render:
    """What was one object stays one, so that a named picture is still built once."""
    done: dict[int, Any] = {}

    def visit(value: Any) -> Any:
        if type(value) in SCALARS:
            return value
        if id(value) not in done:
            done[id(value)] = rebuilt(value)
        return done[id(value)]

    def changes(values: Mapping[Any, Any]) -> dict[Any, Any]:
        return {key: new for key, old in values.items() if (new := visit(old)) is not old}

    def rebuilt(value: Any) -> Any:
        if isinstance(value, Diffusion):
            return change(value)
        if isinstance(value, Table) and (new := changes(msgspec.structs.asdict(value))):
            return msgspec.structs.replace(value, **new)
        if isinstance(value, dict) and (new := changes(value)):
            return value | new
        if isinstance(value, tuple) and (new := changes(dict(enumerate(value)))):
            return tuple.__new__(type(value), [new.get(i, item) for i, item in enumerate(value)])
        return value

    return render._replace(layers=visit(render.layers), output=visit(render.output))
