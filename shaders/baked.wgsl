// Looks a colour up in a baked chain. `pipeline/color/baking.py` makes the table, and describes it.

const BAKED_LIFT = 0.00390625;
const BAKED_OCTAVES = 14;

// Above 0 and finite. The bits are compared, since a GPU may assume that nothing is a NaN.
fn is_bakeable(channel: f32) -> bool { return bitcast<u32>(channel) - 1u < 0x7e000000u; }

// Where a lifted colour lies in the grid, in cells.
fn baked_place(c: vec3f, per_octave: i32, side: i32) -> vec3f {
    let level = 0.3125 * c.r + 0.625 * c.g + 0.0625 * c.b;
    let octaves = f32(bitcast<i32>(level) - 0x3b800000) / 8388608.0;
    let warmth = c.r + c.g;
    let hue = vec2f(c.g / warmth, c.b / (c.b + 0.5 * warmth));
    return vec3f(octaves * f32(per_octave), hue * f32(side));
}

fn baked_fields(word: u32) -> vec3f {
    return vec3f(vec3i(vec3u(word, word >> 10u, word >> 20u) & vec3u(1023u)));
}

// The colour of one point of the grid, from 0 to 1023.
fn baked_point(table: Table, point: i32, words: i32) -> vec3f {
    let at = table.start + point * words;
    var color = baked_fields(load(TABLES, at, 0));
    if words == 2 {
        color += baked_fields(load(TABLES, at + 1, 0)) / 1024.0;
    }
    return color;
}

// What the chain makes of `color`, the unpremultiplied colour of `pixel`. Its alpha is 1 if the
// table has the answer, and 0 if the chain itself must be run.
fn baked_color(color: vec4f, pixel: vec4f, table: Table, per_octave: i32, side: i32, words: i32) -> vec4f {
    let lifted = color.rgb + BAKED_LIFT;
    let found = baked_place(lifted, per_octave, side);
    let is_sound = is_bakeable(lifted.r) & is_bakeable(lifted.g) & is_bakeable(lifted.b);
    let size = vec3f(vec3i(BAKED_OCTAVES * per_octave, side, side));
    let is_within = is_sound & (found.x >= 0.0) & all(found < size);
    let place = select(vec3f(0.0), found, is_within);

    // The tetrahedron runs from the cell's first corner to its last, along the longest way first.
    let cell = floor(place);
    let f = place - cell;
    let strides = vec3i((side + 1) * (side + 1), side + 1, 1);
    let first = i32(cell.x * f32(strides.x) + cell.y * f32(strides.y) + cell.z);
    let last = first + strides.x + strides.y + strides.z;
    let most = max(f.x, max(f.y, f.z));
    let least = min(f.x, min(f.y, f.z));
    let middle = f.x + f.y + f.z - most - least;
    let second = first + select(select(strides.z, strides.y, f.y == most), strides.x, f.x == most);
    let third = last - select(select(strides.x, strides.y, f.y == least), strides.z, f.z == least);
    let mixed = baked_point(table, first, words) * (1.0 - most)
        + baked_point(table, second, words) * (most - middle)
        + baked_point(table, third, words) * (middle - least)
        + baked_point(table, last, words) * least;

    let is_trusted = (load(TABLES, table.start + first * words, 0) >> 30u) != 0u;
    // An alpha above 1 would multiply the error, and so would dividing a glow by a later alpha.
    let keeps_error = (bitcast<u32>(pixel.a) - 1u < 0x3f800000u) | is_empty(pixel);
    return vec4f(mixed * (1.0 / 1023.0), select(0.0, 1.0, is_within & is_trusted & keeps_error));
}

fn is_unanswered(answer: vec4f) -> bool { return answer.a == 0.0; }
