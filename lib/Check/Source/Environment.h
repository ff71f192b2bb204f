//===- Environment.h - The values of a call -------------------------------===//

#ifndef TENSORCORE_CHECK_SOURCE_ENVIRONMENT_H
#define TENSORCORE_CHECK_SOURCE_ENVIRONMENT_H

#include "Check/Source/Array.h"
#include "mlir/IR/Operation.h"

namespace mlir::tensorcore::source {

/// The losses of precision that the user allowed.
struct Relaxations {
  /// Whether the operands of f32 GEMMs may be rounded to 16 bits.
  bool narrowsOperands = false;
  /// Whether any f32 tensor may be rounded to 16 bits.
  bool narrowsTensors = false;
  /// Whether GEMM operands may be scaled and rounded to 8 bits.
  bool quantizes = false;
  /// Whether GEMM operands may be fp8, whose MMAs accumulate in fewer bits.
  bool usesFP8 = false;
};

struct Environment {
  Environment(Store &store, Relaxations relaxations)
      : store(store), relaxations(relaxations) {}

  /// The current contents of a tensor or a memref. A scalar has rank 0.
  Array get(Value value) const {
    Array array = values.at(value);
    if (array.buffer)
      array.contents = *array.buffer;
    return array;
  }

  Estimate getScalar(Value value) const { return get(value).get({}); }

  /// Records the first op that the interpreter does not support.
  void refuse(Operation *op) { refused = refused ? refused : op; }

  Store &store;
  Relaxations relaxations;
  DenseMap<Value, Array> values;
  Operation *refused = nullptr;
  /// Whether a rounding error may decide a branch, a bound or an offset. Then
  /// no result is known.
  bool isUndecided = false;
};

} // namespace mlir::tensorcore::source

#endif // TENSORCORE_CHECK_SOURCE_ENVIRONMENT_H
