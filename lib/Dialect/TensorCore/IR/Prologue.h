//===- Prologue.h - Computing B from stored weights -----------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_PROLOGUE_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_PROLOGUE_H

#include "Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// The prologue of a `gemm` or a `conv`. Indices are those of `b`, once it is
/// unpacked.
struct Prologue {
  /// Returns nothing if `op` has no prologue.
  static std::optional<Prologue> get(Operation *op);

  /// Matches an extra's `index` as `loop floordiv divisor`, and returns the
  /// loop and the divisor. Returns nothing for any other form.
  static std::optional<std::pair<unsigned, int64_t>> split(AffineExpr index);

  /// Whether `extra` has exactly the shape that its map reaches from a `b` of
  /// `shape`.
  static bool covers(ElementInput extra, ArrayRef<int64_t> shape);

  SmallVector<int64_t> getShape() const;

  /// Emits an element of the B operand. `elements` holds the stored element,
  /// and then one element of each extra.
  Value build(ImplicitLocOpBuilder &b, ValueRange elements,
              ScalarEmitter emit = {}) const;

  ContractionOp op;
  Block *body;
  SmallVector<ElementInput> extras;
  bool packed;
};

/// Whether the `b` of `op` holds int4 codes in the layout of `pack`.
bool hasPackedB(Operation *op);

/// Verifies constraint 22 for the packed `words`.
LogicalResult verifyWords(Operation *op, Value words);

LogicalResult verifyPrologue(PrologueOp op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_PROLOGUE_H
