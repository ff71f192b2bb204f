//===- Reference.h - What an element of a result should be ----------------===//

#ifndef TENSORCORE_CHECK_REFERENCE_H
#define TENSORCORE_CHECK_REFERENCE_H

#include "Check/Probe.h"
#include "Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// One output of an op. docs/tc-run.md explains the slack.
class Reference {
public:
  struct Expectation {
    double value;
    /// How far a right result may be off, before it is rounded to its type. If
    /// that is infinite, the op leaves the element undefined.
    double slack;
    /// Of an i64, which `value` may have lost.
    uint32_t lowBits = 0;
  };

  /// `op` is one of `getKernelOps`, and is left as it was.
  static llvm::Expected<std::unique_ptr<Reference>> compile(Operation *op,
                                                            unsigned output);
  virtual ~Reference() = default;

  /// `operands` are those of `Probe::getOperands(op)`, before the op.
  virtual Expectation evaluate(ArrayRef<Probe::Operand> operands,
                               ArrayRef<int64_t> point) const = 0;

  /// About what one element takes, in multiply-adds.
  virtual int64_t getCost(ArrayRef<Probe::Operand> operands) const = 0;

protected:
  /// A probe, and which of our operands each of its own is. Any others are the
  /// sums of a product, in order, of which the last repeats.
  struct Stage {
    static llvm::Expected<Stage> compile(Operation *op, linalg::LinalgOp stage,
                                         unsigned output);

    Probe::Element evaluate(ArrayRef<Probe::Operand> operands,
                            ArrayRef<int64_t> point,
                            ArrayRef<const void *> sums) const;

    Probe probe;
    SmallVector<size_t> sources;
  };
};

llvm::Expected<std::unique_ptr<Reference>> compileAttention(AttentionOp op,
                                                            unsigned output);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_REFERENCE_H
