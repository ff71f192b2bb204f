//===- Environment.h - The values of a call -------------------------------===//

#ifndef TENSORCORE_CHECK_SOURCE_ENVIRONMENT_H
#define TENSORCORE_CHECK_SOURCE_ENVIRONMENT_H

#include "Check/Source/Array.h"
#include "mlir/IR/Operation.h"

namespace mlir::tensorcore::source {

/// The precision that the user gave up.
struct Liberties {
  /// Whether the factors of f32 GEMMs may be rounded to 16 bits.
  bool narrowsFactors = false;
  /// Whether any f32 tensor may be.
  bool narrowsTensors = false;
  /// Whether factors may be scaled and rounded to 8 bits.
  bool quantizes = false;
  /// Whether factors may be 8-bit floats, whose sums keep fewer bits.
  bool sumsCoarsely = false;
};

struct Environment {
  Environment(Store &store, Liberties liberties)
      : store(store), liberties(liberties) {}

  /// What a tensor or a memref holds now. A scalar has rank 0.
  Array get(Value value) const {
    Array array = values.at(value);
    if (array.buffer)
      array.contents = *array.buffer;
    return array;
  }

  Estimate getScalar(Value value) const { return get(value).get({}); }

  /// Records the first op that has no meaning here.
  void refuse(Operation *op) { refused = refused ? refused : op; }

  Store &store;
  Liberties liberties;
  DenseMap<Value, Array> values;
  Operation *refused = nullptr;
};

} // namespace mlir::tensorcore::source

#endif // TENSORCORE_CHECK_SOURCE_ENVIRONMENT_H
