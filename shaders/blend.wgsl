// The operators and blend modes of W3C Compositing and Blending Level 1, and a few more.
// `below` and `above` are premultiplied; `b` and `s` are their unpremultiplied colours.

fn blend_normal(below: vec4f, above: vec4f) -> vec4f { return above + below * (1.0 - above.a); }

// Porter and Duff's operators. `fade` lets no infinite colour through a share of 0.
fn blend_source_in(below: vec4f, above: vec4f) -> vec4f { return fade(above, below.a); }
fn blend_source_out(below: vec4f, above: vec4f) -> vec4f { return fade(above, 1.0 - below.a); }
fn blend_destination_in(below: vec4f, above: vec4f) -> vec4f { return fade(below, above.a); }
fn blend_destination_out(below: vec4f, above: vec4f) -> vec4f { return fade(below, 1.0 - above.a); }
fn blend_destination_over(below: vec4f, above: vec4f) -> vec4f { return below + blend_source_out(below, above); }

fn blend_source_atop(below: vec4f, above: vec4f) -> vec4f {
    return vec4f((blend_source_in(below, above) + blend_destination_out(below, above)).rgb, below.a);
}

fn blend_destination_atop(below: vec4f, above: vec4f) -> vec4f { return blend_source_atop(above, below); }

fn blend_xor(below: vec4f, above: vec4f) -> vec4f {
    return blend_source_out(below, above) + blend_destination_out(below, above);
}

// For two parts of one picture: `above` hides nothing until the two fill the pixel.
fn blend_disjoint(below: vec4f, above: vec4f) -> vec4f {
    return above + below * select(1.0, (1.0 - above.a) / below.a, above.a + below.a > 1.0 && below.a > 0.0);
}

fn blend_add_color(below: vec4f, above: vec4f) -> vec4f { return vec4f(below.rgb + above.rgb, below.a); }

fn union_alpha(below: vec4f, above: vec4f) -> f32 { return blend_normal(below, above).a; }

// `both` is the colour where the two overlap.
fn blended(below: vec4f, above: vec4f, both: vec3f) -> vec4f {
    let apart = above.rgb * (1.0 - below.a) + below.rgb * (1.0 - above.a);
    return vec4f(apart + above.a * below.a * both, union_alpha(below, above));
}

fn any_color(pixel: vec4f) -> vec3f { return unpremultiply(pixel).rgb; }
fn unit_color(pixel: vec4f) -> vec3f { return saturate(any_color(pixel)); }

fn blend_add(below: vec4f, above: vec4f) -> vec4f {
    return vec4f(below.rgb + above.rgb, union_alpha(below, above));
}

fn blend_subtract(below: vec4f, above: vec4f) -> vec4f {
    return blended(below, above, max(any_color(below) - any_color(above), vec3f(0.0)));
}

fn blend_multiply(below: vec4f, above: vec4f) -> vec4f {
    return blended(below, above, any_color(below) * any_color(above));
}

fn blend_divide(below: vec4f, above: vec4f) -> vec4f {
    let divisor = any_color(above);
    return blended(below, above, select(any_color(below) / divisor, vec3f(0.0), divisor == vec3f(0.0)));
}

fn blend_darken(below: vec4f, above: vec4f) -> vec4f {
    return blended(below, above, min(any_color(below), any_color(above)));
}

fn blend_lighten(below: vec4f, above: vec4f) -> vec4f {
    return blended(below, above, max(any_color(below), any_color(above)));
}

fn blend_difference(below: vec4f, above: vec4f) -> vec4f {
    return blended(below, above, abs(any_color(below) - any_color(above)));
}

fn screened(b: vec3f, s: vec3f) -> vec3f { return b + s - b * s; }

fn blend_screen(below: vec4f, above: vec4f) -> vec4f {
    let b = any_color(below);
    let s = any_color(above);
    return blended(below, above, select(screened(b, s), max(b, s), max(b, s) > vec3f(1.0)));
}

fn hard_light(b: vec3f, s: vec3f) -> vec3f {
    return select(screened(b, 2.0 * s - 1.0), 2.0 * b * s, s <= vec3f(0.5));
}

fn blend_hard_light(below: vec4f, above: vec4f) -> vec4f {
    return blended(below, above, hard_light(unit_color(below), unit_color(above)));
}

fn blend_overlay(below: vec4f, above: vec4f) -> vec4f {
    return blended(below, above, hard_light(unit_color(above), unit_color(below)));
}

// These two jump at the ends of the range, which unpremultiplying can miss by a rounding error.
fn dodged(b: vec3f, s: vec3f) -> vec3f {
    let lifted = select(min(vec3f(1.0), b / (1.0 - s)), vec3f(1.0), s >= vec3f(1.0));
    return select(lifted, vec3f(0.0), b <= vec3f(3e-7));
}

fn blend_color_dodge(below: vec4f, above: vec4f) -> vec4f {
    return blended(below, above, dodged(unit_color(below), unit_color(above)));
}

fn blend_color_burn(below: vec4f, above: vec4f) -> vec4f {
    return blended(below, above, 1.0 - dodged(1.0 - unit_color(below), 1.0 - unit_color(above)));
}

fn blend_soft_light(below: vec4f, above: vec4f) -> vec4f {
    let b = unit_color(below);
    let s = unit_color(above);
    let light = select(sqrt(b), ((16.0 * b - 12.0) * b + 4.0) * b, b <= vec3f(0.25));
    return blended(below, above, b + (2.0 * s - 1.0) * select(light - b, b * (1.0 - b), s <= vec3f(0.5)));
}

fn blend_exclusion(below: vec4f, above: vec4f) -> vec4f {
    let b = unit_color(below);
    let s = unit_color(above);
    return blended(below, above, b + s - 2.0 * b * s);
}

fn w3c_luminosity(c: vec3f) -> f32 { return dot(c, vec3f(0.3, 0.59, 0.11)); }
fn lowest(c: vec3f) -> f32 { return min(c.r, min(c.g, c.b)); }
fn highest(c: vec3f) -> f32 { return max(c.r, max(c.g, c.b)); }

// `c` with the luminosity of `like`, and as much of its saturation as then fits from 0 to 1.
fn with_luminosity(c: vec3f, like: vec3f) -> vec3f {
    let level = saturate(w3c_luminosity(like));
    let chroma = c - w3c_luminosity(c);
    let down = select(1.0, level / -lowest(chroma), level + lowest(chroma) < 0.0);
    let up = select(1.0, (1.0 - level) / highest(chroma), level + highest(chroma) > 1.0);
    return level + chroma * down * up;
}

// A grey has no hue, even if a colour conversion has left its channels a rounding error apart.
fn with_saturation(c: vec3f, like: vec3f) -> vec3f {
    let spread = highest(c) - lowest(c);
    let scaled = (c - lowest(c)) * ((highest(like) - lowest(like)) / spread);
    return select(vec3f(0.0), scaled, spread > 2e-6 * highest(c));
}

fn blend_hue(below: vec4f, above: vec4f) -> vec4f {
    let b = unit_color(below);
    return blended(below, above, with_luminosity(with_saturation(unit_color(above), b), b));
}

fn blend_saturation(below: vec4f, above: vec4f) -> vec4f {
    let b = unit_color(below);
    return blended(below, above, with_luminosity(with_saturation(b, unit_color(above)), b));
}

fn blend_color(below: vec4f, above: vec4f) -> vec4f {
    return blended(below, above, with_luminosity(unit_color(above), unit_color(below)));
}

fn blend_luminosity(below: vec4f, above: vec4f) -> vec4f {
    return blended(below, above, with_luminosity(unit_color(below), unit_color(above)));
}
