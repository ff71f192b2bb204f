//===- Signature.h - What callers must know of a function -----------------===//

#ifndef TENSORCORE_CONVERSION_HOST_SIGNATURE_H
#define TENSORCORE_CONVERSION_HOST_SIGNATURE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "tensorcore-c/Array.h"

namespace mlir::tensorcore {

/// What the signature says of an argument.
struct Argument {
  TcElementType type;
  /// Sizes and strides may be `ShapedType::kDynamic`.
  SmallVector<int64_t> shape = {};
  /// The strides, in elements.
  SmallVector<int64_t> strides = {};
  bool written = false;
  /// Whether the function may read what the caller put there.
  bool read = false;
  /// Whether the argument is a scalar, which is passed as a CPU array of rank
  /// 0.
  bool scalar = false;
  /// Whether the strides, even dynamic ones, are row-major with no gaps.
  bool contiguous = false;

  /// The range of one dimension's size, including both ends.
  struct Range {
    int64_t dim, min, max;
  };
  /// The ranges of the dynamic dimensions that declare one.
  SmallVector<Range, 0> ranges = {};

  /// The preferred layout, as in `TcLayout`.
  SmallVector<int32_t> order = {};
  int64_t alignment = 0;
};

/// Describes the arguments of a bufferized function, whose last `resultCount`
/// arguments were results. A type that no caller can pass is an error.
FailureOr<std::vector<Argument>> describeArguments(func::FuncOp function,
                                                   size_t resultCount);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CONVERSION_HOST_SIGNATURE_H
