// The filters of a warp. `resize` has the same ones, as tables; see resampling.py.

const FILTER_NEAREST = 0;
const FILTER_AUTO = 1;
const FILTER_BOX = 2;
const FILTER_TRIANGLE = 3;
const FILTER_CATMULL_ROM = 4;
const FILTER_MITCHELL = 5;
const FILTER_LANCZOS3 = 6;
const FILTER_BLACKMAN_HARRIS = 7;
const FILTER_GAUSSIAN = 8;

// A tap whose weight along each axis is above this is under the filter's main lobe.
const MAIN_LOBE = 0.06;

fn filter_radius(kind: i32) -> f32 {
    var radius = 3.0;
    if kind == FILTER_BOX {
        radius = 0.5;
    } else if kind == FILTER_TRIANGLE {
        radius = 1.0;
    } else if kind == FILTER_CATMULL_ROM || kind == FILTER_MITCHELL {
        radius = 2.0;
    } else if kind == FILTER_BLACKMAN_HARRIS || kind == FILTER_GAUSSIAN {
        radius = 1.5;
    }
    return radius;
}

// Mitchell and Netravali's family: up to 1 from the centre, and then by what is left to 2.
fn cubic_near(x: f32, b: f32, c: f32) -> f32 {
    return ((2.0 - 1.5 * b - c) * x + (2.0 * b + c - 3.0)) * x * x + (1.0 - b / 3.0);
}

fn cubic_far(rest: f32, b: f32, c: f32) -> f32 { return ((b / 6.0 + c) * rest - c) * rest * rest; }

fn cubic_weight(x: f32, b: f32, c: f32) -> f32 {
    return select(cubic_far(2.0 - x, b, c), cubic_near(x, b, c), x < 1.0);
}

// Of four pixels in a row, for a position that is t past the second.
fn cubic_weights(t: f32, b: f32, c: f32) -> vec4f {
    return vec4f(cubic_far(1.0 - t, b, c), cubic_near(t, b, c), cubic_near(1.0 - t, b, c), cubic_far(t, b, c));
}

// Exactly 0 at the other pixels' centres, so that a move by whole pixels changes nothing.
fn lanczos_weight(x: f32) -> f32 {
    let whole = round(x);
    let fast = alternate(polynomial_sin(PI * (x - whole)), whole);
    let slow = polynomial_sin((PI / 3.0) * min(x, 3.0 - x));
    return select(fast * slow / (x * x * (PI * PI / 3.0)), 1.0, x < 1e-4);
}

fn filter_weight(kind: i32, offset: f32) -> f32 {
    let x = min(abs(offset), filter_radius(kind));
    var weight: f32;
    if kind == FILTER_BOX {
        weight = 1.0;
    } else if kind == FILTER_TRIANGLE {
        weight = 1.0 - x;
    } else if kind == FILTER_CATMULL_ROM {
        weight = cubic_weight(x, 0.0, 0.5);
    } else if kind == FILTER_MITCHELL {
        weight = cubic_weight(x, 1.0 / 3.0, 1.0 / 3.0);
    } else if kind == FILTER_BLACKMAN_HARRIS {
        let c = cos(x * (PI / 1.5));
        weight = 0.35875 + 0.48829 * c + 0.14128 * (2.0 * c * c - 1.0) + 0.01168 * c * (4.0 * c * c - 3.0);
    } else if kind == FILTER_GAUSSIAN {
        weight = select(0.0, exp(x * x * (-2.0 / 2.25)), x < 1.5);
    } else {
        weight = lanczos_weight(x);
    }
    return weight;
}

// The weights of six pixels in a row, for a position that is t past the third.
struct SixWeights {
    before: vec3f,
    after: vec3f,
}

fn six_weights(kind: i32, t: f32) -> SixWeights {
    var four = vec4f(0.0, 1.0 - t, t, 0.0);
    if kind == FILTER_CATMULL_ROM {
        four = cubic_weights(t, 0.0, 0.5);
    } else if kind == FILTER_MITCHELL {
        four = cubic_weights(t, 1.0 / 3.0, 1.0 / 3.0);
    } else if kind != FILTER_TRIANGLE {
        return six_lanczos_weights(t);
    }
    return SixWeights(vec3f(0.0, four.xy), vec3f(four.zw, 0.0));
}

// All six share one sine, and the window's repeat after three pixels.
fn six_lanczos_weights(t: f32) -> SixWeights {
    let fast = polynomial_sin(PI * min(t, 1.0 - t)) * (3.0 / (PI * PI));
    let third = polynomial_sin((PI / 3.0) * t);
    let fourth = polynomial_sin((PI / 3.0) * (1.0 - t));
    let left = vec3f(2.0, 1.0, 0.0) + t;
    let right = vec3f(1.0, 2.0, 3.0) - t;
    let before = fast * vec3f(fourth, -(third + fourth), third) / (left * left);
    let after = fast * vec3f(fourth, -(third + fourth), third) / (right * right);
    return SixWeights(vec3f(before.xy, select(before.z, 1.0, left.z < 1e-4)), vec3f(select(after.x, 1.0, right.x < 1e-4), after.yz));
}
