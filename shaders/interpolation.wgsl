// A warp's quick way, for a pixel whose ellipse is no larger than one of the input's.

// A weighted sum, and the sum of its weights.
struct Weighed {
    total: vec4f,
    weight: f32,
}

fn plus_weighed(sum: Weighed, weight: f32, part: Weighed) -> Weighed {
    return Weighed(fma(vec4f(weight), part.total, sum.total), fma(weight, part.weight, sum.weight));
}

// Rows and columns count from the third of six.
fn square_part(s: Square, radius: i32, x: i32, y: i32) -> Weighed {
    return Weighed(square_pixel(s, x + radius - 1, y + radius - 1), 1.0);
}

fn weigh_square_row(s: Square, radius: i32, y: i32, w: SixWeights) -> Weighed {
    var sum = Weighed(w.before.z * square_part(s, radius, 0, y).total, w.before.z);
    sum = plus_weighed(sum, w.after.x, square_part(s, radius, 1, y));
    if radius > 1 {
        sum = plus_weighed(sum, w.before.y, square_part(s, radius, -1, y));
        sum = plus_weighed(sum, w.after.y, square_part(s, radius, 2, y));
    }
    if radius > 2 {
        sum = plus_weighed(sum, w.before.x, square_part(s, radius, -2, y));
        sum = plus_weighed(sum, w.after.z, square_part(s, radius, 3, y));
    }
    return sum;
}

fn weigh_square(s: Square, radius: i32, across: SixWeights, down: SixWeights) -> vec4f {
    let third = weigh_square_row(s, radius, 0, across);
    var sum = Weighed(down.before.z * third.total, down.before.z * third.weight);
    sum = plus_weighed(sum, down.after.x, weigh_square_row(s, radius, 1, across));
    if radius > 1 {
        sum = plus_weighed(sum, down.before.y, weigh_square_row(s, radius, -1, across));
        sum = plus_weighed(sum, down.after.y, weigh_square_row(s, radius, 2, across));
    }
    if radius > 2 {
        sum = plus_weighed(sum, down.before.x, weigh_square_row(s, radius, -2, across));
        sum = plus_weighed(sum, down.after.z, weigh_square_row(s, radius, 3, across));
    }
    let mixed = select(sum.total / sum.weight, sum.total, sum.weight == 1.0);
    return vec4f(mixed.rgb, select(mixed.a, 1.0, s.picture.format.alpha < 0));
}

// Only the middle four pixels can be under the main lobe.
fn within_lobe(pixel: vec4f, s: Square, across: SixWeights, down: SixWeights) -> vec4f {
    var span = empty_span();
    span = with_weighed(span, min(across.before.z, down.before.z), square_pixel(s, 2, 2), MAIN_LOBE);
    span = with_weighed(span, min(across.after.x, down.before.z), square_pixel(s, 3, 2), MAIN_LOBE);
    span = with_weighed(span, min(across.before.z, down.after.x), square_pixel(s, 2, 3), MAIN_LOBE);
    span = with_weighed(span, min(across.after.x, down.after.x), square_pixel(s, 3, 3), MAIN_LOBE);
    return within_bounds(pixel, span.low, span.high);
}

// A pixel, unless it is left to `filtered`.
struct Attempt {
    pixel: vec4f,
    is_done: bool,
}

// Where nothing shrinks, the filter is a row of weights times a column. This leaves out the pixels
// that are near an edge, or near a value that is not finite, which a weight of 0 must not spread.
fn interpolated(level: Picture, grid: Grid, in_input: vec2f, heading: vec2f, longest: f32, kind: i32) -> Attempt {
    var attempt = Attempt(vec4f(0.0), false);
    if kind != FILTER_NEAREST && fract(filter_radius(kind)) == 0.0 {
        let radius = i32(filter_radius(kind));
        let position = (in_input - grid.origin) * grid.density;
        let is_left = fract(position) < vec2f(0.5);
        let corner = grid.anchor + vec2i(floor(position)) - vec2i(is_left) + (1 - radius);
        let t = fract(position) + select(vec2f(-0.5), vec2f(0.5), is_left);
        let is_sharp = longest * max(grid.density.x, grid.density.y) <= 1.0 + SLOPE_ROUNDING;
        if is_sharp & has_square(level, corner, 2 * radius) {
            let s = square_at(level, corner, 2 * radius, heading * grid.density);
            let across = six_weights(kind, t.x);
            let down = six_weights(kind, t.y);
            let pixel = weigh_square(s, radius, across, down);
            attempt = Attempt(pixel, is_finite(pixel.r + pixel.g + pixel.b + pixel.a));
            if kind == FILTER_AUTO {
                attempt.pixel = within_lobe(pixel, s, across, down);
            }
        }
    }
    return attempt;
}
