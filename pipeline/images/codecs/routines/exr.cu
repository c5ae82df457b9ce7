// What surrounds nvCOMP's inflate, with a block of 1024 threads for each chunk. See exr.py.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned char u8;

// The columns of the table in cuda_exr.py.
enum { STORED, INPUT, INPUT_BYTES, OUTPUT, OUTPUT_BYTES, ADLER, TOP, INFLATED };

__device__ i64 entry(const i64* table, int column) { return table[column * gridDim.x + blockIdx.x]; }

// nvCOMP wants each stream to start on a word.
extern "C" __global__ void align(const i64* table) {
    const u8* from = (const u8*)entry(table, STORED);
    u8* to = (u8*)entry(table, INPUT);
    const i64 size = entry(table, INPUT_BYTES);
    for (i64 i = threadIdx.x; i < size; i += blockDim.x) to[i] = from[i];
}

// Sets `doubt` if the chunk is damaged, or has a value that is not finite.
extern "C" __global__ void __launch_bounds__(1024) unpack(
    const i64* table, const int* statuses, i64 first, i64 end, i64 row_bytes, i64 planes,
    i64 start0, i64 start1, i64 start2, i64 start3, i64 plane_bytes, i64 exponent,
    u8* ring, i64 ring_top, i64 ring_rows, i64 pitch, int* doubt
) {
    u8* data = (u8*)entry(table, OUTPUT);
    const i64 size = entry(table, OUTPUT_BYTES), top = entry(table, TOP);
    if (statuses[blockIdx.x] || entry(table, INFLATED) != size) {
        *doubt = 1;
        return;
    }
    __shared__ u8 sums[1024];
    __shared__ u64 adler[2];
    if (threadIdx.x < 2) adler[threadIdx.x] = 0;
    __syncthreads();

    // Each thread takes a run of whole 16-byte groups. The buffer is padded to one.
    const i64 run = (size + 16 * 1024 - 1) / (16 * 1024) * 16;
    const i64 low = min(size, run * threadIdx.x), high = min(size, low + run);
    u64 plain = 0, weighted = 0;
    for (i64 i = low; i < high; i += 16) {
        const uint4 group = *(const uint4*)(data + i);
        const unsigned words[] = {group.x, group.y, group.z, group.w};
        #pragma unroll
        for (int k = 0; k < 16; k++) {
            const unsigned byte = i + k < high ? words[k / 4] >> k % 4 * 8 & 255 : 0;
            plain += byte;
            weighted += (size - i - k) * byte;
        }
    }
    atomicAdd(adler, plain % 65521);
    atomicAdd(adler + 1, weighted % 65521);
    // Runs are of even length, so their 128s cancel.
    sums[threadIdx.x] = plain;
    __syncthreads();
    if (((adler[1] + size) % 65521 << 16 | (adler[0] + 1) % 65521) != entry(table, ADLER)) {
        *doubt = 1;
        return;
    }
    for (int reach = 1; reach < 1024; reach *= 2) {
        const u8 before = threadIdx.x >= reach ? sums[threadIdx.x - reach] : 0;
        __syncthreads();
        sums[threadIdx.x] += before;
        __syncthreads();
    }
    unsigned last = sums[threadIdx.x] - plain + 128;
    for (i64 i = low; i < high; i += 16) {
        const uint4 group = *(const uint4*)(data + i);
        const unsigned words[] = {group.x, group.y, group.z, group.w};
        unsigned undone[4] = {};
        #pragma unroll
        for (int k = 0; k < 16; k++) {
            last += (words[k / 4] >> k % 4 * 8) - 128;
            undone[k / 4] |= (last & 255) << k % 4 * 8;
        }
        *(uint4*)(data + i) = make_uint4(undone[0], undone[1], undone[2], undone[3]);
    }
    __syncthreads();

    const unsigned field = exponent >> 16;
    for (i64 y = max(first, top); y < min(end, top + size / row_bytes); y++) {
        for (int plane = 0; plane < planes; plane++) {
            const i64 start = plane < 2 ? (plane ? start1 : start0) : (plane > 2 ? start3 : start2);
            const u8* even = data + ((y - top) * row_bytes + start) / 2;
            u8* into = ring + ((y - ring_top) % ring_rows * planes + plane) * pitch;
            for (int i = threadIdx.x; i < plane_bytes / 2; i += 1024) {
                const unsigned word = even[i] | even[i + size / 2] << 8;
                ((unsigned short*)into)[i] = word;
                if ((word & exponent >> i % 2 * 16 & 0xffff) == field) *doubt = 1;
            }
        }
    }
}
