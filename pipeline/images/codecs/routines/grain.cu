// Deflate blocks with codes of their own, to the very bytes that grain.py gives. It has the reasons.
// A block of threads takes one piece of data.

constexpr int PERIOD = 2, LONGEST_RUN = 256, SYMBOLS = 285, SLOTS = 288, LONGEST = 14;
constexpr int OPENING_BITS = 74, HEADER_BITS = OPENING_BITS + 4 * (SYMBOLS + 2);
constexpr int HEADER_SAVING_BITS = 700, RUN_SAVING_BYTES = 12, MATCH_BITS = 22;
constexpr int SHORTEST_MATCH = 4, KEY_BYTES = 32, SEQUEL_BYTES = 64;
constexpr int KEEP_STEP = 23, SEEK_STEP = 25, HASH_BITS = 12;
constexpr unsigned GONE = 0xffffffff;

struct Survey {
    i64 cost, saving, adler;
};

// Where a piece goes, or -1 if it is left out, and whether it ends its stream.
struct Order {
    i64 at, is_last;
};

// Of a run: its symbol, its extra bits, and their count.
struct Run {
    int symbol, bits, count;

    __device__ Run(int length) {
        const int rest = length - 3;
        count = 1 + (rest >= 16) + (rest >= 32) + (rest >= 64) + (rest >= 128);
        symbol = count * 4 + (rest >> count) + 257;
        bits = rest & (1 << count) - 1;
    }
};

// This thread's share of a piece. All threads make it together.
struct Walk {
    const u8* data;
    int size;
    Share share;
    // How much of a run has come before the share and is not yet written.
    int carried;

    __device__ Walk(const u8* data, int size) : data(data), size(size), share(size & -GROUP) {
        unsigned literals_end = 0;
        for (int i = share.low; i < share.high; i += GROUP) {
            if (!is_run(i)) literals_end = i + GROUP;
        }
        literals_end = joined_before(literals_end, [](unsigned a, unsigned b) { return max(a, b); });
        carried = (share.low - literals_end) % LONGEST_RUN;
    }

    __device__ bool is_run(int i) const {
        if (!i) return false;
        const uint4 group = *(const uint4*)(data + i);
        const unsigned pair = *(const u16*)(data + i - PERIOD) * 0x10001u;
        return group.x == pair && group.y == pair && group.z == pair && group.w == pair;
    }

    // `on_run` is given the place of the group at which the run is written, and its length.
    template <typename OnByte, typename OnRun>
    __device__ void operator()(OnByte on_byte, OnRun on_run) const {
        const int whole = size & -GROUP;
        int run = carried;
        for (int i = share.low; i < share.high; i += GROUP) {
            const bool goes_on = is_run(i);
            if (goes_on) run += GROUP;
            if (run && (!goes_on || run == LONGEST_RUN || i + GROUP == whole)) {
                on_run(i, run);
                run = 0;
            }
            if (!goes_on) for_each_byte(data, i, i + GROUP, on_byte);
        }
        if (threadIdx.x == THREADS - 1) for_each_byte(data, whole, size, on_byte);
    }
};

// The least of all the threads' keys.
__device__ unsigned least(unsigned key) {
    __shared__ unsigned found;
    __syncthreads();
    if (!threadIdx.x) found = GONE;
    __syncthreads();
    if (key != GONE) atomicMin(&found, key);
    __syncthreads();
    return found;
}

// The length of the code of the symbol that has this thread's number.
__device__ int code_length(unsigned count, int shift, unsigned floor) {
    unsigned key = count ? max(count >> shift, floor) << 9 | threadIdx.x : GONE;
    unsigned tree = threadIdx.x;
    int length = 0;
    for (int trees = __syncthreads_count(count); trees > 1; trees--) {
        const unsigned first = least(key), second = least(key == first ? GONE : key);
        if (key == second) key = GONE;
        if (key == first) key = first + (second & ~511);
        if (tree == (first & 511) || tree == (second & 511)) {
            tree = first & 511;
            length++;
        }
    }
    return length;
}

__device__ void make_code(unsigned count, int size, unsigned* words) {
    const int shift = size < 1 << 21 ? 0 : size < 1 << 27 ? 6 : 12;
    unsigned floor = (size >> shift + LONGEST - 1) + 1;
    int length;
    do {
        length = code_length(count, shift, floor);
        floor *= 2;
    } while (__syncthreads_or(length > LONGEST));

    __shared__ u8 lengths[SLOTS];
    if (threadIdx.x < SLOTS) lengths[threadIdx.x] = length;
    __syncthreads();
    unsigned code = 0;
    for (int other = 0; length && other < SYMBOLS; other++) {
        const int shorter = length - lengths[other];
        if (lengths[other] && (shorter > 0 || (!shorter && other < threadIdx.x))) code += 1 << shorter;
    }
    if (threadIdx.x < SLOTS) words[threadIdx.x] = length ? __brev(code) >> 32 - length << 8 | length : 0;
    __syncthreads();
}

__device__ bool are_equal(const u8* a, const u8* b, int length) {
    int k = 0;
    while (k < length && a[k] == b[k]) k++;
    return k == length;
}

__device__ u16 slot_of(const u8* string, int length) {
    unsigned sum = 0, factor = 1;
    for (int k = 0; k < length; k++) {
        if (k % 4 == 0) factor *= 0x9E3779B1;
        sum += (unsigned(string[k]) << k % 4 * 8) * factor;
    }
    return sum >> 32 - HASH_BITS;
}

// The bits that a match would save at `at`, where the string was last kept at `earlier`.
__device__ unsigned saved_at(const u8* data, int at, int earlier, int length, const unsigned* words) {
    const u8 *here = data + at, *there = data + earlier;
    if (at - earlier > WINDOW || !are_equal(here, there, length)) return 0;
    if (are_equal(here, here - PERIOD, length)) return 0;
    const bool goes_on = are_equal(here + KEY_BYTES, there + KEY_BYTES, SEQUEL_BYTES);
    unsigned bits = 0;
    for (int k = 0; k < length; k++) bits += words[here[k]] & 255;
    return goes_on || (length < KEY_BYTES && bits >= MATCH_BITS) ? bits : 0;
}

__device__ u64 saved_by_matches(
    const u8* data, int size, const unsigned* words, u64 coded_bits, u64 literals
) {
    int length = SHORTEST_MATCH;
    for (int shorter = SHORTEST_MATCH; shorter < KEY_BYTES / 2; shorter++) {
        length += coded_bits * shorter < literals * MATCH_BITS;
    }
    if (length >= KEY_BYTES / 2) length = KEY_BYTES;

    __shared__ unsigned places[1 << HASH_BITS], earlier[THREADS];
    __shared__ u16 kept[THREADS], sought[THREADS];
    __shared__ u64 saved;
    for (int i = threadIdx.x; i < 1 << HASH_BITS; i += THREADS) places[i] = 0;
    if (!threadIdx.x) saved = 0;
    const int end = size - (SEEK_STEP + KEY_BYTES + SEQUEL_BYTES);
    for (int start = 0; start < end; start += THREADS * KEEP_STEP) {
        // After each place that is kept, the next multiple of SEEK_STEP is sought if it is near.
        const int place = start + threadIdx.x * KEEP_STEP, at = (place / SEEK_STEP + 1) * SEEK_STEP;
        if (place < end) {
            kept[threadIdx.x] = slot_of(data + place, length);
            sought[threadIdx.x] = slot_of(data + at, length);
        }
        __syncthreads();
        // Only the table's order needs one thread.
        for (int i = 0; !threadIdx.x && i < THREADS && start + i * KEEP_STEP < end; i++) {
            places[kept[i]] = start + i * KEEP_STEP;
            earlier[i] = places[sought[i]];
        }
        __syncthreads();
        if (place < end && at <= place + KEEP_STEP) {
            const u64 bits = saved_at(data, at, earlier[threadIdx.x], length, words);
            if (bits) atomicAdd(&saved, bits);
        }
    }
    __syncthreads();
    return saved * (KEEP_STEP * SEEK_STEP) / length;
}

// The first `full` pieces have `full_size` bytes, and the others `last_size`.
extern "C" __global__ void __launch_bounds__(THREADS) survey(
    const u8* pieces, i64 room, i64 full, i64 full_size, i64 last_size, unsigned* codes,
    Survey* surveys
) {
    const u8* data = pieces + blockIdx.x * room;
    const int size = blockIdx.x < full ? full_size : last_size;
    // Several tables, since most bytes are one of a few.
    constexpr int TABLES = 8;
    __shared__ unsigned counts[TABLES][SLOTS], words[SLOTS], edges, last_run, run_bytes;
    __shared__ u64 extra_bits, coded_bits;
    for (int i = threadIdx.x; i < TABLES * SLOTS; i += THREADS) counts[i / SLOTS][i % SLOTS] = 0;
    if (!threadIdx.x) extra_bits = coded_bits = edges = last_run = run_bytes = 0;
    __syncthreads();

    unsigned* table = counts[threadIdx.x / 32 % TABLES];
    const Walk walk(data, size);
    walk([&](u8 byte) { atomicAdd(table + byte, 1); }, [&](int place, int length) {
        const Run run(length);
        atomicAdd(table + run.symbol, 1);
        atomicAdd(&extra_bits, u64(run.count + 1));
        atomicAdd(&edges, length != LONGEST_RUN);
        atomicAdd(&run_bytes, length);
        atomicMax(&last_run, place);
    });
    __syncthreads();
    unsigned count = threadIdx.x == END;
    for (int i = 0; threadIdx.x < SLOTS && i < TABLES; i++) count += counts[i][threadIdx.x];
    make_code(count, size, words);
    if (count) atomicAdd(&coded_bits, u64(count) * (words[threadIdx.x] & 255));
    if (threadIdx.x < SLOTS) codes[blockIdx.x * SLOTS + threadIdx.x] = words[threadIdx.x];
    __syncthreads();

    const u64 of_matches = saved_by_matches(data, size, words, coded_bits, (size & -GROUP) - run_bytes);
    const unsigned adler = adler_of_share(data, size).total(size);
    if (threadIdx.x) return;
    const u64 at_edges = edges ? u64(edges) * (words[data[last_run - 1]] & 255) * RUN_SAVING_BYTES : 0;
    Survey& found = surveys[blockIdx.x];
    found.cost = coded_bits + extra_bits + HEADER_BITS + 3 + 7 + 32;
    found.saving = at_edges + of_matches + HEADER_SAVING_BITS;
    found.adler = adler;
}

__device__ void put_header(unsigned* out, u64 place, const unsigned* words) {
    if (threadIdx.x < SYMBOLS) {
        const unsigned length = words[threadIdx.x] & 255;
        Bits(out, place + OPENING_BITS + 4 * threadIdx.x).put(__brev(length) >> 28, 4);
    } else if (threadIdx.x == SYMBOLS) {
        Bits bits(out, place);
        bits.put(0b100, 3);
        bits.put(SYMBOLS - 257, 5);
        bits.put(1, 5);
        bits.put(15, 4);
        bits.put(0, 9);
        bits.put(044444444, 24);
        bits.put(044444444, 24);
        Bits(out, place + OPENING_BITS + 4 * SYMBOLS).put(0x88, 8);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) pack(
    const u8* pieces, i64 room, i64 full, i64 full_size, i64 last_size, const unsigned* codes,
    const Order* orders, unsigned* out
) {
    const Order& order = orders[blockIdx.x];
    if (order.at < 0) return;
    __shared__ unsigned words[SLOTS];
    if (threadIdx.x < SLOTS) words[threadIdx.x] = codes[blockIdx.x * SLOTS + threadIdx.x];
    __syncthreads();
    put_header(out, 8 * order.at, words);

    const Walk walk(pieces + blockIdx.x * room, blockIdx.x < full ? full_size : last_size);
    unsigned own_bits = 0;
    walk([&](u8 byte) { own_bits += words[byte] & 255; }, [&](int, int length) {
        const Run run(length);
        own_bits += (words[run.symbol] & 255) + run.count + 1;
    });
    Bits bits(out, 8 * order.at + HEADER_BITS + sum_before(own_bits));
    walk([&](u8 byte) { bits.put_code(words[byte]); }, [&](int, int length) {
        const Run run(length);
        bits.put_code(words[run.symbol]);
        bits.put(run.bits | 1 << run.count, run.count + 1);
    });
    if (threadIdx.x == THREADS - 1) bits.end_block(words[END], order.is_last);
}
