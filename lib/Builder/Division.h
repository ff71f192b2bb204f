//===- Division.h - Integer divisions that cannot trap --------------------===//

#ifndef TENSORCORE_BUILDER_DIVISION_H
#define TENSORCORE_BUILDER_DIVISION_H

#include "mlir/IR/Builders.h"

namespace mlir::tensorcore {

/// Whether `op` is a quotient or a remainder of integers.
bool isIntegerDivision(Operation *op);

/// Whether `op` is an integer division whose divisor is not a nonzero constant.
/// A contraction's kernel cannot check a divisor, as its regions also run on
/// the zeros that pad a tile. So such an op is not fused.
bool mayDivideByZero(Operation *op);

/// Whether `region` holds such an op.
bool mayDivideByZero(Region &region);

/// Makes `division` divide by 1 wherever its result would be undefined. Returns
/// an i1 that is true where the result is defined.
Value guardDivision(ImplicitLocOpBuilder &b, Operation *division);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_DIVISION_H
