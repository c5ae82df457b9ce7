"""Describes the images that an output is made from, for its defaults and its notices."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ..base.errors import JobError, RenderError
from ..color.manager import Colors
from ..color.space import RAW, Space
from ..fills.kinds import is_image
from ..images.header import INTEROP_KEY
from ..images.metadata import rate_in
from ..job.job import Job
from ..job.layer import Layer, chains_in, first_plate, inputs_within
from ..ops.normal import Normal
from ..picture.inputs import Inputs
from .losses import Depth, Original

if TYPE_CHECKING:
    from ..fills.image import Image


def original_of(
    layers: Sequence[Layer], job: Job, colors: Colors, working: Space, inputs: Inputs
) -> Original:
    leading, chains = first_plate(layers), list(chains_in(layers))
    ops = (op for chain in chains for layer in chain for op in layer.ops)
    normal_maps = tuple(dict.fromkeys(op.where.key for op in ops if isinstance(op, Normal)))
    if not leading or not is_image(image := leading[-1].fill):
        return Original(normal_maps=normal_maps)
    of_job, inputs = inputs, inputs_within(leading, inputs)
    file = image.file(inputs)
    space = image.known_space(inputs, colors, working)
    is_stated = image.space is not None or job.settings.color.working is not None
    is_unknown = space == RAW or (space is None and file.is_float and not is_stated)
    ids = [str(tag.value) for tag in file.tags if tag.source == INTEROP_KEY]
    is_timed = any(layer.frames or layer.frame for layer in leading)
    is_timed |= image.plays_movie
    if (count := image.picture_count(inputs)) > len(job.frames) and not is_timed:
        inputs.notify(
            f"{image.path} has {count} pictures, and the job takes only "
            f'{len(job.frames)}; set frames = "1-{count}" for all'
        )
    images = [
        (chain[-1].fill, chain, inputs_within(chain, of_job))
        for chain in chains
        if is_image(chain[-1].fill)
    ]
    return Original(
        str(image.path),
        file.is_float,
        file.bits,
        has_timecode=bool(file.timecode),
        other_channels=image.other_channels(inputs),
        aov_space=(space or working) if image.color_channels is None else None,
        is_unknown=is_unknown,
        interop=ids[0] if ids and len(chains) == 1 and image.space is None else "",
        normal_maps=normal_maps,
        rate=rate_in(file.attributes) if image.plays_movie or image.path.varies else None,
        has_sound=bool(file.movie and image.plays_movie and file.movie.contents.has_sound),
        deepest=_deepest([(each, own) for each, _, own in images]),
        raw_paths=tuple(
            str(each.path)
            for each, chain, own in images
            if not any(op.encodes for layer in chain for op in layer.ops)
            if each is image or each.space is not None
            if each.known_space(own, colors, working) == RAW
        ),
    )


def _deepest(images: "Sequence[tuple[Image, Inputs]]") -> Depth:
    depths = [Depth()]
    for image, inputs in images:
        # Building the frame tells of it, if that frame is rendered at all.
        with suppress(JobError, RenderError):
            file = image.file(inputs)
            depths.append(Depth(file.is_float, file.bits, str(image.path)))
    return max(depths, key=lambda depth: (depth.is_float, depth.bits))
