"""Cuts rows into blocks of one height, however they arrive."""

import numpy as np


class Blocks:
    def __init__(self, height: int) -> None:
        self._height = height
        self._held: list[np.ndarray] = []

    def cut(self, rows: np.ndarray) -> list[np.ndarray]:
        """The blocks that are now whole, as (rows, bytes). They may be views of `rows`."""
        lines = as_lines(rows)
        blocks, room = [], self._height - sum(map(len, self._held))
        if self._held and len(lines) >= room:
            blocks, lines, self._held = (
                [np.concatenate([*self._held, lines[:room]])],
                lines[room:],
                [],
            )
        whole = 0 if self._held else len(lines) - len(lines) % self._height
        blocks += (lines[i : i + self._height] for i in range(0, whole, self._height))
        if whole < len(lines):
            self._held.append(lines[whole:].copy())
        return blocks

    def rest(self) -> list[np.ndarray]:
        held, self._held = self._held, []
        return [np.concatenate(held)] if held else []


def as_lines(rows: np.ndarray) -> np.ndarray:
    """Each line is contiguous, though there may be gaps between them."""
    rows = rows if rows[0].flags.c_contiguous else np.ascontiguousarray(rows)
    return rows.reshape(len(rows), -1).view(np.uint8)
