// The functions of interface.h, round a kernel.
//
// A context has a slot, whose count is odd while it is alive. Its handle is that count and the
// slot's index, so a stale or a made-up handle is told without being followed.

namespace {

std::atomic<uint32_t> counts[$contexts];

// Adds `step` to the count of a context that is alive, and returns whether it was.
bool advance(tr_context* context, uint32_t step) {
  const uint64_t bits = reinterpret_cast<uintptr_t>(context);
  uint32_t index = uint32_t(bits), count = uint32_t(bits >> 32);
  return count % 2 && index < $contexts && counts[index].compare_exchange_strong(count, count + step);
}

int code_of(cudaError_t error) {
  if (error == cudaSuccess) return TR_DONE;
  // Else the caller's own next check would find it.
  cudaGetLastError();
  return error == cudaErrorMemoryAllocation ? TR_OUT_OF_MEMORY : TR_COULD_NOT_START;
}

// Device memory for one call, freed in the order of this thread's stream.
struct Scratch {
  void* memory = nullptr;
  cudaError_t allocate(size_t bytes) { return cudaMallocAsync(&memory, bytes, cudaStreamPerThread); }
  ~Scratch() {
    if (memory) cudaFreeAsync(memory, cudaStreamPerThread);
  }
};

bool kernel_can_reach(const void* pixels) {
  cudaPointerAttributes attributes;
  int device;
  return reinterpret_cast<uintptr_t>(pixels) % 16 == 0 && cudaGetDevice(&device) == cudaSuccess &&
         cudaPointerGetAttributes(&attributes, pixels) == cudaSuccess &&
         attributes.type == cudaMemoryTypeDevice && attributes.device == device;
}

#define TR_TRY(call) \
  if (const cudaError_t error = (call)) return error

cudaError_t run(const void* in, void* out, size_t width, size_t height, u32* fault) {
  const cudaStream_t stream = cudaStreamPerThread;
  const size_t bytes = 16 * width * height;
  Scratch status, copy;
  TR_TRY(status.allocate(4));
  TR_TRY(cudaMemsetAsync(status.memory, 0, 4, stream));

  const void* source = in;
  void* target = out;
  if (!kernel_can_reach(in) || !kernel_can_reach(out)) {
    TR_TRY(copy.allocate(bytes));
    TR_TRY(cudaMemcpyAsync(copy.memory, in, bytes, cudaMemcpyDefault, stream));
    source = target = copy.memory;
  }

  Params params = {{$word_list}};
  params.words[0] = u32(width);
  params.words[1] = u32(height);
  void *constants_address, *tables_address;
  TR_TRY(cudaGetSymbolAddress(&constants_address, constants));
  TR_TRY(cudaGetSymbolAddress(&tables_address, tables));
  void* arguments[] = {&params, &status.memory, &constants_address, &tables_address, &target, &source};
  const dim3 blocks(u32((width - 1) / $block_width + 1), u32((height - 1) / $block_rows + 1));
  TR_TRY(cudaLaunchKernel(tr_kernel, blocks, dim3($block_width, $block_height), arguments, 0, stream));

  if (target != out) TR_TRY(cudaMemcpyAsync(out, target, bytes, cudaMemcpyDefault, stream));
  TR_TRY(cudaMemcpyAsync(fault, status.memory, 4, cudaMemcpyDefault, stream));
  return cudaStreamSynchronize(stream);
}

}  // namespace

int tr_context_create(tr_context** context) {
  if (!context) return TR_BAD_HANDLE;
  *context = nullptr;
  cudaFuncAttributes attributes;
  if (const int code = code_of(cudaFuncGetAttributes(&attributes, tr_kernel))) return code;
  for (uint64_t index = 0; index < $contexts; index++) {
    const uint64_t before = counts[index].fetch_or(1);
    if (before % 2 == 0) {
      *context = reinterpret_cast<tr_context*>(uintptr_t((before + 1) << 32 | index));
      return TR_DONE;
    }
  }
  return TR_OUT_OF_MEMORY;
}

int tr_apply(tr_context* context, const float* in, float* out, size_t width, size_t height) {
  if (!advance(context, 0)) return TR_BAD_HANDLE;
  if (width == 0 || height == 0) return TR_DONE;
  if (!in || !out) return TR_BAD_HANDLE;
  if (height > $max_pixels / width || height > size_t(65535) * $block_height) return TR_UNSUPPORTED;
  if ($only_width && (width != $only_width || height != $only_height)) return TR_UNSUPPORTED;
  const uintptr_t from = reinterpret_cast<uintptr_t>(in), to = reinterpret_cast<uintptr_t>(out);
  if (from != to && (from < to ? to - from : from - to) < 16 * width * height) return TR_UNSUPPORTED;
  u32 fault = 0;
  if (const int code = code_of(run(in, out, width, height, &fault))) return code;
  return fault ? TR_UNSUPPORTED : TR_DONE;
}

int tr_context_destroy(tr_context* context) { return advance(context, 1) ? TR_DONE : TR_BAD_HANDLE; }
