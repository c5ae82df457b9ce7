"""The LLVM for loads and stores. Pixels that lie side by side move as one wide vector."""

from collections.abc import Mapping, Sequence

from ...shaders.compiler.ir.values import BOOL, I32, Layout, ScalarType
from .writer import LlvmText

_CACHE_LINE = 64
_ELEMENTS = {"uint8": "i8", "uint16": "i16", "uint32": "i32", "float16": "half", "float32": "float"}
_WIDEN = {"i8": "zext", "i16": "zext", "half": "fpext"}
_NARROW = {"i8": "trunc", "i16": "trunc", "half": "fptrunc"}
_UNPACK_WORDS, _UNPACK_PAIRS = ((0, 4, 1, 5), (2, 6, 3, 7)), ((0, 1, 4, 5), (2, 3, 6, 7))


def _address(w: LlvmText, buffer: str, layout: Layout, index: str, channel: int = 0) -> str:
    pixel = f"[{layout.channels} x {_ELEMENTS[layout.element]}]"
    return w.let(f"getelementptr {pixel}, ptr {buffer}, {index}, i32 {channel}")


def pixel_address(w: LlvmText, start: str, layout: Layout, index: str) -> str:
    return _address(w, start, layout, f"i32 {index}")


def load_run(w: LlvmText, address: str, layout: Layout, channel: int, step: int) -> str:
    """The first lane's pixel is at `address`, and each of the others `step` pixels further."""
    element, count = _ELEMENTS[layout.element], layout.channels * step
    if step == 0:
        name = w.let(f"load {element}, ptr {_address(w, address, layout, 'i32 0', channel)}")
        return _widened(w, layout, name, wide=False)
    whole = w.vector(element, w.lanes * count)
    name = w.let(f"load {whole}, ptr {address}, align 1")
    order = range(channel, w.lanes * count, count)
    return _widened(w, layout, w.shuffle(whole, name, "poison", order))


def gather(w: LlvmText, buffer: str, layout: Layout, channel: int, indices: str) -> str:
    type = w.vector(_ELEMENTS[layout.element])
    addresses = _address(w, buffer, layout, f"{w.vector('i32')} {indices}", channel)
    name = w.intrinsic(
        "masked.gather",
        type,
        (w.vector("ptr"), addresses),
        ("i32", str(layout.element_bytes)),
        (w.vector("i1"), "splat (i1 true)"),
        (type, "poison"),
        like=type,
    )
    return _widened(w, layout, name)


def _widened(w: LlvmText, layout: Layout, name: str, wide: bool = True) -> str:
    element = _ELEMENTS[layout.element]
    if element not in _WIDEN:
        return name
    type = w.vector(element) if wide else element
    return w.let(f"{_WIDEN[element]} {type} {name} to {w.type(layout.type, wide)}")


def load_zipped(w: LlvmText, first: str, layout: Layout, part: int) -> str:
    """One vector's worth of the elements from the address `first` on, as they lie."""
    type = w.vector(_ELEMENTS[layout.element])
    address = w.let(f"getelementptr {type}, ptr {first}, i32 {part}")
    return _widened(w, layout, w.let(f"load {type}, ptr {address}, align 1"))


def unzipped(w: LlvmText, parts: Sequence[str], channel: int) -> str:
    order = range(channel, w.lanes * len(parts), len(parts))
    return _picked(w, "float", parts, order)


def _picked(w: LlvmText, element: str, vectors: Sequence[str], order: Sequence[int]) -> str:
    """Those lanes of up to four vectors, numbered on through them."""
    a, b, c, d = [*vectors, "poison", "poison", "poison"][:4]
    halves = [w.shuffle(w.vector(element), *pair, range(2 * w.lanes)) for pair in ((a, b), (c, d))]
    return w.shuffle(w.vector(element, 2 * w.lanes), halves[0], halves[1], order)


def store_offsets(w: LlvmText, channels: int, indices: str) -> str:
    """Puts on the stack the element that each lane's index stands for, and gives their place.

    Passing through memory, they leave the vector units to the work that follows.
    """
    type = w.vector("i32")
    offsets = w.let(f"mul {type} {indices}, splat (i32 {channels})")
    place = w.on_stack(w.fresh(), type)
    w.do(f"store volatile {type} {offsets}, ptr {place}")
    return place


def lane_offsets(w: LlvmText, place: str) -> list[str]:
    lanes = (w.let(f"getelementptr i32, ptr {place}, i32 {lane}") for lane in range(w.lanes))
    return [w.let(f"load volatile i32, ptr {lane}") for lane in lanes]


def put(w: LlvmText, type: ScalarType, name: str, place: str) -> None:
    """Stores a word for each lane."""
    if type is BOOL:
        name, type = w.let(f"sext {w.vector('i1')} {name} to {w.vector('i32')}"), I32
    w.do(f"store {w.type(type, True)} {name}, ptr {place}, align 32")


def got(w: LlvmText, type: ScalarType, place: str) -> str:
    """What `put` has stored."""
    if type is BOOL:
        return w.let(f"icmp slt {w.vector('i32')} {got(w, I32, place)}, zeroinitializer")
    return w.let(f"load {w.type(type, True)}, ptr {place}, align 32")


def _word(layout: Layout) -> str:
    """Floats that came as integers would keep LLVM from seeing a minimum in a comparison."""
    return "float" if layout.element == "float32" else "i32"


def element_of(w: LlvmText, layout: Layout, words: Sequence[str], offset: int) -> str:
    """What lies `offset` bytes into what `load_words` gave."""
    whole, name = w.vector(_word(layout)), words[offset // 4]
    if layout.element_bytes < 4:
        shifted = w.let(f"lshr {whole} {name}, splat (i32 {8 * (offset % 4)})")
        narrow = w.vector(f"i{8 * layout.element_bytes}")
        name, whole = w.let(f"trunc {whole} {shifted} to {narrow}"), narrow
    name = w.let(f"bitcast {whole} {name} to {w.vector(_ELEMENTS[layout.element])}")
    return _widened(w, layout, name)


def load_words(w: LlvmText, start: str, layout: Layout, offsets: Sequence[str]) -> list[str]:
    """The four words from each lane's offset on. This takes less time than two gathers."""
    element, rows = _word(layout), []
    quad, whole = w.vector(element, 4), w.vector(element)
    unit = _ELEMENTS[layout.element]
    for first in range(4):
        lanes = offsets[first::4]
        addresses = [w.let(f"getelementptr {unit}, ptr {start}, i32 {at}") for at in lanes]
        pieces = [w.let(f"load {quad}, ptr {address}, align 1") for address in addresses]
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


def prefetch_run(w: LlvmText, address: str, layout: Layout, step: int) -> None:
    for offset in range(0, w.lanes * step * layout.pixel_bytes, _CACHE_LINE):
        _prefetch(w, address, offset)


def prefetch_gather(w: LlvmText, buffer: str, layout: Layout, indices: str) -> None:
    """Each lane is taken to be near the next, so one stands for four."""
    for lane in range(0, w.lanes, 4):
        own = w.let(f"extractelement {w.vector('i32')} {indices}, i32 {lane}")
        _prefetch(w, _address(w, buffer, layout, f"i32 {own}"), 0)


def _prefetch(w: LlvmText, address: str, offset: int, to_write: bool = False) -> None:
    ahead = w.let(f"getelementptr i8, ptr {address}, i32 {offset}")
    w.declarations.add("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)")
    w.do(f"call void @llvm.prefetch.p0(ptr {ahead}, i32 {int(to_write)}, i32 3, i32 1)")


def store(
    w: LlvmText,
    buffer: str,
    layout: Layout,
    runs: Mapping[str, Mapping[int, Sequence[str]]],
    ahead: str | None,
) -> None:
    """For each index, `runs` has the channels of the pixels that lie so far after it.

    The pixels that lie `ahead` of those are prefetched, since a store that misses the cache holds
    up all later ones. The end of a row goes through the stack, so that all pixels have one code.
    """
    type = w.vector(_ELEMENTS[layout.element], w.lanes * layout.channels)
    # For each store: its channels, its address, its place on the stack, and the one that it takes.
    places: list[tuple[Sequence[str], str, str, str]] = []
    for index, pixels in runs.items():
        # Laid out like the target, so that one choice serves all the run's stores.
        size = (max(pixels) + w.lanes) * layout.pixel_bytes
        aside = w.on_stack(f"%spare{len(places)}", f"[{size} x i8]")
        start = pixel_address(w, buffer, layout, index)
        chosen = w.let(f"select i1 %full, ptr {start}, ptr {aside}")
        for offset, channels in pixels.items():
            address, spare, into = (
                pixel_address(w, base, layout, str(offset)) for base in (start, aside, chosen)
            )
            places.append((channels, address, spare, into))
    for channels, address, _, into in places:
        w.do(f"store {type} {_interleaved(w, layout, channels)}, ptr {into}, align 1")
        if ahead:
            soon = pixel_address(w, address, layout, ahead)
            for offset in range(0, w.lanes * layout.pixel_bytes, _CACHE_LINE):
                _prefetch(w, soon, offset, to_write=True)
    done, tail = w.fresh("stored"), w.fresh("tail")
    w.fork("%full", done, tail)
    w.start(tail)
    left = w.let(f"mul i32 %left, {layout.pixel_bytes}")
    w.declarations.add("declare void @llvm.memcpy.p0.p0.i32(ptr, ptr, i32, i1)")
    for _, address, spare, _ in places:
        w.do(f"call void @llvm.memcpy.p0.p0.i32(ptr {address}, ptr {spare}, i32 {left}, i1 false)")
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
    order = [channel * lanes + lane for lane in range(lanes) for channel in range(count)]
    return _picked(w, element, channels, order)
