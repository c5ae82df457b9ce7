// Where a layer lies, and how much of it shows.

fn pixel_center(p: vec2i, corner: vec2i) -> vec2f { return vec2f(p - corner) + 0.5; }
fn as_fraction(position: vec2f, size: vec2f) -> vec2f { return position / size; }

fn remap(p: vec2i, offset: vec2i, sign_x: i32, sign_y: i32, swap: bool) -> vec2i {
    return select(p, p.yx, swap) * vec2i(sign_x, sign_y) + offset;
}

// The share of a pixel that a rounded box covers. Straight edges lie between pixels.
fn rounded(p: vec2i, corner: vec2i, size: vec2i, radius: f32) -> f32 {
    let from_edge = vec2f(min(p - corner, corner + size - 1 - p)) + 0.5;
    let into_corner = radius - from_edge;
    let covered = saturate(radius - length(into_corner) + 0.5);
    return select(1.0, covered, all(into_corner > vec2f(0.0)));
}

fn mask_level(mask: vec4f, has_alpha: bool) -> f32 {
    // Written so that a grey gives exactly its level.
    let luma = mask.g + dot(mask.rb - mask.g, REC709_LUMA.rb);
    return saturate(select(luma, mask.a, has_alpha));
}

fn inked(letters: vec4f, ink: vec4f, paper: vec4f) -> vec4f {
    return blend_normal(premultiply(paper), premultiply(ink) * letters.r);
}
