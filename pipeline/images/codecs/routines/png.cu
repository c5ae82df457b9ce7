// The Average filter and a deflate block with no matches, as in png.py. A block of 1024 threads
// takes `rows` rows of `line` filtered bytes, and keeps them in `room` bytes of `filtered`.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned char u8;

constexpr int SURVEY_WORDS = 258, HEADER_BYTES = 140, WINDOW = 32768, AVERAGE = 3, END = 256;

// Where a block goes, and what `choose` gave for it.
struct Order {
    i64 at, choice;
};

struct Code {
    unsigned words[END + 1];
    u8 header[HEADER_BYTES];
};

__device__ bool repeats_at(const u8* data, int place) {
    bool found = false;
    for (int i = place - min(place & -32, WINDOW) + threadIdx.x; i < place; i += 1024) {
        int k = 0;
        while (k < 16 && data[i + k] == data[place + k]) k++;
        found |= k == 16;
    }
    return __syncthreads_or(found);
}

// After each survey comes the block's Adler-32.
extern "C" __global__ void __launch_bounds__(1024) survey(
    u8* filtered, i64 rows, i64 height, i64 line, i64 room,
    const u8* pixels, i64 stride, i64 step, unsigned* surveys
) {
    // A table for each warp, since most bytes are one of a few.
    __shared__ unsigned counts[32][END];
    __shared__ unsigned blank;
    __shared__ u64 adler[2];
    for (int i = threadIdx.x; i < 32 * END; i += 1024) counts[i / END][i % END] = 0;
    if (threadIdx.x < 2) adler[threadIdx.x] = blank = 0;
    __syncthreads();

    u8* data = filtered + blockIdx.x * room;
    const i64 top = blockIdx.x * rows;
    const int count = min(rows, height - top), size = count * line;
    u64 plain = 0, weighted = 0;
    for (int y = 0; y < count; y++) {
        const u8* row = pixels + (top + y) * stride;
        for (int x = int(threadIdx.x) - 1; x < line - 1; x += 1024) {
            u8 byte = AVERAGE;
            if (x >= 0) {
                const int left = x >= step ? row[x - step] : 0, up = top + y ? row[x - stride] : 0;
                byte = row[x] - (left + up) / 2;
            }
            const int i = y * line + x + 1;
            data[i] = byte;
            atomicAdd(&counts[threadIdx.x / 32][byte], 1);
            plain += byte;
            weighted += u64(size - i) * byte;
        }
    }
    atomicAdd(adler, plain % 65521);
    atomicAdd(adler + 1, weighted % 65521);
    __syncthreads();

    for (int i = threadIdx.x; i < size / 16; i += 1024) {
        const uint4 group = ((const uint4*)data)[i];
        if (!(group.x | group.y | group.z | group.w)) atomicAdd(&blank, 1);
    }
    bool repeats = size >= 128;
    for (i64 probe = 1; probe < 4 && repeats; probe++) {
        repeats = repeats_at(data, size * (probe * 263 + 8) >> 10);
    }
    __syncthreads();
    unsigned* out = surveys + blockIdx.x * (SURVEY_WORDS + 1);
    if (threadIdx.x < END) {
        unsigned total = 0;
        for (int warp = 0; warp < 32; warp++) total += counts[warp][threadIdx.x];
        out[threadIdx.x] = total;
    } else if (threadIdx.x == END) {
        out[END] = blank;
        out[END + 1] = repeats;
        out[END + 2] = (adler[1] + size) % 65521 << 16 | (adler[0] + 1) % 65521;
    }
}

// Adds bits to zeroed memory. Other threads may share its first and last words.
struct Bits {
    unsigned* into;
    u64 waiting;
    int count;

    __device__ Bits(unsigned* out, u64 place) : into(out + place / 32), waiting(0), count(place % 32) {}

    __device__ void put(unsigned bits, int length) {
        waiting |= u64(bits) << count;
        count += length;
        if (count >= 32) {
            atomicOr(into++, unsigned(waiting));
            waiting >>= 32;
            count -= 32;
        }
    }

    __device__ ~Bits() {
        if (waiting) atomicOr(into, unsigned(waiting));
    }
};

template <typename Use>
__device__ void for_each_byte(const u8* data, int low, int high, Use use) {
    for (int i = low; i < high; i += 16) {
        const uint4 group = *(const uint4*)(data + i);
        const unsigned bytes[] = {group.x, group.y, group.z, group.w};
        #pragma unroll
        for (int k = 0; k < 16; k++) {
            if (i + k < high) use(u8(bytes[k / 4] >> k % 4 * 8));
        }
    }
}

extern "C" __global__ void __launch_bounds__(1024) pack(
    const u8* filtered, i64 rows, i64 height, i64 line, i64 room,
    const Order* orders, const Code* codes, unsigned* out
) {
    const Order& order = orders[blockIdx.x];
    if (!order.choice) return;
    const Code& code = codes[order.choice & 255];
    __shared__ unsigned words[END + 1], ends[1024];
    if (threadIdx.x <= END) words[threadIdx.x] = code.words[threadIdx.x];
    if (threadIdx.x < HEADER_BYTES) Bits(out, 8 * (order.at + threadIdx.x)).put(code.header[threadIdx.x], 8);
    __syncthreads();

    // Each thread takes a run of whole 16-byte groups.
    const u8* data = filtered + blockIdx.x * room;
    const int size = min(rows, height - blockIdx.x * rows) * line;
    const int run = (size + 16 * 1024 - 1) / (16 * 1024) * 16;
    const int low = min(size, run * int(threadIdx.x)), high = min(size, low + run);
    unsigned length = 0;
    for_each_byte(data, low, high, [&](u8 byte) { length += words[byte] & 255; });
    ends[threadIdx.x] = length;
    __syncthreads();
    for (int reach = 1; reach < 1024; reach *= 2) {
        const unsigned before = threadIdx.x >= reach ? ends[threadIdx.x - reach] : 0;
        __syncthreads();
        ends[threadIdx.x] += before;
        __syncthreads();
    }
    Bits bits(out, 8 * (order.at + HEADER_BYTES) + ends[threadIdx.x] - length);
    for_each_byte(data, low, high, [&](u8 byte) { bits.put(words[byte] >> 8, words[byte] & 255); });
    if (threadIdx.x == 1023) {
        // The end of the block, and an empty stored one that ends on a byte.
        bits.put(words[END] >> 8, (words[END] & 255) + 3);
        bits.put(0, -bits.count & 7);
        bits.put(0xffff0000, 32);
    }
}
