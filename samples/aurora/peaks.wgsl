// Snowy peaks and a shore of spruce, on a transparent sky.

fn random(cell: i32, row: i32) -> f32 {
    var h = u32(cell) * 0x9e3779b1u + u32(row) * 0x85ebca6bu + 77u;
    h = (h ^ (h >> 15u)) * 0x2c1b3c6du;
    return f32(((h ^ (h >> 13u)) * 0x297a2d39u) >> 8u) / 16777216.0;
}

// A jagged line from -1 to 1, and its slope.
fn jagged(x: f32, row: i32) -> vec2f {
    var sum = vec2f(0.0);
    var scale = 1.0;
    for (var octave = 0; octave < 7; octave++) {
        let cell = i32(floor(x * scale));
        let ends = vec2f(random(cell, 8 * row + octave), random(cell + 1, 8 * row + octave));
        sum += vec2f(mix(ends.x, ends.y, fract(x * scale)) - 0.5, ends.y - ends.x) / scale;
        scale *= 2.13;
    }
    return sum;
}

fn main(uv: vec2f, size: vec2f, horizon: f32, snow: vec3f, shade: vec3f, mist: vec3f) -> vec4f {
    let p = vec2f((uv.x - 0.5) * size.x / size.y, horizon - uv.y);
    var color = mist;
    var alpha = 0.0;
    // Gullies, as the slope of folded noise.
    let place = p * vec2f(13.0, 9.0);
    let gullies = abs(noise(place + vec2f(0.04, 0.02), 5) - 0.5) - abs(noise(place, 5) - 0.5);
    for (var row = 0; row < 2; row++) {
        let near = f32(row);
        let scale = 8.0 - 3.0 * near;
        // The near range opens to a valley.
        let tall = mix(0.06, 0.16 * smoothstep(-0.1, 0.75, abs(p.x - 0.15)) - 0.01, near);
        let top = tall + (0.012 + 0.55 * tall) * jagged(p.x * scale + 40.0, row + 4).x;
        let below = max(top - p.y, 0.0);
        // Ridges zigzag as they run down from the skyline.
        let wander = 0.9 * below * jagged(p.y * 30.0 + 9.0, 9).x;
        let facing = jagged((p.x + wander) * scale + 40.0, row + 4).y;
        let lit = smoothstep(-0.25, 0.6, 0.1 - facing + 14.0 * gullies - 5.0 * below);
        var face = mix(shade, snow, lit) * exp(-14.0 * below) * smoothstep(-0.02, 0.06, p.y);
        face = mix(face, mist, mix(0.55, 0.03, near) + 0.4 * exp(-40.0 * max(p.y, 0.0)));
        let cover = saturate((top - p.y) * size.y + 0.5);
        color = mix(color, face, cover);
        alpha = max(alpha, cover);
    }
    for (var row = 0; row < 4; row++) {
        let x = p.x * (47.0 + 11.0 * f32(row)) + 100.0;
        let tree = i32(floor(x));
        let tall = (0.3 + random(tree, 30 + row)) * 0.07 * smoothstep(0.15, 1.1, abs(p.x - 0.05));
        let down = (tall + 0.001 - p.y) / (tall + 0.001);
        let boughs = 0.7 + 0.3 * fract(9.0 * down + random(tree, 40));
        let inside = 0.5 * down * boughs - abs(fract(x) - 0.5);
        let cover = saturate(inside * size.y / 60.0 + 0.5) * saturate(down * 30.0);
        color = mix(color, 0.06 * shade, cover);
        alpha = max(alpha, cover);
    }
    return vec4f(color, alpha);
}
