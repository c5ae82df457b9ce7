"""The one kernel that does a per-pixel job, at any size."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...backends.device import MAX_WORDS
from ...shaders.compiler.ir.errors import ShaderError
from ...shaders.compiler.ir.program import Call, Param, Program, Result, Target
from ...shaders.compiler.ir.values import Kernel, Layout, Value, walk
from ...shaders.compiler.lower.lower import lower
from ...shaders.compiler.records import record
from ..base.errors import JobError, Problem
from ..graph.adjoints import as_opaque
from ..graph.nodes import Graph, Packed, Part
from ..plan.bindings import Bindings
from ..scene.delivery import Delivery
from .patches import without_needless_patches

RGBA = Layout("float32", 4)
_WIDTH, _SIZE = Param("i32", 0), Param("i32", 0, 2)
# Where `Picture` in pictures.wgsl has its far corner, the size that it holds, and its pitch.
_HIGH, _HELD, _PITCH = 4, 7, 8
_ANY_GPU = Target(simd=False, native_logs=False, stacks_rows=False)


@record
class PixelWork:
    """A kernel from one packed RGBA picture to another, with all its arguments but their size."""

    program: Program
    # The first two are for the width and the height.
    words: np.ndarray
    tables: np.ndarray

    def lowered(self, target: Target) -> Kernel:
        return _lowered(self.program, target)

    @cached_property
    def function(self) -> Kernel:
        """The kernel with its one pixel at index 0, so that `x` and `y` are left only if used."""
        calls = list(self.program.calls)
        for index, each in enumerate(calls):
            if isinstance(each, Call) and not each.source and each.function == "sample":
                calls[index] = Call("pixel_at", (each.args[0], 0))
        last = calls.pop()
        assert isinstance(last, Call)
        calls.append(Call("write_only_pixel", last.args[:1]))
        return _lowered(replace(self.program, calls=tuple(calls)), _ANY_GPU)

    @property
    def reads_place(self) -> bool:
        return any(value.op in ("x", "y") for value in self._instructions())

    def does_as(self, other: "PixelWork") -> bool:
        used = [value.attr for value in self._instructions() if value.op == "param"]
        return (
            self.program == other.program
            and np.array_equal(self.words[used], other.words[used])
            and np.array_equal(self.tables, other.tables)
        )

    def _instructions(self) -> Iterator[Value]:
        return (each for each in walk(self.function.body) if isinstance(each, Value))


def _lowered(program: Program, target: Target) -> Kernel:
    try:
        return lower(program, target)
    except ShaderError as error:
        raise JobError(str(error)) from None


def pixel_work(delivery: Delivery) -> PixelWork:
    """For a delivery that `refuse_other_work` has passed."""
    node = without_needless_patches(delivery.node)
    node = node if delivery.layout.channels == 4 else as_opaque(node)
    graph = Graph((Packed((Part(node, RGBA),)),))
    bindings = Bindings.afresh(graph, (), in_one_kernel=True)
    (launch,) = bindings.template.launches
    if launch.program.words > MAX_WORDS:
        message = f"its keys hold {launch.program.words} numbers, and a kernel takes {MAX_WORDS}"
        raise JobError(Problem(f"{message}; compile it in parts", delivery.output.where))
    arguments = bindings.arguments[launch]
    # A table's last texel is loaded as four words.
    data = b"".join(table.tobytes() for table in arguments.tables) + bytes(16)
    tables = np.frombuffer(data, np.uint32)
    return PixelWork(_for_any_size(launch.program), arguments.words, tables)


def _for_any_size(program: Program) -> Program:
    """Both pictures become as large as the launch."""
    *calls, write = program.calls
    assert isinstance(write, Call)
    for each in list(calls):
        if isinstance(each, Call) and not each.source and each.function == "sample":
            picture = each.args[0]
            assert isinstance(picture, Result)
            view = calls[picture.index]
            assert isinstance(view, Call)
            args = list(view.args)
            args[_HIGH], args[_HELD], args[_PITCH] = _SIZE, _SIZE, _WIDTH
            calls[picture.index] = replace(view, args=tuple(args))
    calls.append(replace(write, args=(write.args[0], _WIDTH, *write.args[2:])))
    return replace(program, calls=tuple(calls))
