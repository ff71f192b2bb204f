//===- Evaluator.h - A nest's block on a thread's elements ----------------===//

#ifndef TENSORCORE_KERNELS_SIMT_EVALUATOR_H
#define TENSORCORE_KERNELS_SIMT_EVALUATOR_H

#include "Kernels/Simt/Kernel.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tensorcore::simt {

/// What one pass over some elements of a nest does.
struct Work {
  /// The operands to write.
  SmallVector<unsigned> outputs = {};
  SmallVector<Operation *> checks = {};
  /// The reductions whose terms to compute.
  SmallVector<Reduction> reductions = {};
};

/// Computes the values of a nest's block on the elements of some patches. A
/// value is read or computed when it is first needed, and once for all the
/// elements that have the same operands.
class Evaluator {
public:
  /// A patch is neither written nor checked unless its i1 of `inside` holds.
  Evaluator(ImplicitLocOpBuilder &b, const PatchAccess &access,
            ArrayRef<Patch> patches, ArrayRef<Int> inside);

  /// Gives an argument of the block these values, repeated as often as needed.
  void bind(Value argument, ArrayRef<Value> elements);

  /// Reads the chosen inputs, unless they have their values already.
  void load(function_ref<bool(unsigned)> isWanted);

  /// Computes `roots`, and emits `checks`.
  void compute(ArrayRef<Value> roots, ArrayRef<Operation *> checks);

  void run(const Work &work);

  /// The elements of a value that has been read or computed, patch by patch.
  SmallVector<Value> get(Value scalar) const;

private:
  bool isKnown(Value scalar) const;
  void emit(Operation *op);
  /// Whether the last loop's index need not be clamped past the end of a row.
  bool mayOverrun() const;
  bool emitLabelTest(arith::CmpIOp test);
  Int getIndex(size_t element, unsigned loop);
  bool readsRuns(memref::LoadOp load) const;
  void gather(ArrayRef<memref::LoadOp> loads);
  void store(unsigned operand);

  ImplicitLocOpBuilder &b;
  const PatchAccess &access;
  const Nest &nest;
  SmallVector<Patch> patches;
  SmallVector<Int> inside;
  /// The number of elements in a patch.
  size_t patchSize;
  /// The block's values, and the position if it was needed, for each element.
  SmallVector<IRMapping, 0> values;
  SmallVector<Position, 0> positions;
};

} // namespace mlir::tensorcore::simt

#endif // TENSORCORE_KERNELS_SIMT_EVALUATOR_H
