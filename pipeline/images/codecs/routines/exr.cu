// What surrounds nvCOMP's inflate, with a block of threads for each chunk. See exr.py.

// The rows of the table in execute/cuda/exr_in.py.
enum { INPUT, INPUT_BYTES, OUTPUT, OUTPUT_BYTES, STORED, ADLER, TOP };

__device__ i64 entry(const i64* table, int row) { return table[row * gridDim.x + blockIdx.x]; }

// nvCOMP wants each stream to start on a word.
extern "C" __global__ void align(const i64* table) {
    const u8* from = (const u8*)entry(table, STORED);
    u8* to = (u8*)entry(table, INPUT);
    const i64 size = entry(table, INPUT_BYTES);
    for (i64 i = threadIdx.x; i < size; i += THREADS) to[i] = from[i];
}

// Turns differences into values where they lie. Sets `doubt` if the chunk is damaged.
extern "C" __global__ void __launch_bounds__(THREADS) add_up(const i64* table, int* doubt) {
    u8* data = (u8*)entry(table, OUTPUT);
    const int size = entry(table, OUTPUT_BYTES);
    const Adler adler = adler_of_share(data, size);
    if (adler.total(size) != entry(table, ADLER)) *doubt = 1;

    // Shares are of even length, so their 128s cancel.
    unsigned last = sum_before(adler.plain) + 128;
    const Share share(size);
    for (int i = share.low; i < share.high; i += GROUP) {
        const uint4 group = *(const uint4*)(data + i);
        const unsigned words[] = {group.x, group.y, group.z, group.w};
        unsigned sums[4] = {};
        #pragma unroll
        for (int k = 0; k < GROUP; k++) {
            last += (words[k / 4] >> k % 4 * 8) - 128;
            sums[k / 4] |= (last & 255) << k % 4 * 8;
        }
        *(uint4*)(data + i) = make_uint4(sums[0], sums[1], sums[2], sums[3]);
    }
}

// Rows `first` to `end` of up to four planes. Sets `doubt` if a value has all of `exponent`'s bits.
// With `parts` 2, each of a value's two words goes to a plane of its own.
extern "C" __global__ void __launch_bounds__(THREADS) copy_planes(
    const i64* table, i64 first, i64 end, i64 row_bytes, i64 planes,
    i64 start0, i64 start1, i64 start2, i64 start3, i64 plane_bytes, i64 exponent, i64 parts,
    u8* ring, i64 ring_top, i64 ring_rows, i64 pitch, int* doubt
) {
    const u8* data = (const u8*)entry(table, OUTPUT);
    const i64 size = entry(table, OUTPUT_BYTES), top = entry(table, TOP);
    const unsigned field = exponent >> 16, shift = parts - 1;
    for (i64 y = max(first, top); y < min(end, top + size / row_bytes); y++) {
        for (int plane = 0; plane < planes; plane++) {
            const i64 start = plane < 2 ? (plane ? start1 : start0) : (plane > 2 ? start3 : start2);
            const u8* even = data + ((y - top) * row_bytes + start) / 2;
            u8* into = ring + ((y - ring_top) % ring_rows * planes + plane) * parts * pitch;
            for (int i = threadIdx.x; i < plane_bytes / 2; i += THREADS) {
                const unsigned word = even[i] | even[i + size / 2] << 8;
                ((u16*)(into + (i & shift) * pitch))[i >> shift] = word;
                if (field && (word & exponent >> i % 2 * 16 & 0xffff) == field) *doubt = 1;
            }
        }
    }
}
