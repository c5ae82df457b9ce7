"""Times work from files to files or to a pipe, and compares what peers make of the same."""

import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import OpenImageIO as oiio
import tomli_w

from ...backends import host
from ...backends.device import DeviceInfo
from ..base.errors import RenderError
from .bench import Bench, is_gpu
from .kernels import size_name
from .plates import PLATES, PlateSet
from .programs import RawFrames, execute, find_program, our_command
from .results import Peer, Row, Timing, timed


class Rival(NamedTuple):
    """Another program's command for the same work."""

    name: str
    # With {frames} for their count. It runs in the benchmark's folder.
    line: list[str]


class Take(NamedTuple):
    """One row of some work, on the backends that it names."""

    backends: tuple[str, ...]
    # None for as many as the peers take.
    frames: int | None = None
    # What a processor or a GPU should reach: a ratio to the first peer, and a time.
    ratio: float | None = None
    seconds: float | None = None
    is_draft: bool = False


class FileWork(NamedTuple):
    """One piece of work on a sequence."""

    name: str
    title: str
    # With no path, it is sent down a pipe as rgb24.
    output: dict[str, Any]
    rivals: list[Rival]
    # Of the mean error, where 1 is white.
    tolerance: float
    takes: Sequence[Take]
    space: str = "ACEScg"
    footage: PlateSet = PLATES
    piped_size: tuple[int, int] | None = None

    def write_job(self, bench: Bench) -> Path:
        layer = {"fill": "image", "path": f"{self.footage.name}.####.exr", "space": self.space}
        job = bench.folder / "job.toml"
        job.write_text(tomli_w.dumps({"layer": layer, "output": self.output}))
        return job

    def raw_frames(self, folder: Path, count: int) -> RawFrames | None:
        return RawFrames(self.piped_size, count, folder / "0001.ppm") if self.piped_size else None


def file_rows(bench: Bench, work: FileWork) -> Iterator[Row]:
    takes = [(i, take) for i in bench.devices for take in work.takes if i.backend in take.backends]
    # Enough that a peer which takes a frame on each core has them all busy.
    few = work.footage.count(bench)
    few = few if bench.quick else max(few, host.processor_count())
    work.footage.provide(bench, few)
    rivals = [_run_rival(bench, work, rival, few) for rival in work.rivals if bench.peers]
    for info, take in takes:
        has_targets = not bench.quick and (is_gpu(info) or info.backend == "cpu")
        frames = take.frames if take.frames and has_targets else few
        row, written = _our_row(bench, work, info, frames, take.is_draft)
        row.target_seconds = take.seconds if has_targets else None
        for i, (peer, files) in enumerate(rivals):
            peer.target = take.ratio if has_targets and not i else None
            row.beside(peer, bool(files) and _compare(peer, written, files, work))
        shutil.rmtree(bench.folder / "ours")
        yield row


def _our_row(
    bench: Bench, work: FileWork, info: DeviceInfo, frames: int, is_draft: bool
) -> tuple[Row, list[Path]]:
    """With the files that it has written."""
    bench.tell(f"{work.name} on {info.backend}, {frames} frames")
    work.footage.provide(bench, frames)
    (folder := bench.folder / "ours").mkdir(exist_ok=True)
    arguments = [work.write_job(bench), "--frames", f"1-{frames}"]
    title = f"{frames} {size_name(*work.footage.size(bench))} {work.footage.title}, {work.title}"
    if is_draft:
        arguments, title = [*arguments, "--precision", "draft"], f"{title}, draft"
    run, cold = our_command(bench, info.backend, arguments, work.raw_frames(folder, frames))
    row = Row.on(info, work.name, title, "command", timed([run], bench.runs)[0], cold, frames)
    written = sorted(folder.iterdir())
    if len(written) != frames and not work.piped_size:
        raise RenderError(f"{info.backend} wrote {len(written)} of {frames} frames")
    return row, written


def _run_rival(bench: Bench, work: FileWork, rival: Rival, frames: int) -> tuple[Peer, list[Path]]:
    if not (program := find_program(rival.line[0])):
        return Peer(name=rival.name, note="not installed"), []
    bench.tell(f"{rival.name}, {frames} frames")
    line = [program, *(word.replace("{frames}", str(frames)) for word in rival.line[1:])]
    written, kept = bench.folder / "theirs", bench.folder / rival.name
    shutil.rmtree(kept, ignore_errors=True)
    written.mkdir(exist_ok=True)
    run = partial(execute, line, bench.folder, work.raw_frames(written, frames))
    seconds: Timing | None = None
    try:
        seconds, note = timed([run], bench.runs)[0], ""
    except RenderError as error:
        note = str(error)
    files = sorted(written.rename(kept).iterdir())
    if seconds and len(files) != frames and not work.piped_size:
        seconds, note = None, f"it wrote {len(files)} of {frames} frames"
    peer = Peer(name=rival.name, seconds=seconds, frames=frames, note=note)
    return peer, files if seconds else []


def _compare(peer: Peer, ours: list[Path], theirs: list[Path], work: FileWork) -> bool:
    """The first and the last frame that both have."""
    count, errors = min(len(ours), len(theirs)), []
    for index in {0, count - 1}:
        a, b = (oiio.ImageBuf(str(files[index])).get_pixels() for files in (ours, theirs))
        if a is None or b is None or a.shape != b.shape:
            peer.note = "its pictures have another size"
            return False
        errors.append(np.abs(a - b) / np.maximum(1, np.abs(b)))
    mean, largest = float(np.mean(errors)), float(np.max(errors))
    peer.note = f"mean error {mean:.0e}, largest {largest:.0e}"
    if not work.piped_size:
        sizes = [sum(path.stat().st_size for path in files[:count]) for files in (ours, theirs)]
        peer.size_ratio = sizes[0] / sizes[1]
    return mean <= work.tolerance
