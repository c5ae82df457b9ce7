"""Draws progress on a terminal."""

from rich import progress

from ..pipeline.base.escapes import escaped
from .display import console


class Bars:
    """A bar for the frames, and one for the steps of any long work within a frame."""

    def __init__(self, done: float, total: int) -> None:
        self._shown = progress.Progress(
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.TimeRemainingColumn(),
            console=console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._frames = self._shown.add_task("frames", total=total)
        self._steps = self._shown.add_task("", total=None, visible=False)
        self._shown.update(self._frames, completed=done)
        self._shown.start()

    def advanced(self, frames: float) -> None:
        self._shown.advance(self._frames, frames)

    def stepped(self, label: str, done: int, total: int) -> None:
        if not done:
            self._shown.reset(self._steps)
        self._shown.update(
            self._steps,
            total=total,
            completed=done,
            description=escaped(label),
            visible=done < total,
        )

    def close(self) -> None:
        self._shown.stop()
