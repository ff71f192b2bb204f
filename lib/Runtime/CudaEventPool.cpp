//===- CudaEventPool.cpp - Memory in stream order, with no memory pool ----===//

#include "Runtime/CudaEventPool.h"

#include "Runtime/CudaDriver.h"

using namespace mlir::tensorcore::runtime;
using namespace mlir::tensorcore::runtime::cuda;

/// Takes the smallest cached block that fits and does not make `stream` wait
/// for another stream.
bool CudaEventPool::takeCached(size_t bytes, void *stream, Block &block) {
  std::lock_guard lock(mutex);
  auto best = cached.end();
  for (auto each = cached.begin(); each != cached.end(); ++each)
    if (each->bytes >= bytes &&
        (best == cached.end() || each->bytes < best->bytes) &&
        (each->stream == stream || getDriver().cuEventQuery(each->event) == 0))
      best = each;
  if (best == cached.end())
    return false;
  block = *best;
  cached.erase(best);
  return true;
}

int CudaEventPool::take(size_t bytes, void *stream, Block &block) {
  const Driver &driver = getDriver();
  if (takeCached(bytes, stream, block)) {
    // Equal handles may name different streams: the per-thread streams of two
    // threads, or a destroyed stream and a new one.
    if (int result = driver.cuStreamWaitEvent(stream, block.event, 0)) {
      std::lock_guard lock(mutex);
      cached.push_back(block);
      return result;
    }
    driver.cuEventDestroy_v2(std::exchange(block.event, nullptr));
    block.stream = stream;
    return 0;
  }
  // Smaller blocks stay cached, so sizes grow geometrically while memory lasts.
  block = {nullptr, 1, stream};
  while (block.bytes < bytes)
    block.bytes *= 2;
  if (driver.cuMemAlloc_v2(&block.memory, block.bytes) == 0)
    return 0;
  trim();
  block.bytes = bytes;
  return driver.cuMemAlloc_v2(&block.memory, bytes);
}

int CudaEventPool::giveBack(Block block) {
  const Driver &driver = getDriver();
  constexpr unsigned kNoTiming = 2;
  Handle event(driver.cuEventDestroy_v2);
  if (driver.cuEventCreate(&event.value, kNoTiming) != 0 ||
      driver.cuEventRecord(event.value, block.stream) != 0)
    return driver.cuMemFree_v2(block.memory);
  block.event = std::exchange(event.value, nullptr);
  std::lock_guard lock(mutex);
  cached.push_back(block);
  return 0;
}

void CudaEventPool::trim() {
  std::unique_lock lock(mutex);
  std::vector<Block> taken = std::exchange(cached, {});
  lock.unlock();
  for (const Block &block : taken) {
    getDriver().cuEventDestroy_v2(block.event);
    getDriver().cuMemFree_v2(block.memory);
  }
}
