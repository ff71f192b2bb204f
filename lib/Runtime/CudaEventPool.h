//===- CudaEventPool.h - Memory in stream order, with no memory pool ------===//
//
// Some virtual GPUs and drivers have no memory pools. Here a block that is
// given back carries an event, after which any stream may use it.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_RUNTIME_CUDAEVENTPOOL_H
#define TENSORCORE_RUNTIME_CUDAEVENTPOOL_H

#include <cstddef>
#include <mutex>
#include <vector>

namespace mlir::tensorcore::runtime {

/// Its results are the driver's, and it needs the stream's context current.
class CudaEventPool {
public:
  struct Block {
    void *memory = nullptr;
    size_t bytes = 0;
    /// Where it was last used, and the end of that use.
    void *stream = nullptr, *event = nullptr;
  };

  int take(size_t bytes, void *stream, Block &block);
  int giveBack(Block block);

  /// Frees the blocks that are not taken.
  void trim();

private:
  bool takeKept(size_t bytes, void *stream, Block &block);

  std::mutex mutex;
  std::vector<Block> kept;
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_CUDAEVENTPOOL_H
