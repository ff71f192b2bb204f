//===- Sort.cpp - Choosing how to sort ------------------------------------===//

#include "Kernels/Simt/Sort/Sort.h"
#include "Builder/Linalg.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/TensorCore.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

SortArrays simt::allocateSortArrays(ImplicitLocOpBuilder &b,
                                    ValueRange arrays) {
  return llvm::map_to_vector(arrays, [&](Value array) {
    return allocateLike(b, array, getSizes(b, array),
                        getElementTypeOrSelf(array));
  });
}

Int simt::emitComesFirst(ImplicitLocOpBuilder &b, SortOp op, ValueRange x,
                         ValueRange y, Int isEarlier) {
  auto compare = [&](ValueRange left, ValueRange right) {
    return Int(
        b, emitRegion(b, op,
                      llvm::to_vector(llvm::concat<Value>(left, right)))[0]);
  };
  Int forward = compare(x, y);
  return (forward == compare(y, x)).select(isEarlier, forward);
}

LogicalResult simt::emitKernels(ImplicitLocOpBuilder &b, SortOp op) {
  Value first = op.getInputs()[0];
  for (Value array : op.getOperands())
    if (failed(requireSizes(b, array, first, {0, 1})))
      return failure();
  Int length = getSize(b, first, 1), isShort = length <= getNetworkCapacity(op);
  if (failed(emitRequire(
          b, length <= kMaxSide,
          "a sort has {} elements in a row, and the limit is 2^30", length)))
    return failure();
  emitIf(b, hasElements(b, first), [&] {
    emitIf(
        b, isShort, [&] { emitSortingNetwork(b, op, op.getOutputs(), length); },
        [&] { hasKey(op) ? emitRadixSort(b, op) : emitMergeSort(b, op); });
  });
  return success();
}
