//===- BlockScan.h - Sums and minima across a block -----------------------===//

#ifndef TENSORCORE_CODEGEN_BLOCKSCAN_H
#define TENSORCORE_CODEGEN_BLOCKSCAN_H

#include "Builder/Int.h"

namespace mlir::tensorcore {

struct BlockSums {
  /// The sum over the threads before this one, and over all of them.
  Int before, total;
};

/// The shared memory that a kernel must reserve for the functions below.
inline int64_t getBlockScanBytes(int64_t threads) {
  return threads * int64_t(sizeof(int64_t));
}

// Each of the block's `threads`, which are a power of two, must run these.

BlockSums scanBlock(ImplicitLocOpBuilder &b, int64_t threads, Int value);

Int reduceBlock(ImplicitLocOpBuilder &b, int64_t threads, Int value,
                function_ref<Int(Int, Int)> combine);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_BLOCKSCAN_H
