// What the codecs' kernels share. Each runs in blocks of 1024 threads.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned short u16;
typedef unsigned char u8;

constexpr int THREADS = 1024, GROUP = 16, WINDOW = 32768, END = 256;

// The part of some bytes that is this thread's: whole groups, but for the end of the last.
struct Share {
    int low, high;

    __device__ Share(int size) {
        const int each = (size + GROUP * THREADS - 1) / (GROUP * THREADS) * GROUP;
        low = min(size, each * int(threadIdx.x));
        high = min(size, low + each);
    }
};

// The data starts on a group, and is padded to one.
template <typename Use>
__device__ void for_each_byte(const u8* data, int low, int high, Use use) {
    for (int i = low; i < high; i += GROUP) {
        const uint4 group = *(const uint4*)(data + i);
        const unsigned bytes[] = {group.x, group.y, group.z, group.w};
        #pragma unroll
        for (int k = 0; k < GROUP; k++) {
            if (i + k < high) use(u8(bytes[k / 4] >> k % 4 * 8));
        }
    }
}

// Joins the values of all the threads before this one. The first gets 0.
template <typename Join>
__device__ unsigned joined_before(unsigned value, Join join) {
    __shared__ unsigned values[THREADS];
    __syncthreads();
    values[threadIdx.x] = value;
    __syncthreads();
    for (int reach = 1; reach < THREADS; reach *= 2) {
        const unsigned before = threadIdx.x >= reach ? values[threadIdx.x - reach] : 0;
        __syncthreads();
        values[threadIdx.x] = join(values[threadIdx.x], before);
        __syncthreads();
    }
    return threadIdx.x ? values[threadIdx.x - 1] : 0;
}

__device__ unsigned sum_before(unsigned value) {
    return joined_before(value, [](unsigned a, unsigned b) { return a + b; });
}

// One thread's part of an Adler-32.
struct Adler {
    u64 plain = 0, weighted = 0;

    // `left` counts this byte and all that follow it.
    __device__ void add(u8 byte, unsigned left) {
        plain += byte;
        weighted += u64(left) * byte;
    }

    // All threads call it, and all get the whole.
    __device__ unsigned total(int size) const {
        constexpr unsigned MODULUS = 65521;
        __shared__ unsigned sums[2];
        __syncthreads();
        if (threadIdx.x < 2) sums[threadIdx.x] = 0;
        __syncthreads();
        atomicAdd(sums, unsigned(plain % MODULUS));
        atomicAdd(sums + 1, unsigned(weighted % MODULUS));
        __syncthreads();
        return (sums[1] + size) % MODULUS << 16 | (sums[0] + 1) % MODULUS;
    }
};

__device__ Adler adler_of_share(const u8* data, int size) {
    const Share share(size);
    Adler adler;
    unsigned left = size - share.low;
    for_each_byte(data, share.low, share.high, [&](u8 byte) { adler.add(byte, left--); });
    return adler;
}

// Adds bits to zeroed memory. Other threads may share its first and last words.
struct Bits {
    unsigned* into;
    u64 waiting;
    int count;

    __device__ Bits(unsigned* out, u64 place)
        : into(out + place / 32), waiting(0), count(place % 32) {}

    __device__ void put(unsigned bits, int length) {
        waiting |= u64(bits) << count;
        count += length;
        if (count >= 32) {
            atomicOr(into++, unsigned(waiting));
            waiting >>= 32;
            count -= 32;
        }
    }

    // A code's word is its bits, above 8 bits of their length.
    __device__ void put_code(unsigned word) { put(word >> 8, word & 255); }

    // An empty stored block follows, which ends on a byte.
    __device__ void end_block(unsigned end_word, bool is_last) {
        put_code(end_word);
        put(is_last, 3);
        put(0, -count & 7);
        put(0xffff0000, 32);
    }

    __device__ ~Bits() {
        if (waiting) atomicOr(into, unsigned(waiting));
    }
};
