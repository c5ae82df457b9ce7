// A Julia set, lit by how near each orbit comes to a ring.

struct Orbit {
    // The distance to the set, from the derivative. It is 0 inside.
    distance: f32,
    to_ring: f32,
}

const PALETTE = array(
    vec3f(0.002, 0.003, 0.02),
    vec3f(0.01, 0.08, 0.30),
    vec3f(0.05, 0.65, 0.75),
    vec3f(1.90, 0.80, 0.06),
    vec3f(6.00, 4.50, 2.50),
);

fn times(a: vec2f, b: vec2f) -> vec2f {
    return vec2f(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

fn follow(start: vec2f, c: vec2f, steps: i32) -> Orbit {
    var orbit = Orbit(0.0, 1.0);
    var z = start;
    var slope = 1.0;
    for (var i = 0; i < steps; i++) {
        slope = min(slope * 2.0 * length(z), 1e30);
        z = times(z, z) + c;
        let radius = length(z);
        if radius > 64.0 {
            orbit.distance = radius * log(radius) / slope;
            break;
        }
        orbit.to_ring = min(orbit.to_ring, abs(radius - 0.3));
    }
    return orbit;
}

fn shade(level: f32) -> vec3f {
    let place = saturate(level) * 3.999;
    return mix(PALETTE[i32(place)], PALETTE[i32(place) + 1], fract(place));
}

fn main(pixel: vec2f, size: vec2f, c: vec2f, zoom: f32, steps: i32) -> vec4f {
    var total = vec3f(0.0);
    for (var i = 0; i < 4; i++) {
        let corner = vec2f(f32(i & 1), f32(i >> 1u)) * 0.5 - 0.25;
        let orbit = follow((pixel + corner - 0.5 * size) / (size.y * zoom), c, steps);
        let nearness = -log2(orbit.distance + 2e-5) / 15.0;
        total += shade(pow(max(nearness, 0.0), 1.5) * (1.0 - 0.8 * sqrt(orbit.to_ring)));
    }
    return vec4f(total / 4.0, 1.0);
}
