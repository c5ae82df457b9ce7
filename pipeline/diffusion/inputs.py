"""Reads a fill's embeddings."""

import zipfile
from pathlib import Path

import numpy as np

from ..base.errors import JobError
from .model import ModelShape
from .tensors import tensor_shapes

TOKENS, POOLED = "prompt_embeds", "pooled_prompt_embeds"


def embedding_names(path: Path, shape: ModelShape) -> list[str]:
    """Checks the file, and names its arrays: the tokens', then any pooled one."""
    shapes = _array_shapes(path)
    if any(name in ("emb_params", "clip_l") or name.startswith("<") for name in shapes):
        raise JobError(f"{path} is a textual inversion, not the embedding of a whole prompt")
    names = [next(iter(shapes)) if len(shapes) == 1 else TOKENS]
    if shape.traits.has_pooled:
        names.append(POOLED)
    if absent := [name for name in names if name not in shapes]:
        raise JobError(f"{path} has no array called {absent[0]}")
    found = shapes[names[0]]
    if len(found) < 2 or found[:-2] not in ([], [1]) or found[-1] != shape.text_width:
        raise JobError(
            f"{path} has the shape {tuple(found)}, but the model takes (tokens, {shape.text_width})"
        )
    return names


def _array_shapes(path: Path) -> dict[str, list[int]]:
    if path.suffix.lower() == ".safetensors":
        return tensor_shapes(path)
    if path.suffix.lower() not in (".npy", ".npz"):
        raise JobError(f"{path} is not a .safetensors, .npy or .npz file; pickles are not read")
    return {name: list(array.shape) for name, array in numpy_arrays(path).items()}


def numpy_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            arrays = {TOKENS: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        return {name: array.astype(np.float32) for name, array in arrays.items()}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise JobError(f"cannot read {path}: {error}") from None
