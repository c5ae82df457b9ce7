// Mirrors all that lies above the horizon in rippled water.

fn main(uv: vec2f, time: f32, period: f32, horizon: f32, sky: Picture) -> vec4f {
    let down = uv.y - horizon;
    if down < 0.0 {
        return vec4f(0.0);
    }
    let turn = 6.2831853 * time / period;
    let water = vec2f(2.2 * (uv.x - 0.5), 5.0) / (down + 0.06);
    let ripple = noise(water + 0.3 * vec2f(cos(turn), sin(turn)), 3) - 0.5;
    var mirrored = vec3f(0.0);
    for (var i = 0; i < 6; i++) {
        let smear = down * (0.3 * ripple + 0.012 * f32(i));
        let height = clamp(horizon - 1.25 * down - smear, 0.0, horizon);
        mirrored += sample(sky, vec2f(uv.x + 0.05 * down * ripple, height)).rgb / 6.0;
    }
    return vec4f(mirrored * vec3f(0.8, 0.92, 1.0) * (0.7 - 1.7 * down), 1.0);
}
