// From pixels to the planes that a movie's encoder takes.

fn displayable(x: f32) -> f32 { return select(saturate(x), 0.0, is_nan(x)); }

// Y' and alpha from 0 to 1, and Cb and Cr from -0.5 to 0.5. `red` and `blue` are luma's weights.
fn to_ycbcr(pixel: vec4f, red: f32, blue: f32) -> vec4f {
    let r = displayable(pixel.r);
    let g = displayable(pixel.g);
    let b = displayable(pixel.b);
    // Taken from green, so that a grey has no chroma at all.
    let luma = g + red * (r - g) + blue * (b - g);
    let cb = (b - luma) * (0.5 / (1.0 - blue));
    let cr = (r - luma) * (0.5 / (1.0 - red));
    return vec4f(luma, cb, cr, displayable(pixel.a));
}

fn cosited_pair(picture: Picture, p: vec2i) -> vec4f {
    let sides = sample(picture, p - vec2i(1, 0)) + sample(picture, p + vec2i(1, 0));
    return 0.25 * sides + 0.5 * sample(picture, p);
}

// One sample for each 1 or 2 pixels `across` and `down`. It lies on the left one, between the rows.
fn subsampled(picture: Picture, p: vec2i, across: i32, down: i32) -> vec4f {
    let first = p * vec2i(across, down);
    if across == 1 {
        return sample(picture, first);
    }
    if down == 1 {
        return cosited_pair(picture, first);
    }
    return 0.5 * (cosited_pair(picture, first) + cosited_pair(picture, first + vec2i(0, 1)));
}

// `zero` is the code of 0, and `span` how many codes lie between that and 1.
fn plane_code(pixel: vec4f, channel: i32, threshold: f32, span: f32, zero: f32) -> vec4f {
    return vec4f(floor(pixel[channel] * span + threshold) + zero);
}
