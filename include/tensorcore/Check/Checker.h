//===- Checker.h - Compares results with the reference --------------------===//

#ifndef TENSORCORE_CHECK_CHECKER_H
#define TENSORCORE_CHECK_CHECKER_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "tensorcore/Check/HostArray.h"

namespace mlir::tensorcore {

struct CheckResult {
  /// How many elements were compared, of how many that ops wrote.
  int64_t checked = 0;
  int64_t elements = 0;
  /// The largest error, as a fraction of its bound.
  double worst = 0;
  /// One message for each op that is wrong, and each argument that is damaged.
  SmallVector<std::string> failures;

  bool passed() const { return failures.empty(); }
  bool sampled() const { return checked < elements; }
};

/// Checks each op against the operands that it actually had, so errors do not
/// add up along a chain. docs/tc-run.md gives the bound.
class Checker {
public:
  /// The multiply-adds that one op's reference may take before it is sampled.
  static constexpr int64_t kDefaultBudget = int64_t(1) << 28;

  /// `function` is scheduled and on memrefs. Fails if what an op read or wrote
  /// is gone when the function ends.
  static llvm::Expected<Checker> create(func::FuncOp function);

  /// `before` and `after` hold every argument, from either side of one call.
  llvm::Expected<CheckResult> check(ArrayRef<HostArray> before,
                                    ArrayRef<HostArray> after, uint64_t seed,
                                    int64_t budget = kDefaultBudget) const;

private:
  Checker() = default;

  SmallVector<GemmOp> ops;
  /// For each argument, the offsets that ops write, up to the last of them.
  SmallVector<std::vector<bool>> written;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_CHECKER_H
