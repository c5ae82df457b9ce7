// The passes of the tree that takes a picture to its statistics. See reduction.py.

const MEASURE_MIN = 0;
const MEASURE_MAX = 1;
const MEASURE_MEAN = 2;
const MEASURE_NAN = 3;
const MEASURE_INFINITE = 4;

// What changes no result of that measure.
fn neutral_for(measure: i32) -> vec4f {
    let largest = 3.4028234e38;
    return vec4f(select(select(0.0, -largest, measure == MEASURE_MAX), largest, measure == MEASURE_MIN));
}

// What one pixel of the picture itself puts in.
fn measure_of_pixel(pixel: vec4f, measure: i32) -> vec4f {
    let finite = vec4(is_finite(pixel.r), is_finite(pixel.g), is_finite(pixel.b), is_finite(pixel.a));
    let nan = vec4(is_nan(pixel.r), is_nan(pixel.g), is_nan(pixel.b), is_nan(pixel.a));
    var result = select(neutral_for(measure), pixel, finite);
    if measure == MEASURE_NAN {
        result = select(vec4f(0.0), vec4f(1.0), nan);
    } else if measure == MEASURE_INFINITE {
        result = select(vec4f(1.0), vec4f(0.0), finite | nan);
    }
    return result;
}

// A run of `count` pixels along an axis, as one. `share` is 1 / count.
// A mean is taken at each pass, so that no sum overflows.
fn measure_of_run(picture: Picture, p: vec2i, axis: i32, count: i32, share: f32, measure: i32, is_first: bool) -> vec4f {
    var result = neutral_for(measure);
    for (var k = 0; k < count; k++) {
        var pixel = sample(picture, moved_to(p, axis, p[axis] * count + k));
        if is_first {
            pixel = measure_of_pixel(pixel, measure);
        }
        if measure == MEASURE_MIN || measure == MEASURE_MAX {
            result = more_extreme(result, measure == MEASURE_MAX, pixel);
        } else if measure == MEASURE_MEAN {
            result += pixel * share;
        } else {
            result += pixel;
        }
    }
    return result;
}
