//===- Tracer.h - Follows a GEMM's elements through their users -----------===//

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
  /// A scatter, or a reduction of whole rows, whole columns or both.
  Operation *op = nullptr;
  /// What the epilogue yields for it.
  SmallVector<Value> yielded;
  /// The source of the field that it reads.
  Value source;
};

/// Drafts the epilogue for the users of a GEMM's result, one after another.
class Tracer {
public:
  Tracer(GemmOp op, bool selectedOnly);

  /// Takes the next user, in program order. After a failure, the draft is of no
  /// use.
  LogicalResult advance();

  /// The sources of the fields that ops outside the trace use.
  SetVector<Value> getNeeded() const;

  GemmOp op;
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
  LogicalResult takeSlice(tensor::ExtractSliceOp slice);
  LogicalResult takeLinalg(linalg::LinalgOp user);
  LogicalResult takeReduction(linalg::LinalgOp user, const LoopIndices &loops,
                              Value source);
  LogicalResult takeScatter(simt::ScatterOp scatter);

  bool canHold(linalg::LinalgOp user) const;
  /// Emits the body of `user`, and returns what it yields. A reduction yields
  /// its term.
  Value compute(linalg::LinalgOp user, const LoopIndices &loops,
                AffineMap toLoops, const Combiner *combiner = nullptr);
  Value read(ElementInput input, const LoopIndices &loops);
  Value readField(const Field &field);
  Int emitIndex(AffineExpr index);

  bool selectedOnly;
  ArrayRef<int64_t> shape;
  DenseMap<ElementInput, Value> known;
  DenseMap<std::pair<Value, int64_t>, Value> neighbors;
  SmallVector<Int> point;
  DenseMap<AffineExpr, Value> indices;
};

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_TRACER_H
