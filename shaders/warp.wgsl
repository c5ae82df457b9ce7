// Reads a picture at any position, through a filter that widens where the picture shrinks.
//
// A pixel's ellipse is what it covers of the input, with no axis shorter than one of the input's
// pixels. The filter is stretched along those axes, and so equals that of `resize` wherever nothing
// shrinks or the axes are upright. Large ellipses are read from a pyramid; see pyramid.py.
// interpolation.wgsl and stencils.wgsl weigh the pixels under an ellipse.

const LEVEL_STEP = 4.0;
const HANDOVER = 1.25;
const LONGEST_ELLIPSE = 20.0;
// An ellipse that is longer than a pixel by no more than this is a pixel, and the rest is rounding.
const SLOPE_ROUNDING = 1e-3;
// Positions and their derivatives are kept within this, which no picture reaches.
const FAR_AWAY = 1e8;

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
