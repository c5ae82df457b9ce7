"""Reads the picture that a job is fitted to, and its mask."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..base.errors import JobError, Problem, Where, located
from ..base.report import Observer
from ..color.space import RAW, Space
from ..fills.image import Image
from ..images.header import Header
from ..images.movies.contents import is_movie
from ..language.clock import Clock
from ..language.paths import Pattern
from ..language.source import load_table, tagged
from ..ops.base import REC709_LUMA
from ..picture.inputs import Inputs
from ..run.prepared import PreparedJob
from ..run.shots import Shot
from ..scene.scene import Built, Scene, every_wanted
from ..shell.conversion import conversion_job
from .keys import with_value


class Shown(NamedTuple):
    """A picture that a flag names, as premultiplied RGBA."""

    pixels: np.ndarray
    has_alpha: bool
    is_float: bool
    # None if nothing says.
    space: Space | None
    path: Path | None


def read_shown(
    flag: str, text: str, job: PreparedJob, shot: Shot, frame: int, output: Header
) -> Shown:
    """A file as it is stored, or `@NAME` in the working space. It has the output's size."""
    where = Where(flag)
    try:
        is_name = text.startswith("@") and not Path(text).exists()
        shown = _named(text, job, shot, frame) if is_name else _stored(text, job, frame)
    except JobError as error:
        raise JobError(*(Problem(each.message, where) for each in error.problems)) from None
    height, width, _ = shown.pixels.shape
    if (width, height) != output.display.size:
        message = "{} is {}x{}, and the job's output {}x{}; resize or crop one of them"
        raise JobError(Problem(message.format(text, width, height, *output.display.size), where))
    return shown


def _named(name: str, job: PreparedJob, shot: Shot, frame: int) -> Shown:
    output = tagged({"picture": name, "path": "array.npy"}, Where("fit"), Path())
    scene = job.scene_of(with_value(shot.raw, ("output",), [output]), shot.variables, frame)
    built = scene.build(frame, job.as_array(None, None))
    return _shown(job, built, True, built.deliveries[0].panels[0].header.space, None)


def _stored(path: str, job: PreparedJob, frame: int) -> Shown:
    inputs = Inputs(frame, job.files)
    if is_movie(Path(path)) and Path(path).is_file():
        count = inputs.image(Pattern((path,), frame, Clock())).file.pictures
        if not 0 <= frame < count:
            raise JobError(
                f"{path} has pictures 0 to {count - 1}, and none for frame {frame}; make it a "
                "[picture.NAME] of the job, choose its picture with frame, and give @NAME"
            )
    table = conversion_job(path, "array.npy", ()) | {"frames": frame, "color": {"working": "raw"}}
    scene = job.scene_of(load_table(table, "job", Path()), {}, frame)
    image = scene.job.renders(frame)[0].layers[0].fill
    assert isinstance(image, Image)
    space, file = image.known_space(inputs, job.scene.colors, None), image.file(inputs)
    return _shown(job, scene.build(frame, every_wanted), file.is_float, space, file.path)


def _shown(
    job: PreparedJob, built: Built, is_float: bool, space: Space | None, path: Path | None
) -> Shown:
    delivery = built.deliveries[0]
    has_alpha = delivery.layout.channels % 2 == 0
    return Shown(job.pixels(delivery.node, built), has_alpha, is_float, space, path)


def space_of(
    reference: Shown, stated: str | None, written: Space, scene: Scene, observer: Observer
) -> Space:
    """An untagged picture is taken to be in the space in which the job would have `written` it."""
    if stated is not None:
        with located(Where("--space")):
            return scene.colors.space(stated, scene.working)
    if reference.space:
        return reference.space
    if written != RAW:
        observer.notice(
            f"{reference.path} is untagged, so it is read as {written.name}; "
            "set --space if that is wrong"
        )
    return written


def leave_out(reference: Shown, compares_alpha: bool, keep_clipped: bool) -> None:
    """Makes NaN of each value that says nothing of the job."""
    pixels = reference.pixels
    color, alpha = pixels[..., :3], pixels[..., 3:]
    if not (reference.is_float or keep_clipped):
        color[(color <= 0) | (color >= alpha)] = np.nan
    if not compares_alpha:
        if reference.has_alpha:
            pixels[alpha[..., 0] != 1] = np.nan
        alpha[:] = np.nan


def mask_levels(mask: Shown) -> np.ndarray:
    """Its alpha if it has one, else its luminance, as for any mask."""
    pixels, luma = mask.pixels, np.array(REC709_LUMA, np.float32)
    levels = pixels[..., 3] if mask.has_alpha else pixels[..., :3] @ luma
    return np.nan_to_num(levels).clip(0, 1)[..., np.newaxis]


def contrast_of(reference: Shown) -> float:
    """The error of the best flat colour, from some of the rows."""
    color = np.ma.masked_invalid(reference.pixels[:: len(reference.pixels) // 64 + 1, :, :3])
    mean = color.mean((0, 1))
    differences = (color - mean) / np.maximum(np.maximum(np.abs(color), np.abs(mean)), 1)
    return float(np.sqrt(np.ma.filled(np.square(differences).mean(), 0)))
