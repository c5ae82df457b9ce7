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

fn absolute_pixel(corner: vec2i) -> vec2i { return launch_pixel() + corner; }

// Where a coordinate is stored. Lanes that will be thrown away ask too, hence the last clamp.
fn stored_at(i: i32, edge: i32, low: i32, high: i32, origin: i32, period: i32, held: i32) -> i32 {
    var inside = clamp(i, low, high - 1);
    if edge == EDGE_WRAP {
        let remainder = (i - low) % (high - low);
        inside = remainder + select(low, high, remainder < 0);
    }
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
    let code = f32(load(format.slot, index, channel));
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

fn sample(picture: Picture, p: vec2i) -> vec4f {
    let q = picture;
    let y = stored_at(p.y, q.edge_y, q.low.y, q.high.y, q.origin.y, q.period.y, q.held.y);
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
