from dataclasses import asdict

from . import flags
from .display import console, print_json, print_table


def devices(as_json: flags.Json = False) -> None:
    """List the backends, with their priority and free memory, and why any is unavailable."""
    from ..backends.selection import list_devices
    from ..pipeline.base.sizes import format_bytes

    infos = list_devices()
    if as_json:
        print_json(list(map(asdict, infos)))
        return
    rows = (
        (
            info.backend,
            info.device or "-",
            info.priority,
            f"{format_bytes(info.memory)} ({info.memory_source})" if info.memory else "-",
            ": ".join(
                filter(None, ("available" if info.available else "unavailable", info.reason))
            ),
        )
        for info in infos
    )
    print_table(
        console(), ("backend", "device", "priority", "free memory", "state"), rows, ["priority"]
    )
