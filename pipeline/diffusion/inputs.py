"""Reads a fill's own files: embeddings, and the picture that it starts from."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import OpenImageIO as oiio

from ..base.errors import JobError, RenderError
from ..graph.nodes import Affine, Conversion, Shade, Step
from ..images.read.reader import ImageFile
from .model import ModelShape, tensor_shapes

TOKENS, POOLED = "prompt_embeds", "pooled_prompt_embeds"


def embedding_names(path: Path, shape: ModelShape) -> list[str]:
    """Checks the file, and names its arrays: the tokens', then for SDXL the pooled one."""
    shapes = _array_shapes(path)
    if any(name in ("emb_params", "clip_l") or name.startswith("<") for name in shapes):
        raise JobError(f"{path} is a textual inversion, not the embedding of a whole prompt")
    names = [next(iter(shapes)) if len(shapes) == 1 else TOKENS]
    if shape.family == "sdxl":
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


class StartingPicture(NamedTuple):
    """The picture that denoising starts from, and the steps that take it to sRGB."""

    file: ImageFile
    to_srgb: Sequence[Step]

    def pixels(self, width: int, height: int) -> np.ndarray:
        """sRGB from 0 to 1, over black, scaled and cut to cover the size."""
        file, format = self.file, self.file.format
        with file.open() as read:
            stored = read(*file.window.span(1)).astype(np.float32) / np.float32(format.unit)
        rgba = np.ones((*stored.shape[:2], 4), np.float32)
        rgba[..., :3] = stored[..., [format.red, format.green, format.blue]]
        if not np.isfinite(stored).all():
            raise RenderError(f"{file.path} has a NaN or an infinity")
        alpha = stored[..., [format.alpha]] if format.alpha >= 0 else np.float32(1)
        if not format.straight:
            rgba[..., :3] /= np.where(alpha > 0, alpha, 1)
        _convert(rgba, self.to_srgb)
        image = oiio.ImageBuf(np.ascontiguousarray(rgba[..., :3].clip(0, 1) * alpha))
        image.set_origin(*file.window.corner)
        image = oiio.ImageBufAlgo.cut(image, oiio.ROI(*file.display.span(0), *file.display.span(1)))
        image.specmod()["Orientation"] = file.orientation
        image = oiio.ImageBufAlgo.reorient(image)
        is_turned = file.orientation > 4
        aspect = 1 / file.pixel_aspect if is_turned else file.pixel_aspect
        own = image.spec().width * aspect, image.spec().height
        scale = max(width / own[0], height / own[1])
        full = max(width, round(own[0] * scale)), max(height, round(own[1] * scale))
        if full != (image.spec().width, image.spec().height):
            box = oiio.ROI(0, full[0], 0, full[1], 0, 1, 0, 3)
            image = oiio.ImageBufAlgo.resize(image, "lanczos3", roi=box)
        x, y = (full[0] - width) // 2, (full[1] - height) // 2
        return np.asarray(image.get_pixels())[y : y + height, x : x + width].clip(0, 1)


def _convert(rgba: np.ndarray, steps: Sequence[Step]) -> None:
    for step in steps:
        if isinstance(step, Conversion):
            _convert(rgba, step.steps)
        elif isinstance(step, Affine):
            rgba[..., 3] = 1
            rgba[..., :3] = rgba @ np.array(step.rows, np.float32).T
        else:
            assert isinstance(step, Shade) and step.on_host
            step.on_host(rgba)
