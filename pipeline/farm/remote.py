"""What a cluster's worker runs: the same frames that a shard would, a chunk at a time."""

import os
import threading
from collections.abc import Sequence
from typing import NamedTuple

from ..base.errors import RenderError
from ..base.report import Observer, Recorder, Report
from ..base.trace import Span
from ..images.settings import any_size
from ..run.destinations import Destinations
from ..run.options import Options
from ..run.run import Run, Unit
from ..run.shared import Shared
from ..run.shots import Shot
from ..scene.fingerprint import engine_digest, stamps_of


class Commission(NamedTuple):
    """A run, as the client sends it to each worker."""

    token: str
    folder: str  # the client's current one
    shots: Sequence[Shot]
    options: Options
    tracing: bool
    # What the client made of it. A worker that makes anything else of it would write wrong files.
    engine: str
    outlook: dict[int, object]


class Outcome(NamedTuple):
    """What a worker sends back for a chunk."""

    report: Report
    shown: list[str]  # the notices, without the assumptions
    spans: list[Span]
    error: Exception | None


class _Listener(Observer):
    """Keeps the notices for the client to show."""

    def __init__(self) -> None:
        self.notices: list[str] = []

    def notice(self, text: str) -> None:
        self.notices.append(text)


# One chunk at a time, since each takes all of the worker's threads and memory.
_turn = threading.Lock()
# The latest run, with its devices and kernels.
_warm: dict[str, Run] = {}


def outlook(run: Run) -> dict[int, object]:
    """For each shot, its frames, and the paths and fingerprints of the first."""
    return {
        index: (len(shot.agenda.frames), list(map(stamps_of, shot.first_deliveries)))
        for index, shot in run.checked.items()
    }


def render_chunk(commission: Commission, units: Sequence[Unit]) -> Outcome:
    listener, report = _Listener(), Report()
    with _turn, any_size():
        recorder = Recorder(report, listener, commission.tracing)
        try:
            run = _run_for(commission, recorder)
            recorder = run.recorder
            report.backend, report.device = recorder.report.backend, recorder.report.device
            # A fallback keeps `resume` from trusting any file, for the rest of the run.
            report.fallbacks = recorder.report.fallbacks
            recorder.report, recorder.observer = report, listener
            run.render(units, Destinations())
            error = None
        except Exception as raised:  # The client raises it, after adding up what was done.
            error = raised
        spans, recorder.spans = recorder.spans, []
    return Outcome(report, listener.notices, spans, error)


def _run_for(commission: Commission, recorder: Recorder) -> Run:
    if commission.engine != engine_digest():
        raise RenderError("a worker has another version of tensor-render; install the same one")
    try:
        os.chdir(commission.folder)
    except OSError as error:
        raise RenderError(
            f"a worker cannot enter {commission.folder}: {error.strerror}; workers must see the "
            "files under the same paths"
        ) from None
    if commission.token not in _warm:
        _warm.clear()
        run = Run(commission.shots, commission.options, Shared(recorder))
        if outlook(run) != commission.outlook:
            raise RenderError(
                "a worker makes other pictures of this job than the client would; they must see "
                "the same files, and have the same versions of OpenColorIO and Pillow"
            )
        _warm[commission.token] = run.start()
    return _warm[commission.token]


def dismiss(token: str) -> None:
    """Stops a chunk that is under way."""
    if run := _warm.get(token):
        run.shared.stop.set()
        with _turn:
            _warm.pop(token, None)
