"""A user's job on each backend. Its outputs go to the benchmark's folder."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ..base.report import Observer, Recorder, Report
from ..run.options import Options
from ..run.run import Run
from ..run.shots import load_shots
from .bench import Bench
from .programs import our_command
from .results import Row, timed
from .rig import Rig


def job_rows(bench: Bench, path: Path, options: Options, flags: Sequence[str]) -> Iterator[Row]:
    """`flags` give a command the same `options`."""
    for info in bench.devices:
        bench.tell(f"{path} on {info.backend}")
        chosen = replace(options, backend=info.backend, cache_dir=bench.folder / "cache")
        run = Run(load_shots(path, chosen), chosen, Recorder(Report(), Observer()))
        session = next(iter(run.sessions.values()))
        command, cold = our_command(bench, info, [path, *flags, *_redirections(run, bench.folder)])
        (seconds,) = timed([command], bench.runs)
        shutil.rmtree(bench.folder / "ours", ignore_errors=True)
        yield Row.on(info, "job", str(path), "command", seconds, cold, len(run.units))
        with closing(Rig(session)) as rig:
            seconds = rig.time_kernels(2 * bench.runs + 1)
        yield Row.on(info, "job", f"{path}, first frame", "kernel", seconds)


def _redirections(run: Run, folder: Path) -> Iterator[str]:
    job = next(iter(run.jobs.values()))
    outputs = {r.output.where: r.output for r in job.renders(0, job.clock.timecode(0))}
    place = str(folder).replace("{", "{{").replace("}", "}}")
    for number, output in enumerate(outputs.values(), 1):
        fields = [*run.options.each, "viewport", "frame", *("col", "row") * bool(output.split)]
        name = "_".join(f"{{{field}}}" for field in fields) + output.path.at(0, col=0, row=0).suffix
        yield f"--set=output[{number}].path={place}/ours/{number}/{name}"
