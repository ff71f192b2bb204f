//===- TensorCore.h - The tensorcore dialect ------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCORE_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCORE_H

#include "Builder/Dims.h"
#include "Builder/Types.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "Dialect/TensorCore/IR/TensorCoreDialect.h.inc"
#include "Dialect/TensorCore/IR/TensorCoreEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "Dialect/TensorCore/IR/TensorCoreAttrs.h.inc"

namespace mlir::tensorcore {

/// The most that a number in an attribute can be. It is far above what fits any
/// chip, and low enough that no product overflows.
inline constexpr int64_t kMaxField = 1 << 16;

/// Kernels index rows and columns with 32-bit integers.
inline constexpr int64_t kMaxSide = int64_t(1) << 30;

/// The K that one block scale covers.
inline constexpr int64_t kScaleBlockK = 128;

/// `maps` may be null if there are no `arrays`.
SmallVector<ElementInput> zipMaps(ValueRange arrays, ArrayAttr maps);

/// Takes the place of cloning an op of a scalar region.
using ScalarEmitter =
    function_ref<void(ImplicitLocOpBuilder &, Operation &, IRMapping &)>;

/// Emits the ops of `body` for `arguments`, and returns what it yields.
SmallVector<Value> inlineScalars(ImplicitLocOpBuilder &b, Block &body,
                                 ValueRange arguments, ScalarEmitter emit = {});

/// Converts a sum as a contraction without an epilogue does.
Value roundAccumulator(ImplicitLocOpBuilder &b, Value sum, Type type);

/// Constraint 8, on `op`'s region that is called `name`.
LogicalResult verifyScalarRegion(Operation *op, StringRef name, Block &body,
                                 TypeRange arguments, TypeRange results);

/// As in "8x?x64".
std::string formatShape(ArrayRef<int64_t> shape);

using SharedSizes = SmallVector<SmallVector<OperandDim>>;

/// The values that are valid in an operand that steers its op.
struct OperandContents {
  enum Kind : uint8_t { Any, SparsityMetadata, GroupSizes, Lengths };

  Kind kind = Any;
  /// The dimension that group sizes add up to, or that no length exceeds.
  OperandDim limit = {};
};

// Each of these takes a `ContractionOp`.
LogicalResult verifyContraction(Operation *op);
void expandContraction(Operation *op);
/// The first sets are those of each dimension of `c`.
SharedSizes getContractionSizes(Operation *op);
OperandContents getContractionContents(Operation *op, Value operand);
Speculation::Speculatability getContractionSpeculatability(Operation *op);

/// Whether an op of the dialect reads what one of its operands holds.
bool readsOperand(OpOperand &operand);

/// Constraint 2.
LogicalResult verifyOneKindOfArray(Operation *op);

/// Refuses any other attribute that has no dialect. A misspelt one, such as
/// `transposeB` or `is_causal`, would silently change the result.
LogicalResult verifyKnownAttributes(Operation *op);

/// Checks that `values` and `positions` are a compressed matrix.
LogicalResult verifyCompressed(Operation *op, Value values, Value positions);

/// These two take any destination-passing op of the dialect.
void getDestinationEffects(
    Operation *op, SmallVectorImpl<MemoryEffects::EffectInstance> &effects);
LogicalResult reifyDestinationShapes(Operation *op, OpBuilder &builder,
                                     ReifiedRankedShapedTypeDims &shapes);

} // namespace mlir::tensorcore

#include "Dialect/TensorCore/IR/TensorCoreInterfaces.h.inc"

#define GET_OP_CLASSES
#include "Dialect/TensorCore/IR/TensorCoreOps.h.inc"

namespace mlir::tensorcore {

/// The target of the closest module, from `op` outwards, that has one, or null.
TargetAttr findTargetAttr(Operation *op);

/// That one, or else the default.
Target getTarget(Operation *op);

/// The ranges that a function declares for its argument.
SmallVector<RangeAttr> getDeclaredRanges(BlockArgument argument);

/// Lets `one-shot-bufferize` handle the dialect's ops.
void registerBufferizationModels(DialectRegistry &registry);

/// Whether a pass may take `op`, given its option `selected-only`.
inline bool isSelected(Operation *op, bool selectedOnly) {
  return !selectedOnly || op->hasAttr(TensorCoreDialect::kSelectName);
}

/// Reports an op that is still on tensors, or on arrays that no GPU can hold.
LogicalResult requireBuffers(ScheduledOp op);

/// Erases `ops`, which are in order and have no users but each other, and then
/// the cheap ops that served only them. Whoever has listed the contractions or
/// the reductions still finds them.
void eraseAll(ArrayRef<Operation *> ops);

/// The same for one op, if nothing uses it.
inline void eraseIfDead(Operation *op) {
  if (op->use_empty())
    eraseAll(op);
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCORE_H
