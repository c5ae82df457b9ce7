"""Checks a job's files for all its frames, before anything is written."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ..base.errors import Problems, Where
from ..fills.image import Image
from ..job.job import Render
from ..language.decoder import keys_of
from ..language.values import Table
from ..language.variables import Pattern
from ..scene.delivery import Delivery


class Agenda(NamedTuple):
    # Those that have files, in order.
    frames: list[int]
    # The files that each frame writes, or would write if its image were not missing.
    targets: dict[int, list[Path]]
    skipped: dict[int, list[Path]]


class Writer(NamedTuple):
    label: str  # of the shot
    where: Where


# By the real path of the file.
Writers = dict[str, Writer]


def _resolver() -> Callable[[Path], str]:
    """As `realpath`, but it looks at each folder once."""
    real_folder = cache(os.path.realpath)

    def real_path(path: Path) -> str:
        folder, name = os.path.split(path)
        real = os.path.join(real_folder(folder), name)
        return os.path.realpath(real) if os.path.islink(real) else real

    return real_path


def _inputs(value: Any) -> Iterator[tuple[Table, str, Pattern]]:
    if isinstance(value, Table):
        for key in keys_of(type(value)):
            item = getattr(value, key)
            yield from [(value, key, item)] if isinstance(item, Pattern) else _inputs(item)
    elif isinstance(value, tuple):
        for item in value:
            yield from _inputs(item)


def check_inputs(renders: Sequence[Render], frames: Sequence[int]) -> tuple[set[str], set[int]]:
    """The real paths of the inputs, and the frames to skip because an image is missing."""
    problems, paths, skipped, real_path = Problems(), set(), set(), _resolver()
    for render in renders:
        wanted = (
            [f for f in frames if f in render.output.frames] if render.output.frames else frames
        )
        for table, key, pattern in _inputs((render.layers, render.output.ops)):
            files = {
                frame: pattern.at(frame)
                for frame in (wanted if pattern.uses("frame") else wanted[:1])
            }
            paths |= set(map(real_path, files.values()))
            absent = [frame for frame, path in files.items() if not path.exists()]
            if not absent:
                continue
            if not pattern.uses("frame"):
                problems.add(f"{files[absent[0]]} does not exist", table.where.child(key))
            elif isinstance(table, Image) and table.missing != "error":
                with problems.gathering():
                    table.stand_in(min(absent))
                skipped |= set(absent if table.missing == "skip" else ())
            else:
                import fileseq

                remedy = '; set missing to "hold", "black" or "skip"' * isinstance(table, Image)
                which = f"frame{'s' * (len(absent) > 1)} {fileseq.FrameSet(absent)}"
                problems.add(
                    f"{pattern} has no {which} ({files[absent[0]]}){remedy}", table.where.child(key)
                )
    problems.raise_any()
    return paths, skipped


def check_outputs(
    deliveries: Sequence[Delivery],
    frames: Sequence[int],
    inputs: set[str],
    skip: set[int],
    others: Writers | None,
    label: str,
) -> Agenda:
    """`others` is None if nothing goes to a file. Else it gains these files, if they are sound."""
    agenda, problems = Agenda([], {}, {}), Problems()
    writers: Writers = {}
    real_path = _resolver()
    for delivery in deliveries:
        output = delivery.output
        with problems.gathering():
            for frame, panel in ((f, p) for f in frames for p in delivery.panels):
                if output.frames and frame not in output.frames:
                    continue
                path = output.path.at(frame, col=panel.col, row=panel.row)
                (agenda.skipped if frame in skip else agenda.targets).setdefault(frame, []).append(
                    path
                )
                if others is None:
                    continue
                if (real := real_path(path)) in inputs:
                    raise output.error("path", f"{path} is one of the job's inputs")
                if os.path.exists(real) and not os.path.isfile(real):
                    raise output.error("path", f"{path} exists and is not a file")
                if real in writers:
                    message = _collision(path, delivery, writers[real].where, len(frames))
                    raise output.error("path", message)
                if real in others:
                    remedy = "; put the variable in the path" * ("=" in label)
                    message = f"{path} is also written by {others[real].label}{remedy}"
                    raise output.error("path", message)
                writers[real] = Writer(label, output.where)
    problems.raise_any()
    if others is not None:
        others |= writers
    return agenda._replace(frames=[f for f in frames if f in agenda.targets or f in agenda.skipped])


def _collision(path: Path, delivery: Delivery, other: Where, frame_count: int) -> str:
    output = delivery.output
    if other != output.where:
        return f"{path} is also written by {other.key}"
    if (len(output.frames) or frame_count) > 1 and not output.path.uses("frame"):
        return f"{path} would be written more than once; put {{frame:04}} in the path"
    return f"{path} would be written more than once; put {{viewport}} in the path, and name each"
