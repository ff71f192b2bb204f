//===- Checker.h - Comparing a call with the reference --------------------===//

#ifndef TENSORCORE_CHECK_CHECKER_H
#define TENSORCORE_CHECK_CHECKER_H

#include "Arrays/HostArray.h"
#include "Engine/Observations.h"

namespace mlir::tensorcore {

struct Tally;

struct CheckResult {
  /// The number of elements that were compared, and the number that ops wrote.
  int64_t checked = 0;
  int64_t elements = 0;
  /// The largest error, as a fraction of its bound.
  double worst = 0;
  /// One message for each op that is wrong, and each argument that is damaged.
  SmallVector<std::string> failures;

  /// Adds the comparison of an array of `size` elements. `name` identifies the
  /// array in a failure message.
  void add(const Tally &tally, int64_t size, StringRef name);

  bool passed() const { return failures.empty(); }
  bool sampled() const { return checked < elements; }
};

/// Checks each op against the operands that it actually had, so errors do not
/// add up along a chain. docs/reference/tc-run.md gives the bound.
class Checker {
public:
  /// An op's result is sampled if its reference would need more multiply-adds
  /// than this.
  static constexpr int64_t kDefaultBudget = int64_t(1) << 28;

  explicit Checker(uint64_t seed, int64_t budget = kDefaultBudget);
  ~Checker();

  /// Instruments the bufferized `function` so that an observed call checks each
  /// op.
  void instrument(func::FuncOp function, Observations &observations);

  /// Takes a copy of the function from before `instrument`. The copy must
  /// outlive the checked calls.
  void bind(func::FuncOp original);

  /// Returns the result of the observed call on `arguments`. `before` and
  /// `after` hold the arguments' buffers from before and after the call.
  CheckResult finish(ArrayRef<TcArray> arguments, ArrayRef<HostArray> before,
                     ArrayRef<HostArray> after);

  /// Whether the inputs are the same in every call, so that their host copies
  /// can be reused.
  bool repeatsInputs = false;

private:
  struct CheckedOp;
  llvm::Error compare(CheckedOp &op, runtime::Device &device,
                      ArrayRef<TcArray> outputs);

  uint64_t seed;
  int64_t budget;
  std::vector<std::unique_ptr<CheckedOp>> ops;
  /// The arrays that ops wrote, each with the address of its first element.
  std::vector<std::pair<const char *, ArrayLayout>> written;
  CheckResult result;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_CHECKER_H
