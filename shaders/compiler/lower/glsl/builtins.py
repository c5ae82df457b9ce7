"""GLSL's built-in functions, in terms of WGSL's."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from ...ir.errors import ShaderError
from ...ir.quads import ACROSS
from ...ir.values import BOOL, F32, I32, U32, ScalarType, Value
from ..builtins import Builtins, check_count, columns_of
from ..items import (
    Aggregate,
    Evaluated,
    Scalar,
    as_type,
    describe,
    leaves,
    like,
    mapped,
    parts_of,
    scalar,
    type_of,
    values_of,
    vector,
)
from ..provided import Provided
from .operators import GlslOperators

_SAME_IN_WGSL = (
    *("abs", "acos", "acosh", "all", "any", "asin", "asinh", "atanh", "ceil", "clamp", "cos"),
    *("cosh", "cross", "degrees", "determinant", "distance", "dot", "exp", "exp2", "floor", "fma"),
    *("fract", "ldexp", "length", "log", "log2", "max", "min", "normalize", "radians"),
    *("reflect", "refract", "round", "sign", "sin", "sinh", "sqrt", "step", "tan"),
    *("tanh", "transpose", "trunc"),
    # These two give both their results. The caller stores the second.
    *("frexp", "modf"),
)
_WGSL_NAMES = {
    **{name: name for name in _SAME_IN_WGSL},
    "inversesqrt": "inverseSqrt",
    "faceforward": "faceForward",
    "roundEven": "round",
    "bitCount": "countOneBits",
    "findLSB": "firstTrailingBit",
    "findMSB": "firstLeadingBit",
    "bitfieldExtract": "extractBits",
    "bitfieldInsert": "insertBits",
    "bitfieldReverse": "reverseBits",
    **{f"{verb}Half2x16": f"{verb}2x16float" for verb in ("pack", "unpack")},
    **{
        f"{verb}{kind}{shape}": f"{verb}{shape}{kind.lower()}"
        for verb in ("pack", "unpack")
        for kind in ("Unorm", "Snorm")
        for shape in ("2x16", "4x8")
    },
}
_GIVE_INTS = ("bitCount", "findLSB", "findMSB")
_COMPARISONS = {
    "lessThan": "<",
    "lessThanEqual": "<=",
    "greaterThan": ">",
    "greaterThanEqual": ">=",
    "equal": "==",
    "notEqual": "!=",
}
_BITCASTS = {
    "floatBitsToInt": (F32, I32),
    "floatBitsToUint": (F32, U32),
    "intBitsToFloat": (I32, F32),
    "uintBitsToFloat": (U32, F32),
}
# A picture has no mipmaps, so a level, a bias or a gradient changes nothing.
_ALIASES = {
    **dict.fromkeys(("texture2D", "texture2DLod", "texture2DLodEXT", "textureLod"), "texture"),
    "texture2DGradEXT": "textureGrad",
    **dict.fromkeys(("texture2DProj", "textureProjLod"), "textureProj"),
    **{name + way: name for name in ("dFdx", "dFdy", "fwidth") for way in ("Fine", "Coarse")},
}


def _is_written_to_fall(first: Value, second: Value) -> bool:
    """Whether a smoothstep's edges are as (r, r - w), (r + w, r), (r + w, r - w) or (w, -w)."""
    starts = [first, *(first.args if first.op == "add" else ())]
    if second.op == "neg":
        return first.equals(0) or second.args[0] is first
    end = second.args[0] if second.op == "sub" else second
    return first is not second and any(each is end or each is second for each in starts)


class _Instance(Protocol):
    """The module that makes the calls."""

    builtins: Builtins

    def wgsl_builtin(self, name: str, args: Sequence[Evaluated]) -> Evaluated: ...


class GlslBuiltins:
    """Lowers calls to built-in functions. A method `_fn_x` is the built-in `x`.

    `towards_neighbour` is 1 or -1 on each axis: where the other pixel of this one's quad lies.
    """

    def __init__(
        self,
        instance: _Instance,
        ops: GlslOperators,
        pictures: Provided | None,
        towards_neighbour: Callable[[int], Value],
    ) -> None:
        self.ops, self.b = ops, ops.b
        self._wgsl, self._library = instance.wgsl_builtin, instance.builtins.library
        self._pictures, self._towards_neighbour = pictures, towards_neighbour

    def call(self, name: str, args: Sequence[Evaluated]) -> Evaluated:
        if name in _WGSL_NAMES:
            result = self._wgsl(_WGSL_NAMES[name], args)
            return self._converted(result, I32) if name in _GIVE_INTS else result
        if name in _COMPARISONS:
            check_count(name, args, 2)
            return self.ops.binary(_COMPARISONS[name], *args)
        if name in _BITCASTS:
            check_count(name, args, 1)
            return self.ops.each(partial(self._bitcast, *_BITCASTS[name]), *args)
        method: Callable[..., Evaluated] = getattr(self, f"_fn_{_ALIASES.get(name, name)}")
        parameters = inspect.signature(method).parameters.values()
        least = sum(parameter.default is parameter.empty for parameter in parameters)
        check_count(name, args, min(max(len(args), least), len(parameters)))
        return method(*args)

    def _converted(self, item: Evaluated, type: ScalarType) -> Evaluated:
        return mapped(item, lambda number: self.ops.convert(number, type))

    def _bitcast(self, given: ScalarType, wanted: ScalarType, number: Scalar) -> Value:
        return self.b.emit("bitcast", as_type(self.b, number, given, promote=True), type=wanted)

    def _on_each(self, function: str, *args: Evaluated) -> Evaluated:
        return self.ops.each(lambda *numbers: self._library(function, numbers), *args)

    def _fn_atan(self, y: Evaluated, x: Evaluated = 1.0) -> Evaluated:
        return self._wgsl("atan2", [y, x])

    def _fn_pow(self, x: Evaluated, y: Evaluated) -> Evaluated:
        """GLSL leaves a negative base undefined, but shaders count on `pow(x, 5.0)` to work."""

        def power(*numbers: Scalar) -> Evaluated:
            base, exponent = self.ops.unified("pow", numbers, [F32])
            is_whole = exponent.op == "const" and exponent.attr % 1 == 0
            if not is_whole and self._pictures:
                # In a user's shader, NaN would leave black holes that its author's GPU hid.
                base = self.b.emit("max", base, self.b.const(0.0, F32))
            if not is_whole or 0 <= exponent.attr <= 4:
                return self._wgsl("pow", [base, exponent])
            size = self._wgsl("pow", [self.b.emit("abs", base), exponent])
            return self._library("with_sign", [size, base]) if exponent.attr % 2 else size

        return self.ops.each(power, x, y)

    def _fn_smoothstep(self, low: Evaluated, high: Evaluated, x: Evaluated) -> Evaluated:
        """GLSL leaves equal edges undefined, but a dot of radius 0 is meant to vanish."""

        def step(*numbers: Scalar) -> Evaluated:
            first, second, value = self.ops.unified("smoothstep", numbers, [F32])
            (smooth,) = values_of(self._wgsl("smoothstep", [first, second, value]))
            below = (value, first) if _is_written_to_fall(first, second) else (first, value)
            sharp = self.ops.convert(self.b.emit("lt", *below), F32)
            return self.b.emit("select", self.b.emit("eq", first, second), sharp, smooth)

        if self._pictures is None:
            return self._wgsl("smoothstep", [low, high, x])
        return self.ops.each(step, low, high, x)

    def _fn_mod(self, x: Evaluated, y: Evaluated) -> Evaluated:
        return self._on_each("floored_remainder", x, y)

    def _fn_mix(self, x: Evaluated, y: Evaluated, share: Evaluated) -> Evaluated:
        return self._wgsl(
            "select" if type_of(next(leaves(share))) is BOOL else "mix", [x, y, share]
        )

    def _fn_not(self, x: Evaluated) -> Evaluated:
        return self.ops.unary("!", x)

    def _fn_isnan(self, x: Evaluated) -> Evaluated:
        return self._on_each("is_nan", x)

    def _fn_isinf(self, x: Evaluated) -> Evaluated:
        return self._fn_not(self.ops.binary("|", self._fn_isnan(x), self._on_each("is_finite", x)))

    def _fn_matrixCompMult(self, a: Evaluated, c: Evaluated) -> Evaluated:
        return self.ops.by_entry("*", a, c)

    def _fn_outerProduct(self, column: Evaluated, row: Evaluated) -> Evaluated:
        if not (parts_of(column, "vec") and parts_of(row, "vec")):
            raise ShaderError(f"outerProduct cannot take {describe(column)} and {describe(row)}")
        column = self._converted(column, F32)
        return Aggregate("mat", tuple(self.ops.binary("*", column, n) for n in leaves(row)))

    def _fn_inverse(self, matrix: Evaluated) -> Evaluated:
        determinant, columns = self._wgsl("determinant", [matrix]), columns_of(matrix)

        def cofactor(x: int, y: int) -> Evaluated:
            rest = (vector(c[:y] + c[y + 1 :]) for c in columns[:x] + columns[x + 1 :])
            minor = self._wgsl("determinant", [Aggregate("mat", tuple(rest))])
            return self.ops.unary("-", minor) if (x + y) % 2 else minor

        indices = range(len(columns))
        adjugate = Aggregate("mat", tuple(vector(cofactor(x, y) for x in indices) for y in indices))
        return self.ops.binary("/", adjugate, determinant)

    def _difference(self, axis: int, number: Scalar) -> Evaluated:
        value = as_type(self.b, number, F32, promote=True)
        if value.op == "const":
            return self.b.const(0, F32)
        change = self.b.emit("sub", self.b.emit(ACROSS, value, attr=axis), value)
        return self.b.emit("mul", change, self._towards_neighbour(axis))

    def _fn_dFdx(self, x: Evaluated) -> Evaluated:
        return self.ops.each(partial(self._difference, 0), x)

    def _fn_dFdy(self, x: Evaluated) -> Evaluated:
        return self.ops.each(partial(self._difference, 1), x)

    def _fn_fwidth(self, x: Evaluated) -> Evaluated:
        return self.ops.sum([self._wgsl("abs", [d]) for d in (self._fn_dFdx(x), self._fn_dFdy(x))])

    def _read(self, function: str, count: int, sampler: Evaluated, *at: Evaluated) -> Evaluated:
        if self._pictures is None:
            raise ShaderError("there is no picture to read")
        model = vector([self.b.const(0, F32)] * 2)
        positions = (like(self.b, each, model, promote=True) for each in at)
        return self._pictures.on_picture(function, count, sampler, *positions)

    def _fn_texture(self, sampler: Evaluated, uv: Evaluated, level: Evaluated = 0) -> Evaluated:
        if len(parts_of(uv, "vec")) == 3:
            raise ShaderError("cube maps and volumes are not supported: a picture takes a vec2")
        self._at_level(level)
        return self._read("texture", 4, sampler, uv)

    def _at_level(self, level: Evaluated) -> None:
        (value,) = self.ops.unified("a level", [scalar(level)], [F32])
        if self._pictures and (value.op != "const" or value.attr > 0):
            self._pictures.wants_mipmaps = True

    def _fn_textureGrad(
        self, sampler: Evaluated, uv: Evaluated, along_x: Evaluated, along_y: Evaluated
    ) -> Evaluated:
        return self._fn_texture(sampler, uv)

    def _fn_textureProj(self, sampler: Evaluated, p: Evaluated, bias: Evaluated = 0) -> Evaluated:
        if len(parts := parts_of(p, "vec")) < 3:
            raise ShaderError(f"textureProj needs a vec3 or a vec4, not {describe(p)}")
        return self._fn_texture(sampler, self.ops.binary("/", vector(parts[:2]), parts[-1]), bias)

    def _fn_textureOffset(
        self, sampler: Evaluated, uv: Evaluated, offset: Evaluated, bias: Evaluated = 0
    ) -> Evaluated:
        shift = self.ops.binary("/", offset, self._read("size_of", 2, sampler))
        return self._fn_texture(sampler, self.ops.binary("+", uv, shift), bias)

    def _fn_textureLodOffset(
        self, sampler: Evaluated, uv: Evaluated, level: Evaluated, offset: Evaluated
    ) -> Evaluated:
        return self._fn_textureOffset(sampler, uv, offset, level)

    def _fn_textureGradOffset(
        self, sampler: Evaluated, uv: Evaluated, x: Evaluated, y: Evaluated, offset: Evaluated
    ) -> Evaluated:
        return self._fn_textureOffset(sampler, uv, offset)

    def _fn_texelFetch(self, sampler: Evaluated, p: Evaluated, level: Evaluated) -> Evaluated:
        self._at_level(level)
        return self._read("texel", 4, sampler, p)

    def _fn_texelFetchOffset(
        self, sampler: Evaluated, p: Evaluated, level: Evaluated, offset: Evaluated
    ) -> Evaluated:
        return self._fn_texelFetch(sampler, self.ops.binary("+", p, offset), level)

    def _fn_textureSize(self, sampler: Evaluated, level: Evaluated = 0) -> Evaluated:
        return self._converted(self._read("size_of", 2, sampler), I32)


BUILTIN_NAMES = frozenset(
    {*_WGSL_NAMES, *_COMPARISONS, *_BITCASTS, *_ALIASES}
    | {name.removeprefix("_fn_") for name in vars(GlslBuiltins) if name.startswith("_fn_")}
)
