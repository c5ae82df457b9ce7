// Compresses 4x4 pixels of 8-bit codes to the blocks of BC1 and BC3, each as four 16-bit words.

const TOP_565 = vec3f(31.0, 63.0, 31.0);

// Two end colours in 5, 6 and 5 bits, and how well the four colours between them serve a block.
struct BlockFit {
    start: vec3f,
    end: vec3f,
    // Two bits for each pixel: how many thirds of the way from `start` it lies.
    thirds: u32,
    error: f32,
}

fn block_pixel(picture: Picture, block: vec2i, i: i32) -> vec4f {
    return sample(picture, block * 4 + vec2i(i & 3, i >> 2u));
}

// As a decoder does it, by repeating the top bits.
fn widened_565(color: vec3f) -> vec3f { return floor(color * vec3f(8.25, 4.0625, 8.25)); }

fn on_565_scale(color: vec3f) -> vec3f {
    return clamp(color * (TOP_565 / 255.0), vec3f(0.0), TOP_565);
}

fn block_fit(pixels: array<vec3f, 16>, start: vec3f, end: vec3f) -> BlockFit {
    let origin = widened_565(start);
    let third = (widened_565(end) - origin) * (1.0 / 3.0);
    let along = third * (1.0 / max(dot(third, third), 0.01));
    var fit = BlockFit(start, end, 0u, 0.0);
    for (var i = 0; i < 16; i++) {
        let offset = pixels[i] - origin;
        let steps = clamp(floor(dot(offset, along) + 0.5), 0.0, 3.0);
        let miss = offset - steps * third;
        fit.thirds |= u32(steps) << u32(2 * i);
        fit.error += dot(miss, miss);
    }
    return fit;
}

fn better_fit(a: BlockFit, b: BlockFit) -> BlockFit {
    let wins = b.error < a.error;
    return BlockFit(
        select(a.start, b.start, wins),
        select(a.end, b.end, wins),
        select(a.thirds, b.thirds, wins),
        min(a.error, b.error),
    );
}

// The direction in which the colours spread most, by power iteration. It is 0 if they are all one.
fn principal_axis(pixels: array<vec3f, 16>, mean: vec3f) -> vec3f {
    var squares = vec3f(0.0);
    var products = vec3f(0.0);
    for (var i = 0; i < 16; i++) {
        let d = pixels[i] - mean;
        squares += d * d;
        products += d * d.gbr;
    }
    let red = vec3f(squares.r, products.r, products.b);
    let green = vec3f(products.r, squares.g, products.g);
    let blue = vec3f(products.b, products.g, squares.b);
    var axis = select(blue, red, squares.r > squares.b);
    axis = select(axis, green, squares.g >= max(squares.r, squares.b));
    for (var i = 0; i < 2; i++) {
        axis *= 1.0 / max(length(axis), 1e-6);
        axis = vec3f(dot(red, axis), dot(green, axis), dot(blue, axis));
    }
    return axis * (1.0 / max(length(axis), 1e-6));
}

// The ends that least squares gives, if each pixel keeps its place between them.
fn refitted(pixels: array<vec3f, 16>, mean: vec3f, thirds: u32) -> BlockFit {
    var total = 0.0;
    var squares = 0.0;
    var moment = vec3f(0.0);
    for (var i = 0; i < 16; i++) {
        let steps = f32((thirds >> u32(2 * i)) & 3u);
        total += steps;
        squares += steps * steps;
        moment += steps * (pixels[i] - mean);
    }
    let third = moment * (1.0 / max(squares - total * total * 0.0625, 0.5));
    let start = mean - third * (total * 0.0625);
    return block_fit(pixels, round(on_565_scale(start)), round(on_565_scale(start + 3.0 * third)));
}

fn word_565(color: vec3f) -> f32 { return color.r * 2048.0 + color.g * 32.0 + color.b; }

fn color_block(picture: Picture, block: vec2i) -> vec4f {
    var pixels: array<vec3f, 16>;
    var mean = vec3f(0.0);
    for (var i = 0; i < 16; i++) {
        pixels[i] = block_pixel(picture, block, i).rgb;
        mean += pixels[i] * 0.0625;
    }
    let axis = principal_axis(pixels, mean);
    var least = 0.0;
    var most = 0.0;
    for (var i = 0; i < 16; i++) {
        let along = dot(pixels[i] - mean, axis);
        least = min(least, along);
        most = max(most, along);
    }
    // Rounded outwards, so that the ends of a gentle gradient do not fall on one colour.
    let low = on_565_scale(mean + least * axis);
    let high = on_565_scale(mean + most * axis);
    let rises = axis >= vec3f(0.0);
    let start = select(ceil(low), floor(low), rises);
    var fit = block_fit(pixels, start, select(floor(high), ceil(high), rises));
    fit = better_fit(fit, refitted(pixels, mean, fit.thirds));
    // A flat colour is three times as exact at a third of the way as it is at an end.
    let in_thirds = round(3.0 * on_565_scale(mean));
    let nearest = round(in_thirds * (1.0 / 3.0));
    fit = better_fit(fit, block_fit(pixels, nearest, in_thirds - 2.0 * nearest));

    // The larger word must come first, or the block has three colours and black.
    let a = word_565(fit.start);
    let b = word_565(fit.end);
    let thirds = select(fit.thirds, ~fit.thirds, a < b);
    // A block numbers its colours 0, 2, 3, 1.
    let far = (thirds >> 1u) & 0x55555555u;
    let indices = far | (((thirds & 0x55555555u) ^ far) << 1u);
    return vec4f(max(a, b), min(a, b), f32(indices & 0xffffu), f32(indices >> 16u));
}

fn alpha_block(picture: Picture, block: vec2i) -> vec4f {
    var alphas: array<f32, 16>;
    var least = 255.0;
    var most = 0.0;
    for (var i = 0; i < 16; i++) {
        alphas[i] = block_pixel(picture, block, i).a;
        least = min(least, alphas[i]);
        most = max(most, alphas[i]);
    }
    let scale = 7.0 / max(most - least, 1.0);
    // Three bits for each pixel. From the top, a block numbers its levels 0, 2 to 7, and 1.
    var halves = vec2u(0u);
    for (var i = 0; i < 16; i++) {
        let steps = u32((most - alphas[i]) * scale + 0.5);
        let index = select(select(steps + 1u, 1u, steps == 7u), 0u, steps == 0u);
        halves[i >> 3u] |= index << u32(3 * (i & 7));
    }
    let middle = (halves.x >> 16u) | ((halves.y & 0xffu) << 8u);
    return vec4f(most + 256.0 * least, f32(halves.x & 0xffffu), f32(middle), f32(halves.y >> 8u));
}
