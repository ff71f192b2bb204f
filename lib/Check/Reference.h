//===- Reference.h - What an element of a result should be ------*- C++ -*-===//

#ifndef TENSORCORE_LIB_CHECK_REFERENCE_H
#define TENSORCORE_LIB_CHECK_REFERENCE_H

#include "Probe.h"

namespace mlir::tensorcore {

/// One output of an op. docs/tc-run.md explains the slack.
class Reference {
public:
  struct Expectation {
    double value;
    /// How far a right result may be off, before it is rounded to its type. If
    /// that is infinite, the op leaves the element undefined.
    double slack;
  };

  /// `op` is one of `getKernelOps`, and is left as it was.
  static llvm::Expected<Reference> compile(Operation *op, unsigned output);

  /// `operands` are those of `Probe::getOperands(op)`, before the op.
  Expectation evaluate(ArrayRef<Probe::Operand> operands,
                       ArrayRef<int64_t> point) const;

  /// About what one element takes, in multiply-adds.
  int64_t getCost(ArrayRef<Probe::Operand> operands) const;

private:
  /// A probe, and which of our operands each of its own is. Any other is the
  /// sum of a product.
  struct Stage {
    Probe probe;
    SmallVector<size_t> sources;

    Probe::Element evaluate(ArrayRef<Probe::Operand> operands,
                            ArrayRef<int64_t> point, const void *sum) const;
  };

  enum class Combiner : uint8_t { Exact, Sum, Product, TensorCores };

  llvm::Error add(Operation *op, linalg::LinalgOp stage, unsigned output);
  Expectation evaluateSum(ArrayRef<Probe::Operand> operands,
                          ArrayRef<int64_t> point) const;

  /// The op, or a product's sum and then any scaling and epilogue.
  SmallVector<Stage, 2> stages;
  Combiner combiner = Combiner::Exact;
  /// Of the type in which the terms are combined.
  double epsilon = 0x1p-23;
  /// Of a product: the type of its sums, and the bytes of an element of `b`.
  Type sumType;
  int64_t factorBytes = 0;
  /// Set for 8-bit floats: the K between folds, or 0 if there are none.
  std::optional<int64_t> coarseK;
  bool grouped = false;
  size_t rank = 0;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_LIB_CHECK_REFERENCE_H
