//===- ArrayOps.h - Kernels of scans, scatters and sorts ------------------===//

#ifndef TENSORCORE_KERNELS_SIMT_ARRAYOPS_H
#define TENSORCORE_KERNELS_SIMT_ARRAYOPS_H

#include "Dialect/Simt/IR/Simt.h"
#include "Kernels/Simt/Kernel.h"

namespace mlir::tensorcore::simt {

// Each function checks the sizes of an op on memrefs, and emits its launches.
LogicalResult emitKernels(ImplicitLocOpBuilder &b, ScanOp op);
LogicalResult emitKernels(ImplicitLocOpBuilder &b, ScatterOp op);
LogicalResult emitKernels(ImplicitLocOpBuilder &b, SortOp op);

/// Requires that the arrays of `op` fit each other.
LogicalResult checkSizes(ImplicitLocOpBuilder &b, ScatterOp op);

/// Requires that `array` has the sizes that `like` has along `dims`.
LogicalResult requireSizes(ImplicitLocOpBuilder &b, Value array, Value like,
                           ArrayRef<int64_t> dims);

/// Emits the region of `op` in a kernel.
SmallVector<Value> emitRegion(ImplicitLocOpBuilder &b, Operation *op,
                              ArrayRef<Value> arguments);

/// Reads or writes `count` elements along the last dimension of `memref`, as
/// `tc_tile.get` and `tc_tile.put` do. The indices may have any width.
SmallVector<Value> getRun(ImplicitLocOpBuilder &b, Value memref,
                          ArrayRef<Int> at, int64_t count, Value end = {},
                          bool isWhole = false);
void putRun(ImplicitLocOpBuilder &b, ValueRange elements, Value memref,
            ArrayRef<Int> at, Value end = {});

/// Moves the loads that gave `runs` to the builder's insertion point, where
/// they are in flight together. Nothing may have used them yet.
void issueTogether(ImplicitLocOpBuilder &b, ArrayRef<SmallVector<Value>> runs);

/// The elements of `memref` in one vector access, along a dimension of `size`.
int64_t getRunLength(Value memref, Int size);

/// Formats a size, or gives "?".
std::string describeSize(Int size);

/// Calls `emit` for a kernel of `threads` that takes any layout. If the launch
/// is large, it also has a kernel for when all runs of `arrays` are whole and
/// aligned, whose loads take half the registers. `emit` is told which it is.
void emitByAlignment(ImplicitLocOpBuilder &b, Operation *op, Int threads,
                     ValueRange arrays, int64_t runLength,
                     function_ref<void(bool isWhole)> emit);

} // namespace mlir::tensorcore::simt

#endif // TENSORCORE_KERNELS_SIMT_ARRAYOPS_H
