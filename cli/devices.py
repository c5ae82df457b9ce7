from dataclasses import asdict
from typing import TYPE_CHECKING

from . import flags
from .display import print_json, print_table, print_text

if TYPE_CHECKING:
    from ..backends.device import DeviceInfo


def devices(as_json: flags.Json = False) -> None:
    """List the backends, with their priority and free memory, and why any is unavailable."""
    from ..backends.selection import list_devices
    from ..pipeline.base.sizes import format_bytes
    from ..pipeline.images.codecs import libdeflate

    infos, is_fast = list_devices(), libdeflate.is_exported()
    if as_json:
        print_json([asdict(info) | {"fast_libdeflate": is_fast} for info in infos])
        return
    rows = (
        (
            info.backend,
            info.device or "-",
            info.priority,
            f"{format_bytes(info.memory)} ({info.memory_source})" if info.memory else "-",
            _state(info),
        )
        for info in infos
    )
    print_table(("backend", "device", "priority", "free memory", "state"), rows, ["priority"])
    if is_fast:
        print_text("\nlibdeflate: the fast path is in use")
    else:
        print_text(
            "\nlibdeflate: the fast path is not in use, since this build of the package deflate "
            "does not export it; EXR and PNG files are the same, but slower on many threads"
        )


def _state(info: "DeviceInfo") -> str:
    state = "available" if info.available else "unavailable"
    return f"{state}: {info.reason}" if info.reason else state
