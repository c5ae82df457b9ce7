"""Describes a session's plan as plain data."""

from typing import Any

from .session import Session


def summarize(session: Session) -> dict[str, Any]:
    """See docs/command-line.md for the fields. All but `outputs` are of the first frame."""
    plan, report = session.first_plan, session.recorder.report
    tiling = plan.tiling
    return {
        "version": report.version,
        "backend": report.backend,
        "device": report.device,
        "frames": len(session.agenda.targets),
        "working": session.scene.working.name,
        "outputs": [
            {"path": str(path), "frame": frame}
            for frame, paths in session.agenda.targets.items()
            for path in paths
        ],
        "formats": [
            {
                "path": str(delivery.output.path),
                "size": delivery.node.window.size,
                "channels": "rgba"[: delivery.layout.channels],
                "type": delivery.layout.element,
                "space": delivery.panels[0].header.space.name,
            }
            for delivery in plan.deliveries
        ],
        "rewrites": plan.rewrites,
        "kernels": len(plan.launches),
        "launches": [launch.labels for launch in plan.launches],
        "tiles": tiling.count,
        "tile": tiling.tile,
        "spills": ["disk" if on_disk else "memory" for on_disk in tiling.spills.values()],
        "memory": tiling.memory.total,
        "memory_limit": session.limits.total,
        "notices": report.notices,
    }
