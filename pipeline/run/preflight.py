"""Checks the files of the frames that a run will render, before anything is written."""

import itertools
import os
from collections.abc import Collection, Container, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, get_args

from ...shaders.compiler.records import record
from ..base.errors import JobError, Problems, Where, located
from ..base.files import Files, why_absent
from ..base.fonts import Face
from ..fills.kinds import is_image
from ..job.job import Render
from ..job.output import Output
from ..job.reads import PathRead, paths_read
from ..language.frames import Frames, frames_text
from ..language.paths import UDIMS, Pattern
from ..language.values import Table
from ..picture.inputs import Inputs
from ..scene.delivery import Delivery
from .claims import Claims, RealPaths

_NO_SYSTEM_FONTS = (
    "; the system's fonts are not searched, so give the path of a .ttf or .otf file, or one of "
    + ", ".join(get_args(Face))
)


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


@record(eq=False)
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
    of_layers = {key: paths_read(tables) for key, tables in layers.items()}
    for render in renders:
        wanted = dict.fromkeys(
            (*selection.first_of(render.output, 1), *selection.share_of(render.output))
        )
        is_part = len(wanted) < max(len(selection.of_job), len(selection.chosen))
        output = render.output
        others = filter(None, (output.metadata_from, output.audio))
        own = paths_read((), (*output.pictures, *output.ops, *others))
        for read in (*of_layers[id(render.layers)], *own):
            with problems.gathering(), located(read.table.where.child(read.key)):
                skipped.update(_check_read(read, wanted, files, claims, real))
                if is_part:
                    _protect_rest(read, selection, claims, real)
    problems.raise_any()
    return claims, skipped


def _check_read(
    read: PathRead, wanted: Collection[int], files: Files, claims: Claims[None], real: RealPaths
) -> list[int]:
    """Claims the files that it reads for those frames, and returns the frames to skip."""
    table, pattern = read.table, read.pattern
    is_piped = is_image(table) and pattern.is_standard_input
    is_movie = is_image(table) and table.plays_movie
    is_same = not (pattern.varies or is_piped or is_movie or read.route)
    taken = read.frames_for(itertools.islice(wanted, 1 if is_same else None))
    frames = itertools.islice(taken.values(), None if pattern.varies else 1)
    paths = {frame: pattern.at(frame) for frame in frames}
    claims.paths |= dict.fromkeys(map(real.of, paths.values()))
    if is_image(table) and is_piped and taken:
        table.check_piped(max(taken.values()))
    for path in paths.values():
        files.lookout.note(path, is_pinned=not pattern.varies)
    absent = {frame: path for frame, path in paths.items() if not os.path.exists(path)}
    if is_image(table) and is_movie and taken and not absent:
        beyond = set(table.beyond_movie(taken.values(), Inputs(0, files)))
        return [frame for frame in taken if taken[frame] in beyond and table.missing == "skip"]
    if not absent:
        return []
    if not pattern.uses("frame"):
        path = next(iter(absent.values()))
        is_family = read.key == "font" and not path.suffix
        raise JobError(why_absent(path) + (_NO_SYSTEM_FONTS if is_family else ""))
    if not is_image(table) or table.missing == "error":
        raise JobError(_gap(table, pattern, list(absent)))
    table.stand_in(min(absent), files)
    return [frame for frame in taken if taken[frame] in absent and table.missing == "skip"]


def _protect_rest(
    read: PathRead, selection: Selection, claims: Claims[None], real: RealPaths
) -> None:
    """Claims the files of the frames that other runs render."""
    pattern = read.pattern
    for others in (selection.of_job, selection.chosen):
        frames = _Taken(read, others)
        if pattern.varies and not pattern.has_arithmetic:
            claims.add_sequence(pattern, frames if read.route else others, None, real)
        elif pattern.varies or read.route:
            paths = {pattern.at(frame) for frame in (frames.all if pattern.varies else [0])}
            claims.paths |= dict.fromkeys(map(real.of, paths))


@record
class _Taken:
    """The frames at which a path is read in some of the job's. They are found only if asked for."""

    read: PathRead
    of_job: Frames

    @cached_property
    def all(self) -> set[int]:
        return set(self.read.frames_for(self.of_job).values())

    def __contains__(self, frame: object) -> bool:
        return frame in self.all


def protect_whole(claims: Claims[None], patterns: Iterable[Pattern], files: Files) -> None:
    """Claims each file that they match."""
    real = RealPaths()
    for pattern in patterns:
        frames = pattern.frames_on_disk(files) if pattern.varies and pattern.numbering else []
        if frames and not pattern.has_arithmetic:
            claims.add_sequence(pattern, range(frames[0], frames[-1] + 1), None, real)
        else:
            paths = map(pattern.at, (pattern.frame, *frames))
            claims.paths |= dict.fromkeys(map(real.of, paths))


def _gap(table: Table, pattern: Pattern, absent: list[int]) -> str:
    which = f"{'frames' if len(absent) > 1 else 'frame'} {frames_text(absent)}"
    remedy = '; set missing to "hold", "black" or "skip"' if is_image(table) else ""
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
                from ..scene.animations import check_frame_count

                check_frame_count(delivery.film, output, len(selection.share_of(output)))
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


@record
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
