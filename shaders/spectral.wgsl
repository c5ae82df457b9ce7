// Fourier transforms of square blocks, sixteen points at a time. See `graph/spectral.py`.

const STRIP_WIDTH = 256;

// Four complex numbers.
struct Quad {
    re: vec4f,
    im: vec4f,
}

// Sixteen complex numbers. The quads hold points 0 to 3, 4 to 7, and so on.
struct Points {
    a: Quad,
    b: Quad,
    c: Quad,
    d: Quad,
}

fn quad_product(p: Quad, q: Quad) -> Quad {
    return Quad(p.re * q.re - p.im * q.im, p.re * q.im + p.im * q.re);
}

fn points_product(p: Points, q: Points) -> Points {
    return Points(quad_product(p.a, q.a), quad_product(p.b, q.b), quad_product(p.c, q.c), quad_product(p.d, q.d));
}

fn points_transposed(p: Points) -> Points {
    let re = transpose(mat4x4f(p.a.re, p.b.re, p.c.re, p.d.re));
    let im = transpose(mat4x4f(p.a.im, p.b.im, p.c.im, p.d.im));
    return Points(Quad(re[0], im[0]), Quad(re[1], im[1]), Quad(re[2], im[2]), Quad(re[3], im[3]));
}

// Four transforms of length 4, each across the quads.
fn fourier_4(p: Points) -> Points {
    let even = Quad(p.a.re + p.c.re, p.a.im + p.c.im);
    let odd = Quad(p.b.re + p.d.re, p.b.im + p.d.im);
    let first = Quad(p.a.re - p.c.re, p.a.im - p.c.im);
    let second = Quad(p.b.re - p.d.re, p.b.im - p.d.im);
    return Points(
        Quad(even.re + odd.re, even.im + odd.im),
        Quad(first.re + second.im, first.im - second.re),
        Quad(even.re - odd.re, even.im - odd.im),
        Quad(first.re - second.im, first.im + second.re),
    );
}

fn fourier_16(p: Points) -> Points {
    // The cosines of one, two and three sixteenths of a turn.
    let c1 = 0.92387953251;
    let c2 = 0.70710678119;
    let c3 = 0.38268343237;
    let turns = Points(
        Quad(vec4f(1.0), vec4f(0.0)),
        Quad(vec4f(1.0, c1, c2, c3), vec4f(0.0, -c3, -c2, -c1)),
        Quad(vec4f(1.0, c2, 0.0, -c2), vec4f(0.0, -c2, -1.0, -c2)),
        Quad(vec4f(1.0, c3, -c2, -c1), vec4f(0.0, -c1, -c2, c3)),
    );
    return fourier_4(points_transposed(points_product(fourier_4(p), turns)));
}

fn fourier_4_by_4(p: Points) -> Points {
    return points_transposed(fourier_4(points_transposed(fourier_4(p))));
}

// A strip is a picture whose pixels are `Points`. A point is two planes: real, then imaginary.
const POINT_STEP = 2 * STRIP_WIDTH;

fn row_step(strip: Picture) -> i32 { return STRIP_WIDTH * strip.format.planes; }

// A strip with fewer planes keeps three points of three quads.
fn quad_length(strip: Picture) -> i32 { return select(3, 4, strip.format.planes == 32); }

fn write_points(points: Points, p: vec2i, strip: Picture) {
    let local = p - strip.origin;
    let y = select(local.y, local.y + strip.period.y, local.y < 0);
    let index = y * row_step(strip) + local.x;
    let step = quad_length(strip) * POINT_STEP;
    write_quad(points.a, index, strip);
    write_quad(points.b, index + step, strip);
    write_quad(points.c, index + 2 * step, strip);
    if quad_length(strip) == 4 {
        write_quad(points.d, index + 3 * step, strip);
    }
}

fn write_quad(quad: Quad, index: i32, strip: Picture) {
    write_numbers(quad.re, index, strip);
    write_numbers(quad.im, index + STRIP_WIDTH, strip);
}

fn write_numbers(numbers: vec4f, index: i32, strip: Picture) {
    store(index, numbers.x);
    store(index + POINT_STEP, numbers.y);
    store(index + 2 * POINT_STEP, numbers.z);
    if quad_length(strip) == 4 {
        store(index + 3 * POINT_STEP, numbers.w);
    }
}

// Where a row starts. A buffer always holds whole rows of a strip.
fn strip_row(q: Picture, y: i32) -> i32 { return held_at(y, q.origin.y, q.period.y, q.held.y) * row_step(q); }

// Complex numbers in a buffer: the first's real part, and how far the next and the imaginary part lie from it.
struct Series {
    slot: i32,
    index: i32,
    step: i32,
    imaginary: i32,
}

fn numbers_at(slot: i32, index: i32, offsets: vec4i) -> vec4f {
    return bitcast<vec4f>(vec4(
        load(slot, index + offsets.x, 0),
        load(slot, index + offsets.y, 0),
        load(slot, index + offsets.z, 0),
        load(slot, index + offsets.w, 0),
    ));
}

fn quad_of(s: Series, first: i32) -> Quad {
    let offsets = (first + vec4i(0, 1, 2, 3)) * s.step;
    return Quad(numbers_at(s.slot, s.index, offsets), numbers_at(s.slot, s.index + s.imaginary, offsets));
}

fn points_of(s: Series) -> Points { return Points(quad_of(s, 0), quad_of(s, 4), quad_of(s, 8), quad_of(s, 12)); }

// Each column of a strip starts further on: by its low digit, and by `high_step` for its high one.
fn points_by_digits(s: Series, x: i32, high_step: i32) -> Points {
    let first = first_lane(x);
    var points: Points;
    // A launch starts at column 0, so sixteen lanes or fewer have one high digit.
    if consecutive(x - first, 0, 16) {
        points = points_of(Series(s.slot, s.index + (first >> 4u) * high_step + (first & 15) + (x - first), s.step, s.imaginary));
    } else {
        points = points_of(Series(s.slot, s.index + ((x >> 4u) & 15) * high_step + (x & 15), s.step, s.imaginary));
    }
    return points;
}

// An exchange swaps the point's number with one hexadecimal digit of the pixel's position: it takes
// the same point from each of the sixteen pixels that differ in that digit.
fn exchanged_along_x(strip: Picture, p: vec2i, shift: i32) -> Points {
    let slot = strip.format.slot;
    let row = strip_row(strip, p.y);
    var points: Points;
    if shift == 0 {
        points = points_of(Series(slot, row + (p.x & 15) * POINT_STEP + (p.x & 0xf0), 1, STRIP_WIDTH));
    } else {
        points = points_by_digits(Series(slot, row, 16, STRIP_WIDTH), p.x, POINT_STEP);
    }
    return points;
}

// A ring holds whole groups of rows, so it never breaks one.
fn exchanged_along_y(strip: Picture, p: vec2i, shift: i32) -> Points {
    let digit = (p.y >> u32(shift)) & 15;
    let first = strip_row(strip, p.y - (digit << u32(shift))) + digit * POINT_STEP;
    let step = select(row_step(strip) << u32(shift), POINT_STEP, is_picked(strip));
    return points_of(Series(strip.format.slot, select(first, 0, is_picked(strip)) + p.x, step, STRIP_WIDTH));
}

// The twiddle factors between the two halves of a transform of length 256.
fn twiddled(points: Points, p: vec2i, axis: i32, turns: Table) -> Points {
    var factors: Points;
    if axis == 0 {
        factors = points_by_digits(Series(TABLES, turns.start, 32, 16), p.x, 0);
    } else {
        factors = points_of(Series(TABLES, turns.start + (p.y & 15), 32, 16));
    }
    return points_product(points, factors);
}

// Those between a transform of 4 by 4 and one of 256 by 256.
fn twiddled_both_ways(points: Points, p: vec2i, turns: Table) -> Points {
    let x = quad_of(Series(TABLES, turns.start + p.x, 512, 256), 0);
    let y = quad_of(Series(TABLES, turns.start + (p.y & 255), 512, 256), 0);
    return points_product(points_product(points, Points(x, x, x, x)), points_transposed(Points(y, y, y, y)));
}

// The product with the conjugate of the kernel's spectrum, which has one block. The real and the
// imaginary part change places, so that forward transforms take it back.
fn filtered_spectrum(points: Points, p: vec2i, kernel: Picture, scale: f32) -> Points {
    let k = points_of(Series(kernel.format.slot, strip_row(kernel, p.y & (kernel.high.y - 1)) + p.x, POINT_STEP, STRIP_WIDTH));
    return Points(
        filtered_quad(points.a, k.a, scale),
        filtered_quad(points.b, k.b, scale),
        filtered_quad(points.c, k.c, scale),
        filtered_quad(points.d, k.d, scale),
    );
}

fn filtered_quad(quad: Quad, kernel: Quad, scale: f32) -> Quad {
    return quad_product(Quad(quad.im, quad.re), Quad(kernel.re * scale, kernel.im * scale));
}

// See `Blocks` in graph/spectral.py.
struct Blocks {
    // 256 or 1024.
    side: i32,
    channels: i32,
    corner: vec2i,
    step: vec2i,
    pairs: i32,
}

fn rows_of_block(blocks: Blocks) -> i32 { return blocks.side * blocks.side / (16 * STRIP_WIDTH); }

// The points that a pixel of the first strip starts from: one channel of two blocks that lie side
// by side, as the real and the imaginary part. `lead` is how far a block reads before its corner.
fn cut_into_blocks(picture: Picture, p: vec2i, blocks: Blocks, lead: vec2i) -> Points {
    let rows = rows_of_block(blocks);
    let channel = (p.y / rows) % blocks.channels;
    let pair = p.y / (rows * blocks.channels);
    let corner = blocks.corner + vec2i(2 * (pair % blocks.pairs), pair / blocks.pairs) * blocks.step - lead;
    let grid = PointGrid(
        corner + vec2i(p.x, p.y % rows),
        select(vec2i(0, 16), vec2i(256, 0), blocks.side > 256),
        blocks.side / 4,
        blocks.step.x,
    );
    let extent = 3 * grid.across + vec2i(grid.apart, 3 * grid.down);
    let q = picture;
    let fits_y = q.edge_y != EDGE_BLACK || ((grid.first.y >= q.low.y) & (grid.first.y + extent.y < q.high.y));
    let fits_x = consecutive(grid.first.x, max(q.low.x, q.origin.x), min(q.high.x, q.origin.x + q.held.x) - extent.x);
    var points: Points;
    // The one block of a kernel lies mostly beyond its edges.
    if blocks.channels == 1 || !(fits_x & fits_y) {
        points = points_across_edges(q, grid, channel);
    } else if q.format.planes > 1 && !q.format.straight && (blocks.channels == 3 || q.format.alpha >= 0) {
        // Planes differ only in where they start, so one piece of code serves them all.
        var plane = q;
        plane.origin.x -= vec4i(q.format.red, q.format.green, q.format.blue, q.format.alpha)[channel] * q.pitch;
        plane.format.red = 0;
        points = points_within(plane, grid, 0);
    } else if channel == 0 {
        points = points_within(q, grid, 0);
    } else if channel == 1 {
        points = points_within(q, grid, 1);
    } else if blocks.channels == 3 || channel == 2 {
        points = points_within(q, grid, 2);
    } else {
        points = points_within(q, grid, 3);
    }
    return points;
}

// Sixteen pixels: point n is `across * (n % 4)` from the first, and `down * (n / 4)` rows further.
// The imaginary parts lie `apart` to their right.
struct PointGrid {
    first: vec2i,
    across: vec2i,
    down: i32,
    apart: i32,
}

fn place_of_point(grid: PointGrid, n: i32) -> vec2i {
    return grid.first + (n & 3) * grid.across + vec2i(0, (n >> 2u) * grid.down);
}

// The row of the buffer that holds point n.
fn row_of_point(q: Picture, grid: PointGrid, n: i32) -> i32 {
    let picked = select(n, n >> 2u, grid.across.y == 0);
    return select(stored_row(q, place_of_point(grid, n).y), picked, is_picked(q));
}

// A loop, since a sample that may meet an edge is much code.
fn points_across_edges(q: Picture, grid: PointGrid, channel: i32) -> Points {
    var points: Points;
    for (var n = 0; n < 16; n += 2) {
        let first = pair_across_edges(q, grid, n, channel);
        let second = pair_across_edges(q, grid, n + 1, channel);
        let last = Quad(vec4f(points.d.re.zw, first.x, second.x), vec4f(points.d.im.zw, first.y, second.y));
        points = Points(straddling(points.a, points.b), straddling(points.b, points.c), straddling(points.c, points.d), last);
    }
    return points;
}

fn straddling(p: Quad, q: Quad) -> Quad { return Quad(vec4f(p.re.zw, q.re.xy), vec4f(p.im.zw, q.im.xy)); }

fn pair_across_edges(q: Picture, grid: PointGrid, n: i32, channel: i32) -> vec2f {
    let p = place_of_point(grid, n);
    let row = row_of_point(q, grid, n);
    return vec2f(sample_in_row(q, p, row)[channel], sample_in_row(q, p + vec2i(grid.apart, 0), row)[channel]);
}

// For lanes that meet no edge along x, and no black one along y.
fn points_within(q: Picture, grid: PointGrid, channel: i32) -> Points {
    return Points(
        quad_within(q, grid, 0, channel),
        quad_within(q, grid, 4, channel),
        quad_within(q, grid, 8, channel),
        quad_within(q, grid, 12, channel),
    );
}

fn quad_within(q: Picture, grid: PointGrid, first: i32, channel: i32) -> Quad {
    let a = pair_within(q, grid, first, channel);
    let b = pair_within(q, grid, first + 1, channel);
    let c = pair_within(q, grid, first + 2, channel);
    let d = pair_within(q, grid, first + 3, channel);
    return Quad(vec4f(a.x, b.x, c.x, d.x), vec4f(a.y, b.y, c.y, d.y));
}

fn pair_within(q: Picture, grid: PointGrid, n: i32, channel: i32) -> vec2f {
    let stored = vec4i(q.format.red, q.format.green, q.format.blue, q.format.alpha)[channel];
    let here = row_of_point(q, grid, n) * q.pitch * q.format.planes - q.origin.x + place_of_point(grid, n).x;
    // A processor cannot follow so many rows by itself.
    let soon = here + 32 + select(0, stored * q.pitch, q.format.planes > 1);
    let index = prefetched(prefetched(here, q.format.slot, soon), q.format.slot, soon + grid.apart);
    var pair = vec2f(channel_at(q, index, stored), channel_at(q, index + grid.apart, stored));
    if q.format.straight && channel < 3 {
        pair *= vec2f(channel_at(q, index, q.format.alpha), channel_at(q, index + grid.apart, q.format.alpha));
    }
    return pair;
}

fn without_outliers(p: Points) -> Points {
    return Points(quad_without_outliers(p.a), quad_without_outliers(p.b), quad_without_outliers(p.c), quad_without_outliers(p.d));
}

fn quad_without_outliers(quad: Quad) -> Quad {
    return Quad(select(quad.re, vec4f(0.0), is_outlier(quad.re)), select(quad.im, vec4f(0.0), is_outlier(quad.im)));
}

fn floor_quotient(i: i32, divisor: i32) -> i32 { return select(i, i - divisor + 1, i < 0) / divisor; }

// A pixel, from the last strip. `size` is that of all the blocks together.
fn joined_from_blocks(strip: Picture, p: vec2i, blocks: Blocks, size: vec2i) -> vec4f {
    let local = p - blocks.corner;
    let y = clamp(local.y, 0, size.y - 1);
    // Lanes that lie in one run of 256 pixels of one block are side by side in the strip too.
    let first = clamp(first_lane(local.x), 0, size.x - 1);
    let block = first / blocks.step.x;
    let run = (first - block * blocks.step.x) / STRIP_WIDTH;
    let start = block * blocks.step.x + run * STRIP_WIDTH;
    var pixel: vec4f;
    if consecutive(local.x, start, min(start + STRIP_WIDTH, (block + 1) * blocks.step.x)) {
        pixel = pixel_of_block(strip, blocks, block, run, local.x - start, y);
    } else {
        let x = clamp(local.x, 0, size.x - 1);
        let within = x % blocks.step.x;
        pixel = pixel_of_block(strip, blocks, x / blocks.step.x, within / STRIP_WIDTH, within % STRIP_WIDTH, y);
    }
    return pixel;
}

fn pixel_of_block(strip: Picture, blocks: Blocks, block: i32, run: i32, column: i32, y: i32) -> vec4f {
    let rows = rows_of_block(blocks);
    let within = y % blocks.step.y;
    let row = ((y / blocks.step.y) * blocks.pairs + block / 2) * blocks.channels * rows + within % rows;
    // A row of a block lies in one point, or in three. The two parts have changed places.
    let planes = select(2, 6, blocks.side > 256);
    let first_plane = select(within / rows * planes, 0, is_picked(strip));
    let index = (first_plane + 2 * run + 1 - block % 2) * STRIP_WIDTH + column;
    let channels = min(vec4i(0, 1, 2, 3), vec4i(blocks.channels - 1));
    let wanted = row + channels * rows;
    let held = vec4i(strip_row(strip, wanted.x), strip_row(strip, wanted.y), strip_row(strip, wanted.z), strip_row(strip, wanted.w));
    let picked = clamp((row - strip.origin.y) / rows + channels, vec4i(0), vec4i(strip.held.y - 1)) * planes * STRIP_WIDTH;
    let starts = select(held, picked, is_picked(strip));
    // A run is too short for a processor to follow, so each asks for the one in the next row.
    let slot = strip.format.slot;
    let below = index + row_step(strip) + starts;
    let passed = prefetched(prefetched(index, slot, below.x), slot, below.y);
    return numbers_at(slot, prefetched(prefetched(passed, slot, below.z), slot, below.w), starts);
}
