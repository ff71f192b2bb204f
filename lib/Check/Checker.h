//===- Checker.h - Comparing a call with the reference --------------------===//

#ifndef TENSORCORE_CHECK_CHECKER_H
#define TENSORCORE_CHECK_CHECKER_H

#include "Arrays/HostArray.h"
#include "Engine/Observations.h"

namespace mlir::tensorcore {

struct Tally;

struct CheckResult {
  /// How many elements were compared, of how many that ops wrote.
  int64_t checked = 0;
  int64_t elements = 0;
  /// The largest error, as a fraction of its bound.
  double worst = 0;
  /// One message for each op that is wrong, and each argument that is damaged.
  SmallVector<std::string> failures;

  /// Counts an array of `size` elements, which a failure calls `name`.
  void add(const Tally &tally, int64_t size, StringRef name);

  bool passed() const { return failures.empty(); }
  bool sampled() const { return checked < elements; }
};

/// Checks each op against the operands that it actually had, so errors do not
/// add up along a chain. docs/tc-run.md gives the bound.
class Checker {
public:
  /// The multiply-adds that one op's reference may take before it is sampled.
  static constexpr int64_t kDefaultBudget = int64_t(1) << 28;

  explicit Checker(uint64_t seed, int64_t budget = kDefaultBudget);
  ~Checker();

  /// Has `observations` check each op of `function`, which is on memrefs.
  void instrument(func::FuncOp function, Observations &observations);

  /// Gives it a copy of that function from before, which outlives the call.
  void bind(func::FuncOp original);

  /// The result of the call that was observed, which had `arguments`. `before`
  /// and `after` hold their buffers, from either side of the call.
  CheckResult finish(ArrayRef<TcArray> arguments, ArrayRef<HostArray> before,
                     ArrayRef<HostArray> after);

  /// Whether an array always holds what it held when first seen, so that its
  /// copy can be kept for the next call.
  bool repeatsInputs = false;

private:
  struct CheckedOp;
  llvm::Error compare(CheckedOp &op, runtime::Device &device,
                      ArrayRef<TcArray> outputs);

  uint64_t seed;
  int64_t budget;
  std::vector<std::unique_ptr<CheckedOp>> ops;
  /// What ops wrote, each with the address of its first element.
  std::vector<std::pair<const char *, ArrayLayout>> written;
  CheckResult result;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_CHECKER_H
