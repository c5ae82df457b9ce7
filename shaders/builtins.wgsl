// WGSL's built-in functions, as `builtin_<name>`. Drivers differ widely in the accuracy of
// theirs, so every backend runs these. Scalar ones apply to each component of a vector.

const PI = 3.141592653589793;
const LN_2 = 0.6931471805599453;

fn builtin_fract(x: f32) -> f32 { return x - floor(x); }
fn builtin_saturate(x: f32) -> f32 { return clamp(x, 0.0, 1.0); }
fn builtin_step(edge: f32, x: f32) -> f32 { return select(0.0, 1.0, edge <= x); }
fn builtin_mix(a: f32, b: f32, t: f32) -> f32 { return a * (1.0 - t) + b * t; }
fn builtin_radians(x: f32) -> f32 { return x * (PI / 180.0); }
fn builtin_degrees(x: f32) -> f32 { return x * (180.0 / PI); }
fn builtin_inverseSqrt(x: f32) -> f32 { return 1.0 / sqrt(x); }
fn builtin_exp(x: f32) -> f32 { return exp2(x * (1.0 / LN_2)); }
fn builtin_log(x: f32) -> f32 { return log2(x) * LN_2; }
fn builtin_ldexp(x: f32, e: i32) -> f32 { return x * power_of_two(e / 2) * power_of_two(e - e / 2); }
fn builtin_quantizeToF16(x: f32) -> f32 { return from_half(to_half(x)); }

fn builtin_smoothstep(low: f32, high: f32, x: f32) -> f32 {
    let t = saturate((x - low) / (high - low));
    return t * t * (3.0 - 2.0 * t);
}

fn builtin_sin(x: f32) -> f32 {
    let half_turns = round(x * (1.0 / PI));
    return alternate(polynomial_sin(less_half_turns(x, half_turns)), half_turns);
}

fn builtin_cos(x: f32) -> f32 {
    let half_turns = round(x * (1.0 / PI) + 0.5);
    return alternate(polynomial_sin(less_half_turns(x, half_turns - 0.5)), half_turns);
}

fn builtin_tan(x: f32) -> f32 { return sin(x) / cos(x); }
fn builtin_atan(x: f32) -> f32 { return atan2(x, 1.0); }
fn builtin_asin(x: f32) -> f32 { return atan2(x, sqrt((1.0 - x) * (1.0 + x))); }
fn builtin_acos(x: f32) -> f32 { return atan2(sqrt((1.0 - x) * (1.0 + x)), x); }

fn builtin_atan2(y: f32, x: f32) -> f32 {
    // Unlike min() and max(), selects keep a NaN.
    let steep = abs(y) > abs(x);
    let near = select(abs(y), abs(x), steep);
    let far = select(abs(x), abs(y), steep);
    var angle = polynomial_atan(select(near / far, near, far == 0.0));
    angle = select(angle, PI / 2.0 - angle, steep);
    angle = select(angle, PI - angle, x < 0.0);
    return with_sign(angle, y);
}

fn builtin_cosh(x: f32) -> f32 { return 0.5 * (exp(x) + exp(-x)); }

fn builtin_sinh(x: f32) -> f32 {
    let z = x * x;
    let series = x + x * z * (1.0 / 6.0 + z * (1.0 / 120.0 + z * (1.0 / 5040.0)));
    return select(0.5 * (exp(x) - exp(-x)), series, abs(x) < 0.5);
}

fn builtin_tanh(x: f32) -> f32 {
    // Far out both overflow, and before that a GPU's division may round to more than 1.
    let ratio = sinh(x) / cosh(x);
    return select(ratio, with_sign(1.0, x), abs(x) > 9.0 || abs(ratio) > 1.0);
}

// Near 0, a logarithm of 1 + x would lose the digits of x; far out, x * x would overflow.
fn builtin_asinh(x: f32) -> f32 {
    let z = x * x;
    let tail = 3.0 / 40.0 - z * (5.0 / 112.0 - z * (35.0 / 1152.0));
    let series = x - x * z * (1.0 / 6.0 - z * tail);
    let half_sum = select(0.5 * (abs(x) + sqrt(z + 1.0)), abs(x), abs(x) > 1e9);
    return select(with_sign(log(half_sum) + LN_2, x), series, abs(x) < 0.25);
}

fn builtin_acosh(x: f32) -> f32 {
    let far = x > 1e9;
    // Below 1 the first root is NaN, as the result must be.
    let sum = select(x + sqrt(x - 1.0) * sqrt(x + 1.0), x, far);
    return log(sum) + select(0.0, LN_2, far);
}

fn builtin_atanh(x: f32) -> f32 {
    let z = x * x;
    let series = x + x * z * (1.0 / 3.0 + z * (1.0 / 5.0 + z * (1.0 / 7.0 + z * (1.0 / 9.0))));
    return select(0.5 * log((1.0 + x) / (1.0 - x)), series, abs(x) < 0.25);
}

fn builtin_cross(a: vec3f, b: vec3f) -> vec3f { return a.yzx * b.zxy - a.zxy * b.yzx; }

fn builtin_pack4xU8(v: vec4u) -> u32 {
    let bytes = (v & vec4u(255)) << vec4u(0, 8, 16, 24);
    return bytes.x | bytes.y | bytes.z | bytes.w;
}

fn builtin_unpack4xU8(word: u32) -> vec4u {
    return (vec4u(word) >> vec4u(0, 8, 16, 24)) & vec4u(255);
}

fn builtin_unpack4xI8(word: u32) -> vec4i {
    return (vec4i(i32(word)) << vec4u(24, 16, 8, 0)) >> vec4u(24);
}

fn builtin_pack4xI8(v: vec4i) -> u32 { return pack4xU8(vec4u(v)); }
fn builtin_pack4xU8Clamp(v: vec4u) -> u32 { return pack4xU8(min(v, vec4u(255))); }
fn builtin_pack4xI8Clamp(v: vec4i) -> u32 { return pack4xI8(clamp(v, vec4i(-128), vec4i(127))); }
fn builtin_dot4U8Packed(a: u32, b: u32) -> u32 { return dot(unpack4xU8(a), unpack4xU8(b)); }
fn builtin_dot4I8Packed(a: u32, b: u32) -> i32 { return dot(unpack4xI8(a), unpack4xI8(b)); }

fn builtin_pack4x8unorm(v: vec4f) -> u32 { return pack4xU8(vec4u(saturate(v) * 255.0 + 0.5)); }
fn builtin_unpack4x8unorm(word: u32) -> vec4f { return vec4f(unpack4xU8(word)) / 255.0; }

fn builtin_pack4x8snorm(v: vec4f) -> u32 {
    return pack4xI8(vec4i(floor(clamp(v, vec4f(-1.0), vec4f(1.0)) * 127.0 + 0.5)));
}

fn builtin_unpack4x8snorm(word: u32) -> vec4f {
    return max(vec4f(unpack4xI8(word)) / 127.0, vec4f(-1.0));
}

fn builtin_pack2x16unorm(v: vec2f) -> u32 {
    let codes = vec2u(saturate(v) * 65535.0 + 0.5);
    return codes.x | (codes.y << 16);
}

fn builtin_unpack2x16unorm(word: u32) -> vec2f {
    return vec2f(vec2u(word & 0xffff, word >> 16)) / 65535.0;
}

fn builtin_pack2x16snorm(v: vec2f) -> u32 {
    let codes = vec2u(vec2i(floor(clamp(v, vec2f(-1.0), vec2f(1.0)) * 32767.0 + 0.5)));
    return (codes.x & 0xffff) | (codes.y << 16);
}

fn builtin_unpack2x16snorm(word: u32) -> vec2f {
    return max(vec2f(vec2i(i32(word << 16), i32(word)) >> vec2u(16)) / 32767.0, vec2f(-1.0));
}

fn builtin_pack2x16float(v: vec2f) -> u32 { return to_half(v.x) | (to_half(v.y) << 16); }

fn builtin_unpack2x16float(word: u32) -> vec2f {
    return vec2f(from_half(word & 0xffff), from_half(word >> 16));
}

// The offset and count of extractBits() and insertBits(), cut to fit in a word.
fn bit_field(offset: u32, count: u32) -> vec2u {
    let first = min(offset, 32);
    return vec2u(first, min(count, 32 - first));
}

// In these two, a denormal counts as 0.
fn frexp_exponent(x: f32) -> i32 {
    let biased = (bitcast<i32>(x) >> 23) & 255;
    return select(biased - 126, 0, biased == 0);
}

fn frexp_fraction(x: f32) -> f32 {
    let bits = bitcast<u32>(x);
    return select(bitcast<f32>((bits & 0x807fffff) | 0x3f000000), 0.0, (bits & 0x7f800000) == 0);
}

// What refract() multiplies the ray and the normal by.
fn refraction_weights(cosine: f32, ratio: f32) -> vec2f {
    let k = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
    return select(vec2f(ratio, -(ratio * cosine + sqrt(k))), vec2f(0.0), k < 0.0);
}

// GLSL's mod(). A quotient that is rounded the wrong way must not take it out of its range.
fn floored_remainder(x: f32, y: f32) -> f32 {
    let rest = x - y * floor(x / y);
    return clamp(select(rest, 0.0, rest == y), min(y, 0.0), max(y, 0.0));
}

fn power(x: f32, y: f32) -> f32 { return select(exp2(y * log2(x)), 1.0, y == 0.0); }

fn power_of_two(e: i32) -> f32 { return bitcast<f32>((clamp(e, -127, 128) + 127) << 23); }

// `magnitude` must not be negative.
fn with_sign(magnitude: f32, like: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(magnitude) | (bitcast<u32>(like) & 0x80000000));
}

// Drivers may assume that floats are finite, so these look at the bits.
fn is_nan(x: f32) -> bool { return (bitcast<i32>(x) & 0x7fffffff) > 0x7f800000; }
fn is_finite(x: f32) -> bool { return (bitcast<i32>(x) & 0x7fffffff) < 0x7f800000; }
