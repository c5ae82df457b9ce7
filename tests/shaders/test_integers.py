"""Every integer operation on every pair of edge values, at run time and folded."""

import itertools

import numpy as np
import pytest

from . import semantics as sem
from .harness import lowered, render

EDGES = (0, 1, -1, 3, -7, 32, 2**31 - 1, -(2**31))

both_types = pytest.mark.parametrize("type", [sem.I32, sem.U32], ids=lambda type: type.name)


def operations(type):
    """Each as WGSL of `a` and `b`, with its results for all pairs of edges."""
    forms = sem.FORMS[type] | {
        "({} % {})": sem.remainder,
        "({} << u32({}))": lambda a, b: a << b % 32,
        "({} >> u32({}))": lambda a, b: a >> b % 32,
        **{f"({{}} {symbol} {{}})": function for symbol, function in sem.COMPARISONS.items()},
    }
    pairs = list(itertools.product([sem.wrapped(edge, type) for edge in EDGES], repeat=2))
    return {
        form.format("a", "b"): [int(function(*p[: form.count("{}")])) % 2**32 for p in pairs]
        for form, function in forms.items()
    }


def table(type):
    edges = ", ".join(str(sem.wrapped(edge, type)) for edge in EDGES)
    return f"const EDGES = array<{type.name}, {len(EDGES)}>({edges});"


@both_types
def test_at_run_time(device, type):
    expected, size = operations(type), len(EDGES)
    cases = " ".join(f"case {i}: {{ word = u32({text}); }}" for i, text in enumerate(expected))
    text = f"""{table(type)}
    fn main(p: vec2i) -> vec4f {{
        let a = EDGES[p.x / {size}]; let b = EDGES[p.x % {size}]; var word: u32;
        switch p.y {{ {cases} default: {{}} }}
        return vec4f(f32(word & 0xffff), f32(word >> 16), 0, 0);
    }}"""
    words = render(device, text, size**2, len(expected)).astype(np.int64) @ [1, 65536, 0, 0]
    assert dict(zip(expected, words.tolist(), strict=True)) == expected


@both_types
def test_folded(type):
    for expression, words in operations(type).items():
        checks = " & ".join(
            f"(f(EDGES[{i // len(EDGES)}], EDGES[{i % len(EDGES)}]) == {word})"
            for i, word in enumerate(words)
        )
        kernel = lowered(f"""{table(type)}
        fn f(a: {type.name}, b: {type.name}) -> u32 {{ return u32({expression}); }}
        fn main() -> vec4f {{ return vec4f(f32({checks})); }}""")
        assert kernel.stores[0].channels[0].equals(1), expression


def test_sums_of_the_pixels_position(device):
    """The CPU holds x plus a constant as its first lane alone, which suits only the first."""
    sums = "vec4(p.x - n, n - p.x, p.x + p.x, -p.x)"
    text = f"fn main(p: vec2i, n: i32) -> vec4f {{ return vec4f({sums}); }}"
    x = np.arange(37)
    np.testing.assert_array_equal(render(device, text, 37, 1, 5)[0].T, [x - 5, 5 - x, 2 * x, -x])


CLAMPS = {
    "max(min(a, 4), 0)": lambda a: np.clip(a, 0, 4),
    "clamp(a, 0, n)": lambda a: np.clip(a, 0, 4),
    "max(max(a, n), 0)": lambda a: np.maximum(a, 4),
    "select(min(a, n), 0, min(a, n) < 0)": lambda a: np.clip(a, 0, 4),
    "array(0, 1, 2, 3, n)[a]": lambda a: np.clip(a, 0, 4),
}
EQUALITIES = {
    "v == 4": lambda v, a: v == 4,
    "v != n": lambda v, a: v != 4,
    "v == a": lambda v, a: v == a,
    "f32(v) == 4.0": lambda v, a: v == 4,
}


@pytest.mark.parametrize("equality", EQUALITIES)
@pytest.mark.parametrize("clamp", CLAMPS)
def test_comparing_what_was_clamped_at_zero(device, clamp, equality):
    """Some versions of NVRTC get these wrong if they can fuse them."""
    text = f"""fn main(p: vec2i, n: i32) -> vec4f {{
        let a = p.x - n; let v = {clamp}; return vec4f(f32(v), f32({equality}), 0, 0);
    }}"""
    a = np.arange(12) - 4
    v = CLAMPS[clamp](a)
    found = render(device, text, 12, 1, 4)[0, :, :2]
    np.testing.assert_array_equal(found.T, [v, EQUALITIES[equality](v, a)])
