// Bloom, shadows and outlines.

// NaN and infinity give no light, so that one bad pixel does not spoil all those round it.
fn light_above(pixel: vec4f, threshold: f32) -> vec4f {
    return vec4f(max(zero_nonfinite(pixel).rgb - threshold, vec3f(0.0)), 1.0);
}

fn add_light(pixel: vec4f, light: vec4f, amount: f32) -> vec4f {
    return vec4f(pixel.rgb + amount * light.rgb, pixel.a);
}

fn silhouette(pixel: vec4f) -> vec4f { return vec4f(vec3f(0.0), saturate(zero_nonfinite(pixel).a)); }

fn moved_by(picture: Picture, p: vec2i, whole: vec2i, fraction: vec2f) -> vec4f {
    return nudge(picture, p - whole, fraction);
}

// `color` has straight alpha.
fn over_shadow(pixel: vec4f, shadow: vec4f, color: vec4f) -> vec4f {
    return pixel + premultiply(color) * (saturate(shadow.a) * (1.0 - silhouette(pixel).a));
}

// The coverage of a dilated shape, with a smooth edge. `rim` holds x and y for each tap that lies
// just beyond the disc, and how far beyond.
fn with_soft_rim(dilated: vec4f, shape: Picture, p: vec2i, rim: Table) -> f32 {
    var covered = dilated.a;
    for (var k = rim.start; k < rim.start + rim.count; k += 3) {
        let entry = bitcast<vec3f>(vec3u(load(TABLES, k, 0), load(TABLES, k + 1, 0), load(TABLES, k + 2, 0)));
        covered = max(covered, sample(shape, p + vec2i(entry.xy)).a - entry.z);
    }
    return covered;
}

// The line fills what the wider shape covers and the pixel does not, so it never shows through.
fn outlined(pixel: vec4f, wider: f32, color: vec4f) -> vec4f {
    return pixel + premultiply(color) * max(wider - silhouette(pixel).a, 0.0);
}
