"""Starts commands that go on until they are stopped, and saves files as editors do."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from ..run.support import wait_until
from ..support import command_line


def save(path, text):
    """By rename."""
    draft = Path(f"{path}.swp")
    draft.write_text(text, "utf-8")
    os.replace(draft, path)


class Running:
    """A command in a folder, and what it has said so far."""

    def __init__(self, process, log):
        self.process, self._log, self._heard = process, log, 0

    def until(self, condition):
        try:
            return wait_until(condition, self.process, pause=0.02)
        except AssertionError:
            raise AssertionError(self._log.read_text("utf-8")) from None

    def says(self, text):
        """Waits for it, after all that was waited for before. Returns the lines up to it."""

        def lines():
            rest = self._log.read_text("utf-8")[self._heard :]
            end = rest.find("\n", rest.find(text)) if text in rest else -1
            return rest[: end + 1]

        said = self.until(lines)
        self._heard += len(said)
        return said


@contextmanager
def running(folder, *args):
    log = folder / "said.log"
    line = command_line(*args, "--backend", "cpu")
    with log.open("wb") as file:
        process = subprocess.Popen(line, cwd=folder, stdout=file, stderr=file)
    try:
        yield Running(process, log)
    finally:
        process.kill()
        process.wait()
