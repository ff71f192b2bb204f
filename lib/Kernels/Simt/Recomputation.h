//===- Recomputation.h - Rows that every block of a GEMM computes ---------===//
//
// A norm of a few rows is far shorter than its launch. So each block of the
// GEMM that reads it runs the norm's own ops, with all its threads on every
// row. The first block writes any other results.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_SIMT_RECOMPUTATION_H
#define TENSORCORE_KERNELS_SIMT_RECOMPUTATION_H

#include "Codegen/WarpTotals.h"
#include "Kernels/Simt/Rows.h"

namespace mlir::tensorcore::simt {

class Recomputation {
public:
  /// How much a block has to do.
  struct Summary {
    /// The reductions of a row, and the passes that they take.
    int64_t reductions, passes;
    /// The scalar ops for each element.
    int64_t ops;
  };

  /// Describes `group` if blocks can recompute it, and it fills `result` with
  /// whole rows.
  static std::optional<Summary> describe(host::FusedOp group, Value result);

  /// Emits the host code. A thread takes runs of `length`, which divides a row.
  static FailureOr<std::unique_ptr<Recomputation>>
  prepare(ImplicitLocOpBuilder &b, host::RecomputedOp both, Value result,
          int64_t length);

  /// The memrefs that the kernel writes.
  SmallVector<Value> getOutputs() const { return access->getOutputs(); }

  /// Fetches the inputs that all rows share, such as a norm's weights, into L2.
  void prefetch() const;

  /// Computes the rows, in the warps of `totals`. Thread t has runs t, t plus
  /// the number of threads, and so on, or else the last. Returns its elements,
  /// row by row.
  SmallVector<Value> compute(WarpTotals &totals) const;

private:
  Recomputation(ImplicitLocOpBuilder &b, Nest nest)
      : b(b), nest(std::move(nest)) {}

  void reduce(Evaluator &evaluator, ArrayRef<Reduction> reductions,
              ArrayRef<Int> inside, WarpTotals &totals) const;

  ImplicitLocOpBuilder &b;
  Nest nest;
  std::optional<PatchAccess> access;
  std::optional<Runs> runs;
  /// The value of the nest's block that is an element of the result.
  Value element;
  /// The outputs that the GEMM reads, which every block writes for itself, and
  /// those that only later kernels read.
  SmallVector<unsigned> ownOutputs, laterOutputs;
  SmallVector<Value> shared;
};

} // namespace mlir::tensorcore::simt

#endif // TENSORCORE_KERNELS_SIMT_RECOMPUTATION_H
