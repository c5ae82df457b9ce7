// Warps by a picture that says where each pixel reads; see mapping.py.

// A map's red and green give the position `(rg - center * alpha) * scale + offset`.
struct Mapping {
    center: vec2f,
    scale: vec2f,
    offset: vec2f,
    // Whether that counts from the pixel itself.
    is_relative: bool,
}

// What a map holds at one pixel, before the offset is added.
struct Lead {
    to: vec2f,
    is_valid: bool,
}

fn lead_at(map: Picture, p: vec2i, mapping: Mapping) -> Lead {
    let stored = sample(map, p);
    let coverage = select(0.0, stored.a, mapping.is_relative);
    let is_valid = is_finite(stored.r) & is_finite(stored.g) & is_finite(coverage);
    let levels = clamp(select(vec3f(0.0), vec3f(stored.rg, coverage), is_valid), vec3f(-1e18), vec3f(1e18));
    return Lead(within_reach((levels.xy - mapping.center * levels.z) * mapping.scale), is_valid);
}

// The shorter of the steps to either neighbour, so that a cut in the map blurs neither side of it.
fn map_slope(map: Picture, p: vec2i, axis: i32, here: Lead, mapping: Mapping) -> vec2f {
    let direction = vec2i(1 - axis, axis);
    let own = select(vec2f(0.0), vec2f(direction), mapping.is_relative);
    let next = lead_at(map, p + direction, mapping);
    let last = lead_at(map, p - direction, mapping);
    let forward = next.to - here.to + own;
    let backward = here.to - last.to + own;
    let has_next = next.is_valid & (p[axis] + 1 < map.high[axis]);
    let has_last = last.is_valid & (p[axis] > map.low[axis]);
    let goes_forward = has_next & (!has_last | (dot(forward, forward) <= dot(backward, backward)));
    return select(select(own, backward, has_last), forward, goes_forward);
}

fn map_slopes(map: Picture, p: vec2i, mapping: Mapping) -> Slopes {
    let here = lead_at(map, p, mapping);
    return Slopes(map_slope(map, p, 0, here, mapping), map_slope(map, p, 1, here, mapping));
}

// See `Mapped` in mapping.py. Where the map is not finite the size is 0, which no level serves.
fn map_place(map: Picture, p: vec2i, mapping: Mapping, corner: vec2f, size: vec2f, wraps_x: bool, wraps_y: bool) -> vec4f {
    let here = lead_at(map, p, mapping);
    let position = here.to + (mapping.offset + select(vec2f(0.0), vec2f(p), mapping.is_relative));
    let turns = floor((position - corner) / size);
    let wrapped = clamp(position - turns * size, corner, corner + size);
    let ellipse = ellipse_of(map_slopes(map, p, mapping));
    let extent = vec2f(select(0.0, ellipse_size(ellipse), here.is_valid), ellipse.longest);
    return vec4f(select(position, wrapped, vec2(wraps_x, wraps_y)), extent);
}

// What one level gives to a pixel of a map, if its place lies in the piece.
fn map_level(level: Picture, places: Picture, piece: vec4i, map: Picture, p: vec2i, mapping: Mapping, grid: Grid, kind: i32) -> vec4f {
    let share = level_share(sample(places, p).z, grid.sizes);
    var pixel = vec4f(0.0);
    if share > 0.0 {
        let place = sample(places, p);
        if is_inside(vec2i(floor(place.xy)), piece.xy, piece.zw) {
            var attempt = interpolated(level, grid, place.xy, vec2f(1.0, 0.0), place.w, kind);
            if !attempt.is_done {
                attempt.pixel = filtered(level, p, grid, place.xy, map_slopes(map, p, mapping), kind);
            }
            pixel = share * attempt.pixel;
        }
    }
    return pixel;
}
