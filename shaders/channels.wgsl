// Takes pixels apart into their channels, and puts them together again.

fn component(pixel: vec4f, i: i32) -> f32 {
    return select(select(pixel.r, pixel.g, i == 1), select(pixel.b, pixel.a, i == 3), i > 1);
}

fn of_components(r: f32, g: f32, b: f32, a: f32) -> vec4f { return vec4f(r, g, b, a); }

// A data channel travels as its bits, in 16-bit words. These read the one that starts at word `i`.
fn data_bits(words: vec4f, i: i32) -> u32 {
    return u32(component(words, i)) | (u32(component(words, i + 1)) << 16);
}

fn data_float16(words: vec4f, i: i32) -> f32 { return from_half(u32(component(words, i))); }
fn data_float32(words: vec4f, i: i32) -> f32 { return bitcast<f32>(data_bits(words, i)); }
fn data_uint32(words: vec4f, i: i32) -> f32 { return f32(data_bits(words, i)); }

fn float_as_data(value: f32) -> vec4f {
    let bits = bitcast<u32>(value);
    return vec4f(f32(bits & 0xffff), f32(bits >> 16), 0.0, 0.0);
}

// Whether a table holds the word. It is in rising order.
fn is_listed(word: u32, words: Table) -> bool {
    var first = 0;
    for (var count = words.count; count > 1; count -= count / 2) {
        let middle = first + count / 2;
        first = select(first, middle, table_word(words, middle) <= word);
    }
    return table_word(words, first) == word;
}

// A cryptomatte's white, with one more rank.
fn with_rank(matte: vec4f, id: u32, share: f32, ids: Table) -> vec4f {
    return vec4f(matte.a + select(0.0, share, is_listed(id, ids)));
}
