// Reading and writing pixels. Colours are premultiplied unless a name says otherwise.

const EDGE_CLAMP = 0;
const EDGE_WRAP = 1;
const EDGE_BLACK = 2;

// How a buffer holds a picture. All of this is compiled in.
struct Format {
    slot: i32,
    // A row is either `planes` runs of one channel each, or interleaved, with `planes` 1.
    planes: i32,
    red: i32,
    green: i32,
    blue: i32,
    // Negative if the picture is opaque.
    alpha: i32,
    // The code that means 1.0.
    unit: f32,
    straight: bool,
}

// The part of a picture that a buffer holds. Position p is stored at p - origin, plus the period
// where that is negative; this covers rings of rows, and parts that wrap round the picture.
struct Picture {
    format: Format,
    edge_x: i32,
    edge_y: i32,
    low: vec2i,
    high: vec2i,
    origin: vec2i,
    period: vec2i,
    held: vec2i,
    pitch: i32,
}

// Whether the buffer holds just the rows and planes that one row of a launch picks, in that order.
fn is_picked(picture: Picture) -> bool { return picture.period.y < 0; }

fn absolute_pixel(corner: vec2i) -> vec2i { return launch_pixel() + corner; }

// Where a coordinate is stored. Lanes that will be thrown away ask too, hence the last clamp.
fn stored_at(i: i32, edge: i32, low: i32, high: i32, origin: i32, period: i32, held: i32) -> i32 {
    var inside = clamp(i, low, high - 1);
    if edge == EDGE_WRAP {
        let remainder = (i - low) % (high - low);
        inside = remainder + select(low, high, remainder < 0);
    }
    return held_at(inside, origin, period, held);
}

fn held_at(inside: i32, origin: i32, period: i32, held: i32) -> i32 {
    let local = inside - origin;
    return clamp(select(local, local + period, local < 0), 0, held - 1);
}

fn channel_at(picture: Picture, index: i32, channel: i32) -> f32 {
    let format = picture.format;
    if channel < 0 {
        return 1.0;
    }
    if format.planes > 1 {
        return f32(load(format.slot, index + channel * picture.pitch, 0));
    }
    return level_of(format, f32(load(format.slot, index, channel)));
}

fn level_of(format: Format, code: f32) -> f32 {
    // The top code must give exactly 1, which a GPU's division does not promise.
    return select(code * (1.0 / format.unit), 1.0, format.unit != 1.0 && code == format.unit);
}

fn pixel_at(picture: Picture, index: i32) -> vec4f {
    let format = picture.format;
    let alpha = channel_at(picture, index, format.alpha);
    let color = vec3f(
        channel_at(picture, index, format.red),
        channel_at(picture, index, format.green),
        channel_at(picture, index, format.blue),
    );
    return vec4f(select(color, color * alpha, format.straight), alpha);
}

// Whether a filter whose lanes all have the same weights can leave the channels mixed up as they
// lie, and sort out only its result.
fn stays_zipped(format: Format) -> bool {
    return format.planes == 1 && channels_of(format.slot) > 1 && !format.straight;
}

fn zipped_at(format: Format, index: i32) -> vec4f {
    let codes = load_zipped(format.slot, index, channels_of(format.slot));
    return vec4f(level_of(format, codes.x), level_of(format, codes.y), level_of(format, codes.z), level_of(format, codes.w));
}

// `alpha` is for a picture that has none.
fn unzipped(format: Format, zipped: vec4f, alpha: f32) -> vec4f {
    let count = channels_of(format.slot);
    let color = vec3f(unzip(zipped, count, format.red), unzip(zipped, count, format.green), unzip(zipped, count, format.blue));
    return vec4f(color, select(unzip(zipped, count, max(format.alpha, 0)), alpha, format.alpha < 0));
}

// Gives back `value`, and tells a processor to start fetching the pixel that is stored at `index`.
fn with_prefetch(value: i32, q: Picture, index: i32) -> i32 {
    var passed = prefetched(value, q.format.slot, index);
    if q.format.planes > 1 {
        passed = prefetched(passed, q.format.slot, index + q.pitch);
        passed = prefetched(passed, q.format.slot, index + 2 * q.pitch);
    }
    if q.format.planes > 3 {
        passed = prefetched(passed, q.format.slot, index + 3 * q.pitch);
    }
    return passed;
}

// How many pixels ahead of its own a kernel prefetches.
const LOOK_AHEAD = 64;

// A square of pixels that meets no edge. SIMD lanes load each of its rows in a few pieces.
struct Square {
    picture: Picture,
    corner: vec2i,
    column: i32,
    // Where each row starts. A square has up to six.
    rows: array<i32, 6>,
}

fn has_square(q: Picture, corner: vec2i, side: i32) -> bool {
    return is_inside(corner, q.low, q.high - (side - 1)) & (q.held.x >= side);
}

// `heading` is how far the square moves for each pixel to the right.
fn square_at(q: Picture, corner: vec2i, side: i32, heading: vec2f) -> Square {
    let stride = q.pitch * q.format.planes;
    let first = held_at(corner.y, q.origin.y, q.period.y, q.held.y) * stride;
    let second = row_after(q, first);
    let third = row_after(q, second);
    let fourth = row_after(q, third);
    let fifth = row_after(q, fourth);
    let column = clamp(corner.x - q.origin.x, 0, q.held.x - side);
    // Its last row is the one that no pixel above has read.
    let ahead = vec2i(heading * LOOK_AHEAD) + vec2i(side / 2, side);
    let soon = first + column + (ahead.y * stride + ahead.x);
    return Square(q, corner, with_prefetch(column, q, soon), array(first, second, third, fourth, fifth, row_after(q, fifth)));
}

// From where one row starts to where the next does. A ring goes on at its first.
fn row_after(q: Picture, row: i32) -> i32 {
    let stride = q.pitch * q.format.planes;
    return select(row + stride, 0, row == (q.held.y - 1) * stride);
}

fn square_pixel(square: Square, x: i32, y: i32) -> vec4f {
    let q = square.picture;
    let row = square.rows[y];
    // A part that wraps round the picture may be cut anywhere.
    if q.edge_x == EDGE_WRAP {
        return pixel_at(q, row + held_at(square.corner.x + x, q.origin.x, q.period.x, q.held.x));
    }
    return pixel_at(q, row + square.column + x);
}

fn stored_row(q: Picture, y: i32) -> i32 {
    return stored_at(y, q.edge_y, q.low.y, q.high.y, q.origin.y, q.period.y, q.held.y);
}

fn sample(picture: Picture, p: vec2i) -> vec4f { return sample_in_row(picture, p, stored_row(picture, p.y)); }

// `y` is the row of the buffer that holds the pixel.
fn sample_in_row(q: Picture, p: vec2i, y: i32) -> vec4f {
    let row = y * q.pitch * q.format.planes;
    var pixel: vec4f;
    if consecutive(p.x, max(q.low.x, q.origin.x), min(q.high.x, q.origin.x + q.held.x)) {
        pixel = pixel_at(q, row - q.origin.x + p.x);
    } else {
        let x = stored_at(p.x, q.edge_x, q.low.x, q.high.x, q.origin.x, q.period.x, q.held.x);
        pixel = pixel_at(q, row + x);
        if q.edge_x == EDGE_BLACK && (p.x < q.low.x || p.x >= q.high.x) {
            pixel = vec4f(0.0);
        }
    }
    if q.edge_y == EDGE_BLACK && (p.y < q.low.y || p.y >= q.high.y) {
        pixel = vec4f(0.0);
    }
    return pixel;
}

fn write_planes(pixel: vec4f, p: vec2i, picture: Picture) {
    let local = p - picture.origin;
    let y = select(local.y, local.y + picture.period.y, local.y < 0);
    let index = y * picture.pitch * picture.format.planes + local.x;
    store(index, pixel.r);
    store(index + picture.pitch, pixel.g);
    store(index + 2 * picture.pitch, pixel.b);
    if picture.format.planes == 4 {
        store(index + 3 * picture.pitch, pixel.a);
    }
}

// For a kernel whose target is `picture`. Unless it `adds`, the target counts as transparent. Most
// levels of a pyramid add nothing to most pixels.
fn added_in_place(picture: Picture, p: vec2i, share: vec4f, adds: i32) -> vec4f {
    let bits = bitcast<vec4u>(share);
    let is_nothing = (bits.x | bits.y | bits.z | bits.w) == 0u;
    may_skip_stores(all_lanes(is_nothing) & (adds != 0));
    var below = vec4f(0.0);
    if adds != 0 {
        below = sample(picture, p);
    }
    return select(below + share, below, is_nothing);
}

fn write_packed(pixel: vec4f, pitch: i32, integers: bool) {
    let p = launch_pixel();
    if integers {
        store(p.y * pitch + p.x, vec4u(pixel));
    } else {
        store(p.y * pitch + p.x, pixel);
    }
}

fn write_only_pixel(pixel: vec4f) { store(0, pixel); }

fn is_inside(p: vec2i, low: vec2i, high: vec2i) -> bool { return all(p >= low) & all(p < high); }
