//===- Exchanges.h - Any epilogue, in linalg ------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_EXCHANGES_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_EXCHANGES_H

#include "Dialect/TensorCore/IR/Epilogue.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tensorcore {

/// The arrays from which linalg ops compute the values of an op's epilogue.
struct EpilogueArrays {
  /// Builds the linalg op that writes, to arrays of the result's shape, the
  /// elements that `body` emits. `body` takes the accumulators, a function that
  /// reads an extra or `c`, and the emitter of the epilogue's ops.
  using Body = function_ref<SmallVector<Value>(
      ImplicitLocOpBuilder &, ValueRange, function_ref<Value(Value, AffineMap)>,
      ScalarEmitter)>;
  linalg::GenericOp build(ImplicitLocOpBuilder &b, ValueRange outputs,
                          Body body) const;

  /// Builds the linalg op that writes `value` to `output`. An index becomes an
  /// i64.
  linalg::GenericOp buildValue(ImplicitLocOpBuilder &b, Value value,
                               Value output) const;

  mutable ContractionOp op;
  /// One for each B operand, or none to stand for zeros.
  SmallVector<Value, 2> accumulators;
  /// The results of the first exchanges.
  SmallVector<ElementInput> exchanged = {};
};

/// Stores each of `updates` at the row-major index of `array` that `places`
/// has for it, unless that is -1. Returns the updated array.
using ScatterBuilder = function_ref<Value(ImplicitLocOpBuilder &, Value updates,
                                          Value places, Value array)>;

/// Builds any epilogue, where `buildEpilogue` takes only one whose elements are
/// independent. Returns the array that holds each destination. By default, a
/// scattered one is written by `scf` loops.
SmallVector<Value> expandEpilogue(ImplicitLocOpBuilder &b, ContractionOp op,
                                  ValueRange accumulators,
                                  ScatterBuilder scatter = {});

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_EXCHANGES_H
