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
//   MOCK_CUDA_TRACE         if 1, it also reports allocations and waits, and
//                           the parameters of kernels that came as PTX
//
//===----------------------------------------------------------------------===//

#include "CudaDriver.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <sstream>
#include <vector>

using mlir::tensorcore::runtime::cuda::LaunchConfig;
using mlir::tensorcore::runtime::cuda::PoolProperties;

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

static void trace(const std::string &event) {
  if (getSetting("MOCK_CUDA_TRACE", 0))
    std::fprintf(stderr, "mock: %s\n", event.c_str());
}

namespace {
struct Kernel {
  std::string name;
  std::vector<size_t> parameterBytes;
};

struct State {
  std::mutex mutex;
  /// The size of each allocation.
  std::map<uintptr_t, size_t> memory;
  /// The most that the pool has lent since it was trimmed.
  size_t poolBytes = 0;
  std::map<std::pair<void *, std::string>, Kernel> kernels;
  std::vector<std::string> tensorMaps{"no map"};
};
} // namespace

/// Never destroyed, as threads and static objects may call the driver late.
static State &state = *new State;

static int allocate(void **memory, size_t bytes) {
  *memory = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  std::lock_guard lock(state.mutex);
  state.memory[uintptr_t(*memory)] = bytes;
  return Success;
}

/// Addresses that the driver chose differ from run to run.
static std::string formatNumber(uint64_t number) {
  auto block = state.memory.upper_bound(number);
  if (block != state.memory.begin() &&
      number - std::prev(block)->first < std::prev(block)->second)
    return "memory";
  return std::to_string(number);
}

template <typename T>
static std::string formatList(const T *values, size_t count) {
  std::string text = " [";
  for (size_t i = 0; i < count; ++i)
    text += (i ? " " : "") + std::to_string(values[i]);
  return text + "]";
}

/// Bit 85 of a map, which Blackwell's drivers set.
static constexpr uint64_t kLargeArray = 1 << (85 - 64);

/// A map holds the index of its description.
static int encode(void *map, int type, unsigned rank, void *base,
                  const uint64_t *sizes, const uint64_t *strides,
                  const uint32_t *steps, int swizzle, const std::string &box) {
  if (!getSetting("MOCK_CUDA_TRACE", 0))
    return Success;
  std::vector<uint64_t> used(strides, strides + rank - 1);
  for (unsigned dim = 1; dim < rank; ++dim)
    used[dim - 1] *= sizes[dim] != 1;
  std::lock_guard lock(state.mutex);
  state.tensorMaps.push_back(
      "map " + formatNumber(uintptr_t(base)) + " " + std::to_string(type) +
      formatList(sizes, rank) + formatList(used.data(), rank - 1) + box +
      formatList(steps, rank) + " " + std::to_string(swizzle));
  auto *words = static_cast<uint64_t *>(map);
  words[1] = getSetting("MOCK_CUDA_CAPABILITY", 90) >= 100 ? kLargeArray : 0;
  return answer(words, state.tensorMaps.size() - 1);
}

/// From a signature with lines such as `.param .u64 x` and `.param .b8 y[128]`.
static std::vector<size_t> readParameters(const std::string &ptx,
                                          const std::string &kernel) {
  size_t start = ptx.find(".entry " + kernel + "(");
  if (start == std::string::npos)
    return {};
  std::istringstream lines(ptx.substr(start, ptx.find(')', start) - start));
  std::vector<size_t> bytes;
  for (std::string line; std::getline(lines, line);)
    if (size_t at = line.find(".param ."); at != std::string::npos)
      bytes.push_back(line.find("[128]") != std::string::npos
                          ? 128
                          : std::stoi(line.substr(at + 9)) / 8);
  return bytes;
}

static std::string describeLaunch(const LaunchConfig &config,
                                  const Kernel &kernel, void **parameters) {
  std::string text = kernel.name + formatList(config.grid, 3) +
                     formatList(config.block, 3) + " " +
                     std::to_string(config.sharedBytes);
  for (unsigned i = 0; i < config.attributeCount; ++i)
    text += " attribute " + std::to_string(config.attributes[i].id);
  std::lock_guard lock(state.mutex);
  for (size_t bytes : kernel.parameterBytes) {
    uint64_t words[2] = {};
    std::memcpy(words, *parameters++, std::min(bytes, sizeof(words)));
    text += words[1] & kLargeArray ? ", large " : ", ";
    text +=
        bytes == 128 ? state.tensorMaps.at(words[0]) : formatNumber(words[0]);
  }
  return text;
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
  trace("allocated");
  return allocate(memory, bytes);
}

int cuMemFree_v2(void *memory) {
  std::lock_guard lock(state.mutex);
  state.memory.erase(uintptr_t(memory));
  std::free(memory);
  return Success;
}

int cuMemPoolCreate(void **pool, const PoolProperties *) {
  return makeHandle(pool);
}

int cuMemPoolTrimTo(void *, size_t) {
  std::lock_guard lock(state.mutex);
  return answer(&state.poolBytes, 0);
}

int cuMemAllocFromPoolAsync(void **memory, size_t bytes, void *, void *) {
  if (std::lock_guard lock(state.mutex); bytes > state.poolBytes) {
    state.poolBytes = bytes;
    trace("allocated");
  }
  return allocate(memory, bytes);
}

int cuMemFreeAsync(void *memory, void *) { return cuMemFree_v2(memory); }

int cuStreamCreate(void **stream, unsigned flags) {
  return answer(stream, new unsigned(flags));
}

int cuStreamDestroy_v2(void *stream) {
  delete static_cast<unsigned *>(stream);
  return Success;
}

int cuEventCreate(void **event, unsigned) { return makeHandle(event); }

int cuStreamBeginCapture_v2(void *stream, int) {
  std::fprintf(stderr, "mock: refused to capture a %s stream\n",
               *static_cast<unsigned *>(stream) ? "non-blocking" : "blocking");
  return InvalidValue;
}

int cuStreamSynchronize(void *) {
  trace("waited");
  return Success;
}

int cuStreamGetCaptureInfo_v2(void *, int *capturing, uint64_t *, void **,
                              void **, size_t *) {
  return answer(capturing, 0);
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *) {
  std::memcpy(to, from, bytes);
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
    return answer(module, new std::string);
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
  return answer(module, new std::string(static_cast<const char *>(image)));
}

int cuModuleUnload(void *module) {
  std::lock_guard lock(state.mutex);
  delete static_cast<std::string *>(module);
  return Success;
}

int cuModuleGetFunction(void **function, void *module, const char *name) {
  std::lock_guard lock(state.mutex);
  Kernel &kernel = state.kernels[{module, name}];
  kernel = {name, readParameters(*static_cast<std::string *>(module), name)};
  return answer(function, &kernel);
}

int cuFuncSetAttribute(void *, int, int) { return Success; }

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *count, void *, int,
                                                size_t) {
  return answer(count, 1);
}

int cuOccupancyMaxActiveClusters(int *count, void *, const LaunchConfig *) {
  return answer(count, 1);
}

int cuTensorMapEncodeTiled(void *map, int type, unsigned rank, void *base,
                           const uint64_t *sizes, const uint64_t *strides,
                           const uint32_t *box, const uint32_t *steps, int,
                           int swizzle, int, int) {
  return encode(map, type, rank, base, sizes, strides, steps, swizzle,
                formatList(box, rank));
}

int cuTensorMapEncodeIm2col(void *map, int type, unsigned rank, void *base,
                            const uint64_t *sizes, const uint64_t *strides,
                            const int *lower, const int *upper,
                            uint32_t channels, uint32_t pixels,
                            const uint32_t *steps, int, int swizzle, int, int) {
  uint32_t box[] = {channels, pixels};
  return encode(map, type, rank, base, sizes, strides, steps, swizzle,
                formatList(lower, rank - 2) + formatList(upper, rank - 2) +
                    formatList(box, 2));
}

int cuLaunchKernelEx(const LaunchConfig *config, void *function,
                     void **parameters, void **) {
  if (getSetting("MOCK_CUDA_TRACE", 0))
    trace("launched " + describeLaunch(*config,
                                       *static_cast<Kernel *>(function),
                                       parameters));
  else
    std::fputs("mock: launched\n", stderr);
  return Success;
}
}
// NOLINTEND(readability-identifier-naming)
