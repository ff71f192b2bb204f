//===- Probe.h - One element of a linalg op, on the CPU ---------*- C++ -*-===//

#ifndef TENSORCORE_LIB_CHECK_PROBE_H
#define TENSORCORE_LIB_CHECK_PROBE_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "tensorcore-c/Array.h"
#include "tensorcore/Support/HostJIT.h"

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
  };

  /// The op's operands, and then the scalars that its body takes from outside.
  static SmallVector<Value> getOperands(Operation *op);

  static llvm::Expected<Probe> compile(linalg::LinalgOp op, unsigned output);

  /// `operands` stand for those above, as they were before the op. The data of
  /// those that the body does not use may be null.
  Element evaluate(ArrayRef<Operand> operands, ArrayRef<int64_t> point) const {
    Element element;
    function(operands.data(), point.data(), &element);
    return element;
  }

private:
  using Function = void(const Operand *, const int64_t *, Element *);

  Probe(std::unique_ptr<HostJIT> jit, Function *function)
      : jit(std::move(jit)), function(function) {}

  std::unique_ptr<HostJIT> jit;
  Function *function;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_LIB_CHECK_PROBE_H
