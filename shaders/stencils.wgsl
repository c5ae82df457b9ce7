// A warp's general way: the filter is stretched along a pixel's ellipse, and each tap weighed alone.

// See `taps_in_step`.
const MOST_OUT_OF_STEP = 4;

// The level at the position in the input that pixel p reads. Whole coordinates lie between pixels.
fn filtered(level: Picture, p: vec2i, grid: Grid, in_input: vec2f, slopes: Slopes, kind: i32) -> vec4f {
    let position = (in_input - grid.origin) * grid.density;
    let nearest = grid.anchor + vec2i(floor(position));
    let ellipse = ellipse_of(Slopes(slopes.across * grid.density, slopes.down * grid.density));
    // Much of a turned picture's window is far from any of its pixels.
    let margin = 2 + i32(1.5 * filter_radius(kind) * min(ellipse.longest, LONGEST_ELLIPSE));
    let is_beyond = (nearest + margin < level.low) | (nearest - margin >= level.high);
    var pixel = vec4f(0.0);
    if kind == FILTER_NEAREST {
        pixel = sample(level, nearest);
    } else if !any(is_beyond & (vec2(level.edge_x, level.edge_y) == vec2(EDGE_BLACK))) {
        pixel = weigh_stencil(level, p, stencil_of(kind, nearest, fract(position) - 0.5, ellipse));
    }
    return pixel;
}

// The filter, laid over the input for one pixel. A tap is known by its offset from `nearest`.
struct Stencil {
    kind: i32,
    nearest: vec2i,
    center: vec2f,
    // The symmetric matrix from an offset to the filter's own coordinates, as xx, xy and yy.
    squeeze: vec3f,
    first_row: i32,
    last_row: i32,
}

// With no step, so that backends that round differently still agree.
fn less_rounding(length: f32) -> f32 { return clamp(2.0 * length - (1.0 + 2.0 * SLOPE_ROUNDING), 1.0, length); }

fn stencil_of(kind: i32, nearest: vec2i, center: vec2f, ellipse: Ellipse) -> Stencil {
    // Only the last level of a pyramid meets larger ones, and these span all of it.
    let longest = min(less_rounding(ellipse.longest), LONGEST_ELLIPSE);
    let shortest = min(less_rounding(ellipse.shortest), LEVEL_STEP * HANDOVER);
    let uneven = 0.5 * (longest - shortest) * ellipse.slant;
    let mean = 0.5 * (longest + shortest);
    let stretch = vec3f(mean + uneven.x, uneven.y, mean - uneven.x);
    let squeeze = vec3f(stretch.z, -stretch.y, stretch.x) / (longest * shortest);
    let height = filter_radius(kind) * (abs(stretch.y) + stretch.z);
    return Stencil(kind, nearest, center, squeeze, i32(ceil(center.y - height)), i32(floor(center.y + height)));
}

// The taps of one row: those that lie within the radius along each of the filter's two axes.
struct StencilRow {
    // The filter's coordinates below its centre.
    middle: vec2f,
    first: i32,
    last: i32,
}

fn row_of(stencil: Stencil, y: i32) -> StencilRow {
    let ends = vec2f(-1.0, 1.0) * filter_radius(stencil.kind);
    let middle = (f32(y) - stencil.center.y) * stencil.squeeze.yz;
    let within = (ends - middle.x) / stencil.squeeze.x;
    let crossed = select(within, (ends - middle.y) / stencil.squeeze.y, abs(stencil.squeeze.y) > 1e-6);
    let left = stencil.center.x + max(within.x, min(crossed.x, crossed.y));
    let right = stencil.center.x + min(within.y, max(crossed.x, crossed.y));
    return StencilRow(middle, i32(ceil(left)), i32(floor(right)));
}

// What the taps come to. `low` and `high` bound those under the filter's main lobe.
struct Tally {
    total: vec4f,
    weight: f32,
    low: vec4f,
    high: vec4f,
}

fn no_taps() -> Tally { return Tally(vec4f(0.0), 0.0, vec4f(3e38), vec4f(-3e38)); }

fn with_tap(tally: Tally, stencil: Stencil, row: StencilRow, x: i32, pixel: vec4f, counts: bool) -> Tally {
    let offset = row.middle + (f32(x) - stencil.center.x) * stencil.squeeze.xy;
    let along = vec2f(filter_weight(stencil.kind, offset.x), filter_weight(stencil.kind, offset.y));
    let weight = along.x * along.y;
    let has_weight = counts & (weight != 0.0);
    let is_under_lobe = vec4(counts & (min(along.x, along.y) > MAIN_LOBE));
    return Tally(
        select(tally.total, tally.total + weight * pixel, has_weight),
        select(tally.weight, tally.weight + weight, has_weight),
        select(tally.low, pixel, (pixel < tally.low) & is_under_lobe),
        select(tally.high, pixel, (pixel > tally.high) & is_under_lobe),
    );
}

fn gathered_taps(picture: Picture, stencil: Stencil) -> Tally {
    var tally = no_taps();
    for (var y = stencil.first_row; y <= stencil.last_row; y++) {
        let row = row_of(stencil, y);
        for (var x = row.first; x <= row.last; x++) {
            tally = with_tap(tally, stencil, row, x, sample(picture, stencil.nearest + vec2i(x, y)), true);
        }
    }
    return tally;
}

// The same taps in the same order, for SIMD lanes whose stencils lie nearly side by side. They all
// go over every tap that any of them has, and so load whole vectors. `base` goes one pixel to the
// right from each lane to the next.
fn taps_in_step(picture: Picture, stencil: Stencil, base: vec2i) -> Tally {
    let own = stencil.nearest - base;
    var tally = no_taps();
    for (var y = least_lane(own.y + stencil.first_row); !all_lanes(y - own.y > stencil.last_row); y++) {
        let row = row_of(stencil, y - own.y);
        let has_row = (y - own.y >= stencil.first_row) & (y - own.y <= stencil.last_row) & (row.first <= row.last);
        let first = own.x + select(0, row.first, has_row);
        let last = select(-MOST_OUT_OF_STEP - 1, own.x + row.last, has_row);
        for (var x = least_lane(first); !all_lanes(x > last); x++) {
            let counts = has_row & (x >= first) & (x <= last);
            tally = with_tap(tally, stencil, row, x - own.x, sample(picture, base + vec2i(x, y)), counts);
        }
    }
    return tally;
}

fn least_lane(value: i32) -> i32 {
    var least = first_lane(value);
    while !all_lanes(least <= value) {
        least--;
    }
    return least;
}

fn weigh_stencil(picture: Picture, p: vec2i, stencil: Stencil) -> vec4f {
    let shift = stencil.nearest - p;
    let base = p + vec2i(first_lane(shift.x), first_lane(shift.y));
    let is_near = all(abs(stencil.nearest - base) <= vec2i(MOST_OUT_OF_STEP));
    var tally: Tally;
    if all_lanes(is_near & (min(stencil.squeeze.x, stencil.squeeze.z) > 0.5)) {
        tally = taps_in_step(picture, stencil, base);
    } else {
        tally = gathered_taps(picture, stencil);
    }
    var mixed = select(tally.total / tally.weight, tally.total, tally.weight == 1.0);
    if stencil.kind == FILTER_AUTO {
        mixed = select(select(mixed, tally.low, mixed < tally.low), tally.high, mixed > tally.high);
    }
    // A slanted box can fall between pixels.
    if stencil.kind == FILTER_BOX && tally.weight == 0.0 {
        mixed = sample(picture, stencil.nearest);
    }
    return mixed;
}
