//===- CudaWorkspaces.cpp - Workspaces that the runtime lends -------------===//

#include "Runtime/CudaWorkspaces.h"

#include "Runtime/CudaDriver.h"

#include <algorithm>
#include <memory>

using namespace mlir::tensorcore::runtime;
using namespace mlir::tensorcore::runtime::cuda;

static Status checkAllocation(int result, size_t bytes) {
  if (result == 0)
    return {};
  std::string action =
      "allocate a workspace of " + std::to_string(bytes) + " bytes";
  return check(result, action.c_str());
}

Status CudaWorkspaces::lend(size_t bytes, void *stream,
                            const std::function<Status(void *)> &enqueue) {
  // Another stream may be capturing, even if this one is not.
  RelaxedCapture relaxed;
  int state = NotCapturing;
  uint64_t capture = 0;
  void *graph = nullptr, *memory = nullptr;
  TENSORCORE_TRY(check(getDriver().cuStreamGetCaptureInfo_v2(
                           stream, &state, &capture, &graph, nullptr, nullptr),
                       "query the stream"));
  if (state == CaptureInvalidated)
    return Status("the stream's graph capture has already failed");
  if (state == Capturing) {
    TENSORCORE_TRY(takeForGraph(
        bytes, {capture, stream, std::this_thread::get_id()}, graph, memory));
    return enqueue(memory);
  }
  CudaEventPool::Block block;
  if (usesMemoryPool) {
    freeSpares(stream);
    TENSORCORE_TRY(takeFromPool(bytes, stream, block.memory));
  } else {
    TENSORCORE_TRY(
        checkAllocation(eventPool.take(bytes, stream, block), bytes));
  }
  Status enqueued = enqueue(block.memory);
  Status freed =
      check(usesMemoryPool ? getDriver().cuMemFreeAsync(block.memory, stream)
                           : eventPool.giveBack(block),
            "free the workspace");
  return enqueued.failed() ? enqueued : freed;
}

Status CudaWorkspaces::reserve(size_t bytes, void *stream) {
  // The pool keeps what it has once lent.
  TENSORCORE_TRY(lend(bytes, stream, [](void *) { return Status(); }));
  std::unique_lock lock(mutex);
  if (reserved.first >= bytes)
    return {};
  lock.unlock();
  RelaxedCapture relaxed;
  std::pair<size_t, void *> block(bytes, nullptr);
  TENSORCORE_TRY(
      checkAllocation(getDriver().cuMemAlloc_v2(&block.second, bytes), bytes));
  lock.lock();
  if (reserved.first < bytes)
    std::swap(reserved, block);
  if (block.second)
    spares.insert(block);
  return {};
}

Status CudaWorkspaces::trim() {
  RelaxedCapture relaxed;
  std::unique_lock lock(mutex);
  std::multimap<size_t, void *> taken = std::exchange(spares, {});
  if (reserved.second)
    taken.insert(std::exchange(reserved, {}));
  lock.unlock();
  for (auto spare : taken)
    getDriver().cuMemFree_v2(spare.second);
  eventPool.trim();
  std::lock_guard poolLock(poolMutex);
  return check(pool ? getDriver().cuMemPoolTrimTo(pool, 0) : 0,
               "trim the memory pool");
}

Status CudaWorkspaces::takeFromPool(size_t bytes, void *stream, void *&memory) {
  std::unique_lock lock(poolMutex);
  if (!pool) {
    const Driver &driver = getDriver();
    PoolProperties properties;
    properties.ordinal = ordinal;
    TENSORCORE_TRY(check(driver.cuMemPoolCreate(&pool, &properties),
                         "make the memory pool that a call with no workspace "
                         "of its own needs"));
    enum : uint8_t { InternalDependencies = 3, ReleaseThreshold = 4 };
    // By default the pool makes one stream wait for another's memory, and
    // shrinks at each synchronization. Errors are ignored, as neither default
    // would make a result wrong.
    int never = 0;
    uint64_t everything = UINT64_MAX;
    driver.cuMemPoolSetAttribute(pool, InternalDependencies, &never);
    driver.cuMemPoolSetAttribute(pool, ReleaseThreshold, &everything);
  }
  // The pool never changes once it exists.
  lock.unlock();
  return checkAllocation(
      getDriver().cuMemAllocFromPoolAsync(&memory, bytes, pool, stream), bytes);
}

Status CudaWorkspaces::findOrAllocate(Block &block) {
  std::unique_lock lock(mutex);
  if (reserved.first >= block.bytes) {
    std::tie(block.bytes, block.memory) = std::exchange(reserved, {});
    return {};
  }
  auto spare = spares.lower_bound(block.bytes);
  if (spare != spares.end() && spare->first / 4 <= block.bytes) {
    std::tie(block.bytes, block.memory) = *spare;
    spares.erase(spare);
    return {};
  }
  lock.unlock();
  return checkAllocation(getDriver().cuMemAlloc_v2(&block.memory, block.bytes),
                         block.bytes);
}

Status CudaWorkspaces::takeForGraph(size_t bytes, Sequence sequence,
                                    void *graph, void *&memory) {
  std::unique_lock lock(mutex);
  if (auto last = newest.find(sequence); last != newest.end()) {
    if (last->second->bytes >= bytes) {
      memory = last->second->memory;
      return {};
    }
    // The graph keeps the smaller block too, so growth is geometric.
    bytes = std::max(bytes, last->second->bytes / 2 * 3);
  }
  lock.unlock();

  auto block = std::make_unique<Block>(Block{this, sequence, nullptr, bytes});
  TENSORCORE_TRY(findOrAllocate(*block));
  memory = block->memory;
  Block *shared = block.release();
  lock.lock();
  newest[sequence] = shared;
  lock.unlock();

  int result = giveToGraph(graph, shared, retire);
  if (result != 0) {
    lock.lock();
    newest.erase(sequence);
  }
  return check(result, "give the workspace to the graph");
}

/// The driver calls this on a thread that may not call the driver.
void CudaWorkspaces::retire(void *block) {
  std::unique_ptr<Block> retired(static_cast<Block *>(block));
  CudaWorkspaces &self = *retired->owner;
  std::lock_guard lock(self.mutex);
  auto last = self.newest.find(retired->sequence);
  if (last != self.newest.end() && last->second == retired.get())
    self.newest.erase(last);
  self.spares.emplace(retired->bytes, retired->memory);
}

/// Frees the blocks of destroyed graphs during an eager call, in stream order.
/// `cuMemFree` would wait for the GPU, and a capture can free nothing.
void CudaWorkspaces::freeSpares(void *stream) {
  std::unique_lock lock(mutex);
  std::multimap<size_t, void *> taken = std::exchange(spares, {});
  lock.unlock();
  for (auto spare : taken)
    if (getDriver().cuMemFreeAsync(spare.second, stream) != 0) {
      std::lock_guard relock(mutex);
      spares.insert(spare);
    }
}
