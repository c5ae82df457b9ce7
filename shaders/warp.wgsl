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
// Positions and their derivatives are kept within this, which no picture reaches.
const FAR_AWAY = 1e8;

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

// Mitchell and Netravali's family, times 6.
fn cubic_weight(x: f32, b: f32, c: f32) -> f32 {
    let near = ((12.0 - 9.0 * b - 6.0 * c) * x + (12.0 * b + 6.0 * c - 18.0)) * x * x + (6.0 - 2.0 * b);
    let rest = 2.0 - x;
    return select(((b + 6.0 * c) * rest - 6.0 * c) * rest * rest, near, x < 1.0);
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
        weight = cubic_weight(x, 0.0, 0.5) * (1.0 / 6.0);
    } else if kind == FILTER_MITCHELL {
        weight = cubic_weight(x, 1.0 / 3.0, 1.0 / 3.0) * (1.0 / 6.0);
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

// The level at a position in the input. Whole coordinates lie between pixels.
fn filtered(level: Picture, grid: Grid, in_input: vec2f, slopes: Slopes, kind: i32) -> vec4f {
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
        pixel = weigh_ellipse(level, nearest, fract(position) - 0.5, ellipse, kind);
    }
    return pixel;
}

// The ellipse's centre lies `center` from that of the pixel `nearest`.
fn weigh_ellipse(picture: Picture, nearest: vec2i, center: vec2f, ellipse: Ellipse, kind: i32) -> vec4f {
    // Only the last level of a pyramid meets larger ones, and these span all of it.
    let longest = min(ellipse.longest, LONGEST_ELLIPSE);
    let shortest = min(ellipse.shortest, LEVEL_STEP * HANDOVER);
    // The symmetric matrix that stretches the filter, as xx, xy and yy, and its inverse.
    let uneven = 0.5 * (longest - shortest) * ellipse.slant;
    let mean = 0.5 * (longest + shortest);
    let stretch = vec3f(mean + uneven.x, uneven.y, mean - uneven.x);
    let squeeze = vec3f(stretch.z, -stretch.y, stretch.x) / (longest * shortest);
    let radius = filter_radius(kind);
    let height = radius * (abs(stretch.y) + stretch.z);
    let is_slanted = abs(squeeze.y) > 1e-6;

    var total = vec4f(0.0);
    var weights = 0.0;
    var low = vec4f(3e38);
    var high = vec4f(-3e38);
    let last_row = i32(floor(center.y + height));
    for (var y = i32(ceil(center.y - height)); y <= last_row; y++) {
        // Where this row lies within the radius, along each of the filter's two axes.
        let row = (f32(y) - center.y) * squeeze.yz;
        let within = (vec2f(-radius, radius) - row.x) / squeeze.x;
        let crossed = select(within, (vec2f(-radius, radius) - row.y) / squeeze.y, is_slanted);
        let left = max(within.x, min(crossed.x, crossed.y));
        let last = i32(floor(center.x + min(within.y, max(crossed.x, crossed.y))));
        for (var x = i32(ceil(center.x + left)); x <= last; x++) {
            let offset = row + (f32(x) - center.x) * squeeze.xy;
            let along = vec2f(filter_weight(kind, offset.x), filter_weight(kind, offset.y));
            let weight = along.x * along.y;
            let pixel = sample(picture, nearest + vec2i(x, y));
            total += select(weight * pixel, vec4f(0.0), weight == 0.0);
            weights += weight;
            let is_under_lobe = vec4(min(along.x, along.y) > 0.06);
            low = select(low, pixel, (pixel < low) & is_under_lobe);
            high = select(high, pixel, (pixel > high) & is_under_lobe);
        }
    }
    var mixed = select(total / weights, total, weights == 1.0);
    if kind == FILTER_AUTO {
        mixed = select(select(mixed, low, mixed < low), high, mixed > high);
    }
    // A slanted box can fall between pixels.
    if kind == FILTER_BOX && weights == 0.0 {
        mixed = sample(picture, nearest);
    }
    return mixed;
}

// The rows of a matrix, from a pixel less `pivot` to a position in the input.
struct Projection {
    pivot: vec2i,
    x: vec3f,
    y: vec3f,
    depth: vec3f,
}

// What one level gives to a pixel of a transform.
fn project(level: Picture, p: vec2i, back: Projection, grid: Grid, kind: i32) -> vec4f {
    let here = vec3f(vec2f(p - back.pivot), 1.0);
    let depth = dot(back.depth, here);
    let nearness = select(1.0 / max(depth, 1e-12), 1.0, depth == 1.0);
    let position = within_reach(vec2f(dot(back.x, here), dot(back.y, here)) * nearness);
    let slopes = Slopes(
        within_reach((vec2f(back.x.x, back.y.x) - position * back.depth.x) * nearness),
        within_reach((vec2f(back.x.y, back.y.y) - position * back.depth.y) * nearness),
    );
    let share = level_share(ellipse_size(ellipse_of(slopes)), grid.sizes);
    var pixel = vec4f(0.0);
    if (share > 0.0) & (depth > 0.0) {
        pixel = share * filtered(level, grid, position, slopes, kind);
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
    let is_valid = is_finite(stored.r) & is_finite(stored.g) & is_finite(coverage) & is_inside(p, map.low, map.high);
    let levels = clamp(select(vec3f(0.0), vec3f(stored.rg, coverage), is_valid), vec3f(-1e18), vec3f(1e18));
    return Lead(within_reach((levels.xy - mapping.center * levels.z) * mapping.scale), is_valid);
}

// The shorter of the steps to either neighbour, so that a cut in the map blurs neither side of it.
fn map_slope(map: Picture, p: vec2i, direction: vec2i, here: Lead, mapping: Mapping) -> vec2f {
    let own = select(vec2f(0.0), vec2f(direction), mapping.is_relative);
    let next = lead_at(map, p + direction, mapping);
    let last = lead_at(map, p - direction, mapping);
    let forward = next.to - here.to + own;
    let backward = here.to - last.to + own;
    let goes_forward = next.is_valid & (!last.is_valid | (dot(forward, forward) <= dot(backward, backward)));
    return select(select(own, backward, last.is_valid), forward, goes_forward);
}

fn map_slopes(map: Picture, p: vec2i, mapping: Mapping) -> Slopes {
    let here = lead_at(map, p, mapping);
    return Slopes(map_slope(map, p, vec2i(1, 0), here, mapping), map_slope(map, p, vec2i(0, 1), here, mapping));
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
    let place = sample(places, p);
    let share = level_share(place.z, grid.sizes);
    var pixel = vec4f(0.0);
    if (share > 0.0) & is_inside(vec2i(floor(place.xy)), piece.xy, piece.zw) {
        pixel = share * filtered(level, grid, place.xy, map_slopes(map, p, mapping), kind);
    }
    return pixel;
}
