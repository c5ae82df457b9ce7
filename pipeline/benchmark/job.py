"""A user's job on each backend. Its outputs go to the benchmark's folder."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..base.report import Observer, Recorder, Report
from ..images.settings import any_size
from ..run.options import Options
from ..run.run import Run
from ..run.shared import Shared
from ..run.shots import load_shots
from .bench import Bench
from .launches import time_kernels
from .programs import our_command
from .results import Row, timed
from .tuning import tuned_rows


def job_rows(bench: Bench, path: Path, options: Options, flags: Sequence[str]) -> Iterator[Row]:
    """`flags` give a command the same `options`."""
    with any_size():
        run = Run(load_shots(path, options), options, Shared(Recorder(Report(), Observer())))
    units = run.units
    for info in bench.devices:
        bench.tell(f"{path} on {info.backend}")
        with bench.renderer(info) as renderer:
            job = renderer.prepare(path, variables=options.variables, only=options.only)
            if bench.tunes:
                yield from tuned_rows(bench, info, "job", str(path), job, _first_frame(run))
                continue
            kernels = time_kernels(job, info, 2 * bench.runs + 1, frame=_first_frame(run))
        arguments = [path, *flags, *_redirections(run, bench.folder)]
        command, cold = our_command(bench, info.backend, arguments)
        (seconds,) = timed([command], bench.runs)
        shutil.rmtree(bench.folder / "ours", ignore_errors=True)
        yield Row.on(info, "job", str(path), "command", seconds, cold, len(units))
        yield Row.on(info, "job", f"{path}, first frame", "kernel", kernels)


def _first_frame(run: Run) -> int | None:
    return next((frame for shot in run.checked.values() for frame in shot.agenda.targets), None)


def _redirections(run: Run, folder: Path) -> Iterator[str]:
    job = next(iter(run.jobs.values()))
    outputs = {r.output.where: r.output for r in job.renders(job.clock.first)}
    place = str(folder).replace("{", "{{").replace("}", "}}")
    for number, output in enumerate(outputs.values(), 1):
        panel = ("col", "row") if output.split else ()
        fields = [*run.options.each, "viewport", *([] if output.is_film else ["frame"]), *panel]
        name = "_".join(f"{{{field}}}" for field in fields) + output.path.at(0, col=0, row=0).suffix
        yield f"--set=output[{number}].path={place}/ours/{number}/{name}"
