// Copies between two arrays of (height, width, channels), whatever their strides in bytes.

typedef long long i64;

extern "C" __global__ void copy(
    char* target, i64 target_row, i64 target_column, i64 target_channel,
    const char* source, i64 source_row, i64 source_column, i64 source_channel,
    i64 height, i64 width, i64 channels, i64 element_bytes) {
  const i64 pixel = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (pixel >= height * width) return;
  const i64 y = pixel / width, x = pixel - y * width;
  for (i64 channel = 0; channel < channels; channel++) {
    char* to = target + y * target_row + x * target_column + channel * target_channel;
    const char* from = source + y * source_row + x * source_column + channel * source_channel;
    if (element_bytes == 4) {
      *(int*)to = *(const int*)from;
    } else if (element_bytes == 2) {
      *(short*)to = *(const short*)from;
    } else {
      *to = *from;
    }
  }
}
