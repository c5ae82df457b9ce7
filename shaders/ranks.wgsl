// The lowest, the highest and the middle one of the values round a pixel, for each channel.

// See extremes.py.
const BLOCK = 4;

// A comparison, unlike min and max, treats NaN and the two zeros alike on every device.
fn more_extreme(found: vec4f, highest: bool, pixel: vec4f) -> vec4f {
    return select(select(found, pixel, pixel < found), select(found, pixel, pixel > found), highest);
}

// `count` pixels along an axis, from `step` times the position plus `offset`. Any value replaces
// `nothing`, which is a parameter since WGSL has no infinite constants.
fn extreme_of_run(found: vec4f, nothing: vec4f, highest: bool, picture: Picture, p: vec2i, axis: i32, step: i32, offset: i32, count: i32) -> vec4f {
    let line = line_of(picture, p, axis, step * p[axis] + offset, count, step, offset);
    var result: vec4f;
    if line.clear {
        result = extreme_of_line(found, nothing, highest, line, fastest_taps(line, select(step, 1, axis == 1)), count, select(1, step, axis == 1));
    } else if axis == 0 && is_beyond_one_side(picture, line.first.x, count) {
        result = more_extreme(found, highest, sample(picture, vec2i(first_lane(line.first.x), p.y)));
    } else {
        result = extreme_of_line(found, nothing, highest, line, TAPS_SAMPLED, count, 0);
    }
    return result;
}

// Whether the taps of all lanes find one and the same pixel, so that none needs a gather.
fn is_beyond_one_side(picture: Picture, start: i32, count: i32) -> bool {
    let is_left = all_lanes(start + count <= picture.low.x);
    return picture.edge_x != EDGE_WRAP && (is_left | all_lanes(start >= picture.high.x));
}

// The last `fresh` taps are the ones that no earlier pixel has read.
fn extreme_of_line(found: vec4f, nothing: vec4f, highest: bool, line: Line, way: i32, count: i32, fresh: i32) -> vec4f {
    var result = select(found, nothing, way == TAPS_ZIPPED);
    var end = count;
    if way != TAPS_SAMPLED {
        for (var k = 1; k <= fresh; k++) {
            end = with_prefetch(end, line.picture, tap_index(line, count - k) + LOOK_AHEAD);
        }
    }
    for (var k = 0; k < end; k++) {
        result = more_extreme(result, highest, tap(line, way, k));
    }
    if way == TAPS_ZIPPED {
        result = more_extreme(found, highest, unzipped(line.picture.format, result, select(found.a, 1.0, count > 0)));
    }
    return result;
}

// What `middles` holds for the run's `count` whole blocks.
fn extreme_of_blocks(nothing: vec4f, middles: Picture, p: vec2i, axis: i32, offset: i32, count: i32) -> vec4f {
    let first = (p[axis] + offset + BLOCK - 1) >> countTrailingZeros(u32(BLOCK));
    var middle: vec4f;
    if axis == 0 && consecutive(p.x, -0x40000000, 0x40000000) {
        // Lanes share a few blocks, and going through those is quicker than a gather.
        for (var block = first_lane(first); !all_lanes(first < block); block++) {
            middle = select(middle, sample(middles, vec2i(block, p.y)), first == block);
        }
    } else {
        middle = sample(middles, moved_to(p, axis, first));
    }
    return select(nothing, middle, count > 0);
}

// `offsets` holds x and y for each tap.
fn extreme_of_taps(found: vec4f, highest: bool, picture: Picture, p: vec2i, offsets: Table) -> vec4f {
    var result = found;
    for (var k = offsets.start; k < offsets.start + offsets.count; k += 2) {
        let offset = vec2i(bitcast<i32>(load(TABLES, k, 0)), bitcast<i32>(load(TABLES, k + 1, 0)));
        result = more_extreme(result, highest, sample(picture, p + offset));
    }
    return result;
}

const LAST_RANK = 0x7fffffff;

// Integers in the order of the floats, with every NaN last.
fn ranks_of(pixel: vec4f) -> vec4i {
    let bits = bitcast<vec4i>(pixel);
    let is_nan = (bits & vec4(LAST_RANK)) > vec4(0x7f800000);
    return select(negatives_reversed(bits), vec4(LAST_RANK), is_nan);
}

fn pixel_of_ranks(ranks: vec4i) -> vec4f { return bitcast<vec4f>(negatives_reversed(ranks)); }

fn negatives_reversed(bits: vec4i) -> vec4i {
    return bits ^ ((bits >> vec4(31u)) & vec4(LAST_RANK));
}

struct Sorted {
    low: vec4i,
    middle: vec4i,
    high: vec4i,
}

fn sorted(a: vec4i, b: vec4i, c: vec4i) -> Sorted {
    return Sorted(min(min(a, b), c), clamp(c, min(a, b), max(a, b)), max(max(a, b), c));
}

fn sorted_row(picture: Picture, p: vec2i) -> Sorted {
    let x = vec2i(1, 0);
    return sorted(ranks_of(sample(picture, p - x)), ranks_of(sample(picture, p)), ranks_of(sample(picture, p + x)));
}

// Of three sorted rows, only the highest low, the middle middle and the lowest high can be the median.
fn median_of_nine(picture: Picture, p: vec2i) -> vec4f {
    let a = sorted_row(picture, p - vec2i(0, 1));
    let b = sorted_row(picture, p);
    let c = sorted_row(picture, p + vec2i(0, 1));
    let low = sorted(a.low, b.low, c.low).high;
    let high = sorted(a.high, b.high, c.high).low;
    return pixel_of_ranks(sorted(low, sorted(a.middle, b.middle, c.middle).middle, high).middle);
}

fn sorted_five(a: vec4i, b: vec4i, c: vec4i, d: vec4i, e: vec4i) -> array<vec4i, 5> {
    let ab = array(min(a, b), max(a, b));
    let cd = array(min(c, d), max(c, d));
    let inner = array(max(ab[0], cd[0]), min(ab[1], cd[1]));
    let s = array(min(ab[0], cd[0]), min(inner[0], inner[1]), max(inner[0], inner[1]), max(ab[1], cd[1]));
    return array(min(e, s[0]), clamp(e, s[0], s[1]), clamp(e, s[1], s[2]), clamp(e, s[2], s[3]), max(e, s[3]));
}

fn sorted_long_row(picture: Picture, p: vec2i, y: i32) -> array<vec4i, 5> {
    return sorted_five(
        ranks_of(sample(picture, p + vec2i(-2, y))),
        ranks_of(sample(picture, p + vec2i(-1, y))),
        ranks_of(sample(picture, p + vec2i(0, y))),
        ranks_of(sample(picture, p + vec2i(1, y))),
        ranks_of(sample(picture, p + vec2i(2, y))),
    );
}

fn sorted_column(rows: array<array<vec4i, 5>, 5>, x: i32) -> array<vec4i, 5> {
    return sorted_five(rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x]);
}

// With rows and columns sorted, only the middle of the long diagonal, the highest of the one before
// it and the lowest of the one after it can be the median.
fn median_of_twenty_five(picture: Picture, p: vec2i) -> vec4f {
    let rows = array(
        sorted_long_row(picture, p, -2),
        sorted_long_row(picture, p, -1),
        sorted_long_row(picture, p, 0),
        sorted_long_row(picture, p, 1),
        sorted_long_row(picture, p, 2),
    );
    let s = array(sorted_column(rows, 0), sorted_column(rows, 1), sorted_column(rows, 2), sorted_column(rows, 3), sorted_column(rows, 4));
    let before = max(max(s[0][3], s[1][2]), max(s[2][1], s[3][0]));
    let after = min(min(s[1][4], s[2][3]), min(s[3][2], s[4][1]));
    let middle = sorted_five(s[0][4], s[1][3], s[2][2], s[3][1], s[4][0])[2];
    return pixel_of_ranks(sorted(before, middle, after).middle);
}

// As `median_of_rows`, in one round, for a `place` of up to 12. It keeps the lowest values in order.
fn median_of_few(picture: Picture, p: vec2i, half_widths: Table, place: i32) -> vec4f {
    let last = vec4(LAST_RANK);
    var s = array(last, last, last, last, last, last, last, last, last, last, last, last, last);
    for (var row = 0; row < half_widths.count; row++) {
        let half_width = bitcast<i32>(load(TABLES, half_widths.start + row, 0));
        for (var x = -half_width; x <= half_width; x++) {
            let v = ranks_of(sample(picture, p + vec2i(x, row - half_widths.count / 2)));
            s = array(
                min(v, s[0]), clamp(v, s[0], s[1]), clamp(v, s[1], s[2]), clamp(v, s[2], s[3]),
                clamp(v, s[3], s[4]), clamp(v, s[4], s[5]), clamp(v, s[5], s[6]), clamp(v, s[6], s[7]),
                clamp(v, s[7], s[8]), clamp(v, s[8], s[9]), clamp(v, s[9], s[10]), clamp(v, s[10], s[11]),
                clamp(v, s[11], s[12]),
            );
        }
    }
    return pixel_of_ranks(s[place]);
}

// The value that has `place` others before it. Each round halves the range in which it lies, and
// draws the new end in to a value that is there, so few pixels take anything like 32 rounds.
fn median_of_rows(picture: Picture, p: vec2i, half_widths: Table, place: i32) -> vec4f {
    var low = vec4(-LAST_RANK);
    var high = vec4(LAST_RANK);
    var pivot = ranks_of(sample(picture, p));
    while any(low < high) {
        var count = vec4(0);
        var least = high;
        var below = low;
        var above = high;
        var most = low;
        for (var row = 0; row < half_widths.count; row++) {
            let half_width = bitcast<i32>(load(TABLES, half_widths.start + row, 0));
            for (var x = -half_width; x <= half_width; x++) {
                let ranks = ranks_of(sample(picture, p + vec2i(x, row - half_widths.count / 2)));
                let is_below = ranks <= pivot;
                count += vec4i(is_below);
                least = min(least, ranks);
                most = max(most, ranks);
                below = select(below, max(below, ranks), is_below);
                above = select(min(above, ranks), above, is_below);
            }
        }
        let lies_below = count > vec4(place);
        low = select(above, max(low, least), lies_below);
        high = select(min(high, most), below, lies_below);
        // Their mean, rounded down, without overflow.
        pivot = (low & high) + ((low ^ high) >> vec4(1u));
    }
    return pixel_of_ranks(low);
}
