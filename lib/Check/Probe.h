//===- Probe.h - One element of a linalg op, on the CPU -------------------===//

#ifndef TENSORCORE_CHECK_PROBE_H
#define TENSORCORE_CHECK_PROBE_H

#include "Support/HostJIT.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tensorcore {

/// A linalg op, compiled for the CPU to compute a single element of one output,
/// so that a result that is too large to recompute can be sampled.
class Probe {
public:
  struct Operand {
    const void *data;
    const int64_t *shape, *strides;
  };

  struct Element {
    double value;
    /// Statistics of the reduction: the sum of the magnitudes of its finite
    /// terms, the same sum for its finite partial results, and the number of
    /// terms.
    double termMagnitudes, sumMagnitudes, terms;
    /// How many integer divisions had no defined result.
    double undefined;
    /// The low 32 bits of an i64, which `value` may have lost.
    double lowBits;
    /// The distance by which the allowed errors of `math` ops can move the
    /// value.
    double spread;
  };

  /// The op's operands, and then the values that its body takes from outside.
  static SmallVector<Value> getOperands(Operation *op);

  /// Whether `operand` is the destination of a reduction, which keeps its old
  /// value if the reduction has no terms.
  static bool mayKeep(OpOperand &operand);

  static llvm::Expected<Probe> compile(linalg::LinalgOp op, unsigned output);

  /// `operands` correspond to `getOperands(op)`, and hold the values from
  /// before the op. An operand that the body does not use may have null data.
  Element evaluate(ArrayRef<Operand> operands, ArrayRef<int64_t> point) const;

  /// The number of times that `evaluate` runs the reduction.
  int64_t countPasses() const { return 1 + 2 * inexactOps; }

private:
  /// The compiled function. It perturbs the result of the inexact op `nudgedOp`
  /// by `nudge` times its allowed error.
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
