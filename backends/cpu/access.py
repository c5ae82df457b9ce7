"""The LLVM for loads and stores. Pixels that lie side by side move as one wide vector."""

from collections.abc import Sequence

from ...shaders.compiler.ir.values import Layout, ScalarType
from .writer import SCALARS, LlvmText

# Those of a picture's planes. A pass of a Fourier transform has many more.
FEW_STORES = 4
_PREFETCH_BYTES = 128
_ELEMENTS = {"uint8": "i8", "uint16": "i16", "uint32": "i32", "float16": "half", "float32": "float"}
_WIDEN = {"i8": "zext", "i16": "zext", "half": "fpext"}
_NARROW = {"i8": "trunc", "i16": "trunc", "half": "fptrunc"}
_UNPACK_WORDS, _UNPACK_PAIRS = ((0, 4, 1, 5), (2, 6, 3, 7)), ((0, 1, 4, 5), (2, 3, 6, 7))


def _address(w: LlvmText, buffer: str, layout: Layout, index: str, channel: int = 0) -> str:
    pixel = f"[{layout.channels} x {_ELEMENTS[layout.element]}]"
    return w.let(f"getelementptr {pixel}, ptr {buffer}, {index}, i32 {channel}")


def load(
    w: LlvmText, buffer: str, layout: Layout, channel: int, index: str, step: int | None
) -> str:
    """`index` is the first lane's, and grows by `step` in each; with no step, it is a vector."""
    element, count = _ELEMENTS[layout.element], layout.channels
    type = element if step == 0 else w.vector(element)
    if step == 0:
        name = w.let(f"load {type}, ptr {_address(w, buffer, layout, f'i32 {index}', channel)}")
    elif step:
        count *= step
        whole = w.vector(element, w.lanes * count)
        name = w.let(f"load {whole}, ptr {_address(w, buffer, layout, f'i32 {index}')}, align 1")
        name = w.shuffle(whole, name, "poison", range(channel, w.lanes * count, count))
    else:
        addresses = _address(w, buffer, layout, f"{w.vector('i32')} {index}", channel)
        name = w.intrinsic(
            "masked.gather",
            type,
            (w.vector("ptr"), addresses),
            ("i32", str(layout.element_bytes)),
            (w.vector("i1"), "splat (i1 true)"),
            (type, "poison"),
            like=type,
        )
    if element not in _WIDEN:
        return name
    return w.let(f"{_WIDEN[element]} {type} {name} to {w.type(layout.type, step != 0)}")


def load_words(w: LlvmText, buffer: str, indices: str, type: ScalarType) -> list[str]:
    """The four words from each lane's index on. This takes less time than one gather."""
    element, rows = SCALARS[type.value], []
    quad, whole = w.vector(element, 4), w.vector(element)
    for first in range(4):
        pieces = []
        for lane in range(first, w.lanes, 4):
            index = w.let(f"extractelement {w.vector('i32')} {indices}, i32 {lane}")
            address = w.let(f"getelementptr i32, ptr {buffer}, i32 {index}")
            pieces.append(w.let(f"load {quad}, ptr {address}, align 1"))
        while len(pieces) > 1:
            size, pairs = w.lanes // len(pieces), zip(pieces[::2], pieces[1::2], strict=True)
            pieces = [w.shuffle(w.vector(element, size), a, b, range(2 * size)) for a, b in pairs]
        rows += pieces

    def mixed(a: str, b: str, picks: Sequence[int]) -> str:
        """Within each four lanes, where 4 to 7 are those of `b`."""
        order = [at + i % 4 + i // 4 * w.lanes for at in range(0, w.lanes, 4) for i in picks]
        return w.shuffle(whole, a, b, order)

    halves = [[mixed(rows[i], rows[i + 1], picks) for i in (0, 2)] for picks in _UNPACK_WORDS]
    return [mixed(a, b, picks) for a, b in halves for picks in _UNPACK_PAIRS]


def store(
    w: LlvmText, buffer: str, layout: Layout, pixels: Sequence[tuple[str, Sequence[str]]]
) -> None:
    """Each of `pixels` is an index, and its channels.

    The end of a row goes through `%spare`, so that every pixel comes from the same code.
    """
    type = w.vector(_ELEMENTS[layout.element], w.lanes * layout.channels)
    addresses = [_address(w, buffer, layout, f"i32 {index}") for index, _ in pixels]
    spares = [w.let(f"getelementptr {type}, ptr %spare, i32 {i}") for i in range(len(pixels))]
    for address, spare, (_, channels) in zip(addresses, spares, pixels, strict=True):
        into = w.let(f"select i1 %full, ptr {address}, ptr {spare}")
        w.do(f"store {type} {_interleaved(w, layout, channels)}, ptr {into}, align 1")
        if len(pixels) > FEW_STORES:
            # The processor's own prefetcher does not follow so many streams.
            ahead = w.let(f"getelementptr i8, ptr {address}, i32 {_PREFETCH_BYTES}")
            w.declarations.add("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)")
            w.do(f"call void @llvm.prefetch.p0(ptr {ahead}, i32 1, i32 3, i32 1)")
    done, tail = w.fresh("stored"), w.fresh("tail")
    w.fork("%full", done, tail)
    w.start(tail)
    size = w.let(f"mul i32 %left, {layout.pixel_bytes}")
    w.declarations.add("declare void @llvm.memcpy.p0.p0.i32(ptr, ptr, i32, i1)")
    for address, spare in zip(addresses, spares, strict=True):
        w.do(f"call void @llvm.memcpy.p0.p0.i32(ptr {address}, ptr {spare}, i32 {size}, i1 false)")
    w.jump(done)
    w.start(done)


def _interleaved(w: LlvmText, layout: Layout, channels: Sequence[str]) -> str:
    element, lanes, count = _ELEMENTS[layout.element], w.lanes, layout.channels
    type = w.vector(element)
    if element in _NARROW:
        wide = w.type(layout.type, True)
        channels = [w.let(f"{_NARROW[element]} {wide} {c} to {type}") for c in channels]
    if count == 1:
        return channels[0]
    a, b, c, d = [*channels, "poison", "poison"][:4]
    halves = (w.shuffle(type, *pair, range(2 * lanes)) for pair in ((a, b), (c, d)))
    order = [channel * lanes + lane for lane in range(lanes) for channel in range(count)]
    return w.shuffle(w.vector(element, 2 * lanes), next(halves), next(halves), order)
