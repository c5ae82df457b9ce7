"""A fill's states, and which of them show in a frame."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from ..base.errors import Where
from ..language.decoder import Decoder
from ..language.easing import Ease
from ..language.paths import Pattern
from ..language.values import Range, Table

IDLE = "idle"
Seed = Annotated[int, Range(-(2**63), 2**64 - 1)]
Guidance = Annotated[float, Range(0, 100)]


class State(Table, frozen=True):
    """One of a fill's `states`: what differs from its own keys. A string is only a `prompt`."""

    prompt: str | None = None
    """In the place of the fill's; or `+phrase` and `-phrase`, which add to its prompt and its
    negative."""
    negative: str | None = None
    """In the place of the fill's."""
    embedding: Pattern | None = None
    """A file in the place of `prompt`."""
    negative_embedding: Pattern | None = None
    """A file in the place of `negative`."""
    seed: Seed | None = None
    """In the place of the fill's."""
    guidance: Guidance | None = None
    """In the place of the fill's."""

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "State":
        if isinstance(raw, str):
            return cls(prompt=str(raw), where=where)
        return decoder.table(cls, raw, where)


class Transition(Table, frozen=True):
    """A fill's `transition` table: how it moves from one state to the next."""

    duration: Any = "200ms"
    """A number of frames, or a time with its unit."""
    ease: str = "ease-out"
    """As for [keyframes](job-format.md#keyframes)."""


def edits(text: str) -> tuple[list[str], list[str]] | None:
    """The phrases that "+soft light -blur" adds to the prompt and to the negative.

    None if the text is a whole prompt.
    """
    if not text.lstrip().startswith(("+", "-")):
        return None
    phrases = re.split(r"\s+(?=[+-])", text.strip())
    added, avoided = (
        [words for phrase in phrases if phrase[0] == sign and (words := phrase[1:].strip(" ,"))]
        for sign in "+-"
    )
    return added, avoided


def extended(prompt: str | None, phrases: Sequence[str]) -> str | None:
    return ", ".join(filter(None, (prompt, *phrases))) if phrases else prompt


class StateChange(NamedTuple):
    """A move from whatever came before, `amount` of the way towards a state."""

    state: str
    amount: float


def blend_at(
    frame: float, start: str, events: Sequence[tuple[float, str]], duration: float, ease: Ease
) -> list[StateChange]:
    """The first step has amount 1. An interrupted transition stays in the list where it stopped."""
    changes: list[tuple[float, str]] = []
    for time, state in events:
        if time <= frame and state != (changes[-1][1] if changes else start):
            changes.append((time, state))
    steps = [StateChange(start, 1.0)]
    ends = [*(time for time, _ in changes[1:]), frame]
    for (time, state), end in zip(changes, ends, strict=False):
        # The margin keeps a transition that ends on a frame from stopping a hair short of it.
        amount = 1.0 if end - time >= duration - 1e-9 else ease((end - time) / duration)
        if amount == 1:
            steps = [StateChange(state, 1.0)]
        elif amount:
            steps.append(StateChange(state, amount))
    return steps
