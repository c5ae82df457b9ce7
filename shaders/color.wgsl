// Colour ops. Each takes and returns unpremultiplied colour with an alpha of 1.

const REC709_LUMA = vec3f(0.2126, 0.7152, 0.0722);

// Written so that a grey gives exactly its level.
fn luminance(c: vec4f) -> f32 { return c.g + dot(c.rb - c.g, REC709_LUMA.rb); }

fn gain(c: vec4f, factor: vec3f) -> vec4f { return vec4f(c.rgb * factor, 1.0); }

fn matrix(c: vec4f, red: vec4f, green: vec4f, blue: vec4f) -> vec4f {
    return vec4f(dot(red, c), dot(green, c), dot(blue, c), 1.0);
}

fn power_above_zero(c: vec3f, exponent: vec3f) -> vec3f {
    return select(c, pow(c, exponent), (c > vec3f(0.0)) & (exponent != vec3f(1.0)));
}

fn contrast(c: vec4f, amount: f32, pivot: f32) -> vec4f {
    return vec4f(pivot * power_above_zero(c.rgb / pivot, vec3f(amount)), 1.0);
}

fn invert_color(c: vec4f) -> vec4f { return vec4f(1.0 - c.rgb, 1.0); }

fn clamp_color(c: vec4f, low: f32, high: f32) -> vec4f {
    return vec4f(clamp(c.rgb, vec3f(low), vec3f(high)), 1.0);
}

fn cdl(c: vec4f, slope: vec3f, offset: vec3f, power: vec3f, saturation: f32, clamped: bool) -> vec4f {
    var rgb = c.rgb * slope + offset;
    rgb = power_above_zero(select(rgb, saturate(rgb), clamped), power);
    let luma = dot(rgb, REC709_LUMA);
    rgb = select(luma + saturation * (rgb - luma), rgb, saturation == 1.0);
    return vec4f(select(rgb, saturate(rgb), clamped), 1.0);
}
