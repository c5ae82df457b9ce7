"""Loads LUT and CDL files."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import PyOpenColorIO as ocio

from ..base.errors import JobError, Where, located
from ..base.files import Files
from ..base.limits import MAX_LUT_BYTES
from ..base.temporary import scratch_file
from ..base.text import decode_text, read_bytes, utf8, wide_encoding
from ..graph.nodes import Step
from .processors import bare_config, ocio_errors, steps_of

_TABLE_FORMATS = (".cube", ".3dl", ".spi1d", ".spi3d", ".spimtx", ".csp")
_CDL_FORMATS = (".cc", ".ccc", ".cdl")
_TYPOGRAPHY = {0xA0: " ", 0x202F: " ", 0x2212: "-"}
_PLAIN = "0123456789.+-eE \t\n"
_NUMBERS = r"Slope|Offset|Power|Saturation|Array|m(?:in|ax)(?:In|Out)Value"


class Grade(NamedTuple):
    """The ten numbers of an ASC CDL."""

    slope: tuple[float, ...]
    offset: tuple[float, ...]
    power: tuple[float, ...]
    saturation: float


def _tidied(path: Path, data: bytes) -> bytes:
    """A table of numbers as OpenColorIO wants it, however an editor saved it."""
    if path.suffix.lower() in (*_CDL_FORMATS, ".clf", ".ctf"):
        return _tidied_xml(path, data)
    if path.suffix.lower() not in _TABLE_FORMATS:
        return data
    if not wide_encoding(data):
        # Only comments and titles hold anything but ASCII, in whichever encoding.
        data = data.decode("utf-8-sig", "replace").encode()
    with located(Where(str(path))):
        text = decode_text(data).translate(_TYPOGRAPHY)
    # The lines of plain numbers at the end need nothing, and searching them would take long.
    end = text.find("\n", len(text.rstrip(_PLAIN))) + 1 or len(text)
    text, numbers = text[:end], text[end:]
    if path.suffix.lower() == ".cube":
        text = re.sub(r"(?im)^[ \t]*(TITLE|LUT_(IN|OUT)_VIDEO_RANGE)\b.*|#.*", "", text)
    # OpenColorIO would read 0,5 as 0, and take a NaN.
    if bad := re.search(r"(?im)^[ \t]*(?=[-+.\d]|nan|DOMAIN|LUT_)[^#\n]*?(,|\bnan\b)", text):
        line = text.count("\n", 0, bad.start()) + 1
        cause = "a comma; write decimals with a point, and part numbers with spaces"
        raise JobError(f"{path}:{line}: {cause if ',' in bad[1] else 'NaN is not a value'}")
    return (text + numbers).encode()


def _tidied_xml(path: Path, data: bytes) -> bytes:
    if wide_encoding(data):
        with located(Where(str(path))):
            data = re.sub(r"\A\s*<\?xml[^>]*>", "", decode_text(data)).encode()
    data = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # OpenColorIO parts numbers at commas too, so 1,5 0,5 could pass for four of them.
    for found in re.finditer(rf"<(?:{_NUMBERS})\b[^<>]*>([^<]*)".encode(), data):
        if comma := re.search(rb"(?<![^\s>])[-+]?\d+,\d+(?!\S)", found[1]):
            line = data.count(b"\n", 0, found.start(1) + comma.start()) + 1
            raise JobError(f"{path}:{line}: a comma; write decimals with a point")
    return data


def _refers_to_others(data: bytes) -> bool:
    return b"<Reference" in data


@contextmanager
def _for_ocio(path: Path, data: bytes) -> Iterator[str]:
    """A path to `data`. OpenColorIO expands `$NAME` in paths, and caches files by their path."""
    if not data.strip():
        raise JobError(f"{path} is empty")
    name = re.sub(r"[$%\ud800-\udfff]", "_", path.name)
    # A CTF may refer to files beside it, so that alone is read in place.
    in_place = _refers_to_others(data)
    with (
        nullcontext(path.resolve()) if in_place else scratch_file(name, _tidied(path, data)) as copy
    ):
        try:
            with ocio_errors(f"cannot load {path}"):
                yield utf8(str(copy))
        except JobError as error:
            raise JobError(str(error).replace(str(copy), str(path))) from None


class LutOptions(NamedTuple):
    """How a LUT file is to be used."""

    id: str | None
    tetrahedral: bool
    inverse: bool


def lut_steps(path: Path, options: LutOptions, files: Files) -> tuple[Step, ...]:
    data = read_bytes(path, MAX_LUT_BYTES)
    if not _refers_to_others(data):
        return _steps_of_contents(path, data, options)
    # OpenColorIO keeps each file that it has read, by its path.
    ocio.ClearAllCaches()
    processor = _processor(path, data, options)
    for name in processor.getProcessorMetadata().getFiles():
        files.note_indirect(Path(name))
    return steps_of(f"lut {path.name}", processor, is_from_file=True)


@lru_cache(8)
def _steps_of_contents(path: Path, data: bytes, options: LutOptions) -> tuple[Step, ...]:
    return steps_of(f"lut {path.name}", _processor(path, data, options), is_from_file=True)


def _processor(path: Path, data: bytes, options: LutOptions) -> Any:
    direction = ocio.TRANSFORM_DIR_INVERSE if options.inverse else ocio.TRANSFORM_DIR_FORWARD
    interpolation = ocio.INTERP_BEST if options.tetrahedral else ocio.INTERP_LINEAR
    with _for_ocio(path, data) as name:
        if path.suffix.lower() in _CDL_FORMATS:
            transform = _chosen(path, _corrections_in(name), options.id)
        else:
            transform = ocio.FileTransform(name, interpolation=interpolation)
        if path.suffix.lower() == ".cube":
            transform = _between_levels(transform, data)
        return bare_config().getProcessor(transform, direction)


def _between_levels(table: Any, cube: bytes) -> Any:
    """A `.cube` may say that its table takes or gives video levels, 64 to 940 of 1023."""
    head = cube[: 1 << 16].decode(wide_encoding(cube) or "utf-8", "replace")
    sides = re.findall(r"(?i)(?:\A\W*|[\r\n]\s*)LUT_(IN|OUT)_VIDEO_RANGE", head)
    sides = [side.upper() for side in sides]
    full, video = ([0.0] * 4, [1.0] * 4), ([64 / 1023] * 3 + [0.0], [940 / 1023] * 3 + [1.0])
    before = [ocio.MatrixTransform.Fit(*full, *video)] if "IN" in sides else []
    after = [ocio.MatrixTransform.Fit(*video, *full)] if "OUT" in sides else []
    return ocio.GroupTransform([*before, table, *after])


def read_corrections(path: Path) -> list[Any]:
    with _for_ocio(path, read_bytes(path, MAX_LUT_BYTES)) as name:
        return _corrections_in(name)


def _corrections_in(name: str) -> list[Any]:
    return list(ocio.CDLTransform.CreateGroupFromFile(name))


def grade_of(path: Path, corrections: list[Any], id: str | None) -> Grade:
    cdl = _chosen(path, corrections, id)
    return Grade(tuple(cdl.getSlope()), tuple(cdl.getOffset()), tuple(cdl.getPower()), cdl.getSat())


def _chosen(path: Path, corrections: list[Any], id: str | None) -> Any:
    """A correction without an ID goes by its index, from 0."""
    by_id = {cdl.getID() or str(index): cdl for index, cdl in enumerate(corrections)}
    if id is None and len(corrections) == 1:
        return corrections[0]
    if id not in by_id:
        problem = f"has no correction {id!r}" if id else "holds several corrections"
        raise JobError(f"{path} {problem}; set id to one of {', '.join(by_id)}")
    return by_id[id]
