"""Emits a kernel as an LLVM function that works through rows, a vector of pixels at a time.

    i32 kernel(ptr params, ptr buffers, i32 first_row, i32 end_row)

It returns the fault code. A value that is uniform stays a scalar, and a ramp is its first lane.
"""

from collections.abc import Sequence

from ...shaders.compiler.ir.lanes import Spread, find_spreads, find_steps
from ...shaders.compiler.ir.values import (
    TABLES,
    TARGET,
    Block,
    BlockEntry,
    Branch,
    Kernel,
    Loop,
    Value,
    walk,
)
from . import access
from .instructions import instruction
from .pieces import Partition, Piece
from .writer import SCALARS, LlvmText, literal

# Up to here, loading the pixels between is cheaper than a gather.
_LONGEST_STEP = 4
# A kernel that loops goes down strips this wide, so that the rows under a filter stay in the cache.
_STRIP = 256


def emit(kernel: Kernel, lanes: int) -> list[str]:
    """The text of one module, or of several for a long kernel."""
    return _Emitter(kernel, lanes).modules()


class _Emitter:
    """Writes one kernel's LLVM, with masks where its lanes take different ways."""

    def __init__(self, kernel: Kernel, lanes: int) -> None:
        self.kernel = kernel
        self.w = LlvmText(lanes)
        self.spreads = find_spreads(kernel)
        self.steps = find_steps(kernel, self.spreads)
        self.partition = Partition(kernel)
        self.pieces: list[str] = []
        # Of the values that the function being written has made.
        self.names: dict[Value, str] = {}
        self.flags = self.w.vector("i1")

    def modules(self) -> list[str]:
        w, kernel = self.w, self.kernel
        slots = range(len(kernel.layouts))
        w.start("entry")
        w.do(f"%spare = alloca [{w.lanes * 16 * len(kernel.stores)} x i8], align 64")
        if self.partition.pieces:
            w.do(f"%slots = alloca [{self.partition.slot_count} x {w.vector('i32')}]")
        w.do("%width = load i32, ptr %params")
        for slot in slots:
            w.do(
                f"%b{slot} = load ptr, ptr {w.let(f'getelementptr ptr, ptr %buffers, i32 {slot}')}"
            )
        w.jump("strip")
        w.start("strip")
        w.do("%start = phi i32 [0, %entry], [%stop, %strip_done]")
        loops = any(isinstance(statement, Loop) for statement in walk(kernel.body))
        w.do("%rest = sub i32 %width, %start")
        wide = w.intrinsic(
            "smin", "i32", ("i32", "%rest"), ("i32", str(_STRIP if loops else 1 << 30))
        )
        w.do(f"%stop = add i32 %start, {wide}")
        w.jump("row")
        w.start("row")
        w.do("%y = phi i32 [%first, %strip], [%below, %row_done]")
        w.jump("pixels")
        w.start("pixels")
        w.do("%x = phi i32 [%start, %row], [%right, %pixels_done]")
        w.do("%left = sub i32 %width, %x")
        w.do(f"%full = icmp sge i32 %left, {w.lanes}")
        mask = w.let(f"icmp slt {w.indices(range(w.lanes))}, {w.splat('i32', '%left')}")
        self.block(kernel.body, mask)
        self.return_on_fault(mask)
        assert all(self.spreads[position] is Spread.RAMP for position, _ in kernel.stores)
        pixels = [(self.narrow(at), list(map(self.wide, pixel))) for at, pixel in kernel.stores]
        access.store(w, f"%b{TARGET}", kernel.layouts[TARGET], pixels)
        w.jump("pixels_done")
        w.start("pixels_done")
        w.do(f"%right = add i32 %x, {w.lanes}")
        w.fork(w.let("icmp slt i32 %right, %stop"), "pixels", "row_done")
        w.start("row_done")
        w.do("%below = add i32 %y, 1")
        w.fork(w.let("icmp slt i32 %below, %end"), "row", "strip_done")
        w.start("strip_done")
        w.fork(w.let("icmp slt i32 %stop, %width"), "strip", "done")
        w.start("done")
        w.do("ret i32 0")
        head = f"i32 @kernel({self.params()}, ptr noalias %buffers, i32 %first, i32 %end)"
        return [w.module(head), *self.pieces]

    def params(self) -> str:
        return f"ptr noalias readonly dereferenceable({4 * self.kernel.words}) align 4 %params"

    def piece(self, piece: Piece, mask: str) -> None:
        """Writes it as a function in a module of its own, and calls that."""
        buffers = [f"ptr %b{slot}" for slot in range(len(self.kernel.layouts))]
        shared = ", ".join([self.params(), *buffers, "ptr noalias %slots", "i32 %x", "i32 %y"])
        caller, names = self.w, self.names
        self.w, self.names = LlvmText(caller.lanes), {}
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
        texels = self.texels(statements)
        for statement in statements:
            if isinstance(statement, Value) and statement in texels:
                if statement not in self.names:
                    buffer, index = f"%b{statement.attr[0]}", self.narrow(statement.args[0])
                    words = access.load_words(self.w, buffer, index, statement.type)
                    self.names.update(zip(texels[statement], words, strict=False))
            elif isinstance(statement, Loop):
                self.loop(statement, mask)
            elif not isinstance(statement, Branch):
                self.names[statement] = self.value(statement)
            elif self.varies(statement.condition):
                self.divergent_branch(statement, mask)
            else:
                self.uniform_branch(statement, mask)
            self.hand_on([statement] if isinstance(statement, Value) else statement.results)

    def texels(self, statements: Sequence[BlockEntry]) -> dict[Value, list[Value]]:
        """For each of some gathers from adjacent words, all of them: four, or three of a table."""
        gathers: dict[tuple[int, Value, int], Value] = {}
        for s in statements:
            if isinstance(s, Value) and s.op == "load" and self.is_gather_of_words(s):
                slot, (index,) = s.attr[0], s.args
                gathers[slot, index, 0] = s
                if index.op == "add" and index.args[1].op == "const":
                    gathers[slot, index.args[0], index.args[1].attr] = s
        places = {s: i for i, s in enumerate(statements) if isinstance(s, Value)}
        found: dict[Value, list[Value]] = {}
        for slot, index, offset in gathers:
            keys = [(slot, index, offset + k) for k in range(3 if slot == TABLES else 4)]
            if offset % 4 == 0 and self.varies(index) and set(keys) <= gathers.keys():
                texel = [gathers[key] for key in keys]
                if min(texel, key=places.__getitem__) is texel[0] and not found.keys() & texel:
                    found |= dict.fromkeys(texel, texel)
        return found

    def is_gather_of_words(self, load: Value) -> bool:
        layout = self.kernel.layouts[load.attr[0]]
        return self.varies(load) and (layout.channels, layout.element_bytes) == (1, 4)

    def value(self, value: Value) -> str:
        w = self.w
        if value.op in ("x", "y"):
            return f"%{value.op}"
        if value.op == "param":
            address = w.let(f"getelementptr i32, ptr %params, i32 {value.attr}")
            return w.let(f"load {self.type(value)}, ptr {address}")
        if value.op == "load":
            (slot, channel), index = value.attr, value.args[0]
            place, step = self.narrow(index), self.steps.get(index)
            if self.varies(index):
                step = step if step in range(2, _LONGEST_STEP + 1) else None
                place = w.let(f"extractelement {w.vector('i32')} {place}, i32 0") if step else place
            return access.load(w, f"%b{slot}", self.kernel.layouts[slot], channel, place, step)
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
            isinstance(s, Value) and s.op != "load" for s in block.statements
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
        self.block(loop.body, active)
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
