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

// How a line's taps are read. Each way has its own loop, so that none takes another's registers.
const TAPS_SAMPLED = 0;
const TAPS_CLEAR = 1;
const TAPS_ZIPPED = 2;

// For a clear line whose lanes all have the same weights.
fn fastest_taps(line: Line, step: i32) -> i32 {
    return select(TAPS_CLEAR, TAPS_ZIPPED, step <= 1 && stays_zipped(line.picture.format));
}

fn tap(line: Line, way: i32, k: i32) -> vec4f {
    let q = line.picture;
    if way == TAPS_SAMPLED {
        return sample(q, moved_to(line.first, line.axis, line.first[line.axis] + k));
    }
    return stored_tap(q, way, tap_index(line, k));
}

fn stored_tap(q: Picture, way: i32, index: i32) -> vec4f {
    if way == TAPS_ZIPPED {
        return zipped_at(q.format, index);
    }
    return pixel_at(q, index);
}

fn tap_index(line: Line, k: i32) -> i32 {
    let q = line.picture;
    let y = line.row + k * line.axis;
    let row = select(y, y - q.period.y, line.axis == 1 && y >= q.period.y);
    return row * (q.pitch * q.format.planes) + line.column + k * (1 - line.axis);
}

// The middle weight, or the one before it, is on the pixel.
fn weigh_line(picture: Picture, p: vec2i, axis: i32, weights: Table) -> vec4f {
    let offset = -((weights.count - 1) / 2);
    let line = line_of(picture, p, axis, p[axis] + offset, weights.count, 1, offset);
    var total: vec4f;
    if line.clear {
        total = weigh_taps(line, fastest_taps(line, 1), weights.count, 1, weights.start, 1);
    } else {
        total = weigh_taps(line, TAPS_SAMPLED, weights.count, 1, weights.start, 1);
    }
    return total;
}

// The weights are among the tables, `apart` words from one another. The last `fresh` taps are the
// ones that no earlier pixel has read.
fn weigh_taps(line: Line, way: i32, count: i32, fresh: i32, first: i32, apart: i32) -> vec4f {
    var total = vec4f(0.0);
    var weights = 0.0;
    var end = count;
    if way != TAPS_SAMPLED {
        end = with_prefetch(end, line.picture, tap_index(line, count - 1) + LOOK_AHEAD);
        for (var k = 2; k <= fresh; k++) {
            end = with_prefetch(end, line.picture, tap_index(line, count - k) + LOOK_AHEAD);
        }
    }
    let q = line.picture;
    let stride = q.pitch * q.format.planes;
    // A ring's rows start again here.
    let last = (q.period.y - 1) * stride;
    var row = line.row * stride;
    var at = first;
    for (var k = 0; k < end; k++) {
        let weight = bitcast<f32>(load(TABLES, at, 0));
        if way == TAPS_SAMPLED {
            total += weight * tap(line, way, k);
        } else {
            total += weight * stored_tap(q, way, row + line.column + k * (1 - line.axis));
        }
        weights += weight;
        at += apart;
        if line.axis == 1 {
            row = select(row + stride, 0, row == last);
        }
    }
    if way == TAPS_ZIPPED {
        total = unzipped(line.picture.format, total, weights);
    }
    return total;
}

// For a clear line of planes whose lanes are `step` pixels apart. The pixels between them are
// weighed too, which takes less time than leaving them out of each tap.
fn weigh_spaced_taps(line: Line, step: i32, count: i32, first: i32, apart: i32) -> vec4f {
    let q = line.picture;
    var red = vec4f(0.0);
    var green = vec4f(0.0);
    var blue = vec4f(0.0);
    var alpha = vec4f(0.0);
    let end = with_prefetch(count, q, tap_index(line, count - 1) + step * LOOK_AHEAD);
    for (var k = 0; k < end; k++) {
        let weight = bitcast<f32>(load(TABLES, first + k * apart, 0));
        let index = tap_index(line, k);
        red += weight * run_of_plane(q, index, q.format.red, step);
        green += weight * run_of_plane(q, index, q.format.green, step);
        blue += weight * run_of_plane(q, index, q.format.blue, step);
        alpha += weight * run_of_plane(q, index, q.format.alpha, step);
    }
    let coverage = select(unzip(alpha, step, 0), alpha.x, q.format.alpha < 0);
    return vec4f(unzip(red, step, 0), unzip(green, step, 0), unzip(blue, step, 0), coverage);
}

fn run_of_plane(q: Picture, index: i32, channel: i32, step: i32) -> vec4f {
    if channel < 0 {
        return vec4f(1.0);
    }
    return load_zipped(q.format.slot, index + channel * q.pitch, step);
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
    var span: Span;
    if line.clear {
        let way = fastest_taps(line, taps.step);
        let first = taps.weights.start + clamp(i, 0, taps.starts.count - 1);
        span = main_lobe(line, way, taps, first, lobe);
        if taps.step > 1 && picture.format.planes > 1 && !picture.format.straight {
            span.total = weigh_spaced_taps(line, taps.step, taps.count, first, taps.starts.count);
        } else {
            let fresh = select(1, start - table_int(taps.starts, i - 1), axis == 1);
            span.total = weigh_taps(line, way, taps.count, fresh, first, taps.starts.count);
        }
    } else {
        span = gathered_span(line, taps, i, lobe);
    }
    return select(span.total, within_bounds(span.total, span.low, span.high), limited);
}

// What a line's taps come to. `low` and `high` bound those under the filter's main lobe.
struct Span {
    total: vec4f,
    low: vec4f,
    high: vec4f,
}

fn empty_span() -> Span { return Span(vec4f(0.0), vec4f(3e38), vec4f(-3e38)); }

// These keep a NaN in their first argument and drop one in their second, as one instruction does.
fn lower_of(a: vec4f, b: vec4f) -> vec4f { return select(a, b, b < a); }
fn higher_of(a: vec4f, b: vec4f) -> vec4f { return select(a, b, b > a); }

fn within_bounds(pixel: vec4f, low: vec4f, high: vec4f) -> vec4f {
    return select(higher_of(pixel, low), high, pixel > high);
}

// The bounds alone, for a clear line.
fn main_lobe(line: Line, way: i32, taps: Taps, first: i32, lobe: f32) -> Span {
    var low = vec4f(3e38);
    var high = vec4f(-3e38);
    for (var k = 0; k < taps.count; k++) {
        if bitcast<f32>(load(TABLES, first + k * taps.starts.count, 0)) > lobe {
            let pixel = tap(line, way, k);
            low = lower_of(low, pixel);
            high = higher_of(high, pixel);
        }
    }
    if way == TAPS_ZIPPED {
        low = unzipped(line.picture.format, low, 1.0);
        high = unzipped(line.picture.format, high, 1.0);
    }
    return Span(vec4f(0.0), low, high);
}

fn gathered_span(line: Line, taps: Taps, i: i32, lobe: f32) -> Span {
    let q = line.picture;
    var span = empty_span();
    var done = 0;
    // Along x, four taps that meet no edge are one short load for each lane.
    let end = min(q.high.x, q.origin.x + q.held.x) - taps.count;
    if line.axis == 0 && taps.step == 0 && all_lanes((line.first.x >= max(q.low.x, q.origin.x)) & (line.first.x <= end)) {
        for (; done + 4 <= taps.count; done += 4) {
            let weights = vec4f(tap_weight(taps, i, done), tap_weight(taps, i, done + 1), tap_weight(taps, i, done + 2), tap_weight(taps, i, done + 3));
            span = with_weighed(span, weights.x, tap(line, TAPS_CLEAR, done), lobe);
            span = with_weighed(span, weights.y, tap(line, TAPS_CLEAR, done + 1), lobe);
            span = with_weighed(span, weights.z, tap(line, TAPS_CLEAR, done + 2), lobe);
            span = with_weighed(span, weights.w, tap(line, TAPS_CLEAR, done + 3), lobe);
        }
    }
    for (var k = done; k < taps.count; k++) {
        span = with_weighed(span, tap_weight(taps, i, k), tap(line, TAPS_SAMPLED, k), lobe);
    }
    return span;
}

fn tap_weight(taps: Taps, i: i32, k: i32) -> f32 { return table_float(taps.weights, k * taps.starts.count + i); }

fn with_weighed(span: Span, weight: f32, pixel: vec4f, lobe: f32) -> Span {
    // A NaN changes no bound.
    let counted = bitcast<vec4f>(bitcast<vec4u>(pixel) | vec4u(select(0xffffffffu, 0u, weight > lobe)));
    return Span(span.total + weight * pixel, lower_of(span.low, counted), higher_of(span.high, counted));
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
fn limited_cubic(a: vec4f, b: vec4f, c: vec4f, d: vec4f, weights: vec4f) -> vec4f {
    let curve = weights.x * a + weights.y * b + weights.z * c + weights.w * d;
    let number = select(c, b, c != c);
    return lower_of(higher_of(number, b), higher_of(lower_of(number, b), curve));
}

fn sampled_cubic(picture: Picture, p: vec2i, weights: vec4f) -> vec4f {
    let x = vec2i(1, 0);
    return limited_cubic(sample(picture, p), sample(picture, p + x), sample(picture, p + 2 * x), sample(picture, p + 3 * x), weights);
}

fn square_cubic(s: Square, y: i32, weights: vec4f) -> vec4f {
    return limited_cubic(square_pixel(s, 0, y), square_pixel(s, 1, y), square_pixel(s, 2, y), square_pixel(s, 3, y), weights);
}

// `back` holds the rows of the matrix from output to input. The picture's edges are black.
fn rotate(picture: Picture, p: vec2i, center: vec2f, back: vec4f) -> vec4f {
    let position = rotated_back(p, center, back);
    let corner = vec2i(floor(position)) - 1;
    let across = cubic_weights(fract(position.x), 0.0, 0.5);
    let down = cubic_weights(fract(position.y), 0.0, 0.5);
    var pixel = vec4f(0.0);
    if has_square(picture, corner, 4) {
        let s = square_at(picture, corner, 4, back.xz);
        pixel = limited_cubic(square_cubic(s, 0, across), square_cubic(s, 1, across), square_cubic(s, 2, across), square_cubic(s, 3, across), down);
        pixel.a = select(pixel.a, 1.0, picture.format.alpha < 0);
    } else if is_inside(corner, picture.low - 2, picture.high - 1) {
        var rows: array<vec4f, 4>;
        for (var y = 0; y < 4; y++) {
            rows = array(rows[1], rows[2], rows[3], sampled_cubic(picture, corner + vec2i(0, y), across));
        }
        pixel = limited_cubic(rows[0], rows[1], rows[2], rows[3], down);
    }
    return pixel;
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
