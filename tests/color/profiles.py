"""ICC profiles put together from the specification, and what Little CMS makes of them."""

import io
import struct

import numpy as np
from PIL import Image, ImageCms

# sRGB's red, green and blue as XYZ, adapted to D50.
COLORANTS = [(0.43607, 0.22249, 0.01392), (0.38515, 0.71687, 0.09708), (0.14307, 0.06061, 0.7141)]
D50 = (0.9642, 1.0, 0.8249)


def xyz(numbers):
    return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(n * 65536) for n in numbers))


def gamma(value):
    return struct.pack(">4s2IH", b"curv", 0, 1, round(value * 256))


def table(values):
    codes = np.rint(np.asarray(values) * 65535).astype(">u2")
    return struct.pack(">4s2I", b"curv", 0, len(codes)) + codes.tobytes()


def lookup(channels, to_light, side=9):
    """A `lut16Type` to XYZ. `to_light` takes a grid of codes to linear sRGB."""
    grid = np.indices((side,) * channels).reshape(channels, -1).T / (side - 1)
    values = np.rint(to_light(grid) @ COLORANTS * 32768).astype(">u2")
    identity = (np.eye(3) * 65536).astype(">i4").tobytes()
    head = struct.pack(">4s4x3Bx36s2H", b"mft2", channels, 3, side, identity, 2, 2)
    ramp = struct.pack(">2H", 0, 65535)
    return head + ramp * channels + values.tobytes() + ramp * 3


def profile(name, space, kind=b"mntr", connection=b"XYZ ", **tags):
    text = struct.pack(">4s2I", b"desc", 0, len(name) + 1) + name.encode() + bytes(79)
    tags = {"desc": text, "wtpt": xyz(D50), **tags}
    start, index, body = 132 + 12 * len(tags), b"", b""
    for tag, data in tags.items():
        index += struct.pack(">4s2I", tag.encode(), start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    head = struct.pack(">I4xI4s4s4s", start + len(body), 0x02100000, kind, space, connection)
    head += struct.pack(">12x4s28x", b"acsp") + xyz(D50)[8:]
    return head.ljust(128, b"\0") + len(tags).to_bytes(4) + index + body


def rgb_profile(name, *curves, **tags):
    curves = curves * 3 if len(curves) == 1 else curves
    for letter, colorant, curve in zip("rgb", COLORANTS, curves, strict=True):
        tags |= {f"{letter}XYZ": xyz(colorant), f"{letter}TRC": curve}
    return profile(name, b"RGB ", **tags)


def by_little_cms(path):
    with Image.open(path) as image:
        source = io.BytesIO(image.info["icc_profile"])
        srgb = ImageCms.createProfile("sRGB")
        return np.asarray(ImageCms.profileToProfile(image, source, srgb, outputMode="RGB"), int)
