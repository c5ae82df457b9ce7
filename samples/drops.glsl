// Three drops of metal that melt into each other over a tiled floor, once round in four seconds.
// It is written for Shadertoy's host: see docs/glsl.md.
#define TAU 6.2831853
#define STEPS 64

const vec3 SUN = normalize(vec3(-0.5, 0.7, 0.4));

mat2 turn(float angle) { return mat2(cos(angle), sin(angle), -sin(angle), cos(angle)); }

float drops(vec3 p) {
    float sum = 0.0, phase = iTime * TAU / 4.0;
    for (int i = 0; i < 3; i++) {
        float own = phase + float(i) * TAU / 3.0;
        vec3 centre = vec3(0.7 * cos(own), 1.0 + 0.4 * sin(2.0 * own + 1.0), 0.5 * sin(own));
        sum += exp(-5.0 * (distance(p, centre) - 0.5));
    }
    return -log(sum) / 5.0;
}

// Moves `closest` along the ray to where it passes the drops, and tells how far off: 0 is a hit.
float march(inout vec3 closest, vec3 ray) {
    float nearest = 9.0;
    vec3 p = closest;
    for (int i = 0; i < STEPS; i++) {
        float gap = drops(p);
        if (gap < nearest) nearest = gap, closest = p;
        if (gap < 1e-3 || gap > 6.0) break;
        p += gap * ray;
    }
    return nearest;
}

vec3 surroundings(vec3 from, vec3 ray) {
    vec3 sky = mix(vec3(1.0, 0.55, 0.3), vec3(0.05, 0.15, 0.45), sqrt(abs(ray.y)));
    sky += 4.0 * pow(max(dot(ray, SUN), 0.0), 60.0);
    float far = from.y / max(-ray.y, 1e-3);
    vec3 p = from + far * ray;
    vec2 edge = clamp((abs(mod(p.xz, 2.0) - 1.0) - 0.5) / fwidth(p.xz), -0.5, 0.5);
    vec3 tile = mix(vec3(0.02, 0.03, 0.05), vec3(0.5, 0.42, 0.36), 0.5 + 2.0 * edge.x * edge.y);
    tile *= smoothstep(-0.4, 0.9, drops(p));
    return ray.y < 0.0 ? mix(sky, tile, exp(-0.07 * far)) : sky;
}

void mainImage(out vec4 fragColor, in vec2 fragCoord) {
    vec3 eye = vec3(0, 1.5, 4), p = eye;
    vec3 ray = normalize(vec3((2.0 * fragCoord - iResolution.xy) / iResolution.y, -2.4));
    ray.yz *= turn(0.17);
    float cover = smoothstep(3.0 / iResolution.y, 1e-3, march(p, ray));
    vec2 e = vec2(1e-3, 0);
    vec3 normal = normalize(vec3(drops(p + e.xyy), drops(p + e.yxy), drops(p + e.yyx)) - drops(p));
    vec3 mirrored = vec3(0.95, 0.85, 0.7) * surroundings(p, reflect(ray, normal));
    vec3 color = mix(surroundings(eye, ray), mirrored, cover);
    fragColor = vec4(pow(color, vec3(1.0 / 2.2)), 1);
}
