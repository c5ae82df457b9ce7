"""Makes the files of each kind that `compile` emits, and writes them."""

import os
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from ...backends.cpu.device import open_device
from ...backends.device import Command
from ...backends.kernels import compile_program
from ..base.errors import JobError, Problem, RenderError, Where
from ..base.temporary import replacing
from ..color.cube import SHAPER_TOP, Cube, bake_cube
from .interface import header
from .look import PortableLook

Kind = Literal["c", "cuda", "wgsl", "cube"]


@dataclass
class Compilation:
    """What `compile` has made; its fields are those of `--json`."""

    files: list[Path]
    frame: int
    input_space: str
    output_space: str
    size: tuple[int, int] | None
    # Of a LUT: the input that it takes, and its `largest` and `usual` error.
    domain: tuple[float, float] | None = None
    error: dict[str, float] = field(default_factory=dict)
    version: int = 1


def write_look(
    look: PortableLook, kind: Kind, folder: Path, stem: str, cube_size: int, inputs: Container[str]
) -> Compilation:
    """Each file's name is `stem` with an extension. `inputs` are real paths, which must stay."""
    result = Compilation([], look.frame, look.source.name, look.result.name, look.size)
    if kind == "cube":
        cube = cube_of(look, cube_size)
        result.domain = 0.0, SHAPER_TOP if cube.has_shaper else 1.0
        result.error = {"largest": cube.largest_error, "usual": cube.usual_error}
        contents = {"cube": cube.text}
    else:
        contents = _code(look, kind)
    files = {folder / f"{stem}.{end}": data for end, data in contents.items()}
    _write(files, inputs)
    result.files = list(files)
    return result


def _code(look: PortableLook, kind: Kind) -> dict[str, bytes]:
    if kind == "c":
        from .c_object import object_file

        return {"h": header(look).encode(), "o": object_file(look)}
    if kind == "cuda":
        from .cuda_source import cuda_source

        return {"h": header(look).encode(), "cu": cuda_source(look).encode()}
    from .wgsl_source import wgsl_source

    text, tables = wgsl_source(look)
    return {"wgsl": text.encode(), "bin": tables}


def cube_of(look: PortableLook, size: int) -> Cube:
    device = open_device()
    kernel = device.load(compile_program(device, look.work.program))

    def function(colors: np.ndarray) -> np.ndarray:
        pixels = np.insert(colors, 3, 1, axis=1)
        words = look.work.words.copy()
        words[:2] = len(pixels), 1
        queue = device.queue(threads=1)
        queue.replay(queue.record([Command(kernel, words, [look.work.tables, pixels, pixels])]))
        if queue.finish():
            raise RenderError("a shader's loops ran too long; is one of them endless?")
        if (pixels[:, 3] != 1).any():
            raise JobError("the job changes alpha, which a .cube cannot hold")
        return pixels[:, :3]

    return bake_cube(function, look.is_scene_linear, size)


def _write(files: Mapping[Path, bytes], inputs: Container[str]) -> None:
    for path in files:
        if os.path.realpath(path) in inputs:
            message = f"{path} is one of the job's inputs; choose another folder"
            raise JobError(Problem(message, Where("-o")))
    for path, data in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as temporary:
                temporary.write_bytes(data)
        except OSError as error:
            raise RenderError(f"cannot write {path}: {error.strerror}") from None
