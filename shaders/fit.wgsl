// How far a job's result is from a reference. See fit/residuals.py.

// Of each `pattern.y` rows, the first `pattern.x`.
fn thinned_rows(p: vec2i, pattern: vec2i) -> vec2i {
    return vec2i(p.x, p.y / pattern.x * pattern.y + p.y % pattern.x);
}

// The reference is NaN where it is left out. If it `is_bounded`, its 0 and 1 stand for all beyond.
// For `wants_squares`, the result is the weighted sum of the squares, and the sum of the weights.
fn residual(result: vec4f, reference: vec4f, mask: vec4f, is_bounded: bool, wants_squares: i32) -> vec4f {
    let both = result - reference;
    let counts = vec4(is_finite(both.r), is_finite(both.g), is_finite(both.b), is_finite(both.a));
    var difference = zero_nonfinite(both / max(vec4f(1.0), max(abs(result), abs(reference))));
    if is_bounded {
        difference = select(difference, min(difference, vec4f(0.0)), reference >= vec4f(1.0));
        difference = select(difference, max(difference, vec4f(0.0)), reference <= vec4f(0.0));
    }
    let weights = select(vec4f(0.0), vec4f(mask.r), counts);
    let squares = vec4f(dot(weights, difference * difference), dot(weights, vec4f(1.0)), 0.0, 0.0);
    return select(sqrt(weights) * difference, squares, wants_squares != 0);
}
