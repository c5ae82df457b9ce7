"""Small pieces of GLSL, and what each gives. `one` is 1.0 and `n` is 1, known only at run time."""

# ruff: noqa: E501

import math

DEFINITIONS = """
#version 300 es
precision highp float;
#define e 7.0
#define f 9.0
#define SQUARE(x) ((x) * (x))
#define JOIN(a, b) a##b
#define TWICE(g, x) g(g(x))
#define LONG 1.0 + \\
    2.0
#define LEVEL 3
#if LEVEL > 2 && defined(SQUARE) && !defined NOTHING
#  if 7 / 2 == 3
const float BRANCH = 1.0;
#  else
#    error not reached
#  endif
#elif LEVEL > 1
const float BRANCH = 2.0;
#else
this is not GLSL
#endif
#undef LEVEL
#ifdef LEVEL
nor is this
#endif
struct Ray { vec2 from, to; float weights[2]; };
struct Hit { Ray ray; int kind; };
const int COUNT = 2 + 1;
const vec2 CORNERS[] = vec2[](vec2(1, 2), vec2(3, 4), vec2(5, 6));
float counter, doubled = 2.0 * one;
float later(float);
float kind(float x) { return 1.0; }
float kind(int x) { return 2.0; }
float kind(vec2 x) { return 3.0 + kind(x.x); }
float max(float a, float b, float c) { return max(a, max(b, c)); }
float later(in highp float x) { x += 1.0; return x; }
void halves(float x, out float low, inout float high) { low = x / 2.0; high += low; }
float bump() { return ++counter; }
float sum(float[COUNT] xs) { float s = 0.; for (int i = 0; i < xs.length(); i++) s += xs[i]; return s; }
float fall(int k) {
    float r = 0.0;
    switch (k) { case 0: r += 1.0; case 1: case 2: r += 2.0; case 3: r += 4.0; break; default: r = 9.0; }
    return r;
}
"""
# Each body returns a vec4.
CASES = {
    "return vec4(1e-3, 1.0f, e, f);": (1e-3, 1, 7, 9),
    "float xy = 5.; return vec4(SQUARE(one + 1.), JOIN(x, y), TWICE(SQUARE, 2.), LONG);": (4, 5, 16, 3),
    "return vec4(BRANCH, 010, 0x1F, .5e1);": (1, 8, 31, 5),
    "return vec4(mod(-one, 3.), mod(7. * one, -3.), mod(vec2(21, 5.5) * one, 7.));": (2, -2, 0, 5.5),
    "return vec4(kind(one), kind(n), kind(vec2(one)), max(1., 3. * one, 2.));": (1, 2, 4, 3),
    "float x = one; vec3 v = vec3(1); halves(4., v.z, v[n]); return vec4(v, later(x) + x);": (1, 3, 2, 3),
    "int i = n; int a = i++, b = ++i; float c, d; c = d = one; return vec4(a, b, i--, c + d);": (1, 3, 3, 2),
    "counter = 0.; float x = n > 1 ? bump() : 5., y = n == 1 ? bump() : 5.;"
    "bool z = n == 2 && bump() > 0.; return vec4(x, y, z, counter);": (5, 1, 0, 1),
    "float x = (counter = 2., counter * 3.); n < 0 ? x = 0. : x++; return vec4(x, doubled, 7 / 2, 7 / 2.);": (7, 2, 3, 3.5),
    "Hit h = Hit(Ray(vec2(1), vec2(2), float[](3., 4.)), n), g = h; g.ray.weights[n] = 5.;"
    "return vec4(h.ray.weights[1], g.ray.weights[1], h == g, h.ray.to != g.ray.to);": (4, 5, 0, 0),
    "float xs[COUNT] = float[](1., 2., one); return vec4(sum(xs), CORNERS[n].ts, CORNERS.length());": (4, 4, 3, 3),
    "return vec4(fall(n - 1), fall(n), fall(n + 2), fall(-n));": (7, 6, 4, 9),
    "int i = 0, s = 0; do { if (i == 1) continue; s += 10; } while (++i < 3 * n);"
    "float t = 0., u; for (u = 0.; u++ < 4. * one; t += u, s++); return vec4(i, s, t, u);": (3, 24, 10, 5),
    "vec2 v = vec2(one, 2); mat2 m = mat2(vec4(1, 2, 3, 4)); vec2 w = v; w *= m; return vec4(m * v, w);": (7, 10, 5, 11),
    "return vec4(inverse(mat2(1, 2, 3, 4) * one));": (-2, 1, 1.5, -0.5),
    "mat3 m = mat3(2, 0, 1, 1, 3, 0, 0, 1, 4. * one); return vec4(inverse(m) * (m * vec3(1, 2, 3)), determinant(m));": (1, 2, 3, 25),
    "mat3 m = mat3(mat2(2. * one)); return vec4(m[0][0], m[1][0], m[2][2], (1. - -m / 2.)[1][1]);": (2, 0, 1, 2),
    "return vec4(matrixCompMult(outerProduct(vec2(1, 2), vec2(3, 4. * one)), mat2(1, 1, 2, 2)));": (3, 6, 8, 16),
    "return vec4(vec2(vec4(1, 2, 3, 4)), float(vec3(5, 6, 7)), int(-2.7 * one));": (1, 2, 5, -2),
    "uint h = uint(n) * 0x9E3779B9u; h ^= h >> 16; int k = 2147483647 + n;"
    "return vec4(h & 0xFFFFu, -uint(n) >> 28u, k < 0, (n << 3) % 5);": (0x9E37 ^ 0x79B9, 15, 1, 3),
    "bvec2 b = lessThan(vec2(0, 2), vec2(one)); return vec4(mix(vec2(3), vec2(4), not(b)), any(b) ^^ all(b), b == b);": (3, 4, 1, 1),
    "float w; float r = modf(-2.25 * one, w); int p; float m = frexp(12. * one, p); return vec4(r, w, m, p);": (-0.25, -2, 0.75, 4),
    "return vec4(atan(one), atan(one, -1.), inversesqrt(4. * one), dot(one, 3.));": (math.pi / 4, 0.75 * math.pi, 0.5, 3),
    "return vec4(floatBitsToInt(one) >> 23, uintBitsToFloat(0x40400000u), findMSB(40 * n), bitCount(7 * n));": (127, 3, 5, 3),
    "return vec4(unpackHalf2x16(packHalf2x16(vec2(0.5, 3) * one)), isinf(1. / 0.), isnan(one));": (0.5, 3, 1, 0),
}  # fmt: skip
# What GLSL leaves open, as the shaders that people share expect it.
CUSTOMS = {
    "float x; vec2 v; Hit h; return vec4(x, v, h.kind);": (0, 0, 0, 0),
    "return vec4(pow(vec3(-2. * one), vec3(2, 5, 6)), smoothstep(2., 0., 0.5 * one));": (4, -32, 64, 0.84375),
    "float r = one - 1., w = r * 0.2; return vec4(smoothstep(r, r - w, vec2(-1, 1)), smoothstep(r, r + w, vec2(-1, 1)));": (1, 0, 0, 1),
    "float w = one - 1.; return vec4(smoothstep(one + w, one - w, 0.), smoothstep(one + w, one, 2.), smoothstep(w, -w, -1.), smoothstep(one - w, one, 2.));": (1, 0, 1, 1),
    "float w = one - 1.; return vec4(smoothstep(-w, 0., 1.), smoothstep(0., -w, 1.), smoothstep(one, one, vec2(1, 2)));": (1, 0, 0, 1),
    "return 1. - pow(vec4(-2, -2, 4, 4) * one, vec4(2.5, 3. * one, 0.5, one));": (1, 1, -1, -3),
}  # fmt: skip
