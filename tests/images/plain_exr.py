"""Uncompressed EXR, from the format's definition: OpenImageIO's module cannot write mixed types."""

import struct

import numpy as np
import OpenImageIO as oiio

_CODES = {"uint32": 0, "float16": 1, "float32": 2}


def write_exr(path, channels, **strings):
    """`channels` maps names to arrays of (height, width)."""
    names = sorted(channels)
    height, width = channels[names[0]].shape
    listed = (
        name.encode() + struct.pack("<x4i", _CODES[channels[name].dtype.name], 0, 1, 1)
        for name in names
    )
    box = struct.pack("<4i", 0, 0, width - 1, height - 1)
    attributes = [
        ("channels", "chlist", b"".join(listed) + b"\0"),
        ("compression", "compression", b"\0"),
        ("dataWindow", "box2i", box),
        ("displayWindow", "box2i", box),
        ("lineOrder", "lineOrder", b"\0"),
        ("pixelAspectRatio", "float", struct.pack("<f", 1)),
        ("screenWindowCenter", "v2f", bytes(8)),
        ("screenWindowWidth", "float", struct.pack("<f", 1)),
        *((name, "string", text.encode()) for name, text in strings.items()),
    ]
    header = struct.pack("<2i", 20000630, 2 | 0x400)
    for name, type, value in attributes:
        header += f"{name}\0{type}\0".encode() + struct.pack("<i", len(value)) + value
    rows = [b"".join(channels[name][y].tobytes() for name in names) for y in range(height)]
    offsets = len(header) + 1 + 8 * height + np.arange(height, dtype="<u8") * (8 + len(rows[0]))
    chunks = (struct.pack("<2i", y, len(row)) + row for y, row in enumerate(rows))
    path.write_bytes(header + b"\0" + offsets.tobytes() + b"".join(chunks))
    return path


def read_exr(path):
    """Each channel in its own type, by name."""
    file = oiio.ImageInput.open(str(path))
    spec = file.spec()
    channels = {
        name: file.read_image(0, 0, i, i + 1, spec.channelformat(i))[..., 0]
        for i, name in enumerate(spec.channelnames)
    }
    file.close()
    return channels


def same_bits(a, b):
    return (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())
