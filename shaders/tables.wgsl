// Tables of 32-bit words that travel with a launch, and OpenColorIO's textures on top of them.

const TABLES = 1;

struct Table {
    start: i32,
    count: i32,
}

fn table_word(table: Table, i: i32) -> u32 {
    if consecutive(i, 0, table.count) {
        return load(TABLES, table.start + i, 0);
    } else {
        return load(TABLES, table.start + clamp(i, 0, table.count - 1), 0);
    }
}

fn table_float(table: Table, i: i32) -> f32 { return bitcast<f32>(table_word(table, i)); }
fn table_int(table: Table, i: i32) -> i32 { return bitcast<i32>(table_word(table, i)); }

fn table_color(table: Table, i: i32) -> vec4f {
    let rg = vec2f(table_float(table, i), table_float(table, i + 1));
    return vec4f(rg, table_float(table, i + 2), table_float(table, i + 3));
}

// Filtering is done in float32: a GPU's own has only 8 bits of weight. Edges are clamped.
struct Texture {
    texels: Table,
    size: vec3i,
    channels: i32,
    interpolated: bool,
}

// The texels on either side of a coordinate, and the weight of the second.
struct Between {
    first: i32,
    second: i32,
    weight: f32,
}

fn texels_around(texture: Texture, size: i32, coordinate: f32) -> Between {
    let last = f32(size - 1);
    if !texture.interpolated {
        let nearest = i32(clamp(coordinate * f32(size), 0.0, last));
        return Between(nearest, nearest, 0.0);
    }
    let position = clamp(coordinate * f32(size) - 0.5, 0.0, last);
    let first = i32(position);
    return Between(first, min(first + 1, size - 1), position - floor(position));
}

fn texel(texture: Texture, index: i32) -> vec4f {
    let at = texture.texels.start + index * texture.channels;
    let red = bitcast<f32>(load(TABLES, at, 0));
    if texture.channels == 1 {
        return vec4f(red, 0.0, 0.0, 1.0);
    }
    return vec4f(red, bitcast<f32>(load(TABLES, at + 1, 0)), bitcast<f32>(load(TABLES, at + 2, 0)), 1.0);
}

fn along_row(texture: Texture, row: i32, x: Between) -> vec4f {
    let start = row * texture.size.x;
    return mix(texel(texture, start + x.first), texel(texture, start + x.second), x.weight);
}

fn across_plane(texture: Texture, plane: i32, x: Between, y: Between) -> vec4f {
    let start = plane * texture.size.y;
    let first = along_row(texture, start + y.first, x);
    return mix(first, along_row(texture, start + y.second, x), y.weight);
}

fn texture1d(texture: Texture, at: f32) -> vec4f {
    return along_row(texture, 0, texels_around(texture, texture.size.x, at));
}

// OpenColorIO folds long 1D tables into rows, and samples only the middle of a row. Blending in
// the next row by a rounding error would add a far-away entry.
fn texture2d(texture: Texture, at: vec2f) -> vec4f {
    let row = i32(clamp(at.y * f32(texture.size.y), 0.0, f32(texture.size.y - 1)));
    return along_row(texture, row, texels_around(texture, texture.size.x, at.x));
}

// Between the four corners on the way from a cell's first to its last, along the longest way first.
fn texture_tetrahedral(texture: Texture, at: vec3f) -> vec4f {
    let size = vec3f(texture.size);
    let position = clamp(at * size - 0.5, vec3f(0.0), size - 1.0);
    let cell = min(floor(position), size - 2.0);
    let f = position - cell;
    let strides = vec3i(1, texture.size.x, texture.size.x * texture.size.y);
    let first = i32(cell.x + size.x * (cell.y + size.y * cell.z));
    let last = first + (strides.x + strides.y + strides.z);
    let low = select(f.x, f.y, f.y < f.x);
    let high = select(f.x, f.y, f.y > f.x);
    let most = select(high, f.z, f.z > high);
    let least = select(low, f.z, f.z < low);
    let capped = select(high, f.z, f.z < high);
    let middle = select(low, capped, capped > low);
    let second = first + select(select(strides.z, strides.y, f.y == most), strides.x, f.x == most);
    let third = last - select(select(strides.x, strides.y, f.y == least), strides.z, f.z == least);
    let mixed = texel(texture, first) * (1.0 - most)
        + texel(texture, second) * (most - middle)
        + texel(texture, third) * (middle - least)
        + texel(texture, last) * least;
    return vec4f(mixed.rgb, 1.0);
}

fn texture3d(texture: Texture, at: vec3f) -> vec4f {
    let x = texels_around(texture, texture.size.x, at.x);
    let y = texels_around(texture, texture.size.y, at.y);
    let z = texels_around(texture, texture.size.z, at.z);
    return mix(across_plane(texture, z.first, x, y), across_plane(texture, z.second, x, y), z.weight);
}
