// Ops that read the pixels round their own.

fn moved_to(p: vec2i, axis: i32, position: i32) -> vec2i {
    var moved = p;
    moved[axis] = position;
    return moved;
}

// A filter's taps along one axis, from `first`.
struct Line {
    picture: Picture,
    first: vec2i,
    axis: i32,
    // Whether no tap of any lane meets an edge. Then `row` and `column` are where the first is stored.
    clear: bool,
    row: i32,
    column: i32,
}

// `count` taps from `start`. Along x, that must be `step * p.x + offset`, or else `step` must be 0.
fn line_of(q: Picture, p: vec2i, axis: i32, start: i32, count: i32, step: i32, offset: i32) -> Line {
    let first = moved_to(p, axis, start);
    let low = max(q.low.x, q.origin.x);
    let high = min(q.high.x, q.origin.x + q.held.x);
    var clear = false;
    if axis == 1 {
        clear = consecutive(p.x, low, high) & (start >= q.low.y) & (start + count <= q.high.y);
    } else if step > 0 {
        // The margin covers the rounding, and the gaps that a strided load reads too.
        let margin = i32(step > 1);
        let end = (high + 1 - offset - count) / step - margin;
        clear = consecutive(p.x, (low - offset) / step + margin, end);
    }
    let row = stored_at(first.y, q.edge_y, q.low.y, q.high.y, q.origin.y, q.period.y, q.held.y);
    return Line(q, first, axis, clear, row, first.x - q.origin.x);
}

fn tap(line: Line, clear: bool, k: i32) -> vec4f {
    let q = line.picture;
    var pixel: vec4f;
    if clear {
        let y = line.row + k * line.axis;
        let row = select(y, y - q.period.y, line.axis == 1 && y >= q.period.y);
        pixel = pixel_at(q, row * (q.pitch * q.format.planes) + k * (1 - line.axis) + line.column);
    } else {
        pixel = sample(q, moved_to(line.first, line.axis, line.first[line.axis] + k));
    }
    return pixel;
}

// The middle weight, or the one before it, is on the pixel.
fn weigh_line(picture: Picture, p: vec2i, axis: i32, weights: Table) -> vec4f {
    let offset = -((weights.count - 1) / 2);
    let line = line_of(picture, p, axis, p[axis] + offset, weights.count, 1, offset);
    // Two loops, so that the gathers of one do not take the other's registers.
    var total: vec4f;
    if line.clear {
        total = weigh_taps(line, true, weights);
    } else {
        total = weigh_taps(line, false, weights);
    }
    return total;
}

fn weigh_taps(line: Line, clear: bool, weights: Table) -> vec4f {
    var total = vec4f(0.0);
    for (var k = 0; k < weights.count; k++) {
        total += bitcast<f32>(load(TABLES, weights.start + k, 0)) * tap(line, clear, k);
    }
    return total;
}

fn weigh_area(picture: Picture, p: vec2i, size: vec2i, weights: Table) -> vec4f {
    let corner = p - (size - 1) / 2;
    var total = vec4f(0.0);
    for (var y = 0; y < size.y; y++) {
        for (var x = 0; x < size.x; x++) {
            total += table_float(weights, y * size.x + x) * sample(picture, corner + vec2i(x, y));
        }
    }
    return total;
}

// See `Taps` in resampling.py.
struct Taps {
    first: i32,
    count: i32,
    starts: Table,
    weights: Table,
    step: i32,
}

// With `limited`, the result stays within the inputs whose weight is above `lobe`.
fn resample(picture: Picture, p: vec2i, axis: i32, taps: Taps, limited: bool, lobe: f32) -> vec4f {
    var i = p[axis] - taps.first;
    var start = table_int(taps.starts, i);
    let offset = table_int(taps.starts, 0) - taps.step * taps.first;
    if taps.step > 0 {
        i = 0;
        start = taps.step * p[axis] + offset;
    }
    let line = line_of(picture, p, axis, start, taps.count, taps.step, offset);
    var total = vec4f(0.0);
    var low = vec4f(3e38);
    var high = vec4f(-3e38);
    for (var k = 0; k < taps.count; k++) {
        let weight = table_float(taps.weights, k * taps.starts.count + i);
        let pixel = tap(line, line.clear, k);
        total += weight * pixel;
        low = select(low, pixel, (pixel < low) & vec4(weight > lobe));
        high = select(high, pixel, (pixel > high) & vec4(weight > lobe));
    }
    let within_range = select(select(total, low, total < low), high, total > high);
    return select(total, within_range, limited);
}

// A kernel's gain applies to light, not to coverage: what its weights lack of 1 is made up here.
fn restore_alpha(convolved: vec4f, before: vec4f, lacking: f32) -> vec4f {
    return vec4f(convolved.rgb, saturate(convolved.a + lacking * before.a));
}

// Where alpha overshoots, the colour goes back with it; else an edge would get a dark halo.
fn sharpen(pixel: vec4f, soft: vec4f, amount: f32) -> vec4f {
    let sharp = pixel + amount * (pixel - soft);
    let limited = select(sharp, vec4f(sharp.rgb / sharp.a, 1.0), sharp.a > 1.0);
    return select(limited, vec4f(0.0), sharp.a < 0.0);
}

// `leans` turns the slopes along x and y into the normal's red and green.
fn surface_normal(surface: Picture, p: vec2i, leans: vec2f) -> vec4f {
    let across = sample(surface, p + vec2i(1, 0)) - sample(surface, p - vec2i(1, 0));
    let down = sample(surface, p + vec2i(0, 1)) - sample(surface, p - vec2i(0, 1));
    let direction = vec3f(0.5 * leans * vec2f(luminance(across), luminance(down)), 1.0);
    return premultiply(vec4f(0.5 + 0.5 * normalize(direction), sample(surface, p).a));
}

// The picture moved right and down by a fraction of a pixel.
fn nudge(picture: Picture, p: vec2i, by: vec2f) -> vec4f {
    let here = mix(sample(picture, p), sample(picture, p - vec2i(1, 0)), by.x);
    let above = mix(sample(picture, p - vec2i(0, 1)), sample(picture, p - vec2i(1, 1)), by.x);
    return mix(here, above, by.y);
}

// Catmull-Rom between b and c, kept between them so that highlights do not ring.
fn limited_cubic(a: vec4f, b: vec4f, c: vec4f, d: vec4f, t: f32) -> vec4f {
    let bend = 2.0 * a - 5.0 * b + 4.0 * c - d + t * (3.0 * (b - c) + d - a);
    return clamp(b + 0.5 * t * (c - a + t * bend), min(b, c), max(b, c));
}

fn cubic_row(picture: Picture, p: vec2i, t: f32) -> vec4f {
    let x = vec2i(1, 0);
    return limited_cubic(sample(picture, p - x), sample(picture, p), sample(picture, p + x), sample(picture, p + 2 * x), t);
}

// `back` holds the rows of the matrix from output to input.
fn rotate(picture: Picture, p: vec2i, center: vec2f, back: vec4f) -> vec4f {
    let position = rotated_back(p, center, back);
    let corner = vec2i(floor(position));
    let t = fract(position);
    var rows: array<vec4f, 4>;
    for (var y = -1; y < 3; y++) {
        rows = array(rows[1], rows[2], rows[3], cubic_row(picture, corner + vec2i(0, y), t.x));
    }
    return limited_cubic(rows[0], rows[1], rows[2], rows[3], t.y);
}

fn rotate_nearest(picture: Picture, p: vec2i, center: vec2f, back: vec4f) -> vec4f {
    return sample(picture, vec2i(floor(rotated_back(p, center, back) + 0.5)));
}

fn rotated_back(p: vec2i, center: vec2f, back: vec4f) -> vec2f {
    let offset = vec2f(p) - center;
    return center + vec2f(dot(back.xy, offset), dot(back.zw, offset));
}

// What a user's shader knows as source(). Reading further than the reach would depend on tiles.
fn source_within(picture: Picture, p: vec2i, reach: i32, offset: vec2i) -> vec4f {
    return unpremultiply(sample(picture, p + clamp(offset, vec2i(-reach), vec2i(reach))));
}
