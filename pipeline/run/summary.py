"""Describes a run's plan as plain data."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ..base.errors import JobError, RenderError
from ..images.header import Header
from ..images.stamp import Staleness
from ..picture.credits import Credits
from ..scene.fingerprint import stamps_of
from ..scene.scene import due_in
from .films import film_staleness
from .flow import FlowItem, flow_of
from .frame import find_stale
from .run import Run, Unit
from .session import Session


def summarize(run: Run) -> dict[str, Any]:
    """See docs/planning.md for the fields."""
    session, report = next(iter(run.sessions.values())), run.recorder.report
    (bindings, tiling), template = session.first_plan, session.first_plan.template
    units = [unit for unit in run.units if unit.frame in run.checked[unit.shot].agenda.targets]

    films = {index: film_staleness(each) for index, each in run.sessions.items()}

    def outputs_of(unit: Unit) -> list[dict[str, Any]]:
        """A film is listed at its first frame."""
        reasons = _staleness(run.sessions[unit.shot], unit.frame)
        for path, frames in run.checked[unit.shot].agenda.films.items():
            if frames[0] == unit.frame:
                reasons[path] = films[unit.shot][path]
        return [
            {"path": str(path), "frame": unit.frame, "stale": bool(reason), "reason": reason}
            for path, reason in reasons.items()
        ]

    pool = ThreadPoolExecutor(session.shot.resources.threads)
    try:
        outputs = [output for some in pool.map(outputs_of, units) for output in some]
    finally:
        pool.shutdown(cancel_futures=True)
    is_auto = session.shot.resources.backend == "auto"
    return {
        "version": report.version,
        "backend": session.device.info.backend,
        "device": session.device.info.device,
        "backend_reason": run.auto_choice.reason if is_auto else None,
        "shots": len(run.sessions),
        "frames": len(units),
        "working": session.shot.scene.working.name,
        "outputs": outputs,
        "stale": sum(output["stale"] for output in outputs),
        "formats": [
            {
                "path": str(delivery.output.path),
                "size": delivery.size,
                "channels": _channels(delivery.panels[0].header),
                "type": delivery.layout.element,
                "space": delivery.panels[0].header.space.name,
            }
            for delivery in session.shot.first_deliveries
        ],
        "graph": _flow(session),
        "rewrites": list(template.rewrites),
        "kernels": len(template.launches),
        "launches": [bindings.labels(launch) for launch in template.launches],
        "tiles": tiling.count,
        "tile": tiling.tile,
        "spills": ["disk" if on_disk else "memory" for on_disk in tiling.spills.values()],
        "memory": tiling.memory.total,
        "memory_limit": session.limits.total,
        "notices": report.notices,
    }


def _flow(session: Session) -> list[FlowItem]:
    """The first frame is built again, this time with a note of which table makes each node."""
    shot, credits = session.shot, Credits()
    deliveries = shot.scene.build_each(shot.first_frame, credits)
    plan = session.engine.prepare(deliveries, session.limits, session.recorder).plan
    return flow_of(credits, plan.bindings)


def _channels(header: Header) -> str:
    if header.names or not header.layout.channels:
        return ",".join(name for name, _ in header.channels)
    return "rgba"[: header.layout.channels]


def _staleness(session: Session, frame: int) -> dict[Path, Staleness | None]:
    """A frame's inputs are read only if it has an output to compare them with."""
    agenda = session.shot.agenda
    paths = [path for path in agenda.targets[frame] if path not in agenda.films]
    found: dict[Path, Staleness | None] = {
        p: "changed" if os.path.exists(p) else "missing" for p in paths
    }
    if "changed" not in found.values():
        return found
    try:
        deliveries = session.shot.scene.build(frame, due_in(frame)).deliveries
        each = [find_stale(session, d, stamps_of(d)) for d in deliveries if not d.film]
    except (JobError, RenderError) as error:
        session.recorder.notify(f"frame {frame} will fail: {error}")
        return found
    return {path: reason for some in each for path, reason in some.items()}
