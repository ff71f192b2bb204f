//===- Legality.h - Which schedules can run -------------------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_LEGALITY_H
#define TENSORCORE_KERNELS_GEMM_LEGALITY_H

#include "Schedule/Search.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tensorcore {

/// Why a schedule cannot run.
struct Rejection {
  /// How many rules it passed first. Among rejected schedules, the one that
  /// came furthest says best what stands in the way.
  unsigned progress;
  std::string reason;
};

/// Applies rules in order, and keeps the first that is broken.
class Rules {
public:
  explicit Rules(unsigned passed) : passed(passed) {}

  template <typename... Args>
  bool require(bool holds, const char *format, Args &&...args) {
    if (!holds && !broken)
      broken = {passed, llvm::formatv(format, std::forward<Args>(args)...)};
    ++passed;
    return !broken;
  }

  std::optional<Rejection> broken;

private:
  unsigned passed;
};

// These take the problem as the schedule orients it.

/// Checks the rules that need only `tile`, `warps`, `roles` and `cluster`.
std::optional<Rejection> checkTiles(const Problem &problem,
                                    const Schedule &schedule);

/// Checks the block's resources, on a schedule that passed `checkTiles`.
std::optional<Rejection> checkResources(const Problem &problem,
                                        const Schedule &schedule);

/// Checks the split of K and the workspace.
std::optional<Rejection> checkPolicy(const Problem &problem,
                                     const Schedule &schedule,
                                     const Policy &policy);

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_GEMM_LEGALITY_H
