"""The functions that only the library can call: the pixel's position, and buffers."""

from collections.abc import Sequence

from ..ir.builder import Builder
from ..ir.errors import ShaderError
from ..ir.program import Program, Target
from ..ir.values import BOOL, F32, I32, TARGET, U32, PixelStore, Value
from .items import Evaluated, as_type, scalar, values_of, vector
from .modules import ImportedFunction


def half_conversions(b: Builder) -> dict[str, ImportedFunction]:
    return {
        "to_half": lambda args: b.emit("to_half", as_type(b, scalar(args[0]), F32)),
        "from_half": lambda args: b.emit("from_half", as_type(b, scalar(args[0]), U32)),
    }


class Intrinsics:
    """Lowers calls to those functions, and collects the kernel's stores."""

    def __init__(self, b: Builder, program: Program, target: Target) -> None:
        self.b, self.layouts, self.target = b, program.layouts, target
        self.stores: list[PixelStore] = []
        self.idle: Value | None = None

    def functions(self) -> dict[str, ImportedFunction]:
        b = self.b
        return {
            "launch_pixel": lambda _: vector(b.emit(axis, type=I32) for axis in "xy"),
            **half_conversions(b),
            "consecutive": self._consecutive,
            "first_lane": self._first_lane,
            "all_lanes": self._all_lanes,
            "load": self._load,
            "channels_of": self._channels_of,
            "load_zipped": self._load_zipped,
            "unzip": self._unzip,
            "prefetched": self._prefetched,
            "may_skip_stores": self._may_skip_stores,
            "store": self._store,
        }

    def _integers(self, args: Sequence[Evaluated]) -> list[Value]:
        return [as_type(self.b, scalar(arg), I32) for arg in args]

    def _consecutive(self, args: Sequence[Evaluated]) -> Evaluated:
        if not self.target.simd:
            return self.b.const(False, BOOL)
        return self.b.emit("consecutive", *self._integers(args))

    def _first_lane(self, args: Sequence[Evaluated]) -> Evaluated:
        (value,) = self._integers(args)
        return self.b.emit("first_lane", value) if self.target.simd else value

    def _all_lanes(self, args: Sequence[Evaluated]) -> Evaluated:
        """False on a GPU, where a short cut for agreeing lanes would save nothing."""
        if not self.target.simd:
            return self.b.const(False, BOOL)
        return self.b.emit("all_lanes", as_type(self.b, scalar(args[0]), BOOL))

    def _load(self, args: Sequence[Evaluated]) -> Evaluated:
        """load(slot, index, channel): an f32 from a float buffer, else a u32."""
        slot, index, channel = self._integers(args)
        if slot.op != "const" or channel.op != "const":
            raise ShaderError("a load's slot and channel must be constants")
        type = self.layouts[slot.attr].type
        return self.b.emit("load", index, type=type, attr=(slot.attr, channel.attr))

    def _channels_of(self, args: Sequence[Evaluated]) -> Evaluated:
        (slot,) = self._integers(args)
        return self.b.const(self.layouts[slot.attr].channels, I32)

    def _load_zipped(self, args: Sequence[Evaluated]) -> Evaluated:
        """load_zipped(slot, index, count): as floats, `count` elements a lane, just as they lie.

        They are then mixed up among the lanes, which work that treats all alike can ignore.
        """
        slot, index, count = self._integers(args)
        layout, b = self.layouts[slot.attr], self.b
        op, most = ("load_zipped", count.attr) if self.target.simd else ("load", layout.channels)
        parts = [
            b.emit(op, index, type=layout.type, attr=(slot.attr, min(part, most - 1)))
            for part in range(4)
        ]
        return vector(b.emit("convert", part, type=F32) for part in parts)

    def _unzip(self, args: Sequence[Evaluated]) -> Evaluated:
        """unzip(zipped, count, n): the nth of each lane's own `count` elements."""
        count, n = self._integers(args[1:])
        parts = values_of(args[0])[: count.attr]
        return self.b.emit("unzip", *parts, attr=n.attr) if self.target.simd else parts[n.attr]

    def _prefetched(self, args: Sequence[Evaluated]) -> Evaluated:
        """prefetched(integer, slot, index): the integer, with a hint that a load will follow."""
        value, slot, index = self._integers(args)
        return self.b.emit("prefetch", value, index, attr=slot.attr) if self.target.simd else value

    def _may_skip_stores(self, args: Sequence[Evaluated]) -> None:
        """may_skip_stores(condition): outside any branch, and the same in all lanes."""
        if self.target.simd:
            self.idle = as_type(self.b, scalar(args[0]), BOOL)

    def _store(self, args: Sequence[Evaluated]) -> None:
        """store(index, pixel): writes as many of the components as the target has channels."""
        (index,) = self._integers(args[:1])
        layout = self.layouts[TARGET]
        channels = values_of(args[1])[: layout.channels]
        self.stores.append(
            PixelStore(index, tuple(as_type(self.b, c, layout.type) for c in channels))
        )
