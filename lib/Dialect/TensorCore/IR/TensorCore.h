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

/// The max value of a number in an attribute. It is far above what fits any
/// chip, and low enough that products of such numbers do not overflow.
inline constexpr int64_t kMaxField = 1 << 16;

/// The max number of rows or columns, since kernels index them with 32-bit
/// integers.
inline constexpr int64_t kMaxSide = int64_t(1) << 30;

/// The extent along K that one block scale covers.
inline constexpr int64_t kScaleBlockK = 128;

/// Pairs each array with its indexing map. `maps` may be null if there are no
/// `arrays`.
SmallVector<ElementInput> zipMaps(ValueRange arrays, ArrayAttr maps);

/// A callback that emits an op of a scalar region, instead of cloning it.
using ScalarEmitter =
    function_ref<void(ImplicitLocOpBuilder &, Operation &, IRMapping &)>;

/// Emits the ops of `body` for `arguments`, and returns what it yields.
SmallVector<Value> inlineScalars(ImplicitLocOpBuilder &b, Block &body,
                                 ValueRange arguments, ScalarEmitter emit = {});

/// Converts an accumulator to `type`, as a contraction without an epilogue
/// does.
Value roundAccumulator(ImplicitLocOpBuilder &b, Value accumulator, Type type);

/// Verifies constraint 8 for a region of `op`, which messages call `name`.
LogicalResult verifyScalarRegion(Operation *op, StringRef name, Block &body,
                                 TypeRange arguments, TypeRange results);

/// Formats a shape, as in "8x?x64".
std::string formatShape(ArrayRef<int64_t> shape);

using SharedSizes = SmallVector<SmallVector<OperandDim>>;

/// Describes the valid values of an operand that holds indices or sizes.
struct OperandContents {
  enum Kind : uint8_t {
    Any,
    SparsityMetadata,
    GroupSizes,
    Lengths,
    /// Offsets that rise from 0. `EvenOffsets` leave room for `PartLengths`,
    /// none of which exceeds an equal share of the limit.
    Offsets,
    EvenOffsets,
    PartLengths,
    Indices
  };

  Kind kind = Any;
  /// The dimension that group sizes add up to, that indices point into, or that
  /// no length or offset exceeds.
  OperandDim limit = {};
  /// What the size of that dimension is multiplied by.
  int64_t factor = 1;
};

// The next five functions take a `ContractionOp`.
LogicalResult verifyContraction(Operation *op);
void expandContraction(Operation *op);
/// The sets of dimensions that must have equal sizes. The leading sets belong
/// to the dimensions of `c`.
SharedSizes getContractionSizes(Operation *op);
OperandContents getContractionContents(Operation *op, Value operand);
bool isDepthwiseConvolution(Operation *op);
Speculation::Speculatability getContractionSpeculatability(Operation *op);

// The next two functions take an `AttentionLikeOp`.
SharedSizes getAttentionSizes(Operation *op);
OperandContents getAttentionContents(Operation *op, Value operand);

/// Whether an op of the dialect reads the contents of `operand`.
bool readsOperand(OpOperand &operand);

/// Verifies constraint 2: the arrays are all tensors or all memrefs.
LogicalResult verifyOneKindOfArray(Operation *op);

/// Rejects unknown attributes that have no dialect prefix. A misspelled one,
/// such as `transposeB` or `is_causal`, would silently change the result.
LogicalResult verifyKnownAttributes(Operation *op);

/// Verifies that `values` and `metadata` form a compressed 2:4 matrix.
LogicalResult verifyCompressed(Operation *op, Value values, Value metadata);

/// The next two functions take any destination-passing op of the dialect.
void getDestinationEffects(
    Operation *op, SmallVectorImpl<MemoryEffects::EffectInstance> &effects);
LogicalResult reifyDestinationShapes(Operation *op, OpBuilder &builder,
                                     ReifiedRankedShapedTypeDims &shapes);

} // namespace mlir::tensorcore

#include "Dialect/TensorCore/IR/TensorCoreInterfaces.h.inc"

#define GET_OP_CLASSES
#include "Dialect/TensorCore/IR/TensorCoreOps.h.inc"

namespace mlir::tensorcore {

/// The target of the closest module around `op` that has one, or null.
TargetAttr findTargetAttr(Operation *op);

/// The target that `findTargetAttr` finds, or the default target.
Target getTarget(Operation *op);

/// The ranges that a function declares for its argument.
SmallVector<RangeAttr> getDeclaredRanges(BlockArgument argument);

/// The type of a function's argument as its callers see it, which
/// `tensorcore.element_type` may change.
Type getCallerType(BlockArgument argument);

/// Lets `one-shot-bufferize` handle the dialect's ops.
void registerBufferizationModels(DialectRegistry &registry);

/// Whether a pass may take `op`, given its option `selected-only`.
inline bool isSelected(Operation *op, bool selectedOnly) {
  return !selectedOnly || op->hasAttr(TensorCoreDialect::kSelectName);
}

/// Reports an op that is still on tensors, or on arrays that no GPU can hold.
LogicalResult requireBuffers(ScheduledOp op);

/// Erases `ops`, which are in program order and have no users but each other,
/// and then the cheap ops that this makes dead. Dead contractions and
/// reductions stay, because a caller may hold a list of them.
void eraseAll(ArrayRef<Operation *> ops);

/// Calls `eraseAll` on `op` if it has no uses.
inline void eraseIfDead(Operation *op) {
  if (op->use_empty())
    eraseAll(op);
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCORE_H
