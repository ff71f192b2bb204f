//===- MockDriver.cpp - A libcuda.so.1 for the tests ----------------------===//
//
// It has one GPU, which computes nothing and reports loads and launches on
// standard error. By default that is an H100, and these variables change it:
//
//   MOCK_CUDA_VERSION       the driver's CUDA version, as 13000 for 13.0
//   MOCK_CUDA_CAPABILITY    the compute capability times ten
//   MOCK_CUDA_FREE_BYTES    the memory that can be allocated
//   MOCK_CUDA_REFUSE_CUBIN  if 1, no cubin loads
//   MOCK_CUDA_REFUSE_PTX    if 1, no PTX loads
//
//===----------------------------------------------------------------------===//

#include "CudaDriver.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

using mlir::tensorcore::runtime::cuda::LaunchConfig;

namespace {
enum Result : uint8_t {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  InvalidImage = 200,
  InvalidPTX = 218,
};
} // namespace

static constexpr int64_t kMemoryBytes = int64_t{80} << 30;

static int64_t getSetting(const char *name, int64_t otherwise) {
  const char *text = std::getenv(name);
  return text ? std::strtoll(text, nullptr, 10) : otherwise;
}

template <typename T, typename Value>
static int answer(T *to, Value value) {
  *to = T(value);
  return Success;
}

/// Handles are opaque, so one address serves for all.
static int makeHandle(void **to) {
  static char object;
  return answer(to, &object);
}

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {
int cuDriverGetVersion(int *version) {
  return answer(version, getSetting("MOCK_CUDA_VERSION", 13000));
}

int cuInit(unsigned) { return Success; }

int cuGetErrorString(int result, const char **text) {
  switch (result) {
  case OutOfMemory:
    return answer(text, "out of memory");
  case InvalidImage:
    return answer(text, "device kernel image is invalid");
  case InvalidPTX:
    return answer(text, "a PTX JIT compilation failed");
  default:
    return InvalidValue;
  }
}

int cuDeviceGetCount(int *count) { return answer(count, 1); }

int cuDeviceGetName(char *name, int bytes, int) {
  std::snprintf(name, bytes, "Mock GPU");
  return Success;
}

int cuDeviceGetAttribute(int *value, int attribute, int) {
  int64_t capability = getSetting("MOCK_CUDA_CAPABILITY", 90);
  const std::map<int, int64_t> attributes = {
      {/*CLOCK_RATE*/ 13, 1'980'000},
      {/*MULTIPROCESSOR_COUNT*/ 16, 132},
      {/*MEMORY_CLOCK_RATE*/ 36, 2'619'000},
      {/*GLOBAL_MEMORY_BUS_WIDTH*/ 37, 5120},
      {/*L2_CACHE_SIZE*/ 38, 50 << 20},
      {/*COMPUTE_CAPABILITY_MAJOR*/ 75, capability / 10},
      {/*COMPUTE_CAPABILITY_MINOR*/ 76, capability % 10},
      {/*MAX_SHARED_MEMORY_PER_BLOCK_OPTIN*/ 97, 227 << 10}};
  auto found = attributes.find(attribute);
  if (found == attributes.end())
    return InvalidValue;
  return answer(value, found->second);
}

int cuDeviceTotalMem_v2(size_t *bytes, int) {
  return answer(bytes, kMemoryBytes);
}

int cuDevicePrimaryCtxRetain(void **context, int) {
  return makeHandle(context);
}
int cuCtxPushCurrent_v2(void *) { return Success; }
int cuCtxPopCurrent_v2(void **context) { return makeHandle(context); }
int cuThreadExchangeStreamCaptureMode(int *) { return Success; }

int cuMemAlloc_v2(void **memory, size_t bytes) {
  static size_t left = getSetting("MOCK_CUDA_FREE_BYTES", kMemoryBytes);
  if (bytes > left)
    return OutOfMemory;
  left -= bytes;
  return answer(memory, std::malloc(bytes));
}

int cuMemFree_v2(void *memory) {
  std::free(memory);
  return Success;
}

int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return Success;
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return Success;
}

int cuModuleLoadDataEx(void **module, const void *image, unsigned optionCount,
                       int *options, void **values) {
  const char *target = std::strstr(static_cast<const char *>(image), ".target");
  if (!target) {
    if (getSetting("MOCK_CUDA_REFUSE_CUBIN", 0))
      return InvalidImage;
    std::fputs("mock: loaded a cubin\n", stderr);
    return makeHandle(module);
  }
  if (getSetting("MOCK_CUDA_REFUSE_PTX", 0)) {
    constexpr int kErrorLog = 5;
    for (unsigned i = 0; i < optionCount; ++i)
      if (options[i] == kErrorLog)
        std::snprintf(static_cast<char *>(values[i]), 32, "the log of the JIT");
    return InvalidPTX;
  }
  std::fprintf(stderr, "mock: loaded PTX with %.*s\n",
               int(std::strcspn(target, "\n")), target);
  return makeHandle(module);
}

int cuModuleUnload(void *) { return Success; }
int cuModuleGetFunction(void **function, void *, const char *) {
  return makeHandle(function);
}
int cuFuncSetAttribute(void *, int, int) { return Success; }

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *count, void *, int,
                                                size_t) {
  return answer(count, 1);
}

int cuOccupancyMaxActiveClusters(int *count, void *, const LaunchConfig *) {
  return answer(count, 1);
}

int cuTensorMapEncodeTiled(void *, int, unsigned, void *, const uint64_t *,
                           const uint64_t *, const uint32_t *, const uint32_t *,
                           int, int, int, int) {
  return Success;
}

int cuTensorMapEncodeIm2col(void *, int, unsigned, void *, const uint64_t *,
                            const uint64_t *, const int *, const int *,
                            uint32_t, uint32_t, const uint32_t *, int, int, int,
                            int) {
  return Success;
}

int cuLaunchKernelEx(const LaunchConfig *, void *, void **, void **) {
  std::fputs("mock: launched\n", stderr);
  return Success;
}
}
// NOLINTEND(readability-identifier-naming)
