import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from . import flags
from .display import console, print_table
from .exits import exit_codes

if TYPE_CHECKING:
    from ..pipeline.benchmark.results import Peer, Results, Row, Timing


def benchmark(
    job: Annotated[
        Path | None, typer.Argument(help="A job to time, instead of the standard work.")
    ] = None,
    backend: Annotated[
        flags.Many, Option(metavar="NAME", help="Only these. [default: all that are available]")
    ] = None,
    only: Annotated[
        flags.Many, Option(metavar="NAME", help="Only this standard work, or output of the job.")
    ] = None,
    runs: Annotated[int, Option(metavar="N", min=1, help="How often a command is run warm.")] = 3,
    peers: Annotated[bool, Option(help="Also time the peers that are installed.")] = True,
    quick: Annotated[bool, Option("--quick", help="Small pictures, to try it out.")] = False,
    frames: Annotated[str | None, Option(metavar="RANGE", help="Of the job.")] = None,
    var: Annotated[flags.Many, Option(metavar="NAME=VALUE", help="Of the job.")] = None,
    folder: Annotated[
        Path | None, Option(metavar="DIR", help="For its files. [default: a RAM disk, or TMPDIR]")
    ] = None,
    load: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Show what --json gave; time nothing.")
    ] = None,
    chart: Annotated[Path | None, Option(metavar="FILE", help="Draw an SVG or a PNG.")] = None,
    as_json: flags.Json = False,
) -> None:
    """Time the backends, and installed peers, on standard work or on a job."""
    with exit_codes():
        from ..pipeline.base.errors import JobError
        from ..pipeline.benchmark import suite
        from ..pipeline.benchmark.bench import Bench
        from ..pipeline.benchmark.job import job_rows
        from ..pipeline.run.options import Options

        works: list[suite.Work]
        if job:
            given = flags.JobFlags([str(job)], frames=frames, var=var, only=only)
            options = Options(**given.options())
            works = [partial(job_rows, path=job, options=options, flags=given.arguments()[1:])]
        elif frames or var:
            raise JobError("--frames and --var need a job; the standard work is fixed")
        else:
            works = suite.standard_work(_split(only))
        found = list(map(_loaded, load or ()))
        for results in found:
            _show(results, as_json)
        if not load:
            devices = suite.devices_for(_split(backend))
            with suite.scratch_folder(folder) as scratch:
                tell = partial(print, "timing:", file=sys.stderr)
                found = [results := suite.no_results(scratch)]
                try:
                    suite.measure(Bench(scratch, devices, runs, peers, quick, tell), works, results)
                finally:
                    # Minutes of work are not lost to a signal or a late failure.
                    if results.rows:
                        _show(results, as_json)
        if chart:
            from ..pipeline.benchmark.chart import draw_chart

            draw_chart(found, chart)


_COLUMNS = ("work", "by", "median", "spread", "cold", "ratio", "notes")
_KINDS = {"command": "whole command", "memory": "in memory", "kernel": "kernel only"}


def _split(lists: flags.Many) -> list[str]:
    return [name for names in lists or () for name in names.split(",")]


def _show(results: "Results", as_json: bool) -> None:
    import msgspec

    if as_json:
        print(msgspec.json.format(msgspec.json.encode(results)).decode())
        return
    print(results.machine)
    rows = (cells for row in results.rows for cells in _cells(row))
    print_table(console(), _COLUMNS, rows, _COLUMNS[2:6])


def _loaded(path: Path) -> "Results":
    import msgspec

    from ..pipeline.base.errors import JobError
    from ..pipeline.base.text import read_bytes
    from ..pipeline.benchmark.results import Results

    try:
        return msgspec.json.decode(read_bytes(path), type=Results)
    except msgspec.DecodeError as error:
        raise JobError(f"{path} is not what benchmark --json writes: {error}") from None


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def _spread(timing: "Timing | None") -> str:
    if not timing or timing.runs == 1:
        return "one run" if timing else ""
    return f"{timing.low / timing.median - 1:+.0%} {timing.high / timing.median - 1:+.0%}"


def _cells(row: "Row") -> Iterator[tuple[str, ...]]:
    notes = [_KINDS[row.kind]]
    notes += [f"{row.frames / row.seconds.median:.3g} frames/s"] * (row.frames > 1)
    notes += [f"{row.bandwidth / 1e9:.0f} GB/s"] if row.bandwidth else []
    times = _time(row.seconds.median), _spread(row.seconds), _time(row.cold_seconds)
    yield row.title, row.backend, *times, "", ", ".join(notes)
    yield from map(_peer_cells, row.peers)


def _peer_cells(peer: "Peer") -> tuple[str, ...]:
    ratio = f"{peer.ratio:.3g}x" if peer.ratio else "differs" if peer.seconds else ""
    notes = [f"{peer.frames} frames"] * (peer.frames > 1) + [peer.note]
    if peer.size_ratio:
        notes.append(f"our files are {peer.size_ratio:.2f} times its")
    if peer.target and peer.ratio:
        verdict = "met" if peer.ratio >= peer.target else "MISSED"
        notes.insert(0, f"target {peer.target:.3g}x {verdict}")
    times = _time(peer.seconds.median if peer.seconds else None), _spread(peer.seconds)
    return "", peer.name, *times, "", ratio, "; ".join(filter(None, notes))
