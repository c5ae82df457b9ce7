// What a user's shader calls as sample(), load(), size_of() and noise(), and GLSL's textures.

// A picture, and the box that `uv` runs across.
struct Boxed {
    picture: Picture,
    corner: vec2i,
    size: vec2i,
}

// A picture that a shader reads only at the pixel that it draws.
struct OwnPixel {
    pixel: vec4f,
    size: vec2f,
}

// Pictures that lie side by side in one. For each, the table has its window and its box.
struct Atlas {
    picture: Picture,
    places: Table,
}

fn atlas_pair(atlas: Atlas, at: i32) -> vec2i {
    return vec2i(table_int(atlas.places, at), table_int(atlas.places, at + 1));
}

struct Member {
    atlas: Atlas,
    index: i32,
}

fn boxed_member(member: Member) -> Boxed {
    let atlas = member.atlas;
    let at = 8 * member.index;
    var picture = atlas.picture;
    picture.low = atlas_pair(atlas, at);
    picture.high = atlas_pair(atlas, at + 2);
    return Boxed(picture, atlas_pair(atlas, at + 4), atlas_pair(atlas, at + 6));
}

// No sum of this and a corner overflows.
const FARTHEST_PIXEL = 536870912.0;

fn pixel_holding(position: vec2f) -> vec2i {
    return vec2i(clamp(floor(position), vec2f(-FARTHEST_PIXEL), vec2f(FARTHEST_PIXEL)));
}

fn provided_size_of(boxed: Boxed) -> vec2f { return vec2f(boxed.size); }

fn provided_load(boxed: Boxed, position: vec2f) -> vec4f {
    return unpremultiply(sample(boxed.picture, boxed.corner + pixel_holding(position)));
}

// A pixel with no weight adds nothing, even if it is not finite.
fn towards(first: vec4f, second: vec4f, share: f32) -> vec4f {
    return select(first * (1.0 - share) + second * share, first, share == 0.0);
}

// `uv` counts from the pixel `first`, and its y runs down for a `step` of 1, and up for -1.
fn bilinear_in_box(boxed: Boxed, uv: vec2f, first: vec2i, step: i32) -> vec4f {
    let scaled = uv * vec2f(boxed.size);
    let loose = scaled - 0.5;
    // A pixel's own uv misses its centre by a rounding, which must not blur the picture.
    let is_centre = abs(loose - round(loose)) <= abs(scaled) * 0x1p-22;
    let position = select(loose, round(loose), is_centre);
    let p = first + pixel_holding(position) * vec2i(1, step);
    let share = fract(position);
    let q = boxed.picture;
    let top = towards(sample(q, p), sample(q, p + vec2i(1, 0)), share.x);
    let bottom = towards(sample(q, p + vec2i(0, step)), sample(q, p + vec2i(1, step)), share.x);
    return towards(top, bottom, share.y);
}

fn provided_sample(boxed: Boxed, uv: vec2f) -> vec4f {
    return unpremultiply(bilinear_in_box(boxed, uv, boxed.corner, 1));
}

// GLSL counts from the bottom left, and is given its pictures with straight alpha.
fn bottom_left_of(boxed: Boxed) -> vec2i { return boxed.corner + vec2i(0, boxed.size.y - 1); }

fn provided_texture(boxed: Boxed, uv: vec2f) -> vec4f {
    // As on a GPU, even an infinite position gives some pixel.
    let finite = clamp(uv, vec2f(-FARTHEST_PIXEL), vec2f(FARTHEST_PIXEL));
    return bilinear_in_box(boxed, finite, bottom_left_of(boxed), -1);
}

fn provided_texel(boxed: Boxed, position: vec2f) -> vec4f {
    return sample(boxed.picture, bottom_left_of(boxed) + pixel_holding(position) * vec2i(1, -1));
}

// What GLSL writes to a target of fixed-point numbers.
fn within_unit(pixel: vec4f) -> vec4f { return saturate(without_nans(pixel)); }

fn without_nans(pixel: vec4f) -> vec4f {
    let are_nans = vec4(is_nan(pixel.r), is_nan(pixel.g), is_nan(pixel.b), is_nan(pixel.a));
    return select(pixel, vec4f(0.0), are_nans);
}

const LARGEST_HALF = 65504.0;

// GLSL is written for a screen, which shows NaN as 0. Colour keeps the range of a half float.
fn as_on_screen(written: vec4f, ignores_alpha: bool) -> vec4f {
    let pixel = clamp(without_nans(written), vec4f(-LARGEST_HALF), vec4f(LARGEST_HALF));
    return premultiply(vec4f(pixel.rgb, select(saturate(pixel.a), 1.0, ignores_alpha)));
}

// Each octave's seed and offsets, as the noise fill has them for its default seed.
const DEFAULT_OCTAVES = array(
    vec3u(0xf49f7cd9, 0xfac6cc20, 0x5403a86f),
    vec3u(0x04a8a0dc, 0x2823a10b, 0x59402132),
    vec3u(0xd0f4aef4, 0xe9a22ba3, 0xdfd3439e),
    vec3u(0x736ee545, 0xfec167e3, 0x11892e74),
    vec3u(0x163e5ccd, 0xb31cc28d, 0x7df5d766),
    vec3u(0x7ec8f192, 0x0b15cddf, 0x8eac5288),
    vec3u(0x8d501c54, 0x4b914da0, 0x1046bc67),
    vec3u(0x7a4b1f92, 0x7efca871, 0xc3e73ed9),
    vec3u(0x311bafa0, 0x89ac0940, 0x02f3f760),
    vec3u(0x284ed17a, 0xb6a58f94, 0xdac097d2),
    vec3u(0xf2b10c91, 0x84c848d9, 0x8005265d),
    vec3u(0xfa975782, 0xdf355788, 0xb31af7c3),
    vec3u(0xcb2a4164, 0xafcbea2f, 0xa2c14458),
    vec3u(0x58ebf2c7, 0x7a312abc, 0x9bf939fd),
    vec3u(0x44704ae3, 0xc1d523bf, 0x069091bc),
    vec3u(0x74f95e8b, 0x8e1f7f91, 0x597d2a3f),
);

// From 0 to 1. `p.xy` counts cells, and `p.zw` is the drift.
fn provided_noise(p: vec4f, octaves: i32, seed: u32) -> f32 {
    let perlin = Noise(0, 0, false, false, true, p.zw, Table(0, 0));
    var total = 0.0;
    var weights = 0.0;
    for (var i = 0; i < clamp(octaves, 1, 16); i++) {
        let octave = DEFAULT_OCTAVES[i];
        let lattice = Lattice(perlin, octave.x ^ scrambled(seed), vec2f(1.0));
        let scaled = p.xy * power_of_two(i);
        let within = fract(scaled) + vec2f(octave.yz) * 0x1p-32;
        let n = square_noise(lattice, vec2i(floor(scaled)) + vec2i(within), fract(within));
        total += (0.5 + 0.5 * n) * power_of_two(-i);
        weights += power_of_two(-i);
    }
    return saturate(total / weights);
}
