//===- CudaEventPool.h - Memory in stream order, with no memory pool ------===//
//
// Some virtual GPUs and drivers have no memory pools. This fallback records an
// event when a block is returned. Any stream may reuse the block after that
// event.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_RUNTIME_CUDAEVENTPOOL_H
#define TENSORCORE_RUNTIME_CUDAEVENTPOOL_H

#include <cstddef>
#include <mutex>
#include <vector>

namespace mlir::tensorcore::runtime {

/// Methods return the driver's result codes, and need the stream's context to
/// be current.
class CudaEventPool {
public:
  struct Block {
    void *memory = nullptr;
    size_t bytes = 0;
    /// The stream that last used the block, and an event that follows that use.
    void *stream = nullptr, *event = nullptr;
  };

  int take(size_t bytes, void *stream, Block &block);
  int giveBack(Block block);

  /// Frees the blocks that are not in use.
  void trim();

private:
  bool takeCached(size_t bytes, void *stream, Block &block);

  std::mutex mutex;
  std::vector<Block> cached;
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_CUDAEVENTPOOL_H
