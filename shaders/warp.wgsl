// Reads a picture at any position, through a filter that widens where the picture shrinks.
//
// A pixel's ellipse is what it covers of the input, with no axis shorter than one of the input's
// pixels. The filter is stretched along those axes, and so equals that of `resize` wherever nothing
// shrinks or the axes are upright. Large ellipses are read from a pyramid; see pyramid.py.

const FILTER_NEAREST = 0;
const FILTER_AUTO = 1;
const FILTER_BOX = 2;
const FILTER_TRIANGLE = 3;
const FILTER_CATMULL_ROM = 4;
const FILTER_MITCHELL = 5;
const FILTER_LANCZOS3 = 6;
const FILTER_BLACKMAN_HARRIS = 7;
const FILTER_GAUSSIAN = 8;

const LEVEL_STEP = 4.0;
const HANDOVER = 1.25;
const LONGEST_ELLIPSE = 20.0;
// An ellipse that is longer than a pixel by no more than this is a pixel, and the rest is rounding.
const SLOPE_ROUNDING = 1e-3;
// A tap whose weight along each axis is above this is under the filter's main lobe.
const MAIN_LOBE = 0.06;
// Positions and their derivatives are kept within this, which no picture reaches.
const FAR_AWAY = 1e8;
// See `taps_in_step`.
const MOST_OUT_OF_STEP = 4;

fn filter_radius(kind: i32) -> f32 {
    var radius = 3.0;
    if kind == FILTER_BOX {
        radius = 0.5;
    } else if kind == FILTER_TRIANGLE {
        radius = 1.0;
    } else if kind == FILTER_CATMULL_ROM || kind == FILTER_MITCHELL {
        radius = 2.0;
    } else if kind == FILTER_BLACKMAN_HARRIS || kind == FILTER_GAUSSIAN {
        radius = 1.5;
    }
    return radius;
}

// Mitchell and Netravali's family: up to 1 from the centre, and then by what is left to 2.
fn cubic_near(x: f32, b: f32, c: f32) -> f32 {
    return ((2.0 - 1.5 * b - c) * x + (2.0 * b + c - 3.0)) * x * x + (1.0 - b / 3.0);
}

fn cubic_far(rest: f32, b: f32, c: f32) -> f32 { return ((b / 6.0 + c) * rest - c) * rest * rest; }

fn cubic_weight(x: f32, b: f32, c: f32) -> f32 {
    return select(cubic_far(2.0 - x, b, c), cubic_near(x, b, c), x < 1.0);
}

// Of four pixels in a row, for a position that is t past the second.
fn cubic_weights(t: f32, b: f32, c: f32) -> vec4f {
    return vec4f(cubic_far(1.0 - t, b, c), cubic_near(t, b, c), cubic_near(1.0 - t, b, c), cubic_far(t, b, c));
}

// Exactly 0 at the other pixels' centres, so that a move by whole pixels changes nothing.
fn lanczos_weight(x: f32) -> f32 {
    let whole = round(x);
    let fast = alternate(polynomial_sin(PI * (x - whole)), whole);
    let slow = polynomial_sin((PI / 3.0) * min(x, 3.0 - x));
    return select(fast * slow / (x * x * (PI * PI / 3.0)), 1.0, x < 1e-4);
}

fn filter_weight(kind: i32, offset: f32) -> f32 {
    let x = min(abs(offset), filter_radius(kind));
    var weight: f32;
    if kind == FILTER_BOX {
        weight = 1.0;
    } else if kind == FILTER_TRIANGLE {
        weight = 1.0 - x;
    } else if kind == FILTER_CATMULL_ROM {
        weight = cubic_weight(x, 0.0, 0.5);
    } else if kind == FILTER_MITCHELL {
        weight = cubic_weight(x, 1.0 / 3.0, 1.0 / 3.0);
    } else if kind == FILTER_BLACKMAN_HARRIS {
        let c = cos(x * (PI / 1.5));
        weight = 0.35875 + 0.48829 * c + 0.14128 * (2.0 * c * c - 1.0) + 0.01168 * c * (4.0 * c * c - 3.0);
    } else if kind == FILTER_GAUSSIAN {
        weight = select(0.0, exp(x * x * (-2.0 / 2.25)), x < 1.5);
    } else {
        weight = lanczos_weight(x);
    }
    return weight;
}

// How far the position in the input goes for a step of one pixel across the result, and one down.
struct Slopes {
    across: vec2f,
    down: vec2f,
}

struct Ellipse {
    longest: f32,
    shortest: f32,
    // The cosine and sine of twice the longest axis's angle.
    slant: vec2f,
}

fn ellipse_of(slopes: Slopes) -> Ellipse {
    let a = slopes.across;
    let b = slopes.down;
    let squares = a * a + b * b;
    let slant = vec2f(0.5 * (squares.x - squares.y), a.x * a.y + b.x * b.y);
    let gap = length(slant);
    let longest = sqrt(max(0.5 * (squares.x + squares.y) + gap, 1.0));
    let shortest = clamp(abs(a.x * b.y - a.y * b.x) / longest, 1.0, longest);
    return Ellipse(longest, shortest, select(vec2f(0.0), slant / gap, gap > 1e-12));
}

// What chooses the level. It follows the area, and so the number of taps.
fn ellipse_size(ellipse: Ellipse) -> f32 {
    return max(sqrt(ellipse.longest * ellipse.shortest), ellipse.longest / LEVEL_STEP);
}

// How much of a pixel comes from the level that takes over at `sizes.x`, and hands over at `sizes.y`.
fn level_share(size: f32, sizes: vec2f) -> f32 {
    let taken = saturate((size - sizes) / (sizes * (HANDOVER - 1.0)));
    return taken.x - taken.y;
}

// See `Level` in pyramid.py. The input's position `origin` is the level's `anchor`.
struct Grid {
    anchor: vec2i,
    origin: vec2f,
    // One over the pitch.
    density: vec2f,
    sizes: vec2f,
}

// The weights of six pixels in a row, for a position that is t past the third.
struct SixWeights {
    before: vec3f,
    after: vec3f,
}

fn six_weights(kind: i32, t: f32) -> SixWeights {
    var four = vec4f(0.0, 1.0 - t, t, 0.0);
    if kind == FILTER_CATMULL_ROM {
        four = cubic_weights(t, 0.0, 0.5);
    } else if kind == FILTER_MITCHELL {
        four = cubic_weights(t, 1.0 / 3.0, 1.0 / 3.0);
    } else if kind != FILTER_TRIANGLE {
        return six_lanczos_weights(t);
    }
    return SixWeights(vec3f(0.0, four.xy), vec3f(four.zw, 0.0));
}

// All six share one sine, and the window's repeat after three pixels.
fn six_lanczos_weights(t: f32) -> SixWeights {
    let fast = polynomial_sin(PI * min(t, 1.0 - t)) * (3.0 / (PI * PI));
    let third = polynomial_sin((PI / 3.0) * t);
    let fourth = polynomial_sin((PI / 3.0) * (1.0 - t));
    let left = vec3f(2.0, 1.0, 0.0) + t;
    let right = vec3f(1.0, 2.0, 3.0) - t;
    let before = fast * vec3f(fourth, -(third + fourth), third) / (left * left);
    let after = fast * vec3f(fourth, -(third + fourth), third) / (right * right);
    return SixWeights(vec3f(before.xy, select(before.z, 1.0, left.z < 1e-4)), vec3f(select(after.x, 1.0, right.x < 1e-4), after.yz));
}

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

// The rows of a matrix, from a pixel less `pivot` to a position in the input.
struct Projection {
    pivot: vec2i,
    x: vec3f,
    y: vec3f,
    depth: vec3f,
    // Compiled in. Then every pixel has the same slopes.
    is_affine: bool,
}

// What one level gives to a pixel of a transform.
fn project(level: Picture, p: vec2i, back: Projection, grid: Grid, kind: i32) -> vec4f {
    let here = vec3f(vec2f(p - back.pivot), 1.0);
    let lean = select(back.depth, vec3f(0.0, 0.0, back.depth.z), back.is_affine);
    let depth = dot(lean, here);
    let nearness = select(1.0 / max(depth, 1e-12), 1.0, depth == 1.0);
    let position = within_reach(vec2f(dot(back.x, here), dot(back.y, here)) * nearness);
    let slopes = Slopes(
        within_reach((vec2f(back.x.x, back.y.x) - position * lean.x) * nearness),
        within_reach((vec2f(back.x.y, back.y.y) - position * lean.y) * nearness),
    );
    let ellipse = ellipse_of(slopes);
    let share = level_share(ellipse_size(ellipse), grid.sizes);
    var pixel = vec4f(0.0);
    if (share > 0.0) & (depth > 0.0) {
        var attempt = interpolated(level, grid, position, slopes.across, ellipse.longest, kind);
        if !attempt.is_done {
            attempt.pixel = filtered(level, p, grid, position, slopes, kind);
        }
        pixel = share * attempt.pixel;
    }
    return pixel;
}

fn within_reach(position: vec2f) -> vec2f { return clamp(position, vec2f(-FAR_AWAY), vec2f(FAR_AWAY)); }

// A map's red and green give the position `(rg - center * alpha) * scale + offset`.
struct Mapping {
    center: vec2f,
    scale: vec2f,
    offset: vec2f,
    // Whether that counts from the pixel itself.
    is_relative: bool,
}

// What a map holds at one pixel, before the offset is added.
struct Lead {
    to: vec2f,
    is_valid: bool,
}

fn lead_at(map: Picture, p: vec2i, mapping: Mapping) -> Lead {
    let stored = sample(map, p);
    let coverage = select(0.0, stored.a, mapping.is_relative);
    let is_valid = is_finite(stored.r) & is_finite(stored.g) & is_finite(coverage);
    let levels = clamp(select(vec3f(0.0), vec3f(stored.rg, coverage), is_valid), vec3f(-1e18), vec3f(1e18));
    return Lead(within_reach((levels.xy - mapping.center * levels.z) * mapping.scale), is_valid);
}

// The shorter of the steps to either neighbour, so that a cut in the map blurs neither side of it.
fn map_slope(map: Picture, p: vec2i, axis: i32, here: Lead, mapping: Mapping) -> vec2f {
    let direction = vec2i(1 - axis, axis);
    let own = select(vec2f(0.0), vec2f(direction), mapping.is_relative);
    let next = lead_at(map, p + direction, mapping);
    let last = lead_at(map, p - direction, mapping);
    let forward = next.to - here.to + own;
    let backward = here.to - last.to + own;
    let has_next = next.is_valid & (p[axis] + 1 < map.high[axis]);
    let has_last = last.is_valid & (p[axis] > map.low[axis]);
    let goes_forward = has_next & (!has_last | (dot(forward, forward) <= dot(backward, backward)));
    return select(select(own, backward, has_last), forward, goes_forward);
}

fn map_slopes(map: Picture, p: vec2i, mapping: Mapping) -> Slopes {
    let here = lead_at(map, p, mapping);
    return Slopes(map_slope(map, p, 0, here, mapping), map_slope(map, p, 1, here, mapping));
}

// See `Mapped` in mapping.py. Where the map is not finite the size is 0, which no level serves.
fn map_place(map: Picture, p: vec2i, mapping: Mapping, corner: vec2f, size: vec2f, wraps_x: bool, wraps_y: bool) -> vec4f {
    let here = lead_at(map, p, mapping);
    let position = here.to + (mapping.offset + select(vec2f(0.0), vec2f(p), mapping.is_relative));
    let turns = floor((position - corner) / size);
    let wrapped = clamp(position - turns * size, corner, corner + size);
    let ellipse = ellipse_of(map_slopes(map, p, mapping));
    let extent = vec2f(select(0.0, ellipse_size(ellipse), here.is_valid), ellipse.longest);
    return vec4f(select(position, wrapped, vec2(wraps_x, wraps_y)), extent);
}

// What one level gives to a pixel of a map, if its place lies in the piece.
fn map_level(level: Picture, places: Picture, piece: vec4i, map: Picture, p: vec2i, mapping: Mapping, grid: Grid, kind: i32) -> vec4f {
    let share = level_share(sample(places, p).z, grid.sizes);
    var pixel = vec4f(0.0);
    if share > 0.0 {
        let place = sample(places, p);
        if is_inside(vec2i(floor(place.xy)), piece.xy, piece.zw) {
            var attempt = interpolated(level, grid, place.xy, vec2f(1.0, 0.0), place.w, kind);
            if !attempt.is_done {
                attempt.pixel = filtered(level, p, grid, place.xy, map_slopes(map, p, mapping), kind);
            }
            pixel = share * attempt.pixel;
        }
    }
    return pixel;
}
