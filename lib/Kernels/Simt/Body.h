//===- Body.h - The scalar work of an op ----------------------------------===//

#ifndef TENSORCORE_KERNELS_SIMT_BODY_H
#define TENSORCORE_KERNELS_SIMT_BODY_H

#include "Analysis/Combiner.h"
#include "Builder/Int.h"
#include "Builder/Scalars.h"

namespace mlir::tensorcore::simt {

/// A function from one element of each operand to one of each result.
class Body {
public:
  /// Makes a body of the ops of `block` that compute `results`.
  Body(Block &block, ValueRange results);

  bool reads(unsigned operand) const;

  /// Emits the body for one element. Operands that it does not read may be
  /// null. `getIndex` gives the index along one of the op's loops.
  SmallVector<Value> emit(ImplicitLocOpBuilder &b, ArrayRef<Value> operands,
                          function_ref<Int(unsigned)> getIndex) const;

private:
  bool runs(Operation &op) const;

  Block *block;
  SmallVector<Value> results;
  llvm::SmallPtrSet<Value, 16> needed;
};

} // namespace mlir::tensorcore::simt

#endif // TENSORCORE_KERNELS_SIMT_BODY_H
