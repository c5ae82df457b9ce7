"""Emits a kernel as an LLVM function that works through rows, a vector of pixels at a time.

    i32 kernel(ptr params, ptr buffers, i32 first_row, i32 end_row)

It returns the fault code. A value that is uniform stays a scalar, and a ramp is its first lane.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...shaders.compiler.ir.lanes import Spread, find_spreads, find_steps
from ...shaders.compiler.ir.values import (
    I32,
    LOADS,
    TARGET,
    Block,
    BlockEntry,
    Branch,
    Kernel,
    Loop,
    Value,
    made_by,
    walk,
)
from . import access
from .addresses import Cluster, address_of, find_clusters, store_places
from .gathering import GROUP_LANES, Gathering, find_gathering
from .instructions import instruction
from .pieces import Partition, Piece
from .shapes import FEW_STORES, Shape
from .writer import SCALARS, LlvmText, literal

# Up to here, loading the pixels between is cheaper than a gather.
_LONGEST_STEP = 4
# Blocks go down strips this wide, so that the rows under a tall filter stay in the cache.
_STRIP = 1024
# The pixels that a load along a whole row prefetches are this far ahead.
_ROW_LEAD = 128


def emit(kernel: Kernel, shape: Shape) -> list[str]:
    """The text of one module, or of several for a long kernel."""
    return _Emitter(kernel, shape).modules()


class _Offsets(NamedTuple):
    """Where each lane gathers: at the sum of some terms, in pixels. A picture's planes share it."""

    terms: tuple[Value, ...]
    channels: int


class _Emitter:
    """Writes one kernel's LLVM, with masks where its lanes take different ways."""

    def __init__(self, kernel: Kernel, shape: Shape) -> None:
        self.kernel, self.shape = kernel, shape
        self.w = LlvmText(shape.lanes)
        self.spreads = find_spreads(kernel)
        self.steps = find_steps(kernel, self.spreads)
        self.partition = Partition(kernel)
        self.pieces: list[str] = []
        # Of the values that the function being written has made.
        self.names: dict[Value, str] = {}
        made = (value for statement in walk(kernel.body) for value in made_by(statement))
        self.ages = {value: age for age, value in enumerate(made)}
        self.flags = self.w.vector("i1")
        # How many pixels ahead the loads that are being written prefetch, if they do.
        self.load_lead: str | None = None

    def modules(self) -> list[str]:
        w, kernel = self.w, self.kernel
        slots = range(len(kernel.layouts))
        w.start("entry")
        if self.partition.pieces:
            w.on_stack("%slots", f"[{self.partition.slot_count} x {w.vector('i32')}]")
        w.do("%width = load i32, ptr %params")
        for slot in slots:
            w.do(
                f"%b{slot} = load ptr, ptr {w.let(f'getelementptr ptr, ptr %buffers, i32 {slot}')}"
            )
        block_width, block_height = self.block_size()
        strip_width = w.intrinsic("smax", "i32", ("i32", block_width), ("i32", str(_STRIP)))
        w.jump("strip")
        w.start("strip")
        w.do("%side = phi i32 [0, %entry], [%other_side, %strip_done]")
        w.do(f"%other_side = add i32 %side, {self.extent('%side', '%width', strip_width)}")
        w.jump("band")
        w.start("band")
        w.do("%top = phi i32 [%first, %strip], [%bottom, %band_done]")
        w.do(f"%bottom = add i32 %top, {self.extent('%top', '%end', block_height)}")
        w.jump("block")
        w.start("block")
        w.do("%start = phi i32 [%side, %band], [%stop, %block_done]")
        w.do(f"%stop = add i32 %start, {self.extent('%start', '%other_side', block_width)}")
        w.jump("row")
        w.start("row")
        w.do("%y = phi i32 [%top, %block], [%below, %row_done]")
        w.jump("pixels")
        w.start("pixels")
        w.do("%x = phi i32 [%start, %row], [%right, %pixels_done]")
        w.do("%left = sub i32 %width, %x")
        w.do(f"%full = icmp sge i32 %left, {w.lanes}")
        mask = w.let(f"icmp slt {w.indices(range(w.lanes))}, {w.splat('i32', '%left')}")
        lead = self.block_lead(block_width)
        self.load_lead = lead or str(_ROW_LEAD)
        self.body(mask)
        self.return_on_fault(mask)
        assert all(self.spreads[position] is Spread.RAMP for position, _ in kernel.stores)
        runs: dict[str, dict[int, list[str]]] = {}
        for (base, offset), (_, pixel) in zip(store_places(kernel), kernel.stores, strict=True):
            runs.setdefault(self.narrow(base), {})[offset] = list(map(self.wide, pixel))
        # The processor follows a few rows itself.
        lead = "32" if len(kernel.stores) > FEW_STORES else lead
        access.store(w, f"%b{TARGET}", kernel.layouts[TARGET], runs, lead)
        w.jump("pixels_done")
        w.start("pixels_done")
        w.do(f"%right = add i32 %x, {w.lanes}")
        w.fork(w.let("icmp slt i32 %right, %stop"), "pixels", "row_done")
        w.start("row_done")
        w.do("%below = add i32 %y, 1")
        w.fork(w.let("icmp slt i32 %below, %bottom"), "row", "block_done")
        w.start("block_done")
        w.fork(w.let("icmp slt i32 %stop, %other_side"), "block", "band_done")
        w.start("band_done")
        w.fork(w.let("icmp slt i32 %bottom, %end"), "band", "strip_done")
        w.start("strip_done")
        w.fork(w.let("icmp slt i32 %other_side, %width"), "strip", "done")
        w.start("done")
        w.do("ret i32 0")
        head = f"i32 @kernel({self.params()}, ptr noalias %buffers, i32 %first, i32 %end)"
        return [w.module(head), *self.pieces]

    def body(self, mask: str) -> None:
        """Goes on to the next pixels as soon as it is known that these would not change."""
        w, kernel = self.w, self.kernel
        statements = kernel.body.statements
        if kernel.idle not in statements or self.partition.pieces or kernel.fault.op != "const":
            self.block(kernel.body, mask)
            return
        assert kernel.idle
        end, busy = statements.index(kernel.idle) + 1, w.fresh("busy")
        self.statements(statements[:end], mask)
        w.fork(self.narrow(kernel.idle), "pixels_done", busy)
        w.start(busy)
        self.statements(statements[end:], mask)

    def block_size(self) -> tuple[str, str]:
        _, width, height = self.shape
        if width:
            return str(width), str(height)
        self.w.declarations.add("@block_size = global [2 x i32] [i32 256, i32 1]")
        places = "@block_size", "getelementptr (i32, ptr @block_size, i32 1)"
        return self.w.let(f"load i32, ptr {places[0]}"), self.w.let(f"load i32, ptr {places[1]}")

    def block_lead(self, block_width: str) -> str | None:
        """How many pixels ahead a kernel prefetches, if it goes from row to row within blocks."""
        if self.shape.block_height == 1:
            return None
        least = self.w.intrinsic("smax", "i32", ("i32", block_width), ("i32", "64"))
        return self.w.intrinsic("smin", "i32", ("i32", least), ("i32", "256"))

    def extent(self, start: str, end: str, most: str) -> str:
        rest = self.w.let(f"sub i32 {end}, {start}")
        return self.w.intrinsic("smin", "i32", ("i32", rest), ("i32", most))

    def params(self) -> str:
        return f"ptr noalias readonly dereferenceable({4 * self.kernel.words}) align 4 %params"

    def piece(self, piece: Piece, mask: str) -> None:
        """Writes it as a function in a module of its own, and calls that."""
        buffers = [f"ptr %b{slot}" for slot in range(len(self.kernel.layouts))]
        shared = ", ".join([self.params(), *buffers, "ptr noalias %slots", "i32 %x", "i32 %y"])
        caller, names = self.w, self.names
        self.w, self.names, self.load_lead = LlvmText(caller.lanes), {}, None
        self.w.start("entry")
        self.statements(piece.statements, "%mask")
        self.w.do("ret void")
        function = f"void @piece{len(self.pieces)}"
        head = f"{function}({shared}, {self.flags} %mask)"
        self.pieces.append(self.w.module(head))
        self.w, self.names = caller, names
        caller.declarations.add(f"declare {head}")
        caller.do(f"call {function}({shared}, {self.flags} {mask})")

    def slot(self, value: Value) -> str:
        index = self.partition.slots[value]
        return self.w.let(f"getelementptr {self.w.vector('i32')}, ptr %slots, i32 {index}")

    def hand_on(self, values: Sequence[Value]) -> None:
        """Stores those that another piece needs."""
        for value in values:
            if value in self.partition.slots:
                self.w.do(f"store {self.type(value)} {self.names[value]}, ptr {self.slot(value)}")

    def return_on_fault(self, mask: str) -> None:
        if self.kernel.fault.op == "const":
            return
        w, codes = self.w, self.w.vector("i32")
        real = f"select {self.flags} {mask}, {codes} {self.wide(self.kernel.fault)}"
        real = w.let(f"{real}, {codes} zeroinitializer")
        code = w.intrinsic("vector.reduce.umax", "i32", (codes, real))
        w.fork(w.let(f"icmp ne i32 {code}, 0"), "fault", "sound")
        w.start("fault")
        w.do(f"ret i32 {code}")
        w.start("sound")

    def varies(self, value: Value) -> bool:
        return self.spreads[value] is Spread.VARYING

    def narrow(self, value: Value) -> str:
        if value.op == "const":
            return literal(value)
        if value in self.names:
            return self.names[value]
        return self.w.let(f"load {self.type(value)}, ptr {self.slot(value)}")

    def wide(self, value: Value) -> str:
        element = SCALARS[value.type.value]
        if value.op == "const":
            return f"splat ({element} {literal(value)})"
        name = self.narrow(value)
        if self.spreads[value] is Spread.UNIFORM:
            return self.w.splat(element, name)
        return name if self.varies(value) else self.w.ramp(name)

    def shaped(self, values: Sequence[Value], models: Sequence[Value]) -> list[str]:
        pairs = zip(values, models, strict=True)
        return [self.wide(v) if self.varies(model) else self.narrow(v) for v, model in pairs]

    def type(self, value: Value) -> str:
        return self.w.type(value.type, self.varies(value))

    def block(self, block: Block, mask: str) -> None:
        """`mask` has the lanes whose results matter."""
        if block not in self.partition.pieces:
            self.statements(block.statements, mask)
        for piece in self.partition.pieces.get(block, ()):
            self.piece(piece, mask)

    def statements(self, statements: Sequence[BlockEntry], mask: str) -> None:
        gathers = (s for s in statements if isinstance(s, Value) and self.is_gather(s))
        clusters = find_clusters(gathers, self.kernel.layouts)
        if not self.partition.pieces and (
            found := find_gathering(self.kernel, statements, clusters)
        ):
            self.statements([s for s in statements if s not in found.values], mask)
            self.in_groups(found, clusters)
            return
        offsets: dict[object, list[str]] = {}
        for statement in statements:
            if isinstance(statement, Value) and statement in clusters:
                if statement not in self.names:
                    start, key = self.cluster_place(clusters[statement], statement)
                    if key not in offsets:
                        offsets[key] = access.lane_offsets(self.w, self.stored_offsets(key))
                    self.cluster(clusters[statement], start, offsets[key])
            elif isinstance(statement, Loop):
                self.loop(statement, mask)
            elif not isinstance(statement, Branch):
                self.names[statement] = self.value(statement)
            elif self.varies(statement.condition):
                self.divergent_branch(statement, mask)
            else:
                self.uniform_branch(statement, mask)
            self.hand_on([statement] if isinstance(statement, Value) else statement.results)

    def is_gather(self, value: Value) -> bool:
        if value.op != "load" or not self.varies(index := value.args[0]):
            return False
        return self.steps.get(index) not in range(2, _LONGEST_STEP + 1)

    def in_groups(self, gathering: Gathering, clusters: Mapping[Value, Cluster]) -> None:
        """A loop over groups of lanes, whose values come and go by the stack."""
        w, lanes, names = self.w, self.w.lanes, self.names
        firsts = {id(clusters[v]): v for v in reversed(gathering.values) if v in clusters}
        places = {v: self.cluster_place(clusters[v], v) for v in reversed(firsts.values())}
        keys = dict.fromkeys(key for _, key in places.values())
        stored = {key: self.stored_offsets(key) for key in keys}
        inputs = [v for v in gathering.inputs if self.spreads[v] is not Spread.UNIFORM]
        slots = {v: w.on_stack(w.fresh(), w.vector("i32")) for v in (*inputs, *gathering.outputs)}
        for value in inputs:
            access.put(w, value.type, self.wide(value), slots[value])
        head, after, lane, following = w.fresh("group"), w.fresh("grouped"), w.fresh(), w.fresh()
        entry = w.jump(head)
        w.start(head)
        w.do(f"{lane} = phi i64 [0, %{entry}], [{following}, %{head}]")
        w.lanes, self.names = GROUP_LANES, dict(names)

        def here(slot: str) -> str:
            return w.let(f"getelementptr i32, ptr {slot}, i64 {lane}")

        def operand(value: Value) -> str:
            if value in inputs:
                return access.got(w, value.type, here(slots[value]))
            return self.wide(value)

        offsets: dict[object, list[str]] = {}
        for value in gathering.values:
            if value in places:
                start, key = places[value]
                if key not in offsets:
                    offsets[key] = access.lane_offsets(w, here(stored[key]))
                self.cluster(clusters[value], start, offsets[key])
            elif value not in clusters:
                self.names[value] = instruction(w, value, list(map(operand, value.args)), True)
        for value in gathering.outputs:
            access.put(w, value.type, self.names[value], here(slots[value]))
        w.do(f"{following} = add i64 {lane}, {GROUP_LANES}")
        w.fork(w.let(f"icmp ult i64 {following}, {lanes}"), head, after)
        w.start(after)
        w.lanes, self.names = lanes, names
        names.update((v, access.got(w, v.type, slots[v])) for v in gathering.outputs)

    def cluster_place(self, cluster: Cluster, first: Value) -> tuple[str, _Offsets]:
        """The address that all lanes have in common, and what each adds to it."""
        slot = first.attr[0]
        layout, terms = self.kernel.layouts[slot], self.terms_of(first)
        own = tuple(term for term in terms if self.spreads[term] is not Spread.UNIFORM)
        start = self.address(slot, [term for term in terms if term not in own])
        byte = cluster.start - address_of(first).pixels * layout.pixel_bytes
        start = self.w.let(f"getelementptr i8, ptr {start}, i32 {byte}")
        return start, _Offsets(own, layout.channels)

    def stored_offsets(self, offsets: _Offsets) -> str:
        indices, *others = map(self.wide, offsets.terms)
        for other in others:
            indices = self.w.let(f"add {self.w.vector('i32')} {indices}, {other}")
        return access.store_offsets(self.w, offsets.channels, indices)

    def cluster(self, cluster: Cluster, start: str, offsets: Sequence[str]) -> None:
        """Loads all its gathers."""
        layout = self.kernel.layouts[next(iter(cluster.offsets)).attr[0]]
        words = access.load_words(self.w, start, layout, offsets)
        for load, offset in cluster.offsets.items():
            self.names[load] = access.element_of(self.w, layout, words, offset)

    def terms_of(self, load: Value) -> list[Value]:
        """What adds up to its index, oldest first, so that loops need not add the early ones."""
        terms, pixels = address_of(load)
        # Another piece may have handed on only their sum, and indices of bytes may wrap on the way.
        is_bytes = self.kernel.layouts[load.attr[0]].element_bytes == 1
        if is_bytes or not all(term in self.names for term in terms):
            return list(load.args)
        return [*sorted(terms, key=self.ages.__getitem__), Value("const", I32, (), pixels)]

    def address(self, slot: int, terms: Sequence[Value]) -> str:
        """Of the first lane's pixel."""
        w, address = self.w, f"%b{slot}"
        for term in terms:
            index = self.narrow(term)
            if self.varies(term):
                index = w.let(f"extractelement {w.vector('i32')} {index}, i32 0")
            address = access.pixel_address(w, address, self.kernel.layouts[slot], index)
        return address

    def load(self, load: Value) -> str:
        w, (slot, channel), (index,) = self.w, load.attr, load.args
        layout = self.kernel.layouts[slot]
        if self.is_gather(load):
            return access.gather(w, f"%b{slot}", layout, channel, self.narrow(index))
        is_uniform = self.spreads[load] is Spread.UNIFORM
        address = self.address(slot, [index] if is_uniform else self.terms_of(load))
        if load.op == "load_zipped":
            return access.load_zipped(w, address, layout, channel)
        is_first_channel = channel == 0
        if self.load_lead and slot >= TARGET and self.steps[index] == 1 and is_first_channel:
            soon = access.pixel_address(w, address, layout, self.load_lead)
            access.prefetch_run(w, soon, layout, 1)
        return access.load_run(w, address, layout, channel, self.steps[index])

    def value(self, value: Value) -> str:
        w = self.w
        if value.op in ("x", "y"):
            return f"%{value.op}"
        if value.op == "param":
            address = w.let(f"getelementptr i32, ptr %params, i32 {value.attr}")
            return w.let(f"load {self.type(value)}, ptr {address}")
        if value.op in LOADS:
            return self.load(value)
        if value.op == "prefetch":
            (passed, index), slot = value.args, value.attr
            layout = self.kernel.layouts[slot]
            if (step := self.steps.get(index, -1)) in range(_LONGEST_STEP + 1):
                access.prefetch_run(w, self.address(slot, [index]), layout, max(step, 1))
            else:
                access.prefetch_gather(w, f"%b{slot}", layout, self.wide(index))
            return self.narrow(passed)
        if value.op == "unzip":
            return access.unzipped(w, list(map(self.wide, value.args)), value.attr)
        if value.op == "first_lane":
            return w.let(f"extractelement {w.vector('i32')} {self.wide(value.args[0])}, i32 0")
        if value.op == "all_lanes":
            return w.intrinsic("vector.reduce.and", "i1", (self.flags, self.wide(value.args[0])))
        if value.op == "consecutive":
            if [self.spreads[a] for a in value.args] != [
                Spread.RAMP,
                Spread.UNIFORM,
                Spread.UNIFORM,
            ]:
                return "false"
            first, low, high = map(self.narrow, value.args)
            fits = w.let(f"icmp sle i32 {first}, {w.let(f'sub i32 {high}, {w.lanes}')}")
            return w.let(f"and i1 {fits}, {w.let(f'icmp sge i32 {first}, {low}')}")
        args = self.shaped(value.args, [value] * len(value.args))
        return instruction(w, value, args, self.varies(value))

    def uniform_branch(self, branch: Branch, mask: str) -> None:
        w = self.w
        labels, join = (w.fresh("then"), w.fresh("else")), w.fresh("join")
        w.fork(self.narrow(branch.condition), *labels)
        arrivals = []
        for label, arm in zip(labels, (branch.then, branch.otherwise), strict=True):
            w.start(label)
            self.block(arm, mask)
            names = self.shaped(arm.yields, branch.results)
            source = w.jump(join)
            arrivals.append([f"[{name}, %{source}]" for name in names])
        w.start(join)
        for result, a, b in zip(branch.results, *arrivals, strict=True):
            self.names[result] = w.let(f"phi {self.type(result)} {a}, {b}")

    def divergent_branch(self, branch: Branch, mask: str) -> None:
        w, condition = self.w, self.wide(branch.condition)
        opposite = w.let(f"xor {self.flags} {condition}, splat (i1 true)")
        yes = self.arm(branch.then, w.let(f"and {self.flags} {mask}, {condition}"))
        no = self.arm(branch.otherwise, w.let(f"and {self.flags} {mask}, {opposite}"))
        for result, a, b in zip(branch.results, yes, no, strict=True):
            type = self.type(result)
            self.names[result] = w.let(f"select {self.flags} {condition}, {type} {a}, {type} {b}")

    def arm(self, block: Block, mask: str) -> list[str]:
        """What the block yields in the lanes of `mask`. It is skipped if there are none."""
        w = self.w
        if len(block.statements) <= 8 and all(
            isinstance(s, Value) and s.op not in LOADS for s in block.statements
        ):
            self.block(block, mask)
            return list(map(self.wide, block.yields))
        taken, join = w.fresh("taken"), w.fresh("join")
        skipped = w.fork(w.any(mask), taken, join)
        w.start(taken)
        self.block(block, mask)
        names = list(map(self.wide, block.yields))
        source = w.jump(join)
        w.start(join)
        return [
            w.let(f"phi {w.type(v.type, True)} [{name}, %{source}], [zeroinitializer, %{skipped}]")
            for v, name in zip(block.yields, names, strict=True)
        ]

    def loop(self, loop: Loop, mask: str) -> None:
        """Runs until no lane goes again. Lanes that have left keep their values."""
        w, diverges = self.w, self.varies(loop.again)
        head, after = w.fresh("loop"), w.fresh("after")
        firsts = self.shaped(loop.initial, loop.carried)
        entry = w.jump(head)
        w.start(head)
        phis_at = len(w.lines)
        names = [w.fresh() for _ in loop.carried]
        self.names.update(zip(loop.carried, names, strict=True))
        self.hand_on(loop.carried)
        active = w.fresh() if diverges else mask
        # A filter's taps mostly read what others have.
        lead, self.load_lead = self.load_lead, None
        self.block(loop.body, active)
        self.load_lead = lead
        lasts = self.shaped(loop.body.yields, loop.carried)
        types = list(map(self.type, loop.carried))
        again = self.narrow(loop.again)
        if diverges:
            lasts = [
                w.let(f"select {self.flags} {active}, {type} {last}, {type} {name}")
                for type, last, name in zip(types, lasts, names, strict=True)
            ]
        self.names.update(zip(loop.results, lasts, strict=True))
        phis = list(zip(names, types, firsts, lasts, strict=True))
        if diverges:
            staying = w.let(f"and {self.flags} {active}, {again}")
            phis.append((active, self.flags, mask, staying))
            again = w.any(staying)
        back = w.fork(again, head, after)
        w.lines[phis_at:phis_at] = [
            f"  {name} = phi {type} [{first}, %{entry}], [{last}, %{back}]"
            for name, type, first, last in phis
        ]
        w.start(after)
