// Where a layer lies, and how much of it shows.

fn pixel_center(p: vec2i, corner: vec2i) -> vec2f { return vec2f(p - corner) + 0.5; }
fn as_fraction(position: vec2f, size: vec2f) -> vec2f { return position / size; }

fn remap(p: vec2i, offset: vec2i, sign_x: i32, sign_y: i32, swap: bool) -> vec2i {
    return select(p, p.yx, swap) * vec2i(sign_x, sign_y) + offset;
}

// The share of a pixel that a rounded box covers, once each side has come in by `inset`. The radii
// run clockwise from the top left.
fn rounded(p: vec2i, corner: vec2i, size: vec2i, radii: vec4f, inset: f32) -> f32 {
    let before = p - corner;
    let after = size - 1 - before;
    let pair = select(radii.xy, radii.wz, after.y < before.y);
    let radius = select(pair.x, pair.y, after.x < before.x) - inset;
    let from_edge = vec2f(min(before, after)) + 0.5 - inset;
    let into_corner = radius - from_edge;
    let covered = saturate(radius - length(into_corner) + 0.5);
    let sides = select(saturate(from_edge + 0.5), vec2f(1.0), inset == 0.0);
    return select(sides.x * sides.y, covered, radius > 0.0 && all(into_corner > vec2f(0.0)));
}

// `outer` and `inner` are the shares of the pixel within the border's two edges.
fn bordered(pixel: vec4f, color: vec4f, outer: f32, inner: f32) -> vec4f {
    let within = min(inner, outer);
    return fade(pixel, within) + fade(blend_normal(pixel, premultiply(color)), outer - within);
}

fn mask_level(mask: vec4f, has_alpha: bool) -> f32 {
    return saturate(select(luminance(mask), mask.a, has_alpha));
}

fn complement(level: f32) -> f32 { return 1.0 - level; }
fn product(a: f32, b: f32) -> f32 { return a * b; }

// Exact at both ends, whatever the other side holds.
fn mixed(before: vec4f, after: vec4f, level: f32) -> vec4f {
    let between = select(before * (1.0 - level) + after * level, before, before == after);
    return select(select(between, after, level == 1.0), before, level == 0.0);
}

// For data, of which no two may be mixed.
fn chosen(before: vec4f, after: vec4f, level: f32) -> vec4f { return select(before, after, level >= 0.5); }

fn inked(letters: vec4f, ink: vec4f, paper: vec4f) -> vec4f {
    return blend_normal(premultiply(paper), premultiply(ink) * letters.r);
}
