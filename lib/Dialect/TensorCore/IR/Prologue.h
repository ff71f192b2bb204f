//===- Prologue.h - What makes a factor of stored weights -----------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_PROLOGUE_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_PROLOGUE_H

#include "Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// The prologue of a `gemm` or a `conv`. Indices are those of `b`, once it is
/// unpacked.
struct Prologue {
  /// Nothing for any other op.
  static std::optional<Prologue> get(Operation *op);

  /// The loop that an index of an extra follows, and what it divides that by.
  /// Nothing if it is of another form.
  static std::optional<std::pair<unsigned, int64_t>> split(AffineExpr index);

  /// Whether an extra has an element for each of a `b` of `shape`, and no more.
  static bool covers(ElementInput extra, ArrayRef<int64_t> shape);

  SmallVector<int64_t> getShape() const;

  /// Emits the factor for an element of `b` and then of each extra.
  Value build(ImplicitLocOpBuilder &b, ValueRange elements,
              ScalarEmitter emit = {}) const;

  ContractionOp op;
  Block *body;
  SmallVector<ElementInput> extras;
  bool packed;
};

/// Whether the `b` of `op` is what `pack` gave.
bool hasPackedB(Operation *op);

/// Constraint 22, on the packed side.
LogicalResult verifyWords(Operation *op, Value words);

LogicalResult verifyPrologue(PrologueOp op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_PROLOGUE_H
