//===- MockDriver.cpp - The mock's GPUs, modules and launches -------------===//

#include "ABI/FailureRecord.h"
#include "Mock.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <sstream>
#include <vector>

using namespace mock;
using mlir::tensorcore::runtime::FailureRecord;

namespace {
struct Kernel {
  std::string name;
  std::vector<size_t> parameterBytes;
  const Context *owner;
};

struct Module {
  std::string ptx;
  const Context *owner = getCurrentContext()->owner;
  std::map<std::string, Kernel> kernels = {};
};
} // namespace

static auto &modules = *new std::set<Module *>;
static auto &tensorMaps = *new std::vector<std::string>{"no map"};
static bool isStarted = false;

static int64_t getSharedBytes() {
  return getSetting("MOCK_CUDA_SHARED_KIB", 227) << 10;
}

static int makeModule(void **module, const char *ptx) {
  std::lock_guard lock(mutex);
  return answer(module, *modules.insert(new Module{ptx}).first);
}

/// Addresses that the driver chose differ from run to run.
static std::string formatNumber(uint64_t number) {
  return findAllocation(number) ? "memory" : std::to_string(number);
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

/// Records a description of the tensor map, and stores its index in the map.
static int encode(void *map, int type, unsigned rank, void *base,
                  const uint64_t *sizes, const uint64_t *strides,
                  const uint32_t *steps, int swizzle, const std::string &box) {
  if (!getSetting("MOCK_CUDA_TRACE", 0))
    return Success;
  std::vector<uint64_t> used(strides, strides + rank - 1);
  for (unsigned dim = 1; dim < rank; ++dim)
    used[dim - 1] *= sizes[dim] != 1;
  std::lock_guard lock(mutex);
  std::string text = "map " + formatNumber(uintptr_t(base)) + " " +
                     std::to_string(type) + formatList(sizes, rank) +
                     formatList(used.data(), rank - 1) + box +
                     formatList(steps, rank) + " " + std::to_string(swizzle);
  auto found = std::find(tensorMaps.begin(), tensorMaps.end(), text);
  if (found == tensorMaps.end())
    found = tensorMaps.insert(found, text);
  auto *words = static_cast<uint64_t *>(map);
  words[1] = getSetting("MOCK_CUDA_CAPABILITY", 90) >= 100 ? kLargeArray : 0;
  return answer(words, found - tensorMaps.begin());
}

/// Reads the parameter sizes from a PTX signature, which has lines such as
/// `.param .u64 x` and `.param .b8 y[128]`.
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

std::vector<std::string> mock::copyParameters(void *function,
                                              void **parameters) {
  std::vector<std::string> copies;
  for (size_t bytes : static_cast<Kernel *>(function)->parameterBytes)
    copies.emplace_back(static_cast<const char *>(*parameters++), bytes);
  return copies;
}

static std::string describeLaunch(const LaunchConfig &config,
                                  const Kernel &kernel, void **parameters) {
  std::string text = kernel.name + formatList(config.grid, 3) +
                     formatList(config.block, 3) + " " +
                     std::to_string(config.sharedBytes);
  for (unsigned i = 0; i < config.attributeCount; ++i)
    text += " attribute " + std::to_string(config.attributes[i].id);
  if (uint64_t id = getCurrentContext()->id)
    text += " in context " + std::to_string(id);
  std::lock_guard lock(mutex);
  for (size_t bytes : kernel.parameterBytes) {
    uint64_t words[2] = {};
    std::memcpy(words, *parameters++, std::min(bytes, sizeof(words)));
    text += words[1] & kLargeArray ? ", large " : ", ";
    text += bytes == 128 ? tensorMaps.at(words[0]) : formatNumber(words[0]);
  }
  return text;
}

/// Records a failed check as a kernel would. The kernel's parameters include
/// the address of a record, followed by the code of its first check.
static void failCheck(const Kernel &kernel, void **parameters, int64_t check) {
  for (size_t index = 0; index + 1 < kernel.parameterBytes.size(); ++index) {
    if (kernel.parameterBytes[index] != sizeof(void *))
      continue;
    auto *record = *static_cast<FailureRecord **>(parameters[index]);
    if (findAllocation(uintptr_t(record)) != sizeof(FailureRecord) ||
        record->code != 0)
      continue;
    int64_t first = *static_cast<int64_t *>(parameters[index + 1]);
    *record = {first + check, 3, {7, 8, 9}, record->flag};
    if (record->flag)
      *record->flag = 1;
  }
}

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {
int cuDriverGetVersion(int *version) {
  return answer(version, getSetting("MOCK_CUDA_VERSION", 13000));
}

int cuInit(unsigned) { return answer(&isStarted, true); }
int mockIsStarted() { return isStarted; }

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

int cuDeviceGetCount(int *count) {
  return answer(count, getSetting("MOCK_CUDA_DEVICES", 1));
}

int cuDeviceGetName(char *name, int bytes, int) {
  const char *given = std::getenv("MOCK_CUDA_NAME");
  std::snprintf(name, bytes, "%s", given ? given : "Mock GPU");
  return Success;
}

int cuDeviceGetAttribute(int *value, int attribute, int) {
  int64_t capability = getSetting("MOCK_CUDA_CAPABILITY", 90);
  const std::map<int, int64_t> attributes = {
      {/*CLOCK_RATE*/ 13, 1'980'000},
      {/*MULTIPROCESSOR_COUNT*/ 16, kSMCount},
      {/*MEMORY_CLOCK_RATE*/ 36, 2'619'000},
      {/*GLOBAL_MEMORY_BUS_WIDTH*/ 37, 5120},
      {/*L2_CACHE_SIZE*/ 38, 50 << 20},
      {/*COMPUTE_CAPABILITY_MAJOR*/ 75, capability / 10},
      {/*COMPUTE_CAPABILITY_MINOR*/ 76, capability % 10},
      {/*MAX_SHARED_MEMORY_PER_BLOCK_OPTIN*/ 97, getSharedBytes()},
      {/*MEMORY_POOLS_SUPPORTED*/ 115, getSetting("MOCK_CUDA_POOLS", 1)}};
  auto found = attributes.find(attribute);
  if (found == attributes.end())
    return InvalidValue;
  return answer(value, found->second);
}

int cuDeviceTotalMem_v2(size_t *bytes, int) {
  return answer(bytes, kMemoryBytes);
}

int cuModuleLoadDataEx(void **module, const void *image, unsigned optionCount,
                       int *options, void **values) {
  const char *target = std::strstr(static_cast<const char *>(image), ".target");
  if (!target) {
    if (getSetting("MOCK_CUDA_REFUSE_CUBIN", 0))
      return InvalidImage;
    std::fputs("mock: loaded a cubin\n", stderr);
    return makeModule(module, "");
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
  return makeModule(module, static_cast<const char *>(image));
}

int cuModuleUnload(void *handle) {
  auto *module = static_cast<Module *>(handle);
  requireAlive(*module->owner);
  std::lock_guard lock(mutex);
  modules.erase(module);
  delete module;
  return Success;
}

size_t mockCountModules() {
  std::lock_guard lock(mutex);
  return modules.size();
}

int cuModuleGetFunction(void **function, void *handle, const char *name) {
  auto &module = *static_cast<Module *>(handle);
  Kernel kernel{name, readParameters(module.ptx, name), module.owner};
  std::lock_guard lock(mutex);
  return answer(function, &module.kernels.emplace(name, kernel).first->second);
}

int cuFuncSetAttribute(void *, int, int bytes) {
  return bytes <= getSharedBytes() ? Success : InvalidValue;
}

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
  const auto &kernel = *static_cast<Kernel *>(function);
  const Context *context = getCurrentContext();
  if (!context || context != getContextOf(config->stream) ||
      context->owner != kernel.owner)
    return InvalidHandle;
  if (int64_t check = getSetting("MOCK_CUDA_FAIL_CHECK", -1); check >= 0)
    failCheck(kernel, parameters, check);
  if (getSetting("MOCK_CUDA_TRACE", 0))
    trace("launched " + describeLaunch(*config, kernel, parameters));
  else
    std::fputs("mock: launched\n", stderr);
  return Success;
}
}
// NOLINTEND(readability-identifier-naming)
