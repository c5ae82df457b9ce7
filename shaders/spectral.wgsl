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

// A strip is a picture whose pixels are `Points`. Each quad is four real planes, then four
// imaginary ones. With fewer than 32 planes, there are three quads of three.
fn quad_length(strip: Picture) -> i32 { return select(3, 4, strip.format.planes == 32); }

fn write_points(points: Points, p: vec2i, strip: Picture) {
    let local = p - strip.origin;
    let y = select(local.y, local.y + strip.period.y, local.y < 0);
    let index = y * STRIP_WIDTH * strip.format.planes + local.x;
    let step = 2 * quad_length(strip) * STRIP_WIDTH;
    write_quad(points.a, index, strip);
    write_quad(points.b, index + step, strip);
    write_quad(points.c, index + 2 * step, strip);
    if quad_length(strip) == 4 {
        write_quad(points.d, index + 3 * step, strip);
    }
}

fn write_quad(quad: Quad, index: i32, strip: Picture) {
    write_numbers(quad.re, index, strip);
    write_numbers(quad.im, index + quad_length(strip) * STRIP_WIDTH, strip);
}

fn write_numbers(numbers: vec4f, index: i32, strip: Picture) {
    store(index, numbers.x);
    store(index + STRIP_WIDTH, numbers.y);
    store(index + 2 * STRIP_WIDTH, numbers.z);
    if quad_length(strip) == 4 {
        store(index + 3 * STRIP_WIDTH, numbers.w);
    }
}

// Where a row starts. A buffer always holds whole rows of a strip.
fn strip_row(q: Picture, y: i32) -> i32 {
    let row = stored_at(y, EDGE_CLAMP, q.low.y, q.high.y, q.origin.y, q.period.y, q.held.y);
    return row * STRIP_WIDTH * q.format.planes;
}

// Where a point's real part lies in a pixel's planes.
fn point_offset(point: i32) -> i32 { return (8 * (point >> 2u) + (point & 3)) * STRIP_WIDTH; }

// Four numbers from a buffer, which lie `offsets` after `index`.
fn numbers_at(slot: i32, index: i32, offsets: vec4i) -> vec4f {
    return bitcast<vec4f>(vec4(
        load(slot, index + offsets.x, 0),
        load(slot, index + offsets.y, 0),
        load(slot, index + offsets.z, 0),
        load(slot, index + offsets.w, 0),
    ));
}

fn quad_at(slot: i32, index: i32, offsets: vec4i) -> Quad {
    return Quad(numbers_at(slot, index, offsets), numbers_at(slot, index, offsets + 4 * STRIP_WIDTH));
}

// Point n lies `across * (n % 4) + down * (n / 4)` after `index`.
fn points_at(slot: i32, index: i32, across: i32, down: i32) -> Points {
    let offsets = vec4i(0, 1, 2, 3) * across;
    return Points(
        quad_at(slot, index, offsets),
        quad_at(slot, index, offsets + down),
        quad_at(slot, index, offsets + 2 * down),
        quad_at(slot, index, offsets + 3 * down),
    );
}

// One pixel of a strip, or of a table that is laid out as a row of one.
fn points_of_pixel(slot: i32, index: i32) -> Points {
    return points_at(slot, index, STRIP_WIDTH, 8 * STRIP_WIDTH);
}

// An exchange swaps the point's number with one hexadecimal digit of the pixel's position: it takes
// the same point from each of the sixteen pixels that differ in that digit.
fn exchanged_along_x(strip: Picture, p: vec2i, shift: i32) -> Points {
    let row = strip_row(strip, p.y);
    let run = first_lane(p.x) >> 4u;
    var points: Points;
    if shift == 0 {
        points = points_at(strip.format.slot, row + point_offset(p.x & 15) + (p.x & 0xf0), 1, 4);
    } else if consecutive(p.x, 16 * run, 16 * run + 16) {
        points = points_at(strip.format.slot, row + point_offset(run) - 16 * run + p.x, 16, 64);
    } else {
        points = points_at(strip.format.slot, row + point_offset((p.x >> 4u) & 15) + (p.x & 15), 16, 64);
    }
    return points;
}

fn exchanged_along_y(strip: Picture, p: vec2i, shift: i32) -> Points {
    let digit = (p.y >> u32(shift)) & 15;
    let step = 1 << u32(shift);
    let y = p.y - digit * step;
    let index = point_offset(digit) + p.x;
    return Points(
        quad_of_rows(strip, index, y, step),
        quad_of_rows(strip, index, y + 4 * step, step),
        quad_of_rows(strip, index, y + 8 * step, step),
        quad_of_rows(strip, index, y + 12 * step, step),
    );
}

fn quad_of_rows(q: Picture, index: i32, y: i32, step: i32) -> Quad {
    let rows = vec4i(strip_row(q, y), strip_row(q, y + step), strip_row(q, y + 2 * step), strip_row(q, y + 3 * step));
    return quad_at(q.format.slot, index, rows);
}

// The twiddle factors between the two halves of a transform of length 256.
fn twiddled(points: Points, p: vec2i, axis: i32, turns: Table) -> Points {
    let column = select(p.y & 15, p.x, axis == 0);
    return points_product(points, points_of_pixel(TABLES, turns.start + column));
}

// Those between a transform of 4 by 4 and one of 256 by 256.
fn twiddled_both_ways(points: Points, p: vec2i, turns: Table) -> Points {
    let offsets = vec4i(0, 1, 2, 3) * STRIP_WIDTH;
    let x = quad_at(TABLES, turns.start + p.x, offsets);
    let y = quad_at(TABLES, turns.start + (p.y & 255), offsets);
    return points_product(points_product(points, Points(x, x, x, x)), points_transposed(Points(y, y, y, y)));
}

// The product with the conjugate of the kernel's spectrum, which has one block. The real and the
// imaginary part change places, so that forward transforms take it back.
fn filtered_spectrum(points: Points, p: vec2i, kernel: Picture, scale: f32) -> Points {
    let k = points_of_pixel(kernel.format.slot, strip_row(kernel, p.y & (kernel.high.y - 1)) + p.x);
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
    // Each branch loads its own channel only.
    var points: Points;
    if blocks.channels == 1 || channel == 0 {
        points = points_of_grid(picture, grid, 0);
    } else if channel == 1 {
        points = points_of_grid(picture, grid, 1);
    } else if blocks.channels == 3 || channel == 2 {
        points = points_of_grid(picture, grid, 2);
    } else {
        points = points_of_grid(picture, grid, 3);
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

fn points_of_grid(q: Picture, grid: PointGrid, channel: i32) -> Points {
    let extent = 3 * grid.across + vec2i(grid.apart, 3 * grid.down);
    let fits_y = q.edge_y != EDGE_BLACK || ((grid.first.y >= q.low.y) & (grid.first.y + extent.y < q.high.y));
    let fits_x = consecutive(grid.first.x, max(q.low.x, q.origin.x), min(q.high.x, q.origin.x + q.held.x) - extent.x);
    var points: Points;
    if fits_x & fits_y {
        points = Points(
            quad_within(q, grid, 0, channel),
            quad_within(q, grid, 1, channel),
            quad_within(q, grid, 2, channel),
            quad_within(q, grid, 3, channel),
        );
    } else {
        // A loop, since a sample that may meet an edge is much code.
        for (var n = 0; n < 8; n++) {
            let p = grid.first + vec2i((n & 1) * grid.apart, (n >> 1u) * grid.down);
            let next = vec4f(
                sample(q, p)[channel],
                sample(q, p + grid.across)[channel],
                sample(q, p + 2 * grid.across)[channel],
                sample(q, p + 3 * grid.across)[channel],
            );
            let o = points;
            points = Points(Quad(o.a.im, o.b.re), Quad(o.b.im, o.c.re), Quad(o.c.im, o.d.re), Quad(o.d.im, next));
        }
    }
    return points;
}

// For lanes that meet no edge along x, and no black one along y.
fn quad_within(q: Picture, grid: PointGrid, n: i32, channel: i32) -> Quad {
    let p = grid.first + vec2i(0, n * grid.down);
    let a = pair_within(q, p, grid.apart, channel);
    let b = pair_within(q, p + grid.across, grid.apart, channel);
    let c = pair_within(q, p + 2 * grid.across, grid.apart, channel);
    let d = pair_within(q, p + 3 * grid.across, grid.apart, channel);
    return Quad(vec4f(a.x, b.x, c.x, d.x), vec4f(a.y, b.y, c.y, d.y));
}

fn pair_within(q: Picture, p: vec2i, apart: i32, channel: i32) -> vec2f {
    let y = stored_at(p.y, q.edge_y, q.low.y, q.high.y, q.origin.y, q.period.y, q.held.y);
    let index = y * q.pitch * q.format.planes - q.origin.x + p.x;
    let stored = vec4i(q.format.red, q.format.green, q.format.blue, q.format.alpha)[channel];
    var pair = vec2f(channel_at(q, index, stored), channel_at(q, index + apart, stored));
    if q.format.straight && channel < 3 {
        pair *= vec2f(channel_at(q, index, q.format.alpha), channel_at(q, index + apart, q.format.alpha));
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
    let point = select(within / rows, 4 * (within / rows) + run, blocks.side > 256);
    // The two parts have changed places.
    let plane = (2 * (point / 4) + 1 - block % 2) * quad_length(strip) + point % 4;
    let index = plane * STRIP_WIDTH + column;
    let starts = vec4i(
        strip_row(strip, row),
        strip_row(strip, row + rows),
        strip_row(strip, row + 2 * rows),
        strip_row(strip, row + (blocks.channels - 1) * rows),
    );
    return numbers_at(strip.format.slot, index, starts);
}
