"""The files of `--write`. Whatever would keep one from being written is found before the fit."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import PyOpenColorIO as ocio

from ..base.errors import JobError, RenderError, Where, located
from ..base.limits import CUBE_SIZE
from ..base.report import Observer
from ..base.temporary import replacing
from ..color.processors import bare_config, ocio_errors
from ..color.space import SRGB
from ..fills.image import Image
from ..job.contents import tables_in
from ..job.layer import first_plate
from ..language.decoder import keys_of
from ..language.variables import Verbatim
from ..ops.cdl import Cdl, for_each_channel
from ..picture.inputs import Inputs
from ..portable.files import cube_of
from ..portable.look import PortableLook, look_of
from ..scene.scene import Scene
from .job_text import JobText
from .keys import values_in, with_value
from .problem import FitProblem


class FitWriter(ABC):
    """One file that holds what a fit has found."""

    def __init__(self, path: Path, problem: FitProblem, observer: Observer) -> None:
        self._path, self._problem, self._observer = path, problem, observer
        self._check()

    @abstractmethod
    def _check(self) -> None: ...

    @abstractmethod
    def _contents(self, values: np.ndarray) -> bytes: ...

    def write(self, values: np.ndarray) -> Path:
        with located(Where("--write")):
            data = self._contents(values)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(Path(os.path.realpath(self._path))) as temporary:
                temporary.write_bytes(data)
        except OSError as error:
            raise RenderError(f"cannot write {self._path}: {error.strerror}") from None
        return self._path


class _JobWriter(FitWriter):
    """The job's own text, with the new values."""

    def _check(self) -> None:
        self._text = JobText(self._problem.keys, self._path)
        self._contents(self._problem.keys.start)

    def _contents(self, values: np.ndarray) -> bytes:
        return self._text.with_values(values)


class _CdlWriter(FitWriter):
    """The one `cdl` op whose keys are free."""

    def _check(self) -> None:
        keys = self._problem.keys.keys
        own = {key.table.where for key in keys if isinstance(key.table, Cdl)}
        if len(own) != 1:
            raise JobError(f"a .cc holds one cdl op, and the free keys are of {len(own)}")
        (self._where,) = own
        op = self._op(self._problem.job.scene)
        if op.path:
            raise JobError(f"the cdl op has its grade from {op.path}, so there is none to write")
        left = [key.path for key in keys if not isinstance(key.table, Cdl) or "mix" in key.position]
        left += ["the op's mask or mix"] if op.mask or op.mix != 1 else []
        if left:
            self._observer.notice(f"{self._path} will not hold {', '.join(left)}")

    def _op(self, scene: Scene) -> Cdl:
        renders = scene.job.renders(self._problem.frame)
        tables = tables_in([table for each in renders for table in (*each.layers, each.output)])
        return next(op for op in tables if isinstance(op, Cdl) and op.where == self._where)

    def _contents(self, values: np.ndarray) -> bytes:
        op = self._op(self._problem.scene_with(values))
        with ocio_errors(f"a .cc cannot hold these values, so {self._path} is not written"):
            cdl = ocio.CDLTransform(
                for_each_channel(op.slope, 1),
                for_each_channel(op.offset, 0),
                for_each_channel(op.power, 1),
                1.0 if op.saturation is None else op.saturation,
            )
            cdl.validate()
            cdl.setID(self._path.stem.encode(errors="replace").decode())
            if op.space:
                cdl.getFormatMetadata().addChildElement("InputDescription", op.space)
            return ocio.GroupTransform([cdl]).write("ColorCorrection", bare_config()).encode()


class _CubeWriter(FitWriter):
    """All that the job does to its first image, as `compile --emit cube` would bake it."""

    def _check(self) -> None:
        self._look(self._problem.keys.start)

    def _look(self, values: np.ndarray) -> PortableLook:
        problem, scene = self._problem, self._problem.job.scene
        chain = first_plate(problem.render.shown)
        if not chain or not isinstance(image := chain[-1].fill, Image):
            raise JobError("a .cube takes the colours of an image, and the job shows none")
        inputs = Inputs(problem.frame, problem.job.files)
        space = image.known_space(inputs, scene.colors, scene.working)
        space = space or (None if image.file(inputs).is_float else SRGB)
        raw = problem.keys.job_with(values, as_tracks=False)
        position, section = next(
            each for each in values_in(raw) if getattr(each[1], "where", None) == image.where
        )
        array = section.part(section.keys() - keys_of(Image).keys())
        array["fill"] = "array"
        # As a mask, a picture with no alpha stands for its luminance.
        if image.alpha in ("none", "data") or image.file(inputs).format.alpha < 0:
            array["alpha"] = "none"
        if space:
            array["space"] = Verbatim(space.name)
        if position[:-1] != ("picture",):
            array.setdefault("name", "plate")
        scene = problem.scene_of(with_value(raw, position, array))
        return look_of(scene, problem.frame, problem.as_written(), may_be_placed=False)

    def _contents(self, values: np.ndarray) -> bytes:
        look = self._look(values)
        cube = cube_of(look, CUBE_SIZE)
        self._observer.notice(
            f"{self._path} takes {look.source.name} to {look.result.name}. It is off by at most "
            f"{cube.largest_error:.2g}, and by {cube.usual_error:.2g} for 99 colours in 100"
        )
        return cube.text


_WRITERS: dict[str, Callable[[Path, FitProblem, Observer], FitWriter]] = {
    ".toml": _JobWriter,
    ".cc": _CdlWriter,
    ".cube": _CubeWriter,
}


def writers_for(paths: Sequence[Path], problem: FitProblem, observer: Observer) -> list[FitWriter]:
    """Of all that the fit reads, only the job itself may be replaced."""
    inputs = {*map(os.path.realpath, problem.paths), *problem.job.input_paths()}
    writers: list[FitWriter] = []
    with located(Where("--write")):
        for path in paths:
            if path.suffix.lower() not in _WRITERS:
                raise JobError(f"expected a .toml, .cc or .cube file, not {path}")
            if os.path.realpath(path) in inputs:
                raise JobError(f"{path} is one of the job's inputs")
            if os.path.exists(path) and not os.path.isfile(path):
                raise JobError(f"{path} exists and is not a file")
            folder = next(filter(os.path.exists, Path(os.path.realpath(path)).parents))
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise JobError(f"cannot write {path}: {folder} is no folder that can be written")
            writers.append(_WRITERS[path.suffix.lower()](path, problem, observer))
    return writers
