//===- Scalars.h - Users' scalar code in kernels --------------------------===//

#ifndef TENSORCORE_BUILDER_SCALARS_H
#define TENSORCORE_BUILDER_SCALARS_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tensorcore {

/// Whether kernels compute with the type.
bool isScalarType(Type type);

/// Whether `op` is a scalar op that kernels support, on types that they
/// support.
bool isScalarOp(Operation *op);

/// Whether `op` is arithmetic that host code supports too.
bool isHostArithmetic(Operation *op);

/// Reports the first op of `block` that is not a supported scalar op, a
/// `memref.load` or a `cf.assert`.
LogicalResult verifyScalarOps(Block &block);

/// Emits a scalar op, in a form that gives the right result on every chip.
void emitScalarOp(ImplicitLocOpBuilder &b, Operation &op, IRMapping &values);

/// `roots`, and the values from which `block` computes them.
SetVector<Value> collectOperands(Block *block, ValueRange roots);

/// Clones the ops of `block` that compute `value`, and that `values` does not
/// map yet. They must have no regions.
Value cloneComputation(ImplicitLocOpBuilder &b, Block *block, Value value,
                       IRMapping &values);

/// Extends or rounds a float. Any other value must have the type already.
Value convertFloat(ImplicitLocOpBuilder &b, Value value, Type type);

/// Like `convertFloat`, but a conversion to an 8-bit float saturates at the
/// largest finite value.
Value saturateFloat(ImplicitLocOpBuilder &b, Value value, Type type);

/// Rounds an f32 to TF32, to nearest even. The result is an f32 too.
Value roundToTF32(ImplicitLocOpBuilder &b, Value value);

/// Rounds an MMA operand to the type `multiply`, and then widens it to the type
/// `accumulator`.
Value widenOperand(ImplicitLocOpBuilder &b, Value operand, Type multiply,
                   Type accumulator);

/// These helpers emit the integer op or the float op, according to the type.
Value emitAdd(ImplicitLocOpBuilder &b, Value x, Value y);
Value emitMultiply(ImplicitLocOpBuilder &b, Value x, Value y);
Value emitZero(ImplicitLocOpBuilder &b, Type type);

/// Reinterprets `value` as another scalar type. `arith` has no unsigned types,
/// so those convert through an unrealized cast.
Value emitBitcast(ImplicitLocOpBuilder &b, Value value, Type type);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_SCALARS_H
