//===- Scalars.h - Users' scalar code in kernels --------------------------===//

#ifndef TENSORCORE_BUILDER_SCALARS_H
#define TENSORCORE_BUILDER_SCALARS_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tensorcore {

/// Whether kernels compute with the type.
bool isScalarType(Type type);

/// Whether `op` computes scalars from scalars, in a way that kernels can.
bool isScalarOp(Operation *op);

/// Reports the first op of `block` that is none of those, no `memref.load` and
/// no `cf.assert`.
LogicalResult verifyScalarOps(Block &block);

/// Emits a scalar op, in a form that gives its result on every chip.
void emitScalarOp(ImplicitLocOpBuilder &b, Operation &op, IRMapping &values);

/// Extends or rounds a float. Any other value must have the type already.
Value convertFloat(ImplicitLocOpBuilder &b, Value value, Type type);

/// As `convertFloat`, but what is too large for an 8-bit float becomes its
/// largest value.
Value saturateFloat(ImplicitLocOpBuilder &b, Value value, Type type);

/// Rounds an f32 to TF32, to nearest even. The result is an f32 too.
Value roundToTF32(ImplicitLocOpBuilder &b, Value value);

/// A factor in the type of its `sum`, after it is rounded to `multiply`.
Value widenOperand(ImplicitLocOpBuilder &b, Value factor, Type multiply,
                   Type sum);

/// Arithmetic on integers or floats, by their type.
Value emitAdd(ImplicitLocOpBuilder &b, Value x, Value y);
Value emitMultiply(ImplicitLocOpBuilder &b, Value x, Value y);
Value emitZero(ImplicitLocOpBuilder &b, Type type);

/// The same bits as another scalar type. `arith` has no unsigned types, so a
/// ui8 goes to i8 by an unrealized cast.
Value emitBitcast(ImplicitLocOpBuilder &b, Value value, Type type);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_SCALARS_H
