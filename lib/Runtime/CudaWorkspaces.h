//===- CudaWorkspaces.h - Workspaces that the runtime lends ---------------===//
//
// An eager call takes its workspace from a memory pool, and returns it, in
// stream order. The driver then keeps streams and threads apart, and reuses the
// memory as soon as that is safe. A device with no pools has a `CudaEventPool`.
//
// In a capture the same two steps would become nodes between the kernels, and
// stop each from starting early. So a captured call gets plain memory, which
// the graph owns, and the calls that follow it on its stream use it again.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_RUNTIME_CUDAWORKSPACES_H
#define TENSORCORE_RUNTIME_CUDAWORKSPACES_H

#include "Runtime/CudaEventPool.h"
#include "Runtime/Status.h"

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <tuple>

namespace mlir::tensorcore::runtime {

/// It must outlive every graph, as devices do.
class CudaWorkspaces {
public:
  CudaWorkspaces(int ordinal, bool usesMemoryPool)
      : ordinal(ordinal), usesMemoryPool(usesMemoryPool) {}

  /// `Device::withWorkspace`, with the stream's context current.
  Status lend(size_t bytes, void *stream,
              const std::function<Status(void *)> &enqueue);

  /// `CudaDevice::reserveWorkspace` and `trim`, likewise.
  Status reserve(size_t bytes, void *stream);
  Status trim();

private:
  /// Calls that a graph runs one after another: a capture, a stream and a
  /// thread. Two threads' launches on one stream interleave, and the per-thread
  /// stream has one handle for all.
  using Sequence = std::tuple<uint64_t, void *, std::thread::id>;

  /// Memory that a graph owns.
  struct Block {
    CudaWorkspaces *owner;
    Sequence sequence;
    void *memory;
    size_t bytes;
  };

  Status getPool(void *&result);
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

  /// Never held in a call to the driver, whose own thread takes it.
  std::mutex mutex;
  std::map<Sequence, const Block *> newest;
  /// What destroyed graphs left, by size.
  std::multimap<size_t, void *> spares;
  /// What `reserve` keeps for the next capture.
  std::pair<size_t, void *> reserved = {};
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_CUDAWORKSPACES_H
