//===- EpilogueDraft.h - An epilogue while ops are fused into it ----------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_EPILOGUEDRAFT_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_EPILOGUEDRAFT_H

#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"

namespace mlir::tensorcore::fusion {

/// Whether the op's epilogue can be extended.
bool isExtensible(ContractionOp op);

/// Whether it also has only one result.
inline bool takesConsumers(ContractionOp op) {
  return op->getNumResults() == 1 && isExtensible(op);
}

/// Whether `b` is dequantized. Such an op's kernel may need a swap.
bool hasQuantizedWeights(ContractionOp op);

/// The bytes of one element of `array`, or of a scalar.
double getElementBytes(Value array);

/// The first op of their block that uses one of `values`, and is not `taken`.
Operation *findFirstUser(ArrayRef<Value> values,
                         const SetVector<Operation *> &taken);

/// Moves the views and fills that give `value` in front of `op`, if that makes
/// it available there.
bool hoistBefore(Value value, Operation *op);

/// Says that `fused` has `ops` in its epilogue. Views among them go unnamed.
void explainEpilogue(ContractionOp fused, ArrayRef<Operation *> ops);

/// A copy of an op's epilogue that grows. The op itself stays as it is, so the
/// draft can be priced and dropped.
class EpilogueDraft {
public:
  explicit EpilogueDraft(ContractionOp op);

  /// The constant that is every element of `array`, or the scalar that `array`
  /// is. Otherwise null.
  Value readUniform(Value array);

  /// Makes the ops that follow take the results as they are stored.
  void keepRoundings();

  /// Adds the argument for a further extra.
  Value addExtra(Value array);

  /// Appends the ops of `body`, and returns what it yields. `emit` may take an
  /// op over, and then returns true.
  using Interceptor = function_ref<bool(Operation &, IRMapping &)>;
  SmallVector<Value> append(Block &body, ValueRange arguments,
                            Interceptor emit = {});

  /// Ends the draft, and builds its op at `at`. `added` has an entry for each
  /// call of `addExtra`.
  ContractionOp build(ImplicitLocOpBuilder &at, ValueRange yielded,
                      ValueRange destinations, ArrayRef<ElementInput> added);

  size_t countOps() { return region.front().getOperations().size(); }

  /// Emits at the end of the draft.
  ImplicitLocOpBuilder b;
  /// The element of each of the op's present results.
  SmallVector<Value> results;

private:
  ContractionOp op;
  Region region;
  /// The rounding of an op that had no epilogue.
  Operation *ownRounding = nullptr;
};

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_EPILOGUEDRAFT_H
