// A tiny ray tracer that stands in for a renderer: five spheres, three lights, and the usual passes.

const COUNT = 5;
// Centre and radius, with the camera at the origin and z ahead of it. The nearest comes first.
const SPHERES = array(
    vec4f(-0.6, -0.1, 8.0, 0.95),
    vec4f(0.55, 0.75, 12.0, 0.9),
    vec4f(4.2, -0.9, 17.0, 1.1),
    vec4f(-7.6, 2.0, 25.0, 1.2),
    vec4f(10.5, 3.4, 34.0, 1.4),
);
// MurmurHash3 of "hero", and of "orb1" to "orb4".
const IDS = array(0x82ce30b4u, 0xa75e5b64u, 0x2dc5342cu, 0x990eacffu, 0x2c00241fu);
const SIDE = 3;

const BEAUTY = 0;
const KEY = 1;
const RIM = 2;
const SKY = 3;
const DEPTH = 4;
const FIRST_RANK = 5;

fn lit(normal: vec3f, ray: vec3f, aov: i32) -> vec3f {
    let bands = smoothstep(-0.1, 0.1, sin(14.0 * (normal.y + 0.3 * normal.x)));
    let paint = mix(vec3f(0.08, 0.3, 0.5), vec3f(0.6, 0.62, 0.6), bands);
    let lamp = normalize(vec3f(-0.6, 0.55, -0.55));
    let shine = pow(saturate(dot(reflect(ray, normal), lamp)), 60.0);
    let key = vec3f(0.9, 0.8, 0.7) * (paint * saturate(dot(normal, lamp)) + 2.0 * shine);
    let edge = pow(saturate(1.0 + dot(normal, ray)), 2.0);
    let rim = vec3f(2.4, 0.9, 0.25) * edge * saturate(normal.x + 0.1);
    let sky = vec3f(0.12, 0.14, 0.3) * paint * (0.6 + 0.4 * normal.y);
    let weights = vec3f(vec3(aov == KEY, aov == RIM, aov == SKY) | vec3(aov == BEAUTY));
    return key * weights.x + rim * weights.y + sky * weights.z;
}

// An ID and its coverage, for the sphere that covers most of the pixel, the next most, and so on.
fn ranked(hits: array<f32, COUNT>, rank: i32) -> vec2f {
    for (var i = 0; i < COUNT; i++) {
        var ahead = 0;
        for (var j = 0; j < COUNT; j++) {
            ahead += i32(hits[j] > hits[i] || (hits[j] == hits[i] && j < i));
        }
        if ahead == rank && hits[i] > 0.0 {
            return vec2f(bitcast<f32>(IDS[i]), hits[i]);
        }
    }
    return vec2f(0.0);
}

fn main(pixel: vec2f, size: vec2f, aov: i32) -> vec4f {
    var hits: array<f32, COUNT>;
    var color = vec4f(0.0);
    var depth = 0.0;
    for (var s = 0; s < SIDE * SIDE; s++) {
        let place = pixel + (vec2f(vec2(s % SIDE, s / SIDE)) + 0.5) / SIDE - 0.5;
        let ray = normalize(vec3f((place - size / 2.0) * vec2f(1.0, -1.0), 1.1 * size.x));
        for (var i = 0; i < COUNT; i++) {
            let centre = SPHERES[i].xyz;
            let along = dot(centre, ray);
            let inside = SPHERES[i].w * SPHERES[i].w - dot(centre, centre) + along * along;
            if inside > 0.0 {
                let point = ray * (along - sqrt(inside));
                color += vec4f(lit(normalize(point - centre), ray, aov), 1.0) / (SIDE * SIDE);
                hits[i] += 1.0 / (SIDE * SIDE);
                depth = select(min(depth, point.z), point.z, depth == 0.0);
                break;
            }
        }
    }
    if aov >= FIRST_RANK {
        return vec4f(ranked(hits, aov - FIRST_RANK), 0.0, 1.0);
    }
    if aov == DEPTH {
        return vec4f(depth, 0.0, 0.0, 1.0);
    }
    return vec4f(color.rgb / max(color.a, 1e-6), min(color.a, 1.0));
}
