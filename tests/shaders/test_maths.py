"""Built-in maths against float64 NumPy. Run with -s to see the errors.

An error is relative to the result, or to the case's floor where the result is smaller.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

from . import semantics
from .harness import apply

COUNT = 50_001
INF, NAN, PI = np.inf, np.nan, np.pi


def even(low, high):
    return lambda r: r.uniform(low, high, COUNT)


def spread(low, high):
    return lambda r: np.exp(r.uniform(np.log(low), np.log(high), COUNT))


def signed(low, high):
    return lambda r: spread(low, high)(r) * r.choice((-1, 1), COUNT)


def smoothstep(low, high, x):
    t = np.clip((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


class Case(NamedTuple):
    expression: str
    reference: Callable
    inputs: tuple
    limit: float
    floor: float = 0
    # NVIDIA promises an absolute error of 2**-22 for log2 near 1, and no relative one.
    uses_log: bool = False


ANY, UNIT = signed(1e-18, 1e18), even(-1, 1)
CASES = {
    "division": Case("a / b", np.divide, (ANY, ANY), 3e-7),
    "sqrt": Case("sqrt(a)", np.sqrt, (spread(1e-37, 1e38),), 3e-7),
    "inverseSqrt": Case("inverseSqrt(a)", lambda x: x**-0.5, (spread(1e-37, 1e38),), 5e-7),
    "exp2": Case("exp2(a)", np.exp2, (even(-125, 127),), 3e-7),
    "exp to 1": Case("exp(a)", np.exp, (UNIT,), 4e-7),
    "exp to 87": Case("exp(a)", np.exp, (even(-86, 87),), 5e-6),
    "log2": Case("log2(a)", np.log2, (spread(1e-37, 1e38),), 4e-7, uses_log=True),
    "log2 near 1": Case("log2(a)", np.log2, (even(0.5, 2),), 4e-7, uses_log=True),
    "log": Case("log(a)", np.log, (spread(1e-6, 1e6),), 5e-7, uses_log=True),
    "pow as a gamma": Case("pow(a, b)", np.power, (spread(1e-3, 1e2), even(0.3, 3)), 5e-6),
    "pow to 1e30": Case("pow(a, b)", np.power, (spread(1e-3, 1e3), even(-10, 10)), 2e-5),
    "pow of 3": Case("pow(a, 3.0)", lambda x: x**3, (signed(1e-9, 1e9),), 2e-7),
    "sin to pi": Case("sin(a)", np.sin, (even(-PI, PI),), 3e-7, 1),
    "sin near 0": Case("sin(a)", np.sin, (signed(1e-18, 1),), 2e-7),
    "sin to 1e4": Case("sin(a)", np.sin, (even(-1e4, 1e4),), 4e-7, 1),
    "cos to pi": Case("cos(a)", np.cos, (even(-PI, PI),), 3e-7, 1),
    "cos to 1e4": Case("cos(a)", np.cos, (even(-1e4, 1e4),), 4e-7, 1),
    "tan": Case("tan(a)", np.tan, (even(-1.57, 1.57),), 7e-7),
    "asin": Case("asin(a)", np.arcsin, (UNIT,), 7e-7),
    "acos": Case("acos(a)", np.arccos, (UNIT,), 7e-7),
    "atan": Case("atan(a)", np.arctan, (signed(1e-4, 1e4),), 5e-7),
    "atan2": Case("atan2(a, b)", np.arctan2, (signed(1e-3, 1e3),) * 2, 5e-7),
    "sinh": Case("sinh(a)", np.sinh, (signed(1e-3, 10),), 1.2e-6),
    "cosh": Case("cosh(a)", np.cosh, (signed(1e-3, 10),), 1.2e-6),
    "tanh": Case("tanh(a)", np.tanh, (signed(1e-4, 1e3),), 1.2e-6),
    "asinh": Case("asinh(a)", np.arcsinh, (signed(1e-3, 1e2),), 1e-6, uses_log=True),
    "asinh far out": Case("asinh(a)", np.arcsinh, (signed(1e-30, 1e38),), 1e-6, uses_log=True),
    "acosh": Case("acosh(a)", np.arccosh, (spread(1, 1e2),), 7e-7, 1),
    "acosh far out": Case("acosh(a)", np.arccosh, (spread(2, 1e38),), 7e-7),
    "atanh": Case("atanh(a)", np.arctanh, (signed(1e-4, 0.9999),), 1e-6, uses_log=True),
    "degrees": Case("degrees(a)", np.degrees, (ANY,), 2e-7),
    "radians": Case("radians(a)", np.radians, (ANY,), 2e-7),
    "mix": Case("mix(a, b, c)", lambda a, b, t: a + (b - a) * t, (UNIT, UNIT, even(0, 1)), 2e-7, 1),
    "fma": Case("fma(a, b, c)", lambda a, b, c: a * b + c, (UNIT,) * 3, 2e-7, 1),
    "smoothstep": Case(
        "smoothstep(a, b, c)", smoothstep, (even(-1, -0.1), even(0.1, 1), UNIT), 1e-6, 1
    ),
    "length": Case("length(vec2(a, b))", np.hypot, (ANY, ANY), 4e-7),
    "distance": Case(
        "distance(vec2(a, 1), vec2(0, b))", lambda a, b: np.hypot(a, 1 - b), (UNIT,) * 2, 4e-7
    ),
    "normalize": Case(
        "normalize(vec2(a, b)).x", lambda a, b: a / np.hypot(a, b), (UNIT,) * 2, 7e-7
    ),
    "ldexp": Case("ldexp(a, i32(b))", lambda x, e: x * 2 ** np.trunc(e), (ANY, even(-60, 60)), 0),
    "frexp": Case("frexp(a).fract", lambda x: np.frexp(x)[0], (ANY,), 0),
    "frexp's exponent": Case("f32(frexp(a).exp)", lambda x: np.frexp(x)[1], (ANY,), 0, 1),
    "modf": Case("modf(a).fract", lambda x: np.modf(x)[0], (signed(1e-3, 1e9),), 0, 1),
    "fract": Case("fract(a)", lambda x: x % 1, (signed(1e-3, 1e9),), 6e-8, 1),
    "round": Case("round(a)", np.rint, (lambda r: r.integers(-999, 999, COUNT) / 4,), 0, 1),
    "floor": Case("floor(a)", np.floor, (ANY,), 0, 1),
    "ceil": Case("ceil(a)", np.ceil, (ANY,), 0, 1),
    "trunc": Case("trunc(a)", np.trunc, (ANY,), 0, 1),
    "remainder of whole numbers": Case(
        "a % b",
        np.fmod,
        (lambda r: r.integers(-9999, 9999, COUNT), lambda r: r.integers(-50, 50, COUNT) | 1),
        0,
        1,
    ),
    "quantizeToF16": Case("quantizeToF16(a)", np.float16, (signed(1e-4, 65000),), 0),
}


@pytest.mark.parametrize("name", CASES)
def test_error(device, name):
    case, r = CASES[name], np.random.default_rng(1)
    columns = [make(r).astype(np.float32) for make in case.inputs]
    found = apply(device, f"vec4f({case.expression})", *columns)[:, 0]
    expected = case.reference(*(c.astype(np.float64) for c in columns)).astype(np.float64)
    floor = 1 if case.uses_log and device.target.native_logs else case.floor
    error = np.max(np.abs(found - expected) / np.maximum(np.abs(expected), floor))
    print(f"\n{device.info.backend} {name}: {error:.1e}")
    assert error <= case.limit


# Arguments, then the result.
EDGES = {
    "sqrt(a)": [(0, 0), (-1, NAN), (INF, INF), (NAN, NAN)],
    "inverseSqrt(a)": [(1, 1), (0, INF), (INF, 0), (-1, NAN)],
    "exp2(a)": [(0, 1), (10, 1024), (-200, 0), (-INF, 0), (128, INF), (INF, INF), (NAN, NAN)],
    "exp(a)": [(0, 1), (-1e30, 0), (-INF, 0), (89, INF), (NAN, NAN)],
    "log2(a)": [(1, 0), (1024, 10), (0, -INF), (-0.0, -INF), (-1, NAN), (INF, INF), (NAN, NAN)],
    "log(a)": [(1, 0), (0, -INF), (-INF, NAN), (INF, INF)],
    "pow(a, b)": [
        *((0, 2.2, 0), (0, 0, 1), (5, 0, 1), (1, 80, 1), (0, -1, INF), (-1, 0.5, NAN)),
        *((INF, 0.4, INF), (INF, -1, 0), (NAN, 2, NAN), (2, NAN, NAN)),
    ],
    "sin(a)": [(0, 0), (PI / 2, 1), (INF, NAN), (NAN, NAN)],
    "cos(a)": [(0, 1), (PI, -1), (-INF, NAN), (NAN, NAN)],
    "tan(a)": [(0, 0), (INF, NAN)],
    "asin(a)": [(0, 0), (1, PI / 2), (-1, -PI / 2), (1.5, NAN), (NAN, NAN)],
    "acos(a)": [(1, 0), (0, PI / 2), (-1, PI), (-1.5, NAN), (NAN, NAN)],
    "atan(a)": [(0, 0), (1e38, PI / 2), (INF, PI / 2), (-INF, -PI / 2), (NAN, NAN)],
    "atan2(a, b)": [
        *((0, 0, 0), (0, -1, PI), (-0.0, -1, -PI), (1, 0, PI / 2), (-1, 0, -PI / 2)),
        *((1, INF, 0), (NAN, 0, NAN), (1, NAN, NAN)),
    ],
    "sinh(a)": [(0, 0), (100, INF), (-INF, -INF), (NAN, NAN)],
    "cosh(a)": [(0, 1), (-100, INF), (NAN, NAN)],
    "tanh(a)": [(0, 0), (100, 1), (-1e30, -1), (INF, 1), (NAN, NAN)],
    "asinh(a)": [(0, 0), (1e-20, 1e-20), (-INF, -INF), (NAN, NAN)],
    "acosh(a)": [(1, 0), (0.5, NAN), (-1e6, NAN), (INF, INF)],
    "atanh(a)": [(0, 0), (1e-20, 1e-20), (1, INF), (-1, -INF), (2, NAN)],
    "min(a, b)": [(NAN, 1, 1), (1, NAN, 1), (-INF, 1, -INF), (1, 2, 1)],
    "max(a, sqrt(-1f))": [(1, 1), (-INF, -INF)],
    "saturate(a)": [(-2, 0), (NAN, 0), (INF, 1), (-INF, 0)],
    "sign(a)": [(0, 0), (-1e-30, -1), (INF, 1)],
    "quantizeToF16(a)": [(65519, 65504), (65520, INF), (-1e9, -INF), (1e-9, 0), (NAN, NAN)],
}


@pytest.mark.parametrize("expression", EDGES)
def test_edges(device, expression):
    rows = np.array(EDGES[expression], np.float32)
    found = apply(device, f"vec4f({expression})", *rows.T[:-1])[:, 0]
    if device.info.backend == "wgpu":
        # WGSL lets a driver assume that there are no infinities and no NaNs.
        finite = np.isfinite(rows).all(axis=1)
        found, rows = found[finite], rows[finite]
    np.testing.assert_allclose(found, rows[:, -1], rtol=3e-7)


def test_bounded_functions_stay_in_range(device):
    """Otherwise acos(cos(x)) and sqrt(1 - s * s) would be NaN."""
    r = np.random.default_rng(2)
    peaks = r.integers(-40, 40, COUNT) * PI / 2 + r.normal(0, 1e-3, COUNT)
    angles = np.concatenate([peaks, signed(1e-3, 1e30)(r)]).astype(np.float32)
    found = apply(device, "vec4f(sin(a), cos(a), tanh(a), 0)", angles)
    assert np.abs(found).max(axis=0).tolist() == [1, 1, 1, 0]


def test_constants_fold_to_what_is_computed(device):
    functions = "vec4f(pow({0}, 2.4), atan2({0}, -2), cos({0}), {0} % 0.25)"
    folded = apply(device, functions.format("0.7f"), [0.7])
    np.testing.assert_allclose(apply(device, functions.format("a"), [0.7]), folded, rtol=1e-6)


def test_reflect_refract_and_face_forward(device):
    x, y = np.random.default_rng(3).uniform(-1, 1, (2, 999)).astype(np.float32)
    ray, normal, ratio = np.stack([x, y], axis=1).astype(np.float64), np.array([0.6, 0.8]), 1.25
    cosine = (ray @ normal)[:, None]
    k = 1 - ratio**2 * (1 - cosine**2)
    bent = (k >= 0) * (ratio * ray - (ratio * cosine + np.sqrt(np.abs(k))) * normal)
    vectors = "vec2(a, b), vec2(0.6, 0.8)"
    found = apply(device, f"vec4(reflect({vectors}), faceForward(vec2(1, 2), {vectors}))", x, y)
    expected = np.hstack([ray - 2 * cosine * normal, np.where(cosine < 0, [1, 2], [-1, -2])])
    np.testing.assert_allclose(found, expected, atol=5e-7, rtol=0)
    # At the critical angle, the root has an endless slope.
    sound = np.abs(k[:, 0]) > 0.01
    found = apply(device, f"refract({vectors}, {ratio}).xyxy", x, y)[:, :2]
    np.testing.assert_allclose(found[sound], bent[sound], atol=3e-6, rtol=0)


def halves(word):
    return f"vec2f(vec2u(u32({word}) & 0xffff, u32({word}) >> 16))"


def words(columns):
    return (columns[:, 0] + columns[:, 1].astype(np.float64) * 65536).astype(np.uint32)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("4x8unorm", "u1"), ("4x8snorm", "i1"), ("2x16unorm", "u2"), ("2x16snorm", "i2")],
)
def test_pack_and_unpack(device, name, dtype):
    count, limits = int(name[0]), np.iinfo(dtype)
    low = -limits.max if limits.min else 0
    r = np.random.default_rng(4)
    codes = r.integers(-1.2 * limits.max, 1.2 * limits.max, (999, count))
    values = ((codes + r.uniform(-0.45, 0.45, codes.shape)) / limits.max).astype(np.float32)
    packed = f"pack{name}(vec{count}({', '.join('abcd'[:count])}))"
    expected = np.clip(codes, low, limits.max).astype(dtype)
    found = words(apply(device, f"{halves(packed)}.xyxy", *values.T))
    np.testing.assert_array_equal(found, expected.view(np.uint32)[:, 0])
    found = apply(device, f"unpack{name}({packed}).{'xyzw' if count == 4 else 'xyxy'}", *values.T)
    np.testing.assert_allclose(found[:, :count], expected / limits.max, rtol=3e-7)


def test_pack_and_unpack_halves(device):
    values = signed(1e-4, 6e4)(np.random.default_rng(5))[:2000].reshape(-1, 2).astype(np.float32)
    packed, expected = "pack2x16float(vec2(a, b))", values.astype(np.float16)
    found = apply(device, f"vec4({halves(packed)}, unpack2x16float({packed}))", *values.T)
    np.testing.assert_array_equal(words(found), expected.view(np.uint32)[:, 0])
    np.testing.assert_array_equal(found[:, 2:], expected)


@pytest.mark.parametrize("type", [semantics.I32, semantics.U32], ids=lambda type: type.name)
def test_bit_fields(device, type):
    offsets, counts = np.indices((35, 35)).reshape(2, -1)
    old, new = 0xDEADBEEF, 0x12345679
    x = f"{type.name}({semantics.wrapped(old, type)})"
    extracted = halves(f"extractBits({x}, u32(a), u32(b))")
    inserted = halves(f"insertBits({x}, {new}, u32(a), u32(b))")
    found = apply(device, f"vec4({extracted}, {inserted})", offsets, counts)
    fields = list(zip(offsets.tolist(), counts.tolist(), strict=True))
    assert words(found).tolist() == [semantics.extract_bits(old, *f, type) % 2**32 for f in fields]
    assert words(found[:, 2:]).tolist() == [
        semantics.insert_bits(old, new, *f) % 2**32 for f in fields
    ]
