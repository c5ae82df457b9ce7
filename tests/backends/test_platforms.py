"""Kernels and codec routines compile for the other systems, into code that a JIT can load there."""

import struct
from typing import NamedTuple

import llvmlite.binding as llvm
import pytest
from tensor_render.backends.cpu import pieces
from tensor_render.backends.cpu.emit import emit
from tensor_render.backends.cpu.jit import Platform
from tensor_render.backends.cpu.recording import LOOP
from tensor_render.backends.cpu.shapes import Shape
from tensor_render.pipeline.images.codecs.routines import exr, png

from ..shaders.harness import lowered

PLATFORMS = {
    "windows": Platform("x86_64-pc-windows-msvc", "haswell", ""),
    "macos": Platform("arm64-apple-darwin23.0.0", "apple-m1", ""),
    "linux-arm": Platform("aarch64-unknown-linux-gnu", "generic", "+neon"),
    "linux": Platform("x86_64-unknown-linux-gnu", "ivybridge", ""),
}
# Every process has these. On Windows, `Jit` also supplies `__chkstk`.
HELPERS = {"memcpy", "memset"}
# The kinds of relocation that reach any address, by their numbers in each ABI.
FAR_REACHING = {
    # 64 and PC64
    "windows": {1, 24},
    "linux": {1, 24},
    # ABS64 and PREL64; the four MOVW_UABS; JUMP26 and CALL26, for which the loader makes stubs
    "linux-arm": {257, 260, 264, 266, 268, 269, 282, 283},
    # UNSIGNED; BRANCH26; and the two GOT_LOADs, whose table the loader puts beside the code
    "macos": {0, 2, 5, 6},
}
# Its frame is many pages, and it has every kind of instruction that might become a library call.
SHADER = """
fn main(p: vec2i, n: i32) -> vec4f {
    var a: array<f32, 96>;
    for (var i = 0; i < n; i++) { a[(i * 7 + p.x) % n] += sin(f32(i + p.y)); }
    let x = a[p.x];
    let rounded = vec4f(floor(x), ceil(x), round(x), trunc(x)) + round(f32(n) * 0.3);
    let bits = u32(x) / u32(n) + countOneBits(u32(x)) + firstTrailingBit(u32(x));
    let halves = quantizeToF16(x) + quantizeToF16(f32(n));
    return rounded + vec4f(fma(x, x, 2), sqrt(x) % 3, halves, f32(bits));
}"""


class Linkage(NamedTuple):
    defined: set
    undefined: set
    relocations: set


def name_at(data, start):
    return data[start : data.index(0, start)].decode()


def read_elf(data):
    assert data[:4] == b"\x7fELF"
    table, count = struct.unpack_from("<Q12xH", data, 0x28)
    sections = [struct.unpack_from("<4xI16xQQI", data, table + 64 * i) for i in range(count)]
    found = Linkage(set(), set(), set())
    for kind, start, size, link in sections:
        if kind == 2:
            for name, section in struct.iter_unpack("<I2xH16x", data[start + 24 : start + size]):
                names = found.defined if section else found.undefined
                names.add(name_at(data, sections[link][1] + name))
        elif kind == 4:
            entries = struct.iter_unpack("<8xI12x", data[start : start + size])
            found.relocations.update(kind for (kind,) in entries)
    return found


def read_mach_o(data):
    assert data[:4] == b"\xcf\xfa\xed\xfe"
    found, at = Linkage(set(), set(), set()), 32
    for _ in range(data[16]):
        command, size = struct.unpack_from("<II", data, at)
        if command == 2:
            start, count, strings = struct.unpack_from("<3I", data, at + 8)
            for name, section in struct.iter_unpack("<IxB10x", data[start : start + 16 * count]):
                names = found.defined if section else found.undefined
                names.add(name_at(data, strings + name).removeprefix("_"))
        elif command == 0x19:
            for name, start, count in struct.iter_unpack("<16s40xII16x", data[at + 72 : at + size]):
                if name.startswith(b"__text"):
                    entries = struct.iter_unpack("<7xB", data[start : start + 8 * count])
                    found.relocations.update(last >> 4 for (last,) in entries)
        at += size
    return found


def modules_of(what, system, monkeypatch):
    if what == "routines":
        return [exr.source(), png.source()]
    if what == "pieces":
        monkeypatch.setattr(pieces, "LONGEST_WHOLE", 0)
        monkeypatch.setattr(pieces, "PIECE_LENGTH", 200)
    lanes = 32 if "x86" in PLATFORMS[system].triple else 16
    first, *others = emit(lowered(SHADER, simd=True), Shape(lanes, 32, 4))
    return [first + LOOP, *others]


@pytest.mark.parametrize("what", ["kernel", "pieces", "routines"])
@pytest.mark.parametrize("system", PLATFORMS)
def test_code_needs_only_known_helpers_and_loads_at_any_address(system, what, monkeypatch):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    read = read_mach_o if system == "macos" else read_elf
    objects = [read(PLATFORMS[system].compile(m)) for m in modules_of(what, system, monkeypatch)]
    defined, undefined, relocations = (set.union(*sets) for sets in zip(*objects, strict=True))
    assert ({"read_chunks", "pack_blocks"} if what == "routines" else {"kernel"}) <= defined
    assert undefined - defined <= HELPERS | ({"__chkstk"} if system == "windows" else set())
    assert relocations and relocations <= FAR_REACHING[system]
    if (system, what) == ("windows", "kernel"):
        assert "__chkstk" in undefined, "the frame is too small to show how it is probed"


def test_a_long_kernel_is_many_modules_of_bounded_length():
    """That is what keeps the time to compile it linear."""
    steps = "".join(f"if x > {i / 1000} {{ x = x * {i + 2} + 0.5; x *= x; }}" for i in range(1200))
    text = f"fn main(p: vec2i) -> vec4f {{ var x = f32(p.x); {steps} return vec4f(x); }}"
    modules = emit(lowered(text, simd=True), Shape(32, 32, 4))
    assert len(modules) > 4
    assert max(module.count("\n") for module in modules) < 2 * pieces.PIECE_LENGTH
