"""Cuts rows into runs of whole blocks, however they arrive."""

import numpy as np

# Less is not worth handing to another thread, and more would not stay in the cache.
_LEAST_BYTES, _MOST_BYTES = 1 << 18, 1 << 22


def blocks_a_task(count: int, block_bytes: int, threads: int) -> int:
    # Several for each thread, so that none is left long with the last.
    even = count if threads == 1 else -(-count // (3 * threads))
    return max(min(even, _MOST_BYTES // block_bytes), -(-_LEAST_BYTES // block_bytes))


class BlockCutter:
    """Holds back the rows of a block of `height` rows until the block is whole."""

    def __init__(self, height: int, threads: int) -> None:
        self._height, self._threads = height, threads
        self._held: list[np.ndarray] = []

    def cut(self, rows: np.ndarray) -> list[np.ndarray]:
        """The blocks that are now whole, in runs of (rows, bytes). They may be views of `rows`."""
        lines, height, runs = as_lines(rows), self._height, []
        if self._held and len(lines) >= (room := height - sum(map(len, self._held))):
            runs.append(np.concatenate([*self._held, lines[:room]]))
            lines, self._held = lines[room:], []
        count = 0 if self._held else len(lines) // height
        whole, rest = lines[: count * height], lines[count * height :]
        step = height * blocks_a_task(count, height * lines.shape[1], self._threads)
        if len(rest):
            self._held.append(rest.copy())
        return runs + [whole[i : i + step] for i in range(0, len(whole), step)]

    def rest(self) -> list[np.ndarray]:
        held, self._held = self._held, []
        return [np.concatenate(held)] if held else []


def as_lines(rows: np.ndarray) -> np.ndarray:
    """Each line is contiguous, though there may be gaps between them."""
    rows = rows if rows[0].flags.c_contiguous else np.ascontiguousarray(rows)
    return rows.reshape(len(rows), -1).view(np.uint8)
