"""Shares a run's frames among the workers of a Dask cluster, and merges their reports."""

import logging
import os
import pickle
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from ...backends import gpu_memory
from ...backends.errors import Unavailable
from ...backends.webgpu.adapters import ADAPTER_VARIABLE
from ..base.errors import Cancelled, JobError, Problem, RenderError, Where
from ..job.job import Job
from ..language.stdin import was_read
from ..language.variables import Untyped
from ..plan.tiles import Shortage
from ..run.destinations import Destinations
from ..run.options import Options, resolve
from ..run.run import Run, Unit
from ..run.shared import Shared
from ..run.shots import Shot
from ..scene.fingerprint import engine_digest
from .remote import Commission, Outcome, dismiss, outlook, render_chunk

_LOOPBACK = "127.0.0.1"
_MOST_LOCAL_WORKERS = 256
# A chunk must fill a worker's cores, and is rendered again if the worker dies.
_CHUNKS_PER_WORKER, _MOST_FRAMES = 4, 64
_CONNECT_SECONDS = 15


def render_on_cluster(
    address: str, shots: Sequence[Shot], options: Options, shared: Shared
) -> None:
    recorder, local = shared.recorder, _local_count(address)
    if options.stdout:
        raise JobError("--stdout cannot go with --cluster, whose workers write files")
    try:
        import distributed
    except ImportError:
        raise Unavailable("--cluster needs Dask; install tensor-render[cluster]") from None
    # The client only checks the jobs, so it leaves any GPU to the workers.
    run = Run(shots, options, shared).check_shaders()
    shots = [_with_environment(shot, run.jobs.get(index)) for index, shot in enumerate(shots)]
    run.refuse_chains("--cluster")
    if was_read():
        raise JobError("an image on standard input cannot go to a cluster's workers")
    sent = _for_workers(run, options, local)
    token, tracing = uuid.uuid4().hex, recorder.tracing
    commission = Commission(token, os.getcwd(), shots, sent, tracing, engine_digest(), outlook(run))
    with ExitStack() as cleanup:
        # Last, for what killed workers have left.
        cleanup.callback(run.tidy, Destinations())
        client = cleanup.enter_context(_client(distributed, address, local))
        run.begin(Destinations())
        workers = len(client.nthreads())
        if not workers:
            recorder.notify(f"{address} has no workers yet; the run waits for one")
        chunks = _chunks(run, workers)
        # Pickled, or Dask would make plain dicts of its tables. As a task it outlives any worker.
        sent_once = client.submit(pickle.loads, pickle.dumps(commission), pure=False)
        futures = [client.submit(render_chunk, sent_once, chunk, pure=False) for chunk in chunks]
        cleanup.callback(_dismiss, client, futures, token)
        if futures:
            try:
                _gather(distributed, futures, chunks, shared)
            except Shortage as shortage:
                # Local workers have a share each of the memory that the user gives.
                parts, limits = max(1, local), shortage.limits
                whole = limits._replace(total=limits.total * parts)
                raise Shortage(shortage.needed * parts, whole, shortage.cause) from None


def _local_count(address: str) -> int:
    if address != "local" and not address.startswith("local:"):
        return 0
    count = address.removeprefix("local:")
    if not (count.isdecimal() and 1 <= float(count) <= _MOST_LOCAL_WORKERS):
        message = f"expected local:N with N from 1 to {_MOST_LOCAL_WORKERS}, not {address!r}"
        raise JobError(Problem(message, Where("--cluster")))
    return int(float(count))


def _with_environment(shot: Shot, job: Job | None) -> Shot:
    """With what the job has read of the client's environment, and no more."""
    read = job.environment if job else {}
    config = {"env.OCIO": Untyped(os.environ.get("OCIO", ""))}
    return shot._replace(variables={**config, **read, **shot.variables})


def _for_workers(run: Run, options: Options, local: int) -> Options:
    """Local workers share this machine's threads and memory. Others have their own."""
    wanted = resolve(options, next(iter(run.jobs.values())).settings.render)
    if not local:
        return options
    memory = wanted.memory and wanted.memory // local
    return replace(options, memory=memory, threads=-(-wanted.threads // local))


def _chunks(run: Run, workers: int) -> list[Sequence[Unit]]:
    """A shot that writes a film is one chunk. Those come first, as they take longest."""
    whole: dict[int, list[Unit]] = {}
    units: list[Unit] = []
    for unit in run.units:
        has_films = run.checked[unit.shot].agenda.films
        (whole.setdefault(unit.shot, []) if has_films else units).append(unit)
    size = min(-(-len(units) // (_CHUNKS_PER_WORKER * max(workers, 2))), _MOST_FRAMES) or 1
    return [*whole.values(), *(units[i : i + size] for i in range(0, len(units), size))]


@contextmanager
def _client(distributed: Any, address: str, local: int) -> Iterator[Any]:
    with ExitStack() as cleanup:
        try:
            target = cleanup.enter_context(_local(distributed, local)) if local else address
            client = distributed.Client(target, timeout=_CONNECT_SECONDS, set_as_default=False)
        except ValueError as error:
            raise JobError(Problem(f"{address!r}: {error}", Where("--cluster"))) from None
        except (OSError, RuntimeError) as error:
            raise Unavailable(f"cannot reach the cluster {address}: {error}") from None
        yield cleanup.enter_context(client)


@contextmanager
def _local(distributed: Any, count: int) -> Iterator[Any]:
    """It listens on loopback alone. Each worker sees one GPU, and they go round."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    cards = [str(i) for i in range(len(gpu_memory.nvidia_cards()))]
    cards = cards if visible is None else visible.split(",")

    def worker(index: int) -> dict[str, Any]:
        environment = {ADAPTER_VARIABLE: str(index)}
        environment |= {"CUDA_VISIBLE_DEVICES": cards[index % len(cards)]} if cards else {}
        options = {"host": _LOOPBACK, "nthreads": 1, "memory_limit": 0, "env": environment}
        options |= {"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"}
        return {"cls": distributed.Nanny, "options": options | {"silence_logs": logging.CRITICAL}}

    scheduler = {"host": _LOOPBACK, "port": 0, "dashboard": False}
    scheduler["dashboard_address"] = f"{_LOOPBACK}:0"
    with distributed.SpecCluster(
        workers={index: worker(index) for index in range(count)},
        scheduler={"cls": distributed.Scheduler, "options": scheduler},
        silence_logs=logging.CRITICAL,
    ) as cluster:
        cluster.wait_for_workers(count, timeout=120)
        yield cluster


def _gather(
    distributed: Any, futures: list[Any], chunks: list[Sequence[Unit]], shared: Shared
) -> None:
    recorder = shared.recorder
    report, places = recorder.report, {future.key: i for i, future in enumerate(futures)}
    outcomes: dict[int, Outcome] = {}
    try:
        for future in distributed.as_completed(futures, loop=futures[0].client.loop):
            try:
                outcome = outcomes[places[future.key]] = future.result()
            except Exception as error:  # Dask's own, or a worker without tensor-render.
                raise RenderError(f"the cluster failed: {error or type(error).__name__}") from None
            for notice in outcome.shown:
                recorder.notify(notice)
            for failure in outcome.report.failures:
                recorder.failed(failure)
            if isinstance(outcome.error, JobError):
                raise RenderError(f"on a worker: {outcome.error}")
            if outcome.error:
                raise outcome.error
            recorder.observer.advanced(len(chunks[places[future.key]]))
            if shared.stop.is_cancelled():
                raise Cancelled
    finally:
        for _, outcome in sorted(outcomes.items()):
            report.add(outcome.report)
            recorder.spans += outcome.spans
        for name in ("backend", "device"):
            used = {getattr(outcome.report, name) for outcome in outcomes.values()}
            setattr(report, name, ", ".join(sorted(used - {""})))


def _dismiss(client: Any, futures: list[Any], token: str) -> None:
    with suppress(Exception):
        client.cancel(futures)
        client.run(dismiss, token, on_error="ignore")
