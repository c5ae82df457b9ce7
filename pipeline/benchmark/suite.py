"""Chooses the devices and the work, and gathers the rows."""

import platform
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ...backends import host
from ...backends.device import DeviceInfo
from ...backends.errors import DeviceError, Unavailable
from ...backends.selection import BACKENDS, describe
from ..base.errors import JobError, RenderError, suggestion
from . import arrays, commands, kernels
from .bench import Bench, is_gpu
from .results import Results, Row

Work = Callable[[Bench], Iterator[Row]]
_IN_MEMORY = arrays.blur, arrays.convolve, arrays.resize, arrays.rotate, arrays.stmap, arrays.noise
STANDARD: dict[str, Work] = {
    work.__name__: work
    for work in (
        *(commands.aces, commands.lut, commands.archive, commands.lanczos),
        *(commands.dailies, commands.start),
        *_IN_MEMORY,
        *(kernels.grade, kernels.view),
    )
}
# Unless they are named, these run only where there is a GPU.
FOR_GPUS: dict[str, Work] = {
    work.__name__: work
    for work in (commands.jpeg, commands.png16, commands.pipe, commands.aovs, commands.auto)
}
_RAM_DISK = Path("/dev/shm")
# The GPU's 960 frames, and room to spare.
_RAM_DISK_BYTES = 10 << 30


def standard_work(names: Sequence[str]) -> list[Work]:
    known = STANDARD | FOR_GPUS
    for name in set(names) - set(known):
        raise JobError(f"--only: {name!r} is not known: {suggestion(name, known)}")
    if names:
        return [work for name, work in known.items() if name in names]
    return [*STANDARD.values(), *(partial(_if_gpu, work) for work in FOR_GPUS.values())]


def tunable_work(names: Sequence[str]) -> list[Work]:
    works: list[Work] = standard_work(names) if names else [*_IN_MEMORY]
    if any(work not in _IN_MEMORY for work in works):
        choices = ", ".join(work.__name__ for work in _IN_MEMORY)
        raise JobError(f"--only: of the standard work, only {choices} can be tuned; or give a job")
    return works


def _if_gpu(work: Work, bench: Bench) -> Iterator[Row]:
    if any(map(is_gpu, bench.devices)):
        yield from work(bench)


def devices_for(backends: Sequence[str]) -> list[DeviceInfo]:
    """Every one that is available, unless some are named."""
    names = ["wgpu" if name == "gpu" else name for name in backends if name != "auto"]
    for name in set(names) - set(BACKENDS):
        raise JobError(f"--backend: {name!r} is not known: {suggestion(name, BACKENDS)}")
    infos = [describe(name)[0] for name in reversed(BACKENDS) if name in names or not names]
    for info in infos:
        if names and not info.available:
            raise Unavailable(f"the {info.backend} backend is unavailable: {info.reason}")
    return [info for info in infos if info.available]


@contextmanager
def scratch_folder(within: Path | None) -> Iterator[Path]:
    """By default on a RAM disk, if there is one with room."""
    has_room = _RAM_DISK.is_dir() and shutil.disk_usage(_RAM_DISK).free > _RAM_DISK_BYTES
    if within is None and has_room and host.available_memory()[0] > 2 * _RAM_DISK_BYTES:
        within = _RAM_DISK
    try:
        with tempfile.TemporaryDirectory(prefix="tensor-render-", dir=within) as folder:
            yield Path(folder).absolute()
    except OSError as error:
        raise RenderError(f"cannot use {error.filename}: {error.strerror}") from None


@contextmanager
def set_up(
    backends: Sequence[str],
    folder: Path | None,
    runs: int,
    peers: bool,
    quick: bool,
    tell: Callable[[str], None],
    tunes: bool = False,
    cache_dir: Path | None = None,
) -> Iterator[Bench]:
    if tunes and set(backends) - {"cpu", "auto"}:
        raise JobError("--tune: only the cpu backend has kernels to tune")
    devices = devices_for(["cpu"] if tunes else backends)
    with scratch_folder(folder) as scratch:
        yield Bench(scratch, devices, runs, peers, quick, tell, tunes, cache_dir)


def measure(bench: Bench, works: Sequence[Work], show: Callable[[Results], None]) -> Results:
    """Shows what was finished even if it raises, so that no signal loses minutes of work."""
    cpu = describe("cpu")[0].device
    results = Results(machine=f"{platform.system()} {cpu}; files in {bench.folder.parent}")
    try:
        for work in works:
            for row in work(bench):
                results.rows.append(row)
    except DeviceError as error:
        raise RenderError(str(error)) from None
    finally:
        if results.rows:
            show(results)
    return results
