// Kernels for channels-last tensors of 16-bit floats. BFLOAT16 selects bfloat16 over float16.
// A thread handles eight neighbouring channels. Sums have a fixed order, so results repeat.

#define THREADS 512

struct __align__(16) Eight { unsigned short bits[8]; };

__device__ float widen(unsigned short bits) {
#if BFLOAT16
  return __uint_as_float((unsigned)bits << 16);
#else
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#endif
}

__device__ unsigned short narrow(float value) {
#if BFLOAT16
  unsigned bits = __float_as_uint(value);
  return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#else
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#endif
}

__device__ float2 warp_sum(float2 sum) {
  for (int gap = 16; gap; gap /= 2) {
    sum.x += __shfl_xor_sync(~0u, sum.x, gap);
    sum.y += __shfl_xor_sync(~0u, sum.y, gap);
  }
  return sum;
}

// A block takes a run of one sample's pixels, `rows` of them at a time.
struct Place {
  int columns, rows, column, row, first, end;
  long long base;

  __device__ Place(int pixels, int channels) {
    columns = channels / 8, rows = THREADS / columns;
    column = threadIdx.x % columns, row = threadIdx.x / columns;
    int run = (pixels + gridDim.x - 1) / gridDim.x;
    first = blockIdx.x * run + row;
    end = row < rows ? min(pixels, (int)(blockIdx.x + 1) * run) : 0;
    base = (long long)blockIdx.y * pixels * columns + column;
  }

  __device__ long long at(int pixel) const { return base + (long long)pixel * columns; }

  __device__ Eight of_sample(const Eight* values) const {
    return values ? values[blockIdx.y * columns + column] : Eight{};
  }
};

// Each block's sum and sum of squares of x + offset, by group.
extern "C" __global__ void __launch_bounds__(THREADS) moments(
    const Eight* x, const Eight* offset, float2* partial, int pixels, int channels, int groups) {
  __shared__ float2 sums[THREADS * 8];
  Place place(pixels, channels);
  Eight added = place.of_sample(offset);
  float2 own[8] = {};
  #pragma unroll 4
  for (int pixel = place.first; pixel < place.end; pixel += place.rows) {
    Eight item = x[place.at(pixel)];
    for (int i = 0; i < 8; i++) {
      float value = widen(item.bits[i]) + widen(added.bits[i]);
      own[i].x += value, own[i].y = fmaf(value, value, own[i].y);
    }
  }
  for (int i = 0; i < 8; i++) sums[threadIdx.x * 8 + i] = own[i];
  __syncthreads();
  int width = channels / groups, lane = threadIdx.x % 32;
  for (int group = threadIdx.x / 32; group < groups; group += THREADS / 32) {
    float2 sum = {};
    for (int i = lane; i < place.rows * width; i += 32) {
      float2 item = sums[i / width * channels + group * width + i % width];
      sum.x += item.x, sum.y += item.y;
    }
    sum = warp_sum(sum);
    if (!lane) partial[(blockIdx.y * groups + group) * gridDim.x + blockIdx.x] = sum;
  }
}

// Group normalisation of x + offset, then SiLU if `activate`. It takes the grid of `moments`.
extern "C" __global__ void __launch_bounds__(THREADS) normalize(
    const Eight* x, const Eight* offset, const float2* partial, const Eight* weight,
    const Eight* bias, Eight* out, int pixels, int channels, int groups, float epsilon,
    int activate) {
  __shared__ float2 statistics[THREADS];
  int width = channels / groups, lane = threadIdx.x % 32;
  for (int group = threadIdx.x / 32; group < groups; group += THREADS / 32) {
    float2 sum = {};
    for (int i = lane; i < gridDim.x; i += 32) {
      float2 item = partial[(blockIdx.y * groups + group) * gridDim.x + i];
      sum.x += item.x, sum.y += item.y;
    }
    sum = warp_sum(sum);
    float count = (float)pixels * width, mean = sum.x / count;
    float variance = fmaxf(fmaf(-mean, mean, sum.y / count), 0);
    if (!lane) statistics[group] = {mean, rsqrtf(variance + epsilon)};
  }
  __syncthreads();
  Place place(pixels, channels);
  Eight added = place.of_sample(offset), gains = weight[place.column], lifts = bias[place.column];
  float scale[8], shift[8];
  for (int i = 0; i < 8; i++) {
    float2 group = statistics[(place.column * 8 + i) / width];
    scale[i] = group.y * widen(gains.bits[i]);
    shift[i] = fmaf(widen(added.bits[i]) - group.x, scale[i], widen(lifts.bits[i]));
  }
  #pragma unroll 2
  for (int pixel = place.first; pixel < place.end; pixel += place.rows) {
    Eight item = x[place.at(pixel)];
    for (int i = 0; i < 8; i++) {
      float value = fmaf(widen(item.bits[i]), scale[i], shift[i]);
      item.bits[i] = narrow(activate ? __fdividef(value, 1 + __expf(-value)) : value);
    }
    out[place.at(pixel)] = item;
  }
}

// The first half of each row times the GELU of its second half. Sizes are in eights.
extern "C" __global__ void gate(const Eight* x, Eight* out, int count, int half) {
  int index = blockIdx.x * THREADS + threadIdx.x;
  if (index >= count) return;
  const Eight* source = x + (long long)(index / half) * half + index;
  Eight item = source[0], gates = source[half];
  for (int i = 0; i < 8; i++) {
    float value = widen(gates.bits[i]);
    item.bits[i] = narrow(widen(item.bits[i]) * 0.5f * value * (1 + erff(value * 0.70710678f)));
  }
  out[index] = item;
}

// x += other + bias, where the bias is by channel. Sizes are in eights.
extern "C" __global__ void join(
    Eight* x, const Eight* other, const Eight* bias, int count, int columns) {
  int index = blockIdx.x * THREADS + threadIdx.x;
  if (index >= count) return;
  Eight a = x[index], b = other[index], c = bias[index % columns];
  for (int i = 0; i < 8; i++)
    a.bits[i] = narrow(widen(a.bits[i]) + widen(b.bits[i]) + widen(c.bits[i]));
  x[index] = a;
}
