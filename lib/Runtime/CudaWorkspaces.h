//===- CudaWorkspaces.h - Workspaces that the runtime lends ---------------===//
//
// An eager call takes its workspace from a memory pool, and returns it, in
// stream order. The driver then keeps streams and threads apart, and reuses the
// memory as soon as that is safe. A device with no pools has a `CudaEventPool`.
//
// In a capture, the allocation and the free would become graph nodes between
// the kernels, and prevent programmatic dependent launch. A captured call
// therefore gets memory from `cuMemAlloc`, which the graph owns and later calls
// on the same stream reuse.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_RUNTIME_CUDAWORKSPACES_H
#define TENSORCORE_RUNTIME_CUDAWORKSPACES_H

#include "Runtime/CudaEventPool.h"
#include "Runtime/Status.h"

#include <cstdint>
#include <functional>
#include <map>
#include <thread>
#include <tuple>

namespace mlir::tensorcore::runtime {

/// This object must outlive every graph, as devices do.
class CudaWorkspaces {
public:
  CudaWorkspaces(int ordinal, bool usesMemoryPool)
      : ordinal(ordinal), usesMemoryPool(usesMemoryPool) {}

  /// Implements `Device::withWorkspace`. The stream's context must be current.
  Status lend(size_t bytes, void *stream,
              const std::function<Status(void *)> &enqueue);

  /// Implement `CudaDevice::reserveWorkspace` and `CudaDevice::trim`. The
  /// context must be current.
  Status reserve(size_t bytes, void *stream);
  Status trim();

private:
  /// Identifies calls that a graph runs one after another, by capture, stream
  /// and thread. The thread matters because two threads' launches on one stream
  /// interleave, and all per-thread streams have the same handle.
  using Sequence = std::tuple<uint64_t, void *, std::thread::id>;

  /// Memory that a graph owns.
  struct Block {
    CudaWorkspaces *owner;
    Sequence sequence;
    void *memory;
    size_t bytes;
  };

  Status takeFromPool(size_t bytes, void *stream, void *&memory);
  Status takeForGraph(size_t bytes, Sequence sequence, void *graph,
                      void *&memory);
  Status findOrAllocate(Block &block);
  void freeSpares(void *stream);
  static void retire(void *block);

  int ordinal;
  bool usesMemoryPool;
  CudaEventPool eventPool;
  std::mutex poolMutex;
  void *pool = nullptr;

  /// The driver's own thread takes this mutex, so it must not be held during a
  /// driver call.
  std::mutex mutex;
  std::map<Sequence, const Block *> newest;
  /// The blocks of destroyed graphs, by size.
  std::multimap<size_t, void *> spares;
  /// The size and address of the block that is reserved for the next capture.
  std::pair<size_t, void *> reserved = {};
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_CUDAWORKSPACES_H
