// Where a pixel lies in a gradient, and the colour there.

fn linear(pixel: vec2f, center: vec2f, slope: vec2f) -> f32 { return dot(pixel - center, slope) + 0.5; }

fn radial(pixel: vec2f, center: vec2f, slope: f32) -> f32 { return length(pixel - center) * slope; }

// Clockwise, from `start` turns after straight up.
fn conic(pixel: vec2f, center: vec2f, start: f32) -> f32 {
    return fract(atan2(pixel.x - center.x, center.y - pixel.y) / (2.0 * PI) - start);
}

fn mesh(uv: vec2f, top_left: vec4f, top_right: vec4f, bottom_left: vec4f, bottom_right: vec4f) -> vec4f {
    return mix(mix(top_left, top_right, uv.x), mix(bottom_left, bottom_right, uv.x), uv.y);
}

// Six words a stop: where the change towards it starts, how fast that goes, and its colour.
fn ramp(position: f32, stops: Table) -> vec4f {
    var color = table_color(stops, 2);
    for (var i = 6; i < stops.count; i += 6) {
        let share = saturate((position - table_float(stops, i)) * table_float(stops, i + 1));
        color = mix(color, table_color(stops, i + 2), share);
    }
    return color;
}

// From Oklab's cube roots of cone responses, to linear Rec.709.
fn from_oklab_mix(mixed: vec4f) -> vec4f {
    let root = unpremultiply(mixed).rgb;
    let cones = root * root * root;
    let rgb = vec3f(
        dot(cones, vec3f(4.0767416621, -3.3077115913, 0.2309699292)),
        dot(cones, vec3f(-1.2684380046, 2.6097574011, -0.3413193965)),
        dot(cones, vec3f(-0.0041960863, -0.7034186147, 1.7076147010)),
    );
    return recolor(mixed, vec4f(rgb, 1.0));
}
