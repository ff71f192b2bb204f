//===- Product.h - One op's operands, ready for its kernels ---------------===//

#ifndef TENSORCORE_LIB_CONVERSION_TENSORCORETOTILE_PRODUCT_H
#define TENSORCORE_LIB_CONVERSION_TENSORCORETOTILE_PRODUCT_H

#include "tensorcore/Dialect/TensorCore/Transforms/Schedule.h"
#include "tensorcore/Support/Int.h"

namespace mlir::tensorcore {

/// Holds the host's values, which kernels use as they are. Everything is as the
/// schedule orients it. No size is zero.
class Product {
public:
  /// Emits the host code that repacks operands and encodes tensor maps.
  static FailureOr<Product> prepare(ImplicitLocOpBuilder &b, ContractionOp op,
                                    const Problem &problem,
                                    const Schedule &schedule);

  /// The indices of `at`, in the matrix of `operand` that serves `entry` of the
  /// batch. `entry` has an index for each of the batch's dimensions.
  SmallVector<Value> getIndices(Operand operand, ArrayRef<Int> entry,
                                BasicCoord<Int> at) const;

  /// Emits the element of the result at `at`, whose sum is `sum`.
  Value buildElement(Value sum, ArrayRef<Int> entry, BasicCoord<Int> at) const;

  /// A name that tells kernels apart in a profiler.
  std::string getName(StringRef kind) const;

  ImplicitLocOpBuilder &b;
  ContractionOp op;
  const Problem &problem;
  const Schedule &schedule;

  /// Each is an i32.
  SmallVector<Int> batch;
  BasicCoord<Int> shape;
  Int k, groups;

  /// For A, B and C: the memref with its rows along the last dimension, and the
  /// tensor map if TMA moves it.
  std::array<Value, 3> views, maps;
  /// Whether the rows of C start and end on 16-byte boundaries.
  Int alignedResult;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_LIB_CONVERSION_TENSORCORETOTILE_PRODUCT_H
