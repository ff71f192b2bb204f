//===- Division.h - Integer divisions that cannot trap --------------------===//

#ifndef TENSORCORE_BUILDER_DIVISION_H
#define TENSORCORE_BUILDER_DIVISION_H

#include "mlir/IR/Builders.h"

namespace mlir::tensorcore {

/// Whether `op` is a quotient or a remainder of integers.
bool isIntegerDivision(Operation *op);

/// Whether it is one whose divisor is no constant, or is 0. Only a plain kernel
/// checks for that, so such an op joins no other kind.
bool mayDivideByZero(Operation *op);

/// Makes a division divide by 1 where its result is undefined. Gives an i1 that
/// is true where it is defined.
Value guardDivision(ImplicitLocOpBuilder &b, Operation *division);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_DIVISION_H
