"""Latents as safetensors files, which one machine writes and another decodes."""

from pathlib import Path

import numpy as np

from ..base.errors import JobError, RenderError
from ..images.write.latent import FORMAT_KEY, LATENT_FORMAT, LATENT_NAME
from .families import FAMILIES
from .model import Model
from .tensors import StoredTensor, tensor_file

FAMILY_KEY = "family"
# bfloat16 is the upper half of a float32.
_ELEMENTS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def _stored_latent(path: Path) -> tuple[StoredTensor, dict[str, str]]:
    tensors, metadata = tensor_file(path)
    if (format := metadata.get(FORMAT_KEY, LATENT_FORMAT)) != LATENT_FORMAT:
        raise JobError(f"{path} is in the format {format!r}, and only {LATENT_FORMAT!r} is known")
    tensor = next(iter(tensors.values())) if len(tensors) == 1 else tensors.get(LATENT_NAME)
    if tensor is None:
        raise JobError(f"{path} has no tensor called {LATENT_NAME}")
    shape = tensor.shape
    if tensor.element not in _ELEMENTS or shape[:-3] not in ([], [1]) or len(shape) < 3:
        raise JobError(
            f"{path} holds {tensor.element} of the shape {tuple(shape)}; "
            "a latent is floats, as (1, channels, height, width)"
        )
    size = tensor.numbers * np.dtype(_ELEMENTS[tensor.element]).itemsize
    if min(shape) < 1 or not 0 < tensor.start == tensor.end - size <= path.stat().st_size - size:
        raise JobError(f"{path} is damaged, or cut short")
    return tensor, metadata


def latent_size(path: Path, model: Model) -> tuple[int, int]:
    """Checks that the file's latent is one that the model can decode."""
    (tensor, metadata), shape = _stored_latent(path), model.shape
    channels, height, width = tensor.shape[-3:]
    titles = {str(name): family.title for name, family in FAMILIES.items()}
    if (family := str(metadata.get(FAMILY_KEY, shape.family))) != shape.family:
        raise JobError(
            f"{path} is a latent of {titles.get(family, family)}, "
            f"but {model.name} is {shape.traits.title}"
        )
    if channels != shape.channels:
        raise JobError(f"{path} has {channels} channels, but {model.name} takes {shape.channels}")
    return width, height


def read_latent(path: Path) -> np.ndarray:
    """As float32, (channels, height, width)."""
    try:
        tensor, _ = _stored_latent(path)
        numbers = np.fromfile(path, _ELEMENTS[tensor.element], tensor.numbers, offset=tensor.start)
        if tensor.element == "BF16":
            numbers = (numbers.astype(np.uint32) << 16).view(np.float32)
        latent = numbers.astype(np.float32).reshape(tensor.shape[-3:])
    except (JobError, OSError, ValueError) as error:
        raise RenderError(f"cannot read a latent: {error}") from None
    if not np.isfinite(latent).all():
        raise RenderError(f"{path} has a NaN or an infinity")
    return latent
