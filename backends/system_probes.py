"""A script that prints the free bytes of each GPU with the given PCI IDs, as DXGI or Metal says.

It calls COM and Objective-C by hand, where a mistake ends the process. So it is never imported, but
run in a process of its own, and needs only the standard library.
"""

import ctypes
import sys
import uuid
from typing import Any


def _method(interface: ctypes.c_void_p, index: int, *args: Any) -> int:
    """Calls a COM method, by its place in the interface's table."""
    table = ctypes.cast(interface, ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p)))[0]
    prototype = ctypes.CFUNCTYPE(ctypes.c_long, *[ctypes.c_void_p] * (1 + len(args)))
    return int(prototype(table[index])(interface, *args))


def dxgi(vendor: int, device: int) -> list[int]:
    query_interface, release, enum_adapters, get_desc, query_video_memory_info = 0, 2, 7, 8, 14
    factory_id = uuid.UUID("770aae78-f26f-4dba-a829-253c83d1b387").bytes_le
    adapter3_id = uuid.UUID("645967a4-1392-4310-a798-8053ce3e93fd").bytes_le
    factory, adapter, adapter3 = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    if ctypes.CDLL("dxgi.dll").CreateDXGIFactory1(factory_id, ctypes.byref(factory)):
        return []
    found, index = [], 0
    while not _method(factory, enum_adapters, index, ctypes.byref(adapter)):
        # DXGI_ADAPTER_DESC: 128 UTF-16 characters, then the vendor and device IDs.
        description = (ctypes.c_uint32 * 80)()
        _method(adapter, get_desc, description)
        matches = tuple(description[64:66]) == (vendor, device)
        if matches and not _method(adapter, query_interface, adapter3_id, ctypes.byref(adapter3)):
            budget_and_usage = (ctypes.c_uint64 * 4)()
            if not _method(adapter3, query_video_memory_info, 0, 0, budget_and_usage):
                found.append(max(0, budget_and_usage[0] - budget_and_usage[1]))
            _method(adapter3, release)
        _method(adapter, release)
        index += 1
    _method(factory, release)
    return found


def metal() -> list[int]:
    framework = ctypes.CDLL("/System/Library/Frameworks/Metal.framework/Metal")
    objc = ctypes.CDLL("/usr/lib/libobjc.A.dylib")
    framework.MTLCreateSystemDefaultDevice.restype = ctypes.c_void_p
    objc.sel_registerName.restype = ctypes.c_void_p
    send = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p, ctypes.c_void_p)(
        ("objc_msgSend", objc)
    )
    device = framework.MTLCreateSystemDefaultDevice()
    if not device:
        return []
    names = (b"recommendedMaxWorkingSetSize", b"currentAllocatedSize")
    budget, used = (send(device, objc.sel_registerName(name)) for name in names)
    return [max(0, budget - used)]


if __name__ == "__main__":
    answers = metal() if sys.platform == "darwin" else dxgi(int(sys.argv[1]), int(sys.argv[2]))
    sys.stdout.write(" ".join(map(str, answers)))
