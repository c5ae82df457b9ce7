// From pixels to the numbers that a file stores.

fn code_of(value: f32, threshold: f32, top: f32) -> f32 {
    return min(floor(select(saturate(value), 0.0, is_nan(value)) * top + threshold), top);
}

// A threshold of 0.5 rounds half up. `spread` takes the codes to the range of their storage.
fn quantize(pixel: vec4f, threshold: f32, top: f32, spread: f32) -> vec4f {
    let codes = vec4f(
        code_of(pixel.r, threshold, top),
        code_of(pixel.g, threshold, top),
        code_of(pixel.b, threshold, top),
        code_of(pixel.a, 0.5, top),
    );
    return select(round(codes * spread), codes, spread == 1.0);
}

// The same for all three channels, so greys stay grey. The side is a power of two.
fn dither_threshold(p: vec2i, thresholds: Table, side: i32) -> f32 {
    let at = p & vec2i(side - 1);
    return table_float(thresholds, at.y * side + at.x);
}

fn half_limited(x: f32) -> f32 { return select(x, clamp(x, -65504.0, 65504.0), is_finite(x)); }

fn limit_to_half(c: vec4f) -> vec4f {
    return vec4f(half_limited(c.r), half_limited(c.g), half_limited(c.b), half_limited(c.a));
}

fn grey_and_alpha(c: vec4f) -> vec4f { return c.gaaa; }
