// The adjoints of linear ops, and Richardson-Lucy deconvolution. See adjoints.py.

// Each pixel from `low` up to `high` gains those beyond that an edge rule would have read from it.
fn fold_edges(picture: Picture, p: vec2i, axis: i32, low: i32, high: i32, wraps: bool) -> vec4f {
    let own = p[axis];
    var first = select(own, picture.low[axis], own == low);
    var end = select(own + 1, picture.high[axis], own == high - 1);
    var step = 1;
    if wraps {
        step = high - low;
        first = own - max(own - picture.low[axis], 0) / step * step;
        end = picture.high[axis];
    }
    var total = vec4f(0.0);
    for (var i = first; i < end; i += step) {
        total += sample(picture, moved_to(p, axis, i));
    }
    return total;
}

fn without_alpha(pixel: vec4f) -> vec4f { return vec4f(pixel.rgb, 0.0); }

// One grey feeds red, green and blue, so it gets all their weights. Alpha comes second.
fn weights_of_grey(weights: vec4f) -> vec4f {
    return vec4f(weights.r + weights.g + weights.b, weights.a, 0.0, 0.0);
}

// The adjoint of `restore_alpha`. `alpha` is a grey, and so is `total`, the sum of the kernel.
fn with_alpha_weight(color: vec4f, alpha: vec4f, weights: vec4f, total: vec4f) -> vec4f {
    return vec4f(color.rgb, alpha.r + (1.0 - total.r) * weights.a);
}

// Keeps a quotient near 1 where both its sides are no more than rounding.
const LEAST_LIGHT = 1e-6;

fn light_of(pixel: vec4f) -> vec4f { return max(zero_nonfinite(pixel), vec4f(0.0)); }

fn light_ratio(above: vec4f, below: vec4f) -> vec4f {
    return (max(above, vec4f(0.0)) + LEAST_LIGHT) / (max(below, vec4f(0.0)) + LEAST_LIGHT);
}

fn corrected(estimate: vec4f, correction: vec4f, seen: vec4f) -> vec4f {
    return estimate * light_ratio(correction, seen);
}

// What is not light, and so took no part, goes back in.
fn with_the_rest(estimate: vec4f, pixel: vec4f) -> vec4f { return estimate + (pixel - light_of(pixel)); }

fn with_coverage(color: vec4f, alpha: vec4f) -> vec4f { return vec4f(color.rgb, saturate(alpha.r)); }
