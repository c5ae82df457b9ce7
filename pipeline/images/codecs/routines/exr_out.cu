// Makes what an EXR's chunks deflate, as exr_out.py does.

// One channel, with a block of threads for each row. Sizes and places are in 16-bit words.
extern "C" __global__ void __launch_bounds__(THREADS) make_plane(
    const u16* first, i64 stride, i64 width, i64 pixel_words, i64 words, u16* out, i64 row_words
) {
    const u16* row = first + blockIdx.x * stride;
    u16* into = out + blockIdx.x * row_words;
    const int shift = words - 1;
    for (int i = threadIdx.x; i < width * words; i += THREADS) {
        into[i] = row[(i >> shift) * pixel_words + (i & shift)];
    }
}

// A block of threads for each chunk. Each of its halves gets `room` bytes of `out`.
extern "C" __global__ void __launch_bounds__(THREADS) take_differences(
    const u16* planes, i64 chunk_words, i64 all_words, u8* out, i64 room
) {
    const u16* data = planes + blockIdx.x * chunk_words;
    const int count = min(chunk_words, all_words - blockIdx.x * chunk_words);
    u8* low = out + 2 * blockIdx.x * room;
    for (int i = threadIdx.x; i < count; i += THREADS) {
        // The first low byte stays as it is, and the first high byte follows the last low one.
        const unsigned now = data[i], before = i ? data[i - 1] : data[count - 1] << 8 | 128;
        low[i] = now - before + 128;
        low[room + i] = (now >> 8) - (before >> 8) + 128;
    }
}
