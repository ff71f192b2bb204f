//===- Tracer.h - Follows a contraction's elements through their users ----===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_TRACER_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_TRACER_H

#include "Analysis/Combiner.h"
#include "Dialect/Simt/IR/Simt.h"
#include "Dialect/TensorCore/IR/Epilogue.h"
#include "Dialect/TensorCore/Transforms/Fusion/EpilogueDraft.h"
#include "Dialect/TensorCore/Transforms/Fusion/LoopIndices.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tensorcore::fusion {

/// A tensor that holds values of the epilogue, in the row-major order of the
/// GEMM's result.
struct Field {
  Value element;
  /// The GEMM's or a linalg op's result, of which the tensor is a view.
  Value source;
  /// A reduced tensor has one element for so many adjacent columns.
  int64_t group = 1;
  /// Unless this is zero, the tensor has only the lower or the upper half of
  /// each run of `2 * distance` columns.
  int64_t distance = 0;
  bool isUpper = false;
};

/// The op that ends a trace, and whose result is no field.
struct Ending {
  /// A scatter, or a reduction of whole rows or of everything.
  Operation *op = nullptr;
  /// What the epilogue yields for it.
  SmallVector<Value> yielded;
  /// The source of the field that it reads.
  Value source;
};

/// Drafts the epilogue for the users of a GEMM's result, one after another.
class Tracer {
public:
  Tracer(ContractionOp op, bool selectedOnly);

  /// A trace whose fields are the op's results as they are stored, and their
  /// reshapes.
  static Tracer ofStored(ContractionOp op) { return {op}; }

  /// Emits the blocks' totals of `term`, a value of the body of `user`. Gives
  /// null unless `user` reduces all rows of the fields, and no columns.
  ReduceOp reduceRows(linalg::LinalgOp user, Value term);

  /// Whether the draft is within the limits of an epilogue.
  bool fits();

  /// The bytes that the new extras have for each element of the result.
  double countExtraBytes() const;

  /// Ends the draft, and builds its op.
  ContractionOp build(ImplicitLocOpBuilder &b, ValueRange yielded,
                      ValueRange destinations);

  /// Takes the next user, in program order. After a failure, the draft is of no
  /// use.
  LogicalResult advance();

  /// The sources of the fields that ops outside the trace use.
  SetVector<Value> getNeeded() const;

  ContractionOp op;
  EpilogueDraft draft;
  /// The ops taken so far, views included.
  SetVector<Operation *> ops;
  llvm::MapVector<Value, Field> fields;
  /// An extra without a map must be reshaped to the GEMM's result.
  SmallVector<ElementInput> extras;
  /// The producer of a scatter's places, if the epilogue repeats it.
  Operation *repeated = nullptr;
  Ending ending;
  /// Whether the epilogue does more than `fuseConsumers` can.
  bool looksAround = false;

private:
  Tracer(ContractionOp op);

  /// The loops of `user` if it reads fields in order, and the source of one.
  std::optional<LoopIndices> locate(linalg::LinalgOp user, AffineMap order,
                                    int64_t &group, Value &source);
  LogicalResult takeSlice(tensor::ExtractSliceOp slice);
  LogicalResult takeLinalg(linalg::LinalgOp user);
  LogicalResult takeReduction(linalg::LinalgOp user, const LoopIndices &loops,
                              Value source);
  LogicalResult takeScatter(simt::ScatterOp scatter);

  bool canHold(linalg::LinalgOp user) const;
  /// Emits the body of `user`, and returns what it yields. Of a reduction, it
  /// emits and returns only `term`.
  Value compute(linalg::LinalgOp user, const LoopIndices &loops,
                AffineMap toLoops, Value term = {});
  Value read(ElementInput input, const LoopIndices &loops);
  Value readField(const Field &field);
  Int emitIndex(AffineExpr index);

  bool selectedOnly;
  ArrayRef<int64_t> shape;
  DenseMap<ElementInput, Value> known;
  DenseMap<std::pair<Value, int64_t>, Value> neighbors;
  SmallVector<Int> point;
  DenseMap<AffineExpr, Value> indices;
  SmallVector<ReduceOp> rowTotals;
};

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_TRACER_H
