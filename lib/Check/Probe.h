//===- Probe.h - One element of a linalg op, on the CPU -------------------===//

#ifndef TENSORCORE_CHECK_PROBE_H
#define TENSORCORE_CHECK_PROBE_H

#include "Support/HostJIT.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "tensorcore-c/Array.h"

namespace mlir::tensorcore {

/// The op, compiled to yield a single element of one output, so that a result
/// which is too large to recompute can be sampled.
class Probe {
public:
  struct Operand {
    const void *data;
    const int64_t *shape, *strides;
  };

  struct Element {
    double value;
    /// Over the reduction: the sum of each finite term's magnitude, the sum of
    /// each finite partial result's, and the number of terms.
    double termMagnitudes, sumMagnitudes, terms;
    /// How many integer divisions had no defined result.
    double undefined;
    /// The low 32 bits of an i64, which `value` may have lost.
    double lowBits;
    /// How far the errors that `math` ops are allowed can move the value.
    double spread;
  };

  /// The op's operands, and then the values that its body takes from outside.
  static SmallVector<Value> getOperands(Operation *op);

  /// Whether `operand` is the result of a reduction, which stays as it was if
  /// that has no terms.
  static bool mayKeep(OpOperand &operand);

  static llvm::Expected<Probe> compile(linalg::LinalgOp op, unsigned output);

  /// `operands` stand for those above, as they were before the op. The data of
  /// those that the body does not use may be null.
  Element evaluate(ArrayRef<Operand> operands, ArrayRef<int64_t> point) const;

  /// How often that runs the op's body over its terms.
  int64_t countPasses() const { return 1 + 2 * inexactOps; }

private:
  /// It moves one inexact op's result by so many times its allowed error.
  using Function = void(const Operand *, const int64_t *, Element *,
                        int64_t nudgedOp, double nudge);

  Probe(std::unique_ptr<HostJIT> jit, Function *function, int64_t inexactOps)
      : jit(std::move(jit)), function(function), inexactOps(inexactOps) {}

  std::unique_ptr<HostJIT> jit;
  Function *function;
  int64_t inexactOps;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_PROBE_H
