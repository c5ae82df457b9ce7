// One star in each cell of three grids. Most are faint, and a few are bright.

fn random(cell: vec2i, salt: i32) -> f32 {
    var h = u32(cell.x) * 0x9e3779b1u + u32(cell.y) * 0x85ebca6bu + u32(salt) * 0xc2b2ae35u;
    h = (h ^ (h >> 15u)) * 0x2c1b3c6du;
    return f32(((h ^ (h >> 13u)) * 0x297a2d39u) >> 8u) / 16777216.0;
}

fn main(pixel: vec2f, size: vec2f) -> vec4f {
    var light = vec3f(0.0);
    for (var grid = 0; grid < 3; grid++) {
        let side = size.y / 90.0 * pow(3.3, f32(grid));
        let cell = vec2i(pixel / side);
        let place = vec2f(random(cell, 4 * grid), random(cell, 4 * grid + 1));
        let away = pixel - side * (vec2f(cell) + 0.15 + 0.7 * place);
        let power = pow(random(cell, 4 * grid + 2), 7.0) * 0.16 * pow(7.0, f32(grid));
        let spread = 0.4 + 0.35 * f32(grid) * size.y / 1080.0;
        let tint = mix(vec3f(0.6, 0.75, 1.0), vec3f(1.0, 0.8, 0.6), random(cell, 4 * grid + 3));
        light += tint * power * min(size.y / 1080.0, 1.0) * exp(-dot(away, away) / spread);
    }
    return vec4f(light, 1.0);
}
