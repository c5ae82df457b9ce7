// Minimax polynomials, for SIMD lanes and for drivers whose own functions are too coarse.
// Their errors are listed in docs/accuracy.md.

// Adding this to a small whole number leaves that number in the float's lowest bits.
const LOW_BITS = 12582912.0;

// For normal, positive x.
fn log2_of_normal(x: f32) -> f32 {
    let bits = bitcast<i32>(x);
    // The mantissa is taken from sqrt(1/2) to sqrt(2), which keeps the digits of results near 0.
    let exponent = (bits - 0x3f3504f3) >> 23;
    let f = bitcast<f32>(bits - (exponent << 23)) - 1.0;
    var p = 0.125836899 * f - 0.207269687;
    p = p * f + 0.215715623;
    p = p * f - 0.238944831;
    p = p * f + 0.287916247;
    p = p * f - 0.360703682;
    p = p * f + 0.480910643;
    p = p * f - 0.721347347;
    p = p * f + 1.442695;
    return p * f + f32(exponent);
}

// A denormal counts as 0, as it does on GPUs.
fn polynomial_log2(x: f32) -> f32 {
    let nan_or_minus_infinity = select(0xff800000u, 0xffffffffu, x < 0.0);
    let result = select(x, log2_of_normal(x), x <= 3.40282346e38);
    return select(result, bitcast<f32>(nan_or_minus_infinity), x < 1.17549435e-38);
}

// Gives 0 below -126.5 and infinity from 127.5.
fn polynomial_exp2(x: f32) -> f32 {
    // Unlike clamp(), selects keep a NaN.
    var t = select(x, -127.0, x < -127.0);
    t = select(t, 128.0, t > 128.0);
    let whole = round(t);
    let f = t - whole;
    var p = 0.00132647269 * f + 0.00967151266;
    p = p * f + 0.0555073374;
    p = p * f + 0.240222421;
    p = p * f + 0.693146978;
    return (p * f + 1.0) * bitcast<f32>(bitcast<u32>(whole + (LOW_BITS + 127.0)) << 23);
}

// x - n pi. Pi is split so that the first products are exact (Cody and Waite).
fn less_half_turns(x: f32, n: f32) -> f32 {
    return fma(n, -1.50995799e-7, fma(n, -0.000967502594, fma(n, -3.140625, x)));
}

// x for even n, and -x for odd n.
fn alternate(x: f32, n: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) ^ (bitcast<u32>(n + LOW_BITS) << 31));
}

// From -pi/2 to pi/2. Rounding near the peaks, and huge angles, must not give more than 1.
fn polynomial_sin(x: f32) -> f32 {
    let z = x * x;
    var p = 2.59974156e-6 * z - 0.000198069679;
    p = p * z + 0.00833303191;
    p = p * z - 0.166666583;
    p = p * z * x + x;
    p = select(p, -1.0, p < -1.0);
    return select(p, 1.0, p > 1.0);
}

// From 0 to 1.
fn polynomial_atan(x: f32) -> f32 {
    let z = x * x;
    var p = 0.00292068867 * z - 0.0163679137;
    p = p * z + 0.0432118376;
    p = p * z - 0.0755221232;
    p = p * z + 0.106660037;
    p = p * z - 0.142110551;
    p = p * z + 0.199937728;
    p = p * z - 0.333331527;
    return p * z * x + x;
}
