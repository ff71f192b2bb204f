//===- Body.h - The scalar work of an op ----------------------------------===//

#ifndef TENSORCORE_KERNELS_SIMT_BODY_H
#define TENSORCORE_KERNELS_SIMT_BODY_H

#include "Analysis/Combiner.h"
#include "Builder/Int.h"
#include "Builder/Scalars.h"
#include "llvm/ADT/SmallPtrSet.h"

namespace mlir::tensorcore::plain {

/// Puts a `tc_host.require` in the body for each of its assertions, and for
/// each index of its loads. The arrays' sizes are read at `host`.
void addChecks(ImplicitLocOpBuilder &host, linalg::LinalgOp op);

/// A function from one element of each operand to one of each result.
class Body {
public:
  /// Returns its first `count` operands as they are.
  explicit Body(unsigned count) : passed(count) {}

  /// The part of `block` that computes `results`.
  Body(Block &block, ValueRange results);

  /// The terms of a reduction.
  explicit Body(ArrayRef<Combiner> combiners);

  bool reads(unsigned operand) const;

  /// Operands that it does not read may be null. `getIndex` gives the position
  /// in one of the op's loops.
  SmallVector<Value> emit(ImplicitLocOpBuilder &b, ArrayRef<Value> operands,
                          function_ref<Int(unsigned)> getIndex) const;

private:
  bool runs(Operation &op) const;

  unsigned passed = 0;
  Block *block = nullptr;
  SmallVector<Value> results;
  llvm::SmallPtrSet<Value, 16> needed;
};

} // namespace mlir::tensorcore::plain

#endif // TENSORCORE_KERNELS_SIMT_BODY_H
