// Lattice noise. Cells are found in fixed point and hashed as integers, so a seed means the same
// on every device and far from the origin.
//
// Each lattice point has a random phase, which sets its gradient, value or position. Time turns
// each phase at its own speed. The phases stay uniformly distributed, so contrast never changes.

const SIMPLEX = 1;
const VALUE = 2;
const WORLEY = 3;
const RIDGED = 1;
const TURBULENCE = 2;

struct Noise {
    kind: i32,
    fractal: i32,
    wrap_x: bool,
    wrap_y: bool,
    evolves: bool,
    drift: vec2f,
    octaves: Table,
}

struct Lattice {
    noise: Noise,
    seed: u32,
    period: vec2f,
}

fn wrapped_cell(cell: i32, period: f32, wraps: bool) -> u32 {
    // Exact for these sizes, and far cheaper than an integer remainder.
    let near = cell - i32(period) * i32(round(f32(cell) / period));
    return u32(select(cell, near + select(0, i32(period), near < 0), wraps));
}

// The mixing constants are those of Chris Wellons's lowbias32.
fn scrambled(word: u32) -> u32 {
    var h = (word ^ (word >> 16)) * 0x7feb352d;
    h = (h ^ (h >> 15)) * 0x846ca68b;
    return h ^ (h >> 16);
}

fn point_hash(lattice: Lattice, cell: vec2i) -> u32 {
    let x = wrapped_cell(cell.x, lattice.period.x, lattice.noise.wrap_x);
    let y = wrapped_cell(cell.y, lattice.period.y, lattice.noise.wrap_y);
    return scrambled(x * 0x9e3779b1 + scrambled(y ^ lattice.seed));
}

// In turns.
fn phase_of(hash: u32, noise: Noise) -> f32 {
    let start = f32(i32(hash >> 16)) * (1.0 / 65536.0);
    let speed = (vec2f(vec2i(vec2u(hash, hash >> 8) & vec2u(255))) - 127.5) * (1.0 / 255.0);
    return select(start, start + dot(speed, noise.drift), noise.evolves);
}

// Within 2% of the cosine of that many turns.
fn wave(turns: f32) -> f32 {
    let t = abs(turns - round(turns));
    return t * t * (32.0 * t - 24.0) + 1.0;
}

// A value is its first component.
fn gradient_at(lattice: Lattice, cell: vec2i) -> vec2f {
    let phase = phase_of(point_hash(lattice, cell), lattice.noise);
    return vec2f(wave(phase), wave(phase - 0.25));
}

fn slope(gradient: vec2f, offset: vec2f) -> f32 { return gradient.x * offset.x + gradient.y * offset.y; }

// The gradients at the top and the bottom of a cell's left side.
fn side_at(lattice: Lattice, cell: vec2i) -> vec4f {
    return vec4f(gradient_at(lattice, cell), gradient_at(lattice, cell + vec2i(0, 1)));
}

fn square_corner(kind: i32, gradient: vec2f, offset: vec2f) -> f32 {
    return select(sqrt(2.0) * slope(gradient, offset), gradient.x, kind == VALUE);
}

fn square_cell(kind: i32, left: vec4f, right: vec4f, f: vec2f) -> f32 {
    let ease = f * f * f * (f * (f * 6.0 - 15.0) + 10.0);
    let back = f - 1.0;
    let top = vec2f(square_corner(kind, left.xy, f), square_corner(kind, right.xy, vec2f(back.x, f.y)));
    let bottom = vec2f(square_corner(kind, left.zw, vec2f(f.x, back.y)), square_corner(kind, right.zw, back));
    let sides = top + (bottom - top) * ease.y;
    return sides.x + (sides.y - sides.x) * ease.x;
}

// Perlin's gradient noise, or value noise. Lanes that lie in one cell or two share their corners.
fn square_noise(lattice: Lattice, cell: vec2i, f: vec2f) -> f32 {
    let kind = lattice.noise.kind;
    let next = vec2i(1, 0);
    let first = vec2i(first_lane(cell.x), first_lane(cell.y));
    var n: f32;
    if all_lanes((cell.y == first.y) & (u32(cell.x - first.x) < 2)) {
        let left = side_at(lattice, first);
        let right = side_at(lattice, first + next);
        let stays = cell.x == first.x;
        if all_lanes(stays) {
            n = square_cell(kind, left, right, f);
        } else {
            let beyond = side_at(lattice, first + 2 * next);
            n = square_cell(kind, select(right, left, stays), select(beyond, right, stays), f);
        }
    } else {
        n = square_cell(kind, side_at(lattice, cell), side_at(lattice, cell + next), f);
    }
    return n;
}

fn triangle_corner(lattice: Lattice, base: vec2i, skewed: vec2f, corner: vec2i) -> f32 {
    let along = skewed - vec2f(corner);
    let offset = vec2f(along.x + 0.5 * along.y, sqrt(0.75) * along.y);
    let falloff = max(0.75 - dot(offset, offset), 0.0);
    let point = base + vec2i(2 * corner.x + corner.y, corner.y);
    return pow(falloff, 4.0) * slope(gradient_at(lattice, point), offset);
}

// Odd rows are shifted by half a cell, rather than the usual skew along the diagonal, so that the
// triangles can wrap on both axes. Points are numbered in half cells along x.
fn simplex_noise(square: Lattice, cell: vec2i, f: vec2f) -> f32 {
    let lattice = Lattice(square.noise, square.seed, square.period * vec2f(2.0, 1.0));
    let odd = cell.y & 1;
    let along = f.x - 0.5 * (f32(odd) + f.y);
    let base = vec2i(2 * (cell.x + i32(floor(along))) + odd, cell.y);
    let skewed = vec2f(fract(along), f.y);
    let third = vec2i(i32(skewed.x + skewed.y > 1.0));
    return 16.0 * (triangle_corner(lattice, base, skewed, vec2i(1, 0))
        + triangle_corner(lattice, base, skewed, vec2i(0, 1))
        + triangle_corner(lattice, base, skewed, third));
}

// The distance to the nearest point. None beyond the nine cells can be nearer than 1.
fn worley_noise(lattice: Lattice, cell: vec2i, f: vec2f) -> f32 {
    var nearest = 1.0;
    for (var y = -1; y <= 1; y++) {
        for (var x = -1; x <= 1; x++) {
            let hash = point_hash(lattice, cell + vec2i(x, y));
            let phases = vec2f(phase_of(hash, lattice.noise), phase_of(scrambled(hash + 1), lattice.noise));
            let offset = vec2f(f32(x), f32(y)) + 0.5 + 0.42 * vec2f(wave(phases.x), wave(phases.y)) - f;
            nearest = min(nearest, dot(offset, offset));
        }
    }
    return 2.0 * sqrt(nearest) - 1.0;
}

// The cell and the fraction of `pixel * step + start + shift * step`. The table has step and
// start as floats, which place the cell, then their fractions as 0.32 fixed point.
fn lattice_position(octaves: Table, at: i32, pixel: i32, shift: f32) -> vec2f {
    let step = table_float(octaves, at);
    let fixed = u32(pixel) * table_word(octaves, at + 2) + table_word(octaves, at + 3);
    let fraction = f32(i32(fixed >> 8)) * (1.0 / 16777216.0);
    let cell = round(f32(pixel) * step + table_float(octaves, at + 1) - fraction);
    let shifted = fraction + shift * step;
    return vec2f(cell + floor(shifted), fract(shifted));
}

// From 0 to 1. An octave is five words for each axis (the fifth is the period), seed, amplitude.
fn fractal_noise(noise: Noise, p: vec2i, shift: vec2f) -> f32 {
    var total = 0.0;
    for (var at = 0; at < noise.octaves.count; at += 12) {
        let x = lattice_position(noise.octaves, at, p.x, shift.x);
        let y = lattice_position(noise.octaves, at + 5, p.y, shift.y);
        let period = vec2f(table_float(noise.octaves, at + 4), table_float(noise.octaves, at + 9));
        let lattice = Lattice(noise, table_word(noise.octaves, at + 10), period);
        let cell = vec2i(vec2f(x[0], y[0]));
        let f = vec2f(x[1], y[1]);
        var n: f32;
        switch noise.kind {
            case SIMPLEX { n = simplex_noise(lattice, cell, f); }
            case WORLEY { n = worley_noise(lattice, cell, f); }
            default { n = square_noise(lattice, cell, f); }
        }
        switch noise.fractal {
            case RIDGED { n = pow(1.0 - abs(n), 2.0); }
            case TURBULENCE { n = abs(n); }
            default { n = 0.5 + 0.5 * n; }
        }
        total += n * table_float(noise.octaves, at + 11);
    }
    return saturate(total);
}

fn no_shift() -> vec2f { return vec2f(0.0); }
fn warp_shift(x: f32, y: f32, pixels: f32) -> vec2f { return (2.0 * vec2f(x, y) - 1.0) * pixels; }
