// The Average filter and a deflate block with no matches, as in png.py. A block of threads takes
// `rows` rows of `line` filtered bytes, and keeps them in `room` bytes of `filtered`.

constexpr int CODE_COUNT = 96, HEADER_BYTES = 140, LOG_BITS = 12, SMALLEST_BLOCK = 1 << 15;
constexpr int AVERAGE = 3;

// A block's deflated size or 0, the code that gives it, its Adler-32, and where it goes.
struct Order {
    i64 size, code, adler, at;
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

__device__ u64 fixed_log2(u64 number, const u16* logs) {
    const int whole = number ? 31 - __clz(unsigned(number)) : 0;
    return (whole << LOG_BITS) + logs[number << 8 >> whole & 255];
}

// Fills in an order but for its place, as `survey` and `choose` would.
extern "C" __global__ void __launch_bounds__(THREADS) choose(
    const u8* filtered, i64 rows, i64 height, i64 line, i64 room,
    Order* orders, const Code* codes, const u16* logs
) {
    // A table for each warp, since most bytes are one of a few.
    __shared__ unsigned counts[32][END];
    __shared__ unsigned blank;
    __shared__ u64 spread, best;
    for (int i = threadIdx.x; i < 32 * END; i += THREADS) counts[i / END][i % END] = 0;
    if (!threadIdx.x) {
        spread = blank = 0;
        best = ~0ull;
    }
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

    if (threadIdx.x < END) {
        unsigned& count = counts[0][threadIdx.x];
        for (int warp = 1; warp < 32; warp++) count += counts[warp][threadIdx.x];
        atomicAdd(&spread, count * fixed_log2(count, logs));
    }
    __syncthreads();
    if (threadIdx.x < CODE_COUNT) {
        const unsigned* words = codes[threadIdx.x].words;
        u64 bits = words[END] & 255;
        for (int i = 0; i < END; i++) bits += counts[0][i] * (words[i] & 255);
        atomicMin(&best, bits << 8 | threadIdx.x);
    }
    __syncthreads();
    if (threadIdx.x) return;
    const u64 length = size, cost = best >> 8;
    const u64 entropy = length * fixed_log2(length, logs) - spread >> LOG_BITS;
    const bool suits = length * 3 <= cost * 2 && blank * 64ull <= length && !repeats
        && cost <= min(length * 8, entropy + (length >> 2)) && SMALLEST_BLOCK <= length;
    Order& order = orders[blockIdx.x];
    order.size = suits ? (cost + 3 + 7 >> 3) + HEADER_BYTES + 4 : 0;
    order.code = best & 255;
    order.adler = adler;
}

extern "C" __global__ void __launch_bounds__(THREADS) pack(
    const u8* filtered, i64 rows, i64 height, i64 line, i64 room,
    const Order* orders, const Code* codes, unsigned* out
) {
    const Order& order = orders[blockIdx.x];
    if (!order.size) return;
    const Code& code = codes[order.code];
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
