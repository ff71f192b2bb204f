//===- Epilogue.h - Epilogues that look beyond one element ----------------===//
//
// An *exchange* is a `neighbor` or a `reduce`. Its result needs its operand for
// other elements. So whoever evaluates an epilogue goes exchange by exchange:
// it computes the operand for all elements, and then passes the values around.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_EPILOGUE_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_EPILOGUE_H

#include "Builder/Int.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Hardware/Layout.h"

#include "Dialect/TensorCore/IR/EpilogueEnums.h.inc"

#define GET_OP_CLASSES
#include "Dialect/TensorCore/IR/EpilogueOps.h.inc"

namespace mlir::tensorcore {

/// The rows that one warp holds together, and so can reduce.
inline constexpr int64_t kReducedRows = 16;
/// The columns of a block, where whole rows are reduced. Most tiles have a
/// multiple of so many for each warp.
inline constexpr int64_t kPartialColumns = 64;

/// Whether a `neighbor` can have this distance, or a `reduce` these columns.
bool isNeighborDistance(int64_t distance);
bool isReducedWidth(int64_t columns);

/// The exchanges of the op's epilogue, in order.
SmallVector<Operation *> getExchanges(ContractionOp op);

/// The rows and columns of the elements among which `exchange` passes values.
Coord getExchangeBlock(Operation *exchange);

/// The `reduce` whose blocks fill destination number `output`, or null.
ReduceOp getBlockReduce(ContractionOp op, size_t output);

/// The sizes of the result's dimensions that make up the rows of one matrix: M,
/// or all of a convolution's but the last.
ArrayRef<int64_t> getRowSizes(ContractionOp op);

/// Their product, which is static.
inline int64_t countMatrixRows(ContractionOp op) {
  return llvm::product_of(getRowSizes(op));
}

/// The shape of the array that has one element for each `block` of the op's
/// result, which is static.
SmallVector<int64_t> getBlocksShape(ContractionOp op, Coord block);

/// The destination that is written at indices that the epilogue yields, or
/// null. It is the last, and its indices follow the elements.
Value getScattered(ContractionOp op);

/// Among `all`, which has an entry for each destination, those for destinations
/// of the result's shape. That of `c` is the first.
SmallVector<Value> selectFullOutputs(ContractionOp op, ValueRange all);

/// The ops of the epilogue that compute `values`, in order. It stops at
/// exchanges, and includes those.
SetVector<Operation *> sliceEpilogue(ContractionOp op, ValueRange values);

/// Whether an epilogue of `op` can read `extra`, with a map that is no
/// projected permutation.
bool coversExtra(ContractionOp op, ElementInput extra);

/// Emits one result of an extra's map, for the indices of an element.
Int evaluateIndex(AffineExpr expr, ArrayRef<Int> point);

/// Emits the ops of an epilogue for one element, as a `ScalarEmitter`.
struct ElementEmitter {
  void operator()(ImplicitLocOpBuilder &b, Operation &op,
                  IRMapping &values) const;

  /// Gives the element's `index` along a dimension.
  function_ref<Value(unsigned)> getIndex;
  /// Gives the element's result of an exchange.
  function_ref<Value(Operation *)> getExchanged;
  /// Emits any other op. By default, that op is cloned.
  ScalarEmitter emit = {};
};

/// Emits the arguments of the epilogue region, as `buildElements` does.
SmallVector<Value>
buildEpilogueArguments(ImplicitLocOpBuilder &b, ContractionOp op,
                       ValueRange accumulators,
                       function_ref<Value(Value, AffineMap)> read);

/// Emits only what `wanted`, a value of the epilogue, needs.
Value buildEpilogueValue(ImplicitLocOpBuilder &b, ContractionOp op,
                         ValueRange arguments, Value wanted,
                         ScalarEmitter emit);

/// Verifies constraints 43, 45 and 47, of an op with a well-formed epilogue.
LogicalResult verifyIrregularOutputs(ContractionOp op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_EPILOGUE_H
