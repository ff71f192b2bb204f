//===- Reference.h - One element of a product, in float64 -----------------===//

#ifndef TENSORCORE_LIB_CHECK_REFERENCE_H
#define TENSORCORE_LIB_CHECK_REFERENCE_H

#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"
#include "tensorcore/Support/HostJIT.h"

namespace mlir::tensorcore {

/// The op's lowering to linalg, compiled to yield a single element, so that a
/// result which is too large to recompute can be sampled.
class Reference {
public:
  struct Element {
    double value;
    /// The sums, over K, of each term's magnitude and of each partial sum's.
    double termMagnitudes;
    double sumMagnitudes;
  };

  static llvm::Expected<Reference> compile(GemmOp op);

  /// `a` and `b` point to the first elements of the operands.
  Element evaluate(const void *a, const void *b, Coord at) const {
    Element element;
    probe(a, b, at.row, at.column, &element);
    return element;
  }

private:
  using Probe = void(const void *, const void *, int64_t, int64_t, Element *);

  Reference(std::unique_ptr<HostJIT> jit, Probe *probe)
      : jit(std::move(jit)), probe(probe) {}

  std::unique_ptr<HostJIT> jit;
  Probe *probe;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_LIB_CHECK_REFERENCE_H
