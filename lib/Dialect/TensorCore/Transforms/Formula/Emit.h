//===- Emit.h - From a formula back to ops --------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_EMIT_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_EMIT_H

#include "Dialect/TensorCore/Transforms/Formula/Formula.h"

namespace mlir::tensorcore::fusion {

/// An array whose elements an op reads more often than this is a broadcast, and
/// has no say in the order of the op's loops.
inline constexpr double kMaxRepeats = 4;

/// The order in which an op stores its results. If it is not that of their
/// dimensions, a transpose follows the op.
struct MemoryOrder {
  /// Whether it is the order of the largest input.
  bool followsInput = false;
  /// Otherwise, the dimensions from the outermost on, unless they are in order.
  SmallVector<int64_t> dims = {};
};

/// Whether a `linalg.fill` can make a tensor like `array`.
bool isUniform(Value array);

/// The formula of a whole linalg op, for which `hasFormula` holds.
struct OpFormula : Formula {
  /// `restrict` may replace coordinates of the op's loops with parts of them.
  OpFormula(
      Extents &extents, linalg::LinalgOp op, Policy inlines,
      function_ref<void(Loops &, MutableArrayRef<Coordinate>)> restrict = {});

  /// The nodes that the op would compute.
  Nodes getLiveNodes() const;
  bool reduces();
  /// Whether the results depend on what the op's `outs` hold.
  bool needsInits();
  /// All loops, in the op's order.
  Group getOrder() const;
  /// All loops, in the order in which `emit` runs them.
  Group getOrder(const MemoryOrder &wanted);
  /// The loops of each dimension of the results.
  SmallVector<Group> getResultDims();

  /// Emits the results, as one `linalg.generic` between views. A copy leaves
  /// only the views.
  SmallVector<Value> emit(ImplicitLocOpBuilder &b,
                          const MemoryOrder &wanted = {});
  /// Replaces the op with what `emit` makes.
  void rewrite(const MemoryOrder &wanted = {});

  linalg::LinalgOp op;
  /// The op's loops.
  SmallVector<Coordinate, 4> space;
  Nodes results;
};

/// Emits the tensor that holds `node`, with one dimension for each group of
/// `dims`. The groups have all loops that the node depends on.
Value buildTensor(ImplicitLocOpBuilder &b, const Formula &formula,
                  const Node *node, ArrayRef<Group> dims);

/// Emits a constant, a choice or a scalar op. `selector` is a choice's.
Value buildScalar(ImplicitLocOpBuilder &b, const Node &node,
                  ValueRange operands, Value selector = {});

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_EMIT_H
