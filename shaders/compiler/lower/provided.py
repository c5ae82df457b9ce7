"""The functions that a user's WGSL has beyond the language: on pictures, and `noise`."""

from collections.abc import Callable, Sequence
from functools import partial

from ..ir.errors import ShaderError
from ..ir.values import F32, I32, U32, Value
from .builtins import check_count
from .items import (
    PICTURE,
    Aggregate,
    Evaluated,
    as_type,
    describe,
    like,
    parts_of,
    picture_handle,
    scalar,
    values_of,
    vector,
)
from .modules import ImportedFunction, Lowering
from .operators import Operators

# The structs in which a program hands over a picture.
BOXED, MEMBER, OWN_PIXEL = "struct Boxed", "struct Member", "struct OwnPixel"
_DEFAULT_OCTAVES = 4
# Does the work of the function of that name, as `provided.wgsl` declares it.
Implementation = Callable[[str, Sequence[Evaluated]], Evaluated]


class Provided:
    """Checks calls to those functions, and finds the picture that a `Picture` stands for."""

    def __init__(self, lowering: Lowering, implementation: Implementation) -> None:
        self._state, self._b = lowering.state, lowering.state.b
        self._ops = Operators(self._b, promote=False)
        self._implementation = implementation
        self._pictures: list[Evaluated] = []
        # Whether a shader has asked for a smaller copy of a picture.
        self.wants_mipmaps = False

    def handle(self, picture: Evaluated) -> Evaluated:
        """What the shader holds for a picture: its number, which may pass through any variable."""
        self._pictures.append(picture)
        return picture_handle(self._b, len(self._pictures))

    def functions(self) -> dict[str, ImportedFunction]:
        return {
            "sample": self._sample,
            "load": self._load,
            "size_of": self._size_of,
            "noise": self._noise,
        }

    def _zeros(self, count: int) -> Evaluated:
        return vector([self._b.const(0, F32)] * count)

    def _sample(self, args: Sequence[Evaluated]) -> Evaluated:
        check_count("sample", args, 2)
        return self.on_picture("sample", 4, args[0], like(self._b, args[1], self._zeros(2)))

    def _load(self, args: Sequence[Evaluated]) -> Evaluated:
        check_count("load", args, 2)
        if len(parts := parts_of(args[1], "vec")) != 2:
            raise ShaderError(f"load needs a vec2f or a vec2i, not {describe(args[1])}")
        position = vector(self._ops.convert(scalar(part), F32) for part in parts)
        return self.on_picture("load", 4, args[0], position)

    def _size_of(self, args: Sequence[Evaluated]) -> Evaluated:
        check_count("size_of", args, 1)
        return self.on_picture("size_of", 2, args[0])

    def on_picture(self, name: str, count: int, handle: Evaluated, *more: Evaluated) -> Evaluated:
        """The result has `count` components. They are 0 for a `Picture` that was never set."""
        if not (parts := parts_of(handle, PICTURE)):
            raise ShaderError(f"{name} needs a Picture, not {describe(handle)}")
        state, number = self._state, as_type(self._b, scalar(parts[0]), I32)
        result = state.declare(name, self._zeros(count))

        def use(picture: Evaluated) -> None:
            state.cells[result] = self._implementation(name, [picture, *more])

        for matches, picture in self._candidates(number):
            state.fork(matches, partial(use, picture))
        return state.cells.pop(result)

    def _candidates(self, number: Value) -> list[tuple[Value, Evaluated]]:
        """What that number may stand for, and when. One atlas is one candidate, to save code."""
        b, found = self._b, dict[object, tuple[Value, Evaluated]]()
        for candidate, picture in enumerate(self._pictures, 1):
            matches, member = (
                b.emit("eq", number, b.const(candidate, I32)),
                parts_of(picture, MEMBER),
            )
            key = tuple(values_of(member[0])) if member else candidate
            if key in found:
                others, other = found[key]
                indices = (values_of(each)[-1] for each in (picture, other))
                index = b.emit("select", matches, *indices)
                picture = Aggregate(MEMBER, (member[0], index), ("atlas", "index"))
                matches = b.emit("or", others, matches)
            found[key] = matches, picture
        return list(found.values())

    def _noise(self, args: Sequence[Evaluated]) -> Evaluated:
        if not 1 <= len(args) <= 3:
            raise ShaderError("noise takes a position, and then may take octaves and a seed")
        octaves = args[1] if len(args) > 1 else _DEFAULT_OCTAVES
        seed = args[2] if len(args) > 2 else 0
        parts = parts_of(args[0], "vec") or (args[0],)
        position = like(self._b, vector((*parts, 0, 0, 0)[:4]), self._zeros(4))
        whole = self._ops.convert(self._integer(octaves, "octaves"), I32)
        word = self._ops.convert(self._integer(seed, "a seed"), U32)
        return self._implementation("noise", [position, whole, word])

    def _integer(self, item: Evaluated, what: str) -> Value:
        if isinstance(item, int):
            return as_type(self._b, item, I32 if item < 0 else U32)
        if isinstance(item, Value) and item.type in (I32, U32):
            return item
        raise ShaderError(f"noise takes {what} as an integer, not as {describe(item)}")
