// Rows of mountains, each paler than the one in front, on a transparent sky.

fn random(cell: i32, row: i32) -> f32 {
    var h = u32(cell) * 0x9e3779b1u + u32(row) * 0x85ebca6bu + 77u;
    h = (h ^ (h >> 15u)) * 0x2c1b3c6du;
    h = (h ^ (h >> 12u)) * 0x297a2d39u;
    return f32(h >> 8u) / 16777216.0;
}

fn skyline(x: f32, row: i32) -> f32 {
    var height = 0.0;
    var scale = 1.0;
    for (var octave = 0; octave < 7; octave++) {
        let cell = i32(floor(x * scale));
        let seed = 8 * row + octave;
        height += (mix(random(cell, seed), random(cell + 1, seed), fract(x * scale)) - 0.5) / scale;
        scale *= 2.07;
    }
    return height;
}

fn main(uv: vec2f, size: vec2f, time: f32, near: vec3f, far: vec3f) -> vec4f {
    var color = far;
    var alpha = 0.0;
    for (var row = 0; row < 4; row++) {
        let depth = f32(row) / 3.0;
        let x = (uv.x * size.x / size.y + 0.02 * time * f32(row + 1)) * (4.0 - 2.0 * depth);
        let top = 0.7 + 0.2 * depth + skyline(x, row) * (0.1 + 0.05 * depth);
        let cover = saturate((uv.y - top) * size.y + 0.5);
        let mist = 1.0 + 9.0 * (uv.y - top);
        color = mix(color, mix(near, far, pow(1.0 - depth, 2.0) * 0.7 * mist), cover);
        alpha = max(alpha, cover);
    }
    return vec4f(color, alpha);
}
