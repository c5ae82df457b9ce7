"""The pictures that a job can show, and the stills that stand in for their files."""

import glob
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..color.space import RAW, SRGB
from ..images.header import Header
from ..job.job import Render
from ..job.output import ChannelList, Output
from ..language.paths import Pattern
from ..run.checked import CheckedShot

# The name of the stills, by which a notice about one of them is told from those about the job.
STAND_IN = "<preview>"
_FLOATS = {"float16": "half", "float32": "float"}


class OutputView(NamedTuple):
    """One output, or one of its parts, for one viewport of one shot."""

    shot: CheckedShot
    render: Render
    part: str
    # That of the real file, in the first frame.
    header: Header
    frames: Sequence[int]

    @property
    def label(self) -> str:
        """The output's name, or else its path as the job has it."""
        output = self.render.output
        name = output.name or output.path.written or str(output.path)
        return f"{name}: {self.part}" if self.part else str(name)

    @property
    def channels(self) -> list[str]:
        """Those that are shown: colour and alpha if the file has them, or else its first four."""
        names = [name for name, _ in self.header.channels]
        if names[:3] == list("RGB") and names[3:4] != ["A"]:
            return names[:3]
        return names[:4]

    @property
    def is_float(self) -> bool:
        return self.header.layout.element in _FLOATS

    @property
    def is_shown_as_stored(self) -> bool:
        """Whether the file holds just what a screen takes, so that one still serves for both."""
        is_straight = self.header.straight or "A" not in self.channels
        is_bytes = self.header.bits == 8 and not self.is_float
        return is_bytes and is_straight and not self._is_converted

    @property
    def _is_converted(self) -> bool:
        space = self.header.space
        return space != RAW and space.standard != SRGB.standard

    def own_output(self, render: Render) -> Output | None:
        """Its table in the frame of that render, or None if the render is another view's."""
        own = self.render.output_index, self.render.viewport_index
        if (render.output_index, render.viewport_index) != own:
            return None
        output = render.output
        return output.for_part(output.parts[self.part]) if output.parts else output

    def as_stored(self, output: Output) -> Output:
        """A still of the file's numbers. For a movie they are RGB, before it is encoded."""
        header = self.header
        if self.is_float:
            is_half = all(element == "float16" for _, element in header.channels[:4])
            return self._still(output, "npy", depth="half" if is_half else "float")
        if header.extension == "npy" or (header.bits in (10, 12) and len(self.channels) == 3):
            extension = "npy" if header.extension == "npy" else "dpx"
            return self._still(output, extension, depth=header.bits)
        return self._still(output, "png", depth=8 if header.bits == 8 else 16)

    def as_shown(self, output: Output) -> Output:
        """A still for an sRGB screen, with straight alpha. Raw values stay as they are."""
        if self.is_shown_as_stored:
            return self.as_stored(output)
        changes: dict[str, object] = {"space": "srgb" if self._is_converted else output.space}
        if "A" in self.channels and output.alpha != "data":
            changes["alpha"] = "straight"
        return self._still(output, "png", depth=8, **changes)

    def _still(self, output: Output, extension: str, **changes: object) -> Output:
        has_alpha = "A" in self.channels
        channels: object = "rgba" if has_alpha else "rgb"
        if not isinstance(output.channels, str):
            channels = ChannelList(tuple(map(glob.escape, self.channels)), output.channels.where)
        alpha = "straight" if self.header.straight else "premultiplied"
        keys = {
            "path": Pattern((f"{STAND_IN}.{extension}",), 0, output.path.clock),
            "channels": channels,
            "alpha": (output.alpha or alpha) if has_alpha else None,
            "split": None,
            "compression": None,
            "layout": "nhwc",
        }
        return output.bare().as_still(**keys | changes)

    def as_rgba(self, shown: np.ndarray) -> np.ndarray:
        """One channel is grey. A fourth that is data hides nothing."""
        names = self.channels
        has_alpha = len(names) > 1 and names[-1] == "A" and self.render.output.alpha != "data"
        if has_alpha and len(names) == 4:
            return shown
        count = min(3, len(names) - has_alpha)
        rgba = np.zeros((*shown.shape[:2], 4), np.uint8)
        for place in range(3 if count == 1 else count):
            rgba[..., place] = shown[..., min(place, count - 1)]
        rgba[..., 3] = shown[..., -1] if has_alpha else 255
        return rgba


def views_of(shot: CheckedShot) -> Iterator[OutputView]:
    """Those that have any frame."""
    renders = [render for render in shot.job.renders(shot.first_frame) if render.wanted]
    for render, delivery in zip(renders, shot.first_deliveries, strict=True):
        output, header, frames = render.output, delivery.panels[0].header, shot.agenda.frames
        frames = list(output.frames.among(frames)) if output.frames else frames
        parts = {each.part: each for each in header.all_parts} if output.parts else {"": header}
        for part in (output.parts or parts) if frames else ():
            yield OutputView(shot, render, part, parts[part], frames)


def runs_of(frames: Sequence[int]) -> list[tuple[int, int]]:
    """The first frame and the length of each stretch that counts up by one."""
    if isinstance(frames, range) and frames.step == 1:
        return [(frames.start, len(frames))]
    groups = itertools.groupby(enumerate(frames), lambda pair: pair[1] - pair[0])
    return [(run[0][1], len(run)) for run in (list(pairs) for _, pairs in groups)]
