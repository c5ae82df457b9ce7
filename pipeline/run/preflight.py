"""Checks the files of the frames that a run will render, before anything is written."""

import itertools
import os
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..base.errors import JobError, Problems, Where, located
from ..base.files import Files, why_absent
from ..fills.image import Image
from ..job.contents import patterns_in
from ..job.job import Render
from ..job.output import Output
from ..language.frames import Frames, frames_text
from ..language.values import Table
from ..language.variables import UDIMS, Pattern
from ..scene.delivery import Delivery
from .claims import Claims, RealPaths


class Selection(NamedTuple):
    """The frames of one shot that a run is about."""

    of_job: Frames
    # Those of the job, or of `--frames`.
    chosen: Frames
    # Those of them that have files, and belong to this shard.
    share: Sequence[int]

    def share_of(self, output: Output) -> Sequence[int]:
        return list(output.frames.among(self.share)) if output.frames else self.share

    def first_of(self, output: Output, count: int) -> list[int]:
        frames = output.frames.among(self.chosen) if output.frames else self.chosen
        return list(itertools.islice(frames, count))


def select(of_job: Frames, chosen: Frames, outputs: Sequence[Output], shard: slice) -> Selection:
    if any(output.is_film for output in outputs):
        # The shard that would have had the shot's first frame has all of them.
        shard = slice(0) if shard.start else slice(None)
    if all(output.frames for output in outputs):
        written = Frames(tuple(itertools.chain(*{output.frames for output in outputs})))
        return Selection(of_job, chosen, list(written.among(chosen))[shard])
    return Selection(of_job, chosen, chosen.order[shard])


class Agenda(NamedTuple):
    """What a run does for one shot."""

    frames: Sequence[int]
    # The files that each frame writes, or would write if its image were not missing.
    targets: dict[int, list[Path]]
    skipped: dict[int, list[Path]]
    # Those of the targets that take many frames, and which frames.
    films: dict[Path, list[int]]


@dataclass(frozen=True, eq=False)
class Author:
    """An output in one viewport, as the owner of the files that it writes."""

    label: str  # of the shot
    where: Where


def check_inputs(
    renders: Sequence[Render], selection: Selection, files: Files
) -> tuple[Claims[None], set[int]]:
    """The inputs, and the frames to skip because an image is missing."""
    problems, claims, skipped, real = Problems(), Claims[None](), set[int](), RealPaths()
    layers = {id(render.layers): render.layers for render in renders}
    of_layers = {key: patterns_in(tables) for key, tables in layers.items()}
    for render in renders:
        wanted = dict.fromkeys(
            (*selection.first_of(render.output, 1), *selection.share_of(render.output))
        )
        inherited = [render.output.metadata_from] if render.output.metadata_from else []
        own = patterns_in((*render.output.pictures, *render.output.ops, *inherited))
        own += patterns_in([render.output.audio] if render.output.audio else [])
        for table, key, pattern in (*of_layers[id(render.layers)], *own):
            frames = wanted if pattern.varies else itertools.islice(wanted, 1)
            with located(table.where.child(key)):
                paths = {frame: pattern.at(frame) for frame in frames}
            claims.paths |= dict.fromkeys(map(real.of, paths.values()))
            if pattern.varies and len(wanted) < max(len(selection.of_job), len(selection.chosen)):
                for others in (selection.of_job, selection.chosen):
                    if pattern.has_arithmetic:
                        claims.paths |= dict.fromkeys(real.of(pattern.at(f)) for f in others)
                    else:
                        claims.add_sequence(pattern, others, None, real)
            if isinstance(table, Image) and pattern.is_standard_input and wanted:
                with problems.gathering():
                    table.check_piped(max(wanted))
            absent = [frame for frame, path in paths.items() if not os.path.exists(path)]
            if not absent:
                continue
            if not pattern.uses("frame"):
                problems.add(why_absent(paths[absent[0]]), table.where.child(key))
            elif isinstance(table, Image) and table.missing != "error":
                with problems.gathering(), located(table.where.child(key)):
                    table.stand_in(min(absent), files)
                if table.missing == "skip":
                    skipped.update(absent)
            else:
                problems.add(_gap(table, pattern, absent), table.where.child(key))
    problems.raise_any()
    return claims, skipped


def _gap(table: Table, pattern: Pattern, absent: list[int]) -> str:
    which = f"{'frames' if len(absent) > 1 else 'frame'} {frames_text(absent)}"
    remedy = '; set missing to "hold", "black" or "skip"' if isinstance(table, Image) else ""
    return f"{pattern} has no {which} ({pattern.at(absent[0])}){remedy}"


def agenda_of(deliveries: Sequence[Delivery], selection: Selection, skip: set[int]) -> Agenda:
    agenda = Agenda(selection.share, {}, {}, {})
    for delivery in deliveries:
        for frame in selection.share_of(delivery.output):
            listed = agenda.skipped if frame in skip else agenda.targets
            listed.setdefault(frame, []).extend(_paths(delivery, frame))
            if delivery.film and frame not in skip:
                for panel in delivery.panels:
                    agenda.films.setdefault(panel.path, []).append(frame)
    return agenda


def _paths(delivery: Delivery, frame: int) -> list[Path]:
    if delivery.film:
        return [panel.path for panel in delivery.panels]
    if frame not in UDIMS and delivery.output.path.is_udim:
        message = f"<UDIM> runs from 1001 to 9999, so frame {frame} has no tile; set frames"
        raise delivery.output.error("path", message)
    try:
        return [delivery.output.path.at(frame, col=p.col, row=p.row) for p in delivery.panels]
    except JobError as error:
        raise delivery.output.error("path", f"in frame {frame}, {error}") from None


def check_outputs(
    deliveries: Sequence[Delivery],
    selection: Selection,
    inputs: Sequence[Container[str]],
    others: Claims[Author],
    label: str,
) -> None:
    """`others` holds the files of the run's other shots, and gains these if they are sound."""
    problems, own, real = Problems(), Claims[Author](), RealPaths()
    authors = [Author(label, delivery.output.where) for delivery in deliveries]
    for delivery, author in zip(deliveries, authors, strict=True):
        output = delivery.output
        is_part = len(selection.share) < len(selection.chosen)
        if output.path.varies and is_part and not output.path.has_arithmetic:
            frames = _Common(selection.chosen, output.frames or selection.chosen)
            own.add_sequence(output.path, frames, author, real)
    for delivery, author in zip(deliveries, authors, strict=True):
        output = delivery.output
        # With its first two frames, each shard finds a path that all frames would share.
        # Arithmetic may give one path to any two.
        count = len(selection.chosen) if output.path.has_arithmetic else 2
        frames_to_check = dict.fromkeys(
            (*selection.first_of(output, count), *selection.share_of(output))
        )
        if delivery.film:
            frames_to_check = dict.fromkeys(selection.first_of(output, 1))
        with problems.gathering():
            for path in (path for frame in frames_to_check for path in _paths(delivery, frame)):
                target = real.of(path)
                if any(target in claims for claims in inputs):
                    raise output.error("path", f"{path} is one of the job's inputs")
                if os.path.exists(target) and not os.path.isfile(target):
                    raise output.error("path", f"{path} exists and is not a file")
                for other in own.owners(target):
                    if other is not author or target in own.paths:
                        raise output.error("path", _collision(path, output, other, selection))
                for other in others.owners(target):
                    remedy = "; put the variable in the path" if "=" in label else ""
                    raise output.error("path", f"{path} is also written by {other.label}{remedy}")
                own.paths[target] = author
    problems.raise_any()
    others.update(own)


@dataclass(frozen=True)
class _Common:
    """The frames that are in both of two sets."""

    first: Frames
    second: Frames

    def __contains__(self, frame: object) -> bool:
        return frame in self.first and frame in self.second


def _collision(path: Path, output: Output, other: Author, selection: Selection) -> str:
    if other.where != output.where:
        return f"{path} is also written by {other.where.key}"
    if output.path.has_arithmetic:
        return f"{path} would be written more than once; the path's arithmetic must tell all apart"
    if len(output.frames or selection.chosen) > 1 and not output.path.uses("frame"):
        return f"{path} would be written more than once; put {{frame:04}} in the path"
    return f"{path} would be written more than once; put {{viewport}} in the path, and name each"
