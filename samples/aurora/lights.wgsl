// Curtains of light. Each stands on a winding line over the ground, from a height of 1 upwards.
// A pixel's ray climbs through them in steps, and gathers light where it crosses one.

const STEPS = 20;
const TOP = 3.6;

fn random(cell: i32) -> f32 {
    var h = u32(cell) * 0x9e3779b1u;
    h = (h ^ (h >> 15u)) * 0x2c1b3c6du;
    return f32(((h ^ (h >> 13u)) * 0x297a2d39u) >> 8u) / 16777216.0;
}

fn wobble(x: f32) -> f32 {
    let cell = i32(floor(x));
    return mix(random(cell), random(cell + 1), smoothstep(0.0, 1.0, fract(x)));
}

// How far a place on the ground lies to the side of the line, and how far along it.
fn beside(place: vec2f, line: vec3f, turn: f32) -> vec2f {
    let heading = vec2f(sin(line.y), cos(line.y));
    let along = dot(place, heading);
    let far = 5.0 * log(1.0 + max(along, -3.0) / 5.0) + line.z;
    let folds = 0.16 * sin(4.3 * far + turn) + 0.035 * sin(10.1 * far - turn);
    let bend = 0.8 * sin(1.5 * far) + folds;
    return vec2f(dot(place, vec2f(heading.y, -heading.x)) - line.x - bend, far);
}

// Rays of many lengths, `low` at the foot and `high` above.
fn glow(far: f32, rise: f32, low: vec3f, high: vec3f) -> vec3f {
    let rays = 0.5 * wobble(5.0 * far) + 0.32 * wobble(19.0 * far) + 0.18 * wobble(61.0 * far);
    let color = low * exp(-rise * (6.0 - 5.0 * rays)) + high * rise * exp(-1.3 * rise);
    let fade = smoothstep(0.0, 0.16, rise) * smoothstep(0.0, 1.5, TOP - 1.0 - rise);
    return color * fade * (0.25 + 2.0 * rays * rays);
}

// `line` is its distance from the eye, its heading, and where its bends begin.
fn curtain(slope: vec2f, line: vec3f, turn: f32, low: vec3f, high: vec3f) -> vec3f {
    // All the pixels of a column step on the same places, which keeps the rays straight.
    let stride = log(TOP) / f32(STEPS - 1);
    var height = exp(stride * floor(log(length(slope)) / stride)) / length(slope);
    var last = beside(slope * height, line, turn);
    var light = vec3f(0.0);
    for (var i = 0; i < STEPS; i++) {
        let above = height * exp(stride);
        let next = beside(slope * above, line, turn);
        // The share of the curtain's thickness that this step passes through.
        let gap = select(next.x - last.x, 1e-4, abs(next.x - last.x) < 1e-4);
        let passed = smoothstep(-0.07, 0.07, last.x + gap) - smoothstep(-0.07, 0.07, last.x);
        if passed != 0.0 {
            let middle = (last.x + 0.5 * gap) * sign(gap);
            let crossing = smoothstep(-0.5, 0.5, -middle / (abs(gap) + 0.1));
            let far = mix(last.y, next.y, crossing);
            let rise = max(mix(height, above, crossing) - 1.0, 0.0);
            let drift = 0.05 * sin(turn + 2.0 * far);
            light += glow(far + drift, rise, low, high) * (above - height) * passed / gap;
        }
        height = above;
        last = next;
    }
    return light;
}

// All its movement repeats after `period` seconds.
fn main(
    uv: vec2f, size: vec2f, time: f32, period: f32, seed: f32, horizon: f32, low: vec3f, high: vec3f
) -> vec4f {
    let up = max(horizon - uv.y, 0.01);
    // The eye looks a little upwards, so the rays lean together.
    let slope = vec2f((uv.x - 0.5) * size.x / size.y, 0.8 - 0.3 * up) / (1.15 * up);
    let turn = 6.2831853 * time / period;
    var light = vec3f(0.0);
    for (var i = 0; i < 3 && up > 0.02; i++) {
        let n = f32(i);
        let line = vec3f(-1.35 - 1.5 * n, 0.8 + 0.2 * n, seed + 2.1 * n);
        light += curtain(slope, line, turn, low, high) / (1.0 + 0.9 * n);
    }
    light *= 0.65 * length(vec3f(slope, 1.0)) * smoothstep(0.02, 0.24, up);
    // A fold is seen edge on, and would burn out.
    return vec4f(light / (1.0 + 0.55 * length(light)), 1.0);
}
