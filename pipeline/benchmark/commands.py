"""The standard whole commands, from files to files, beside oiiotool and ffmpeg."""

import json
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import OpenImageIO as oiio

from ...backends import host
from ..base.errors import RenderError
from ..color.manager import DEFAULT_CONFIG
from .bench import DISPLAY, VIEW, Bench, is_gpu
from .kernels import size_name
from .plates import extend_plates, plate_path, write_look, write_plates
from .programs import execute, find_program, our_command
from .results import Peer, Row, Timing, timed

_PLATES = 8
# A GPU needs this many frames before start-up stops being most of the time; and its target.
_ON_GPU = {"cuda": (960, 250.0), "wgpu": (240, 60.0)}


class _Rival(NamedTuple):
    """Another program's command for the same work."""

    name: str
    # With {frames} for their count. It runs in the benchmark's folder.
    line: list[str]
    target: float | None = None


class _Work(NamedTuple):
    """One piece of work from files to files."""

    name: str
    title: str
    space: str
    output: dict[str, object]
    extension: str
    # The first is the one with a target.
    rivals: list[_Rival]
    # Of the mean error, where 1 is white.
    tolerance: float


def _oiiotool(*steps: str) -> list[str]:
    return ["oiiotool", "--parallel-frames", "--frames", "1-{frames}", *steps]


def aces(bench: Bench) -> Iterator[Row]:
    view = _oiiotool("--colorconfig", DEFAULT_CONFIG, "plate.#.exr", "--iscolorspace", "ACEScg")
    view += ["--ociodisplay", DISPLAY, VIEW, "-d", "uint8"]
    rivals = [
        _Rival("oiiotool", [*view, "-o", "theirs/#.png"], 12.0),
        _Rival("oiiotool, pngfast", [*view, "--compression", "pngfast", "-o", "theirs/#.png"]),
    ]
    output: dict[str, object] = {"ops": [{"op": "view", "display": DISPLAY, "view": VIEW}]}
    yield from _rows(
        bench, _Work("aces", "ACES 2.0 view, PNG", "ACEScg", output, "png", rivals, 1e-3)
    )


def lut(bench: Bench) -> Iterator[Row]:
    write_look(bench.folder / "look.cube")
    line = ["ffmpeg", "-v", "error", "-y", "-i", "plate.%04d.exr", "-frames:v", "{frames}"]
    line += ["-vf", "lut3d=look.cube:interp=tetrahedral", "-pix_fmt", "rgb24"]
    fastest = ["-compression_level", "1", "-pred", "up"]
    rivals = [
        _Rival("ffmpeg", [*line, "theirs/%04d.png"], 2.5),
        _Rival("ffmpeg, level 1", [*line, *fastest, "theirs/%04d.png"]),
    ]
    output = {"space": "raw", "ops": [{"op": "lut", "path": "look.cube", "space": "working"}]}
    work = _Work("lut", "33-point tetrahedral LUT, PNG", "raw", dict(output), "png", rivals, 3e-3)
    yield from _rows(bench, work)


def lanczos(bench: Bench) -> Iterator[Row]:
    half = [side // 2 for side in bench.size]
    line = _oiiotool("plate.#.exr", "--resize:filter=lanczos3", "{}x{}".format(*half))
    rivals = [_Rival("oiiotool", [*line, "--compression", "zip", "-o", "theirs/#.exr"], 5.0)]
    output: dict[str, object] = {"ops": [{"op": "resize", "size": half, "filter": "lanczos3"}]}
    title = f"Lanczos3 to {size_name(*half)}, ZIP EXR"
    yield from _rows(bench, _Work("lanczos", title, "ACEScg", output, "exr", rivals, 1e-4))


def start(bench: Bench) -> Iterator[Row]:
    job = bench.folder / "start.toml"
    job.write_text('viewport.size = [256, 256]\nlayer.fill = "noise"\noutput.path = "start.png"')
    imports = [sys.executable, "-c", "import numpy, OpenImageIO, PyOpenColorIO"]
    for info in bench.devices:
        bench.tell(f"start on {info.backend}")
        run, cold = our_command(bench, info, [job])
        ours, theirs = timed(
            [run, partial(execute, imports)], bench.runs * (1 if is_gpu(info) else 3)
        )
        row = Row.on(info, "start", "A 256-pixel job", "command", ours, cold)
        target = bench.target(1 / 3 if info.backend == "cpu" else None)
        row.beside(Peer(name="importing three libraries", seconds=theirs, target=target), True)
        yield row


def _rows(bench: Bench, work: _Work) -> Iterator[Row]:
    folder, plates, threads = bench.folder, 2 if bench.quick else _PLATES, host.processor_count()
    if not plate_path(folder, 1).exists():
        bench.tell("making the plates")
        write_plates(folder, bench.size, plates, threads)
    layer = {"fill": "image", "path": "plate.####.exr", "space": work.space}
    output = {"path": f"ours/####.{work.extension}", **work.output}
    (job := folder / "job.toml").write_text(f"layer = {_toml(layer)}\noutput = {_toml(output)}\n")
    # Enough that a peer which takes a frame on each core has them all busy.
    their_frames = plates if bench.quick else max(plates, threads)
    extend_plates(folder, plates, their_frames)
    rivals = [_run_rival(bench, rival, their_frames) for rival in work.rivals if bench.peers]
    for info in bench.devices:
        frames, target = their_frames, work.rivals[0].target if info.backend == "cpu" else None
        if is_gpu(info) and work.name == "aces" and not bench.quick:
            frames, target = _ON_GPU[info.backend]
        bench.tell(f"{work.name} on {info.backend}, {frames} frames")
        extend_plates(folder, plates, frames)
        run, cold = our_command(bench, info, [job, "--frames", f"1-{frames}"])
        title = f"{frames} {size_name(*bench.size)} plates, {work.title}"
        row = Row.on(info, work.name, title, "command", timed([run], bench.runs)[0], cold, frames)
        if len(written := sorted((folder / "ours").iterdir())) != frames:
            raise RenderError(f"{info.backend} wrote {len(written)} of {frames} frames")
        for i, (peer, files) in enumerate(rivals):
            peer.target = bench.target(target) if not i else None
            row.beside(peer, _compare(peer, written, files, work.tolerance) if files else False)
        shutil.rmtree(folder / "ours")
        yield row


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def _run_rival(bench: Bench, rival: _Rival, frames: int) -> tuple[Peer, list[Path]]:
    if not (program := find_program(rival.line[0])):
        return Peer(name=rival.name, note="not installed"), []
    bench.tell(f"{rival.name}, {frames} frames")
    line = [program, *(word.replace("{frames}", str(frames)) for word in rival.line[1:])]
    written, kept = bench.folder / "theirs", bench.folder / rival.name
    shutil.rmtree(kept, ignore_errors=True)
    written.mkdir(exist_ok=True)
    seconds: Timing | None = None
    try:
        seconds, note = timed([partial(execute, line, bench.folder)], bench.runs)[0], ""
    except RenderError as error:
        note = str(error)
    files = sorted(written.rename(kept).iterdir())
    if seconds and len(files) != frames:
        seconds, note = None, f"it wrote {len(files)} of {frames} frames"
    return Peer(
        name=rival.name, seconds=seconds, frames=frames, note=note
    ), files if seconds else []


def _compare(peer: Peer, ours: list[Path], theirs: list[Path], tolerance: float) -> bool:
    """The first and the last frame that both have."""
    count, errors = min(len(ours), len(theirs)), []
    for index in (0, count - 1):
        a, b = (oiio.ImageBuf(str(files[index])).get_pixels() for files in (ours, theirs))
        if a is None or b is None or a.shape != b.shape:
            peer.note = "its pictures have another size"
            return False
        errors.append(np.abs(a - b) / np.maximum(1, np.abs(b)))
    mean, largest = float(np.mean(errors)), float(np.max(errors))
    sizes = [sum(path.stat().st_size for path in files[:count]) for files in (ours, theirs)]
    peer.note, peer.size_ratio = (
        f"mean error {mean:.0e}, largest {largest:.0e}",
        sizes[0] / sizes[1],
    )
    return mean <= tolerance
