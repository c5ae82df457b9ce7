"""The standard whole commands, beside oiiotool and ffmpeg."""

import shutil
import sys
from collections.abc import Iterator
from functools import partial

from ..color.manager import DEFAULT_CONFIG
from .bench import DISPLAY, VIEW, Bench, is_gpu
from .files import FileWork, Rival, Take, file_rows
from .kernels import size_name
from .plates import PLATES, RENDERS, write_baked_view, write_look
from .programs import execute, find_program, our_command
from .results import Peer, Row, timed

_CPU, _CUDA, _WGPU = ("cpu",), ("cuda",), ("wgpu",)
_VIEW = {"op": "view", "display": DISPLAY, "view": VIEW}
_OIIOTOOL = ["oiiotool", "--parallel-frames", "--frames", "1-{frames}"]
_IN_ACESCG = [*_OIIOTOOL, "--colorconfig", DEFAULT_CONFIG]
_IN_ACESCG += ["plate.#.exr", "--iscolorspace", "ACEScg"]
_VIEWED = [*_IN_ACESCG, "--ociodisplay", DISPLAY, VIEW]
_FFMPEG = ["ffmpeg", "-v", "error", "-y", "-i", "plate.%04d.exr", "-frames:v", "{frames}"]
_TO_PIPE = ["-pix_fmt", "rgb24", "-f", "rawvideo", "-"]
_BAKED_VIEW = "lut3d=view.csp:interp=tetrahedral"
# Two shots of 48 frames.
_TWO_SHOTS = Take(_CUDA, 96, seconds=2.2)
_ANY_OTHER = Take(_CPU + _WGPU)
# How much longer than the best backend `auto` may take.
_AUTO_ALLOWANCE = 1.15


def _viewed_png() -> FileWork:
    line = [*_VIEWED, "-d", "uint8"]
    rivals = [
        Rival("oiiotool", [*line, "-o", "theirs/#.png"]),
        Rival("oiiotool, pngfast", [*line, "--compression", "pngfast", "-o", "theirs/#.png"]),
    ]
    takes = [Take(_CPU, ratio=15), Take(_CPU, ratio=25, is_draft=True)]
    # A GPU needs this many frames before start-up stops being most of the time.
    takes += [Take(_CUDA, 960, 250, 960 / 250), Take(_CUDA, 48, seconds=1.3)]
    takes += [Take(_WGPU, 240, 60, 240 / 50)]
    output = {"path": "ours/####.png", "ops": [_VIEW]}
    return FileWork("aces", "ACES 2.0 view, PNG", output, rivals, 1e-3, takes)


def aces(bench: Bench) -> Iterator[Row]:
    yield from file_rows(bench, _viewed_png())


def lut(bench: Bench) -> Iterator[Row]:
    write_look(bench.folder / "look.cube")
    line = [*_FFMPEG, "-vf", "lut3d=look.cube:interp=tetrahedral", "-pix_fmt", "rgb24"]
    fastest = ["-compression_level", "1", "-pred", "up"]
    rivals = [
        Rival("ffmpeg", [*line, "theirs/%04d.png"]),
        Rival("ffmpeg, level 1", [*line, *fastest, "theirs/%04d.png"]),
    ]
    op = {"op": "lut", "path": "look.cube", "space": "working"}
    output = {"path": "ours/####.png", "space": "raw", "ops": [op]}
    takes, title = [Take(_CPU, ratio=3), Take(_CUDA + _WGPU)], "33-point tetrahedral LUT, PNG"
    yield from file_rows(bench, FileWork("lut", title, output, rivals, 3e-3, takes, "raw"))


def archive(bench: Bench) -> Iterator[Row]:
    line = [*_IN_ACESCG, "--tocolorspace", "ACES2065-1", "--compression", "zip"]
    rivals = [Rival("oiiotool", [*line, "-o", "theirs/#.exr"])]
    output = {"path": "ours/####.exr", "space": "ACES2065-1"}
    takes, title = [Take(_CPU, ratio=4), _TWO_SHOTS, Take(_WGPU)], "ACES2065-1, ZIP EXR"
    yield from file_rows(bench, FileWork("archive", title, output, rivals, 1e-4, takes))


def lanczos(bench: Bench) -> Iterator[Row]:
    half = [side // 2 for side in bench.size]
    line = [*_OIIOTOOL, "plate.#.exr", "--resize:filter=lanczos3", "{}x{}".format(*half)]
    rivals = [Rival("oiiotool", [*line, "--compression", "zip", "-o", "theirs/#.exr"])]
    resize = {"op": "resize", "size": half, "filter": "lanczos3"}
    output = {"path": "ours/####.exr", "ops": [resize]}
    takes = [Take(_CPU, ratio=5), Take(_CUDA + _WGPU)]
    title = f"Lanczos3 to {size_name(*half)}, ZIP EXR"
    yield from file_rows(bench, FileWork("lanczos", title, output, rivals, 1e-4, takes))


def dailies(bench: Bench) -> Iterator[Row]:
    width, height = bench.size[0] // 2, bench.size[1] // 2
    write_baked_view(bench.folder / "view.csp")
    filters = f"zscale=w={width}:h={height}:f=lanczos,{_BAKED_VIEW}"
    rivals = [Rival("ffmpeg, baked view", [*_FFMPEG, "-vf", filters, *_TO_PIPE])]
    output = {"ops": [{"op": "resize", "size": [width, height], "filter": "lanczos3"}, _VIEW]}
    takes = [Take(_CPU, ratio=1.6), Take(_CUDA + _WGPU)]
    title = f"Lanczos3 to {size_name(width, height)}, view, raw"
    work = FileWork("dailies", title, output, rivals, 4e-3, takes, piped_size=(width, height))
    yield from file_rows(bench, work)


def jpeg(bench: Bench) -> Iterator[Row]:
    line = [*_VIEWED, "-d", "uint8", "--attrib", "jpeg:subsampling", "4:4:4"]
    rivals = [Rival("oiiotool", [*line, "--compression", "jpeg:98", "-o", "theirs/#.jpg"])]
    output, takes = {"path": "ours/####.jpg", "ops": [_VIEW]}, [_TWO_SHOTS, _ANY_OTHER]
    yield from file_rows(bench, FileWork("jpeg", "view, JPEG", output, rivals, 1e-3, takes))


def png16(bench: Bench) -> Iterator[Row]:
    rivals = [Rival("oiiotool", [*_VIEWED, "-d", "uint16", "-o", "theirs/#.png"])]
    output = {"path": "ours/####.png", "depth": 16, "ops": [_VIEW]}
    takes = [_TWO_SHOTS, _ANY_OTHER]
    yield from file_rows(bench, FileWork("png16", "view, 16-bit PNG", output, rivals, 1e-3, takes))


def pipe(bench: Bench) -> Iterator[Row]:
    write_baked_view(bench.folder / "view.csp")
    rivals = [Rival("ffmpeg, baked view", [*_FFMPEG, "-vf", _BAKED_VIEW, *_TO_PIPE])]
    output, takes = {"ops": [_VIEW]}, [_TWO_SHOTS, _ANY_OTHER]
    work = FileWork("pipe", "view, raw", output, rivals, 4e-3, takes, piped_size=bench.size)
    yield from file_rows(bench, work)


def aovs(bench: Bench) -> Iterator[Row]:
    line = [*_OIIOTOOL, "render.#.exr", "--compression", "zip", "-o", "theirs/#.exr"]
    output, takes = {"path": "ours/####.exr"}, [Take(_CUDA, 96, seconds=4), _ANY_OTHER]
    rivals = [Rival("oiiotool", line)]
    work = FileWork("aovs", "passed through", output, rivals, 0, takes, footage=RENDERS)
    yield from file_rows(bench, work)


def auto(bench: Bench) -> Iterator[Row]:
    """The peer is whichever of our own backends is quickest."""
    job, names = _viewed_png().write_job(bench), [info.backend for info in bench.devices]
    for frames in (1, 2) if bench.quick else (1, 24, 100):
        bench.tell(f"auto, {frames} frames")
        PLATES.provide(bench, frames)
        arguments = [job, "--frames", f"1-{frames}"]
        commands = [our_command(bench, name, arguments) for name in ("auto", *names)]
        runs, colds = zip(*commands, strict=True)
        ours, *others = timed(runs, bench.runs)
        best, name = min(zip(others, names, strict=True), key=lambda pair: pair[0].median)
        plates = f"{size_name(*bench.size)} plate{'s' if frames > 1 else ''}"
        title = f"{frames} {plates}, ACES 2.0 view, PNG"
        row = Row("auto", title, "command", "auto", "", ours, colds[0], frames)
        target = bench.target(1 / _AUTO_ALLOWANCE)
        row.beside(Peer(name=f"--backend {name}", seconds=best, frames=frames, target=target), True)
        shutil.rmtree(bench.folder / "ours")
        yield row


def start(bench: Bench) -> Iterator[Row]:
    job = bench.folder / "start.toml"
    job.write_text('viewport.size = [256, 256]\nlayer.fill = "noise"\noutput.path = "start.png"')
    pattern = ["--pattern", "noise", "256x256", "3", "-d", "uint8", "-o", "pattern.png"]
    program = find_program("oiiotool") if bench.peers else None
    lines = {"oiiotool": [program, *pattern]} if program else {}
    imports = "import numpy, OpenImageIO, PyOpenColorIO"
    lines["importing three libraries"] = [sys.executable, "-c", imports]
    peers = {name: partial(execute, line, bench.folder) for name, line in lines.items()}
    for info in bench.devices:
        bench.tell(f"start on {info.backend}")
        run, cold = our_command(bench, info.backend, [job])
        ours, *theirs = timed([run, *peers.values()], bench.runs * (1 if is_gpu(info) else 3))
        row = Row.on(info, "start", "A 256-pixel job", "command", ours, cold)
        for name, seconds in zip(peers, theirs, strict=True):
            target = (0.6 if name == "oiiotool" else 1 / 3) if info.backend == "cpu" else None
            row.beside(Peer(name=name, seconds=seconds, target=bench.target(target)), True)
        yield row
