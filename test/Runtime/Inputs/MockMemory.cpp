//===- MockMemory.cpp - The mock's memory, which is the host's ------------===//

#include "Mock.h"

#include <cstring>

using namespace mock;

namespace {
struct Allocation {
  void *memory;
  size_t bytes;
  const Context *owner;
  uint64_t id;
};
} // namespace

static auto &allocations = *new std::map<uint64_t, Allocation>;
static size_t allocatedBytes = 0;
/// The largest allocation from the pool since it was trimmed.
static size_t poolBytes = 0;

static const Allocation *find(uint64_t address) {
  auto next = allocations.upper_bound(address);
  if (next == allocations.begin())
    return nullptr;
  const auto &[start, allocation] = *std::prev(next);
  return address - start < allocation.bytes ? &allocation : nullptr;
}

std::optional<size_t> mock::findAllocation(uint64_t address) {
  std::lock_guard lock(mutex);
  const Allocation *found = find(address);
  return found ? std::optional(found->bytes) : std::nullopt;
}

static int allocate(void **memory, size_t bytes) {
  static uint64_t count = 0;
  if (!getCurrentContext())
    return InvalidContext;
  if (allocatedBytes + bytes >
      size_t(getSetting("MOCK_CUDA_FREE_BYTES", kMemoryBytes)))
    return OutOfMemory;
  allocatedBytes += bytes;
  *memory = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  allocations[uintptr_t(*memory)] = {*memory, bytes, getCurrentContext()->owner,
                                     ++count};
  return Success;
}

static int release(void *memory) {
  std::lock_guard lock(mutex);
  auto found = allocations.extract(uintptr_t(memory));
  if (!found)
    return InvalidValue;
  allocatedBytes -= found.mapped().bytes;
  std::free(memory);
  return Success;
}

void mock::freeMemoryOf(const Context &context) {
  std::lock_guard lock(mutex);
  for (auto next = allocations.begin(); next != allocations.end();)
    if (const Allocation &each = next++->second; each.owner == &context)
      release(each.memory);
}

static int copy(void *to, const void *from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return Success;
}

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {
/// The bytes that are allocated, plus those that the pool caches.
size_t mockCountBytes() {
  std::lock_guard lock(mutex);
  return allocatedBytes + poolBytes;
}

int cuMemAlloc_v2(void **memory, size_t bytes) {
  std::lock_guard lock(mutex);
  int result = allocate(memory, bytes);
  if (result == Success)
    trace("allocated");
  return result;
}

int cuMemFree_v2(void *memory) { return release(memory); }

int cuMemHostAlloc(void **memory, size_t bytes, unsigned) {
  return answer(memory, std::malloc(bytes));
}

int cuPointerGetAttribute(void *value, int attribute, const void *address) {
  std::lock_guard lock(mutex);
  const Allocation *found = find(uintptr_t(address));
  if (!found)
    return InvalidValue;
  if (attribute == BufferId)
    return answer(static_cast<uint64_t *>(value), found->id);
  return answer(static_cast<int *>(value), found->owner->ordinal);
}

int cuMemPoolCreate(void **pool, const PoolProperties *) {
  return getSetting("MOCK_CUDA_POOLS", 1) ? answer(pool, &poolBytes)
                                          : NotSupported;
}

int cuMemPoolTrimTo(void *, size_t) {
  std::lock_guard lock(mutex);
  return answer(&poolBytes, 0);
}

int cuMemAllocFromPoolAsync(void **memory, size_t bytes, void *, void *) {
  std::lock_guard lock(mutex);
  if (bytes > poolBytes) {
    poolBytes = bytes;
    trace("allocated");
  }
  return allocate(memory, bytes);
}

int cuMemFreeAsync(void *memory, void *) {
  return getSetting("MOCK_CUDA_POOLS", 1) ? release(memory) : NotSupported;
}

int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) {
  return copy(to, from, bytes);
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) {
  return copy(to, from, bytes);
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *) {
  return copy(to, from, bytes);
}

int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, void *) {
  return copy(to, from, bytes);
}
}
// NOLINTEND(readability-identifier-naming)
