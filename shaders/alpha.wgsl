// Between premultiplied and straight colour, and other small changes to a whole pixel.

fn transparent() -> vec4f { return vec4f(0.0); }
fn unchanged(pixel: vec4f) -> vec4f { return pixel; }
fn opaque(pixel: vec4f) -> vec4f { return vec4f(pixel.rgb, 1.0); }
fn grey(level: f32) -> vec4f { return vec4f(vec3f(level), 1.0); }
fn alpha_as_grey(pixel: vec4f) -> vec4f { return grey(pixel.a); }
fn with_fourth(pixel: vec4f, fourth: vec4f) -> vec4f { return vec4f(pixel.rgb, fourth.r); }
fn fade(pixel: vec4f, level: f32) -> vec4f { return select(pixel * level, vec4f(0.0), level == 0.0); }
fn sum(a: vec4f, b: vec4f) -> vec4f { return a + b; }
fn premultiply(straight: vec4f) -> vec4f { return vec4f(straight.rgb * straight.a, straight.a); }

// Colour under an alpha of 0 is a glow, and counts as opaque.
fn coverage(alpha: f32) -> f32 { return select(alpha, 1.0, alpha == 0.0); }

fn unpremultiply(pixel: vec4f) -> vec4f { return vec4f(pixel.rgb / coverage(pixel.a), pixel.a); }

fn is_empty(pixel: vec4f) -> bool { return all(pixel == vec4f(0.0)); }

// `pixel` with new unpremultiplied colour. An empty pixel stays empty.
fn recolor(pixel: vec4f, color: vec4f) -> vec4f {
    return vec4f(select(color.rgb * coverage(pixel.a), vec3f(0.0), is_empty(pixel)), pixel.a);
}

// `paint`, as far as `pixel` covers.
fn repaint(pixel: vec4f, paint: vec4f) -> vec4f { return vec4f(recolor(pixel, paint).rgb, pixel.a * paint.a); }

// Premultiplies what became of `before`, keeping a glow a glow.
fn reassociate(before: vec4f, straight: vec4f) -> vec4f {
    let glows = before.a == 0.0 && straight.a == 0.0 && !is_empty(before);
    return select(premultiply(straight), straight, glows);
}

fn matrix_rgba(pixel: vec4f, red: vec4f, green: vec4f, blue: vec4f, alpha: vec4f) -> vec4f {
    let c = unpremultiply(pixel);
    return reassociate(pixel, vec4f(dot(red, c), dot(green, c), dot(blue, c), dot(alpha, c)));
}

fn zero_nonfinite(pixel: vec4f) -> vec4f {
    let finite = vec4(is_finite(pixel.r), is_finite(pixel.g), is_finite(pixel.b), is_finite(pixel.a));
    return select(vec4f(0.0), pixel, finite);
}
