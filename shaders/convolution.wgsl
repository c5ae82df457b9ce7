// Convolution with a picture of weights, and the values that go round its Fourier transforms.
// A picture of weights has the weight in red. If a kernel is a node, green is their sum, and blue
// the sum of their sizes.

// The rows that one pixel of a map of outliers stands for. A float holds that many bits.
const OUTLIER_ROWS = 24;

// NaN, infinite or above 65536 in size. By the bits, since a driver may assume finite numbers.
fn is_outlier(values: vec4f) -> vec4<bool> {
    return (bitcast<vec4u>(values) & vec4u(0x7fffffffu)) > vec4u(0x47800000u);
}

// Red has a bit for each row that holds an outlier.
fn mark_outliers(picture: Picture, p: vec2i) -> vec4f {
    var marks = 0;
    for (var row = 0; row < OUTLIER_ROWS; row++) {
        let pixel = sample(picture, vec2i(p.x, p.y * OUTLIER_ROWS + row));
        marks |= i32(any(is_outlier(pixel))) << u32(row);
    }
    return vec4f(f32(marks), 0.0, 0.0, 1.0);
}

// Green gains the marks of all the columns that the kernel covers.
fn widen_marks(marks: Picture, p: vec2i, lead: i32, width: i32) -> vec4f {
    var near = 0;
    for (var x = 0; x < width; x++) {
        near |= i32(sample(marks, p + vec2i(x - lead, 0)).r);
    }
    return vec4f(sample(marks, p).r, f32(near), 0.0, 1.0);
}

// Adds what the outliers under the kernel give to the direct sum.
fn add_outliers(rest: vec4f, picture: Picture, p: vec2i, marks: Picture, weights: Picture) -> vec4f {
    let size = weights.high;
    let corner = p - (size - 1) / 2;
    var total = rest;
    for (var group = floor_quotient(corner.y, OUTLIER_ROWS); group * OUTLIER_ROWS < corner.y + size.y; group++) {
        let top = group * OUTLIER_ROWS - corner.y;
        let covered = (1 << u32(min(size.y - top, OUTLIER_ROWS))) - (1 << u32(max(-top, 0)));
        if (i32(sample(marks, vec2i(p.x, group)).g) & covered) != 0 {
            for (var x = 0; x < size.x && !is_past_saving(total, picture); x++) {
                var rows = i32(sample(marks, vec2i(corner.x + x, group)).r) & covered;
                while rows != 0 {
                    let tap = vec2i(x, top + firstTrailingBit(rows));
                    let pixel = sample(picture, corner + tap);
                    total += select(vec4f(0.0), sample(weights, tap).r * pixel, is_outlier(pixel));
                    rows &= rows - 1;
                }
            }
        }
    }
    return total;
}

// Whether each channel is NaN, so that no further tap can change it.
fn is_past_saving(total: vec4f, picture: Picture) -> bool {
    let is_nan = (bitcast<vec4u>(total) & vec4u(0x7fffffffu)) > vec4u(0x7f800000u);
    return all(is_nan.rgb) & (is_nan.a | (picture.format.alpha < 0));
}

// A transform leaves rounding where there should be nothing, and colour is later divided by alpha.
fn clear_rounding(pixel: vec4f, bulk: f32) -> vec4f {
    let is_rounding = abs(pixel) < vec4f(1e-6 * bulk);
    return select(pixel, vec4f(0.0), is_rounding & vec4(is_rounding.a));
}

// The direct sum.
fn weigh_by_picture(picture: Picture, p: vec2i, weights: Picture) -> vec4f {
    let size = weights.high;
    let corner = p - (size - 1) / 2;
    var total = vec4f(0.0);
    for (var y = 0; y < size.y; y++) {
        for (var x = 0; x < size.x; x++) {
            total += sample(weights, vec2i(x, y)).r * sample(picture, corner + vec2i(x, y));
        }
    }
    return total;
}

fn lacking_weight(weights: Picture) -> f32 { return 1.0 - sample(weights, vec2i(0)).g; }

fn bulk_of_weights(weights: Picture) -> f32 { return sample(weights, vec2i(0)).b; }

fn weight_and_size(pixel: vec4f) -> vec4f {
    let weight = pixel.g + dot(pixel.rb - pixel.g, REC709_LUMA.rb);
    return vec4f(weight, abs(weight), 0.0, 1.0);
}

// The sum of a row or a column, in runs of 32 so that rounding does not pile up.
fn sum_along(picture: Picture, p: vec2i, axis: i32) -> vec4f {
    let count = picture.high[axis];
    var total = vec4f(0.0);
    for (var first = 0; first < count; first += 32) {
        var run = vec4f(0.0);
        for (var i = first; i < min(first + 32, count); i++) {
            run += sample(picture, moved_to(p, axis, i));
        }
        total += run;
    }
    return total;
}

// Turned half round, since each pixel gathers what the others spread.
fn gathering_weights(spread: Picture, p: vec2i, sums: Picture, normalizes: bool) -> vec4f {
    let total = sample(sums, vec2i(0));
    let divisor = select(1.0, total.r, normalizes & (total.r != 0.0));
    return vec4f(sample(spread, spread.high - 1 - p).r / divisor, total.r / divisor, total.g / abs(divisor), 1.0);
}

// How much of a pixel an aperture covers. With blades, it is the polygon in the disc that has a
// corner at the top.
fn aperture(p: vec2i, centre: i32, radius: f32, blades: f32) -> vec4f {
    let at = vec2f(p - centre);
    var beyond = length(at) - radius;
    if blades > 0.0 {
        let half_side = 3.14159265359 / blades;
        let turn = select(atan2(abs(at.x), -at.y), 0.0, all(p == vec2i(centre)));
        let from_middle = turn - (2.0 * floor(0.5 * turn / half_side) + 1.0) * half_side;
        beyond = max(beyond, length(at) * cos(from_middle) - radius * cos(half_side));
    }
    return vec4f(vec3f(saturate(0.5 - beyond)), 1.0);
}
