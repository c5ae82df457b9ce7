// The Average filter and a deflate block with no matches, as in png.py. A block of threads takes
// `rows` rows of `line` filtered bytes, and keeps them in `room` bytes of `filtered`.

constexpr int SURVEY_WORDS = 258, HEADER_BYTES = 140, AVERAGE = 3;

// Where a block goes, and what `choose` gave for it.
struct Order {
    i64 at, choice;
};

struct Code {
    unsigned words[END + 1];
    u8 header[HEADER_BYTES];
};

// With samples of 16 bits, `swap` is 1: PNG has their high byte first.
extern "C" __global__ void __launch_bounds__(THREADS) filter(
    u8* filtered, i64 rows, i64 height, i64 line, i64 room,
    const u8* pixels, i64 stride, i64 step, i64 swap
) {
    const i64 top = blockIdx.x * rows;
    for (i64 y = top; y < min(top + rows, height); y++) {
        u8* out = filtered + blockIdx.x * room + (y - top) * line;
        if (!threadIdx.x) *out = AVERAGE;
        for (int x = threadIdx.x; x < line - 1; x += THREADS) {
            const u8* here = pixels + y * stride + (x ^ swap);
            const int left = x >= step ? here[-step] : 0, up = y ? here[-stride] : 0;
            out[x + 1] = *here - (left + up) / 2;
        }
    }
}

__device__ bool repeats_at(const u8* data, int place) {
    bool found = false;
    for (int i = place - min(place & -32, WINDOW) + threadIdx.x; i < place; i += THREADS) {
        int k = 0;
        while (k < 16 && data[i + k] == data[place + k]) k++;
        found |= k == 16;
    }
    return __syncthreads_or(found);
}

// After each survey comes the block's Adler-32.
extern "C" __global__ void __launch_bounds__(THREADS) survey(
    const u8* filtered, i64 rows, i64 height, i64 line, i64 room, unsigned* surveys
) {
    // A table for each warp, since most bytes are one of a few.
    __shared__ unsigned counts[32][END];
    __shared__ unsigned blank;
    for (int i = threadIdx.x; i < 32 * END; i += THREADS) counts[i / END][i % END] = 0;
    if (!threadIdx.x) blank = 0;
    __syncthreads();

    const u8* data = filtered + blockIdx.x * room;
    const int size = min(rows, height - blockIdx.x * rows) * line;
    const Share share(size);
    for_each_byte(data, share.low, share.high, [&](u8 byte) {
        atomicAdd(&counts[threadIdx.x / 32][byte], 1);
    });
    for (int i = threadIdx.x; i < size / GROUP; i += THREADS) {
        const uint4 group = ((const uint4*)data)[i];
        if (!(group.x | group.y | group.z | group.w)) atomicAdd(&blank, 1);
    }
    bool repeats = size >= 128;
    for (i64 probe = 1; probe < 4 && repeats; probe++) {
        repeats = repeats_at(data, size * (probe * 263 + 8) >> 10);
    }
    const unsigned adler = adler_of_share(data, size).total(size);

    unsigned* out = surveys + blockIdx.x * (SURVEY_WORDS + 1);
    if (threadIdx.x < END) {
        unsigned total = 0;
        for (int warp = 0; warp < 32; warp++) total += counts[warp][threadIdx.x];
        out[threadIdx.x] = total;
    } else if (threadIdx.x == END) {
        out[END] = blank;
        out[END + 1] = repeats;
        out[END + 2] = adler;
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) pack(
    const u8* filtered, i64 rows, i64 height, i64 line, i64 room,
    const Order* orders, const Code* codes, unsigned* out
) {
    const Order& order = orders[blockIdx.x];
    if (!order.choice) return;
    const Code& code = codes[order.choice & 255];
    __shared__ unsigned words[END + 1];
    if (threadIdx.x <= END) words[threadIdx.x] = code.words[threadIdx.x];
    if (threadIdx.x < HEADER_BYTES) {
        Bits(out, 8 * (order.at + threadIdx.x)).put(code.header[threadIdx.x], 8);
    }
    __syncthreads();

    const u8* data = filtered + blockIdx.x * room;
    const Share share(min(rows, height - blockIdx.x * rows) * line);
    unsigned length = 0;
    for_each_byte(data, share.low, share.high, [&](u8 byte) { length += words[byte] & 255; });
    Bits bits(out, 8 * (order.at + HEADER_BYTES) + sum_before(length));
    for_each_byte(data, share.low, share.high, [&](u8 byte) { bits.put_code(words[byte]); });
    if (threadIdx.x == THREADS - 1) bits.end_block(words[END], false);
}
