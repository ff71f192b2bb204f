//===- Checks.h - What the host checks before a product -------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_CHECKS_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_CHECKS_H

#include "tensorcore/Dialect/TensorCore/IR/Convolution.h"
#include "tensorcore/Dialect/TensorCore/Transforms/HostValues.h"

namespace mlir::tensorcore {

/// Refuses calls for which `condition` is false. Each `{}` in `message` stands
/// for one of the i64 `values`. If all are constants, that is an error now.
LogicalResult emitRequire(ImplicitLocOpBuilder &b, Int condition,
                          const Twine &message, ArrayRef<Int> values = {});

/// Requires that the output has a pixel for each window of the image.
LogicalResult checkGeometry(ImplicitLocOpBuilder &b, const Convolution &conv);

/// Requires that the dimensions of `loop` have one size, which is called
/// `name`.
LogicalResult checkSameSize(ImplicitLocOpBuilder &b, ArrayRef<OperandDim> loop,
                            StringRef name,
                            function_ref<std::string(Value)> nameArray);

/// Requires that dynamic sizes agree, and lie where `problem` has them.
LogicalResult checkSizes(ImplicitLocOpBuilder &b, ContractionOp op,
                         const Problem &problem);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_CHECKS_H
