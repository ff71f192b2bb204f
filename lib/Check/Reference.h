//===- Reference.h - What an element of a result should be ----------------===//

#ifndef TENSORCORE_CHECK_REFERENCE_H
#define TENSORCORE_CHECK_REFERENCE_H

#include "Check/Probe.h"
#include "Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// Computes the expected elements of one output of an op.
/// docs/reference/tc-run.md explains the slack.
class Reference {
public:
  struct Expectation {
    double value;
    /// The largest error that a correct result may have before it is rounded to
    /// its type. An infinite slack means that the op leaves the element
    /// undefined.
    double slack;
    /// The low 32 bits of an i64, which `value` may have lost.
    uint32_t lowBits = 0;
  };

  /// `op` must be one of `getKernelOps`, and is not modified.
  static llvm::Expected<std::unique_ptr<Reference>> compile(Operation *op,
                                                            unsigned output);
  virtual ~Reference() = default;

  /// Runs once for each set of `operands`, before any `evaluate` of them.
  virtual void prepare(ArrayRef<Probe::Operand> operands) {}

  /// `operands` correspond to `Probe::getOperands(op)`, and hold the values
  /// from before the op.
  virtual Expectation evaluate(ArrayRef<Probe::Operand> operands,
                               ArrayRef<int64_t> point) const = 0;

  /// The approximate cost of one element, in multiply-adds.
  virtual int64_t getCost(ArrayRef<Probe::Operand> operands) const = 0;

  /// A probe, with the index of each of its operands among those of the checked
  /// op. Higher indices select the values of `accs` in order, and the last
  /// of those repeats.
  struct SubProbe {
    static llvm::Expected<SubProbe>
    compile(Operation *op, linalg::LinalgOp linalgOp, unsigned output);

    Probe::Element evaluate(ArrayRef<Probe::Operand> operands,
                            ArrayRef<int64_t> point,
                            ArrayRef<const void *> accs) const;

    Probe probe;
    SmallVector<size_t> sources;
  };
};

/// The reference for one accumulator of a contraction, before any rounding.
llvm::Expected<std::unique_ptr<Reference>> compileAccumulator(ContractionOp op,
                                                              unsigned number);

llvm::Expected<std::unique_ptr<Reference>> compileEpilogue(ContractionOp op,
                                                           unsigned output);

llvm::Expected<std::unique_ptr<Reference>> compileAttention(AttentionOp op,
                                                            unsigned output);
llvm::Expected<std::unique_ptr<Reference>> compileAttention(AttentionGradOp op,
                                                            unsigned output);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_REFERENCE_H
