"""Gives the codecs' routines damaged EXRs and odd pictures, with each buffer against a guard page.

    python -m tests.images.fuzz_codecs FIRST_SEED END_SEED

A stray access ends the process; the last line printed is its seed. A picture that is read must be
the one that OpenImageIO reads, or else the undamaged one. One that is written must read back.
"""

import contextlib
import ctypes
import faulthandler
import mmap
import random
import struct
import sys
import tempfile
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
from numpy.lib.array_utils import byte_bounds
from PIL import Image
from tensor_render.pipeline.base.errors import JobError, RenderError
from tensor_render.pipeline.images.codecs import libdeflate
from tensor_render.pipeline.images.codecs.exr_core import CoreFile
from tensor_render.pipeline.images.codecs.tools import Routines

from ..support import Studio, read_image

TYPES = {"uint32": 0, "float16": 1, "float32": 2}
NONE, ZIPS, ZIP = 0, 2, 3
EDGES = [0, 1, 2, 3, 7, 8, 16, 255, 2**15, 2**31 - 1, 2**31, 2**32 - 9, 2**32 - 8, 2**32 - 1]


class Guarded:
    """A copy of an array's bytes that starts or ends at a page which cannot be touched."""

    def __init__(self, array, at_end):
        self.array = array
        self.low, high = byte_bounds(array)
        self.size = high - self.low
        room = -(-self.size // mmap.PAGESIZE) * mmap.PAGESIZE
        self.pages = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
        first = self.pages.ctypes.data + mmap.PAGESIZE
        for guard in (first - mmap.PAGESIZE, first + room):
            assert ctypes.CDLL(None).mprotect(ctypes.c_size_t(guard), mmap.PAGESIZE, 0) == 0
        self.start = first + room - self.size if at_end else first
        self.before = ctypes.string_at(self.low, self.size)
        ctypes.memmove(self.start, self.before, self.size)
        self.address = self.start + array.ctypes.data - self.low

    def copy_back(self):
        if ctypes.string_at(self.start, self.size) != self.before:
            assert self.array.flags.writeable
            ctypes.memmove(self.low, self.start, self.size)


def guard_routines(tally):
    """Each call is made twice: to catch what comes before a buffer, and what comes after."""
    real = Routines.call

    def call(routines, name, *args):
        tally[name] += 1
        for at_end in (False, True):
            copies = [Guarded(a, at_end) if isinstance(a, np.ndarray) else a for a in args]
            addresses = (c.address if isinstance(c, Guarded) else c for c in copies)
            result = real(routines, name, *addresses)
        for copy in copies:
            if isinstance(copy, Guarded):
                copy.copy_back()
        return result

    real_decode = CoreFile.decode

    def decode(file, pipeline, index, out):
        tally["decode"] += 1
        for at_end in (False, True):
            copy = Guarded(out, at_end)
            rows = np.frombuffer((ctypes.c_char * out.size).from_address(copy.address), np.uint8)
            real_decode(file, pipeline, index, rows.reshape(out.shape))
        copy.copy_back()

    Routines.call, CoreFile.decode = call, decode


def deflated(raw):
    data = np.frombuffer(raw, np.uint8)
    data = np.concatenate([data[::2], data[1::2]])
    return zlib.compress(np.concatenate([data[:1], np.diff(data) + np.uint8(128)]).tobytes())


def channel_list(types, sampling=(1, 1)):
    entries = (n.encode() + struct.pack("<xi4x2i", type, *sampling) for n, type in types.items())
    return b"".join(entries) + b"\0"


class MadeExr:
    """A sound file in parts, from the format's definition. Each `damage_` method breaks one."""

    def __init__(self, r):
        self.r = r
        width, height = r.choice([1, 2, 15, 16, 17, 31, 33, 64, 97]), r.choice([1, 15, 17, 33, 40])
        element, compression = r.choice(["float16", "float32"]), r.choice([NONE, ZIPS, ZIP, ZIP])
        names = r.choice(["BGR", "ABGR", "BGRZ", "Y"])
        self.types = dict.fromkeys(names, TYPES[element])
        x, y = r.choice([0, -5, 7]), r.choice([0, -21, 3])
        self.box = [x, y, x + width - 1, y + height - 1]
        box = struct.pack("<4i", *self.box)
        self.attributes = [
            ["channels", "chlist", channel_list(self.types)],
            ["compression", "compression", bytes([compression])],
            ["dataWindow", "box2i", box],
            ["displayWindow", "box2i", box],
            ["lineOrder", "lineOrder", b"\0"],
            ["pixelAspectRatio", "float", struct.pack("<f", 1)],
            ["screenWindowCenter", "v2f", bytes(8)],
            ["screenWindowWidth", "float", struct.pack("<f", 1)],
        ]
        levels, shape = r.choice([4, 2000]), (height, len(names), width)
        planes = np.random.default_rng(r.getrandbits(32)).integers(1, levels, shape) / levels
        order = [names.index(name) for name in "RGBY" if name in names]
        self.pixels = np.moveaxis(planes.astype(element)[:, order], 1, 2)
        rows = 16 if compression == ZIP else 1
        self.raw = [planes[i : i + rows].astype(element).tobytes() for i in range(0, height, rows)]
        self.chunks = []
        for i, raw in enumerate(self.raw):
            data = raw if compression == NONE else min(raw, deflated(raw), key=len)
            self.chunks.append({"row": y + i * rows, "data": data})
        # What is done to the table of offsets, and then to the whole file.
        self.offset_changes, self.byte_changes = [], []

    def near(self, number):
        return self.r.choice([self.r.choice(EDGES), number + self.r.randint(-17, 17), 2 * number])

    def redefine(self, index, value):
        """In place of the attribute, or as a second one of that name, before or after it."""
        attribute = [*self.attributes[index][:2], value]
        how = self.r.choice(["instead", "before", "after"])
        if how == "instead":
            self.attributes[index] = attribute
        elif how == "before":
            self.attributes.append(self.attributes[index])
            self.attributes[index] = attribute
        else:
            self.attributes.append(attribute)

    def damage_channels(self):
        types = dict(self.types)
        type = self.r.choice([0, 1, 2, 1, 2, 3])
        for name in self.r.choice([types, [self.r.choice([*types])], "Q"]):
            types[name] = type
        self.redefine(0, channel_list(types, self.r.choice([(1, 1)] * 6 + [(2, 1), (0, 0)])))

    def damage_compression(self):
        self.redefine(1, bytes([self.r.choice([NONE, 1, ZIPS, ZIP, 4, 99])]))

    def damage_window(self):
        box = list(self.box)
        box[self.r.randrange(4)] += self.r.choice([-16, -2, -1, 1, 2, 16, 1000])
        self.redefine(2, struct.pack("<4i", *box))

    def damage_chunk_row(self):
        chunk = self.r.choice(self.chunks)
        chunk["row"] = self.near(chunk["row"])

    def damage_chunk_size(self):
        i = self.r.randrange(len(self.chunks))
        sizes = [self.near(len(self.chunks[i]["data"])), len(self.raw[i])]
        self.chunks[i]["size"] = self.r.choice(sizes)

    def damage_inflated_size(self):
        i = self.r.randrange(len(self.chunks))
        size = len(self.raw[i])
        size = self.r.choice([0, 1, size - 1, size + 1, size // 2, 2 * size, 50 * size])
        self.chunks[i]["data"] = zlib.compress(bytes(size))

    def damage_stream(self):
        chunk = self.r.choice(self.chunks)
        data, at = chunk["data"], self.r.randrange(len(chunk["data"]) + 1)
        rest = self.r.choice([b"", data[at + 1 :], data[at:]])
        chunk["data"] = data[:at] + self.r.randbytes(self.r.randrange(3)) + rest

    def damage_offset(self):
        self.offset_changes.append(self.r.randrange(len(self.chunks)))

    def damage_bytes(self):
        self.byte_changes.append(self.r.choice(["flip", "flip", "cut", "grow"]))

    def file(self):
        r, header = self.r, struct.pack("<2i", 20000630, 2)
        for name, type, value in self.attributes:
            header += f"{name}\0{type}\0".encode() + struct.pack("<i", len(value)) + value
        offsets, body = [], b""
        for chunk in self.chunks:
            offsets.append(len(header) + 1 + 8 * len(self.chunks) + len(body))
            size = chunk.get("size", len(chunk["data"]))
            body += struct.pack("<2I", chunk["row"] % 2**32, size % 2**32) + chunk["data"]
        for i in self.offset_changes:
            offsets[i] = r.choice([self.near(offsets[i]), r.choice(offsets), 2**63, -1]) % 2**64
        data = bytearray(header + b"\0" + np.array(offsets, "<u8").tobytes() + body)
        for change in self.byte_changes:
            if change == "flip":
                data[r.randrange(len(data))] ^= 1 << r.randrange(8)
            elif change == "cut":
                del data[-r.randint(1, min(len(data) // 2, 40)) :]
            else:
                data += r.randbytes(r.randint(1, 40))
        return data


def read_damaged(studio, r, tally):
    made = MadeExr(r)
    damages = r.choices(
        [name for name in dir(made) if name.startswith("damage_")], k=r.randrange(3)
    )
    for damage in damages:
        getattr(made, damage)()
    (path := studio.path("exr")).write_bytes(made.file())
    file = oiio.ImageInput.open(str(path))
    # The library's message may quote the damaged bytes.
    with contextlib.suppress(UnicodeDecodeError):
        oiio.geterror()
    if file and max(file.spec().image_pixels(), file.spec().roi_full.npixels) > 100_000:
        return
    layer = {"fill": "image", "path": path, "space": "raw", "nonfinite": "error"}
    # With two readers, the file decodes whole rows for both.
    layers = (
        [layer] if r.random() < 0.7 else [layer, layer | {"nonfinite": "zero", "opacity": 1e-30}]
    )
    calls, options = tally["read_chunks"], {"tile": r.choice([None, 7, 16]), "threads": 1}
    try:
        found = studio.pixels(*layers, options=options)
    except (JobError, RenderError):
        assert damages, "a sound file was refused"
        tally["refused"] += 1
        return
    expected = file.read_image("float")
    file.geterror()
    if tally["read_chunks"] > calls and file.spec().roi == file.spec().roi_full:
        # It refuses some harmless faults, such as spare bytes after a whole deflate stream.
        expected = made.pixels if expected is None else expected
        channels = min(3, expected.shape[2])
        if {*"RGB"} <= {*file.spec().channelnames} or file.spec().channelnames == ("Y",):
            assert np.array_equal(found[..., :channels], expected[..., :channels]), damages
            tally["compared"] += 1


def read_by_library(studio, r, tally):
    """OpenEXRCore writes where we aim it, so its rows lie against a guard page too."""
    shape = r.choice([1, 33, 70]), r.choice([1, 9, 64]), r.choice([1, 3, 4])
    pixels = np.random.default_rng(r.getrandbits(32)).integers(1, 9, shape) / 8
    header = {"compression": r.choice(["piz", "dwaa", "dwab"])}
    layer = studio.image(pixels.astype(r.choice(["f2", "f4"])), header=header, space="raw")
    expected, data = read_image(layer["path"])[0], bytearray(layer["path"].read_bytes())
    for _ in range(flips := r.randrange(3)):
        data[r.randrange(data.index(b"screenWindowWidth") + 33, len(data))] ^= 1 << r.randrange(8)
    layer["path"].write_bytes(data)
    try:
        found = studio.pixels(layer, options={"tile": r.choice([None, 7]), "threads": 1})
        assert flips or np.array_equal(found, np.broadcast_to(expected, found.shape))
    except (JobError, RenderError):
        assert flips, "a sound file was refused"


def write_odd(studio, r, tally):
    width, height = r.choice([1, 2, 5, 11, 32, 43, 300, 1111]), r.choice([1, 2, 17, 40, 130])
    random_numbers = np.random.default_rng(r.getrandbits(32))
    grain = random_numbers.normal(128, r.choice([0, 1, 4, 20, 200]), (height, width, 3))
    codes = grain.clip(0, 255).astype(np.uint8)
    # Runs of one byte, which may reach the end of a block.
    codes[r.randint(0, 2 * height) :, r.randrange(width) :] = 0
    layer = studio.image(codes, "tif", space="raw")
    options = {"tile": r.choice([None, 13 if width < 99 else 128]), "threads": 1}
    if r.random() < 0.6:
        depth, compression = r.choice([8, 16]), r.choice(["fast", "fast", "small"])
        output = {"depth": depth, "compression": compression, "space": "raw"}
        path = studio.file("png", layer, output=output, options=options)
        assert np.array_equal(np.asarray(Image.open(path)), codes)
    else:
        depth, compression = r.choice(["half", "float"]), r.choice(["none", "zips", "zip", "zip:9"])
        output = {"depth": depth, "compression": compression, "space": "raw"}
        # More than four channels come in parts.
        codes = np.dstack([codes, *[codes[..., :1]] * r.randrange(4)])
        names = ["R", "G", "B", "u", "v", "w"][: codes.shape[2]]
        stored = (codes / 255).astype(r.choice(["f2", "f4"]))
        layer = studio.image(stored, header={"names": names}, space="raw")
        found, _ = read_image(studio.file("exr", layer, output=output, options=options))
        assert np.array_equal(np.rint(found.astype(np.float32) * 255), codes)
    tally["written"] += 1


def main(first, end):
    faulthandler.enable()
    tally, exported = Counter(), libdeflate._library
    guard_routines(tally)
    for seed in range(first, end):
        print(seed, flush=True)
        # Some go the way that Windows does.
        libdeflate._library = exported if seed % 7 else lambda: None
        with tempfile.TemporaryDirectory() as folder:
            attempt = {0: write_odd, 5: write_odd, 1: read_by_library}.get(seed % 10, read_damaged)
            attempt(Studio(Path(folder), "cpu"), random.Random(seed), tally)
    print(" ".join(f"{name}={count}" for name, count in sorted(tally.items())))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
