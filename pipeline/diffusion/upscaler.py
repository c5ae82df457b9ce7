"""Enlarges a decoded picture with a super-resolution model in ONNX's format, tile by tile."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ..base.environment import Environment
from ..base.errors import JobError, RenderError
from ..base.limits import MAX_UPSCALE
from . import packages, sessions
from .cache import ResultCache
from .locate import ModelName, record_keys, remembered
from .model import LoadError
from .results import CachedResult

_ELEMENTS = {"tensor(float)": "float32", "tensor(float16)": "float16"}
_TRIAL_SIDE = 64
# Tiles begin at multiples of this, since some models fold neighbouring pixels into channels.
_GRID = 8
# A model that passes these in much of a picture is made for -1 to 1, or for 0 to 255.
_LEAST, _MOST = -0.25, 8


class UpscalerModel(msgspec.Struct, frozen=True):
    """A super-resolution model that has been found."""

    name: str
    # Its folder; empty if it is not here.
    source: str
    # Its own file, and then those that hold its weights; and the digest of each.
    files: tuple[str, ...]
    digests: tuple[str, ...]
    scale: int
    element: str
    # The only width and height that it takes; 0 for any.
    sides: tuple[int, int]
    is_pickled: bool = False
    is_from_hub: bool = False


class Upscaling(NamedTuple):
    """An upscaler, and its tiles in the pixels that it is given."""

    model: UpscalerModel
    tile: int
    margin: int


def locate_upscaler(name: ModelName, cache: ResultCache, environment: Environment) -> UpscalerModel:
    path = Path(os.path.abspath(name.path))

    def digests(files: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(cache.digest(path.parent / file) for file in files)

    def examine(known: UpscalerModel | None) -> UpscalerModel:
        if path.suffix.lower() != ".onnx":
            raise JobError(f"{name.path} is not an .onnx file; export the model to ONNX")
        if not path.is_file():
            raise JobError(f"{name.path} does not exist")
        is_there = known and all((path.parent / file).is_file() for file in known.files)
        if known and is_there and known.digests == digests((path.name, *known.files[1:])):
            return msgspec.structs.replace(known, source=str(path.parent))
        packages.require(*packages.UPSCALER)
        measured, files = _tried(path), _files_of(path)
        return UpscalerModel(name.text, str(path.parent), files, digests(files), *measured)

    keys = record_keys(name, "upscaler")
    return remembered(UpscalerModel, keys, name, False, examine, cache, environment)


def _tried(path: Path) -> tuple[int, str, tuple[int, int]]:
    """Its scale, element and sides. Only running it shows the scale for certain."""
    wanted = "an upscaler takes and gives one RGB picture, as (1, 3, height, width)"
    try:
        with sessions.translated_errors():
            session = sessions.cpu_session(path, 1)
            given, *others = session.get_inputs()
            shape = [side if isinstance(side, int) else 0 for side in given.shape]
            is_picture = len(shape) == 4 and shape[0] in (0, 1) and shape[1] in (0, 3)
            if others or not is_picture or given.type not in _ELEMENTS:
                raise JobError(f"{path} takes a {given.type} of {given.shape}; {wanted}")
            height, width = (side or _TRIAL_SIDE for side in shape[2:])
            trial = np.zeros((1, 3, height, width), _ELEMENTS[given.type])
            result = np.asarray(session.run(None, {given.name: trial})[0])
    except (RuntimeError, ValueError) as error:
        raise JobError(f"cannot load {path}: {error}") from None
    scale = result.shape[-1] // width if result.ndim else 0
    if result.shape != (1, 3, height * scale, width * scale) or not 1 <= scale <= MAX_UPSCALE:
        raise JobError(
            f"{path} makes {result.shape} of {trial.shape}; {wanted}, "
            f"1 to {MAX_UPSCALE} times as large"
        )
    return scale, trial.dtype.name, (shape[3], shape[2])


def _files_of(path: Path) -> tuple[str, ...]:
    import onnx

    tensors = onnx.load(path, load_external_data=False).graph.initializer
    entries = (entry for tensor in tensors for entry in tensor.external_data)
    return path.name, *sorted({entry.value for entry in entries if entry.key == "location"})


class _Span(NamedTuple):
    """A tile along one axis."""

    # The pixels that it is given.
    indices: np.ndarray
    # In enlarged pixels: the part of its result that is used, where that goes, and its shares.
    kept: slice
    place: slice
    shares: np.ndarray


def _spans(side: int, wraps: bool, axis: int, upscaling: Upscaling) -> list[_Span]:
    """A tile's margin is dropped, and over half as much again it fades into its neighbour.

    On an axis that wraps, the last places lie beyond the end of the picture.
    """
    scale, fixed = upscaling.model.scale, upscaling.model.sides[axis]
    length = fixed or upscaling.tile
    margin = min(upscaling.margin, length // 4)
    fade = max(1, margin // 2)
    stride = max(1, length - 2 * margin - fade)
    stride -= stride % _GRID if stride > _GRID else 0
    if wraps:
        starts = [start - margin for start in range(0, side, stride)]
    else:
        length = fixed or min(length, side)
        starts = [*range(0, side - length, stride), max(0, side - length)]
    spans, centres = [], (np.arange(length * scale) + 0.5) / scale
    for start in starts:
        before = centres - margin if wraps or start > 0 else np.inf
        after = length - margin - centres if wraps or start + length < side else np.inf
        shares = np.clip(np.minimum(before, after) / fade, 0, 1) * (wraps | (centres < side))
        first, last = np.flatnonzero(shares)[[0, -1]]
        indices = np.arange(start, start + length)
        indices = indices % side if wraps else np.minimum(indices, side - 1)
        place = slice(start * scale + first, start * scale + last + 1)
        spans.append(_Span(indices, slice(first, last + 1), place, shares[first : last + 1]))
    places = [np.arange(span.place.start, span.place.stop) % (side * scale) for span in spans]
    totals = np.bincount(np.concatenate(places), np.concatenate([s.shares for s in spans]))
    return [
        span._replace(shares=(span.shares / totals[own]).astype(np.float32))
        for span, own in zip(spans, places, strict=True)
    ]


def _session_for(model: UpscalerModel, environment: Environment) -> tuple[Any, str]:
    """With the name of its device. WebGPU is the provider that serves any GPU."""
    path, device = Path(model.source, model.files[0]), environment.device
    if device.backend != "cpu":
        if not (obstacle := sessions.obstacle()):
            return sessions.webgpu_session(path), f"{device.device} (ONNX Runtime, WebGPU)"
        environment.recorder.notify(f"the upscaler runs on the CPU, which is slow: {obstacle}")
    return sessions.cpu_session(path, environment.threads), "cpu (ONNX Runtime)"


def upscaled(
    pixels: np.ndarray, upscaling: Upscaling, wrap: tuple[bool, bool], environment: Environment
) -> CachedResult:
    """From 16-bit RGB, to the same."""
    model, (height, width, _), recorder = upscaling.model, pixels.shape, environment.recorder
    across, down = _spans(width, wrap[0], 0, upscaling), _spans(height, wrap[1], 1, upscaling)
    total = np.zeros((down[-1].place.stop, across[-1].place.stop, 3), np.float32)
    tiles = [(y, x) for y in down for x in across]
    try:
        with sessions.translated_errors():
            session, device = _session_for(model, environment)
            name = session.get_inputs()[0].name
            for done, (y, x) in enumerate(tiles):
                environment.check_stop()
                recorder.observer.stepped("tiles upscaled", done, len(tiles))
                tile = np.moveaxis(pixels[y.indices][:, x.indices], 2, 0)[np.newaxis] / 65535
                result = session.run(None, {name: tile.astype(model.element, order="C")})[0]
                if result.shape[2:] != (len(y.indices) * model.scale, len(x.indices) * model.scale):
                    raise RuntimeError(f"it makes {result.shape} of {tile.shape}")
                part = np.moveaxis(result[0], 0, 2)[y.kept, x.kept]
                if not np.isfinite(part).all():
                    raise RenderError(f"{model.name} gave a NaN or an infinity")
                total[y.place, x.place] += part * np.outer(y.shares, x.shares)[..., np.newaxis]
    except RuntimeError as error:
        hint = f" (try a tile that is a multiple of {_GRID})" if upscaling.tile % _GRID else ""
        raise LoadError(f"the upscaler {model.name} failed{hint}: {error}") from None
    recorder.observer.stepped("tiles upscaled", len(tiles), len(tiles))
    recorder.report.diffusion_device = recorder.report.diffusion_device or device
    for side in (height * model.scale, width * model.scale):
        for start in range(side, len(total), side):
            beyond = total[start : start + side]
            total[: len(beyond)] += beyond
        total = total[:side].swapaxes(0, 1)
    notices: tuple[str, ...] = ()
    sample = total[::4, ::4]
    if np.mean((sample < _LEAST) | (sample > _MOST)) > 0.25:
        notices = (
            f"{model.name} gives values from {total.min():.3g} to {total.max():.3g}, which are cut "
            "to 0 to 1; export it so that it takes and gives that range",
        )
        recorder.notify(*notices)
    total.clip(0, 1, out=total)
    total *= 65535
    return CachedResult.of(np.rint(total, out=total).astype(np.uint16, order="C"), notices)
