"""Cuts time into rounds, each of which ends when a file that it has looked at changes."""

import threading
import time
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..base.watchlist import Watchlist

SECONDS_BETWEEN_LOOKS = 0.02
# With very many files, it looks less often, and takes at most this share of one processor.
_BUSY_SHARE = 0.1
# A file that never stops changing is read after this many looks.
_MOST_SETTLING_LOOKS = 25


@dataclass
class Round:
    """The time in which a job's files stay as they are."""

    number: int
    # The files whose change ended the round before.
    changed: list[Path]
    watchlist: Watchlist
    # Work that is under way takes this as its `cancel`.
    over: threading.Event = field(default_factory=threading.Event)


def rounds(files: Iterable[Path]) -> Generator[Round, None, None]:
    """The first comes at once, and each other one when the last is over. They never end.

    A path stays watched once it is noted, so a round that fails early misses no later change.
    """
    watchlist = Watchlist()
    for path in files:
        watchlist.note(path)
    current = Round(0, [], watchlist)
    while True:
        following = Round(current.number + 1, [], watchlist)
        watcher = threading.Thread(
            target=_watch, args=(current, following.changed), name="watcher", daemon=True
        )
        watcher.start()
        try:
            yield current
            # Python sees a signal only when the main thread wakes.
            while watcher.is_alive():
                watcher.join(0.1)
        finally:
            current.over.set()
        current = following


def _watch(current: Round, changed: list[Path]) -> None:
    """Ends the round at the first change, and returns once the files have come to rest."""
    pause, found = SECONDS_BETWEEN_LOOKS, list[Path]()
    while not found and not current.over.wait(pause):
        start = time.thread_time()
        found = current.watchlist.look()
        pause = max(SECONDS_BETWEEN_LOOKS, (time.thread_time() - start) / _BUSY_SHARE)
    current.over.set()
    # An editor may save in several steps, or several files.
    for _ in range(_MOST_SETTLING_LOOKS):
        if not found:
            break
        changed += [path for path in dict.fromkeys(found) if path not in changed]
        time.sleep(SECONDS_BETWEEN_LOOKS)
        found = current.watchlist.look()
