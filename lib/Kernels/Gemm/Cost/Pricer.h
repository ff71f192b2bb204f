//===- Pricer.h - The times that decisions to fuse compare ----------------===//

#ifndef TENSORCORE_KERNELS_GEMM_COST_PRICER_H
#define TENSORCORE_KERNELS_GEMM_COST_PRICER_H

#include "Kernels/Gemm/Contraction.h"
#include <valarray>

namespace mlir::tensorcore::gemm {

/// Each sibling adds its own epilogue to the kernel's code.
inline constexpr int64_t kMaxSiblings = 4;

/// The predicted seconds for each of a few calls that stand for an op's dynamic
/// sizes. Ops that share those sizes have the same calls, so their times add.
using Times = std::valarray<double>;

/// Whether `x` is shorter than `y`, on average over the calls.
inline bool isFaster(const Times &x, const Times &y) {
  return Times(x / y).sum() < double(x.size());
}

class Pricer {
public:
  explicit Pricer(Policy policy) : policy(std::move(policy)) {}

  /// The times of the best schedule for each call. They are infinite if no
  /// schedule is legal.
  Times predict(const ContractionFamily &family);

  /// The times of SIMT kernels that move `bytes` for each element of the op's
  /// result.
  Times predictPasses(const ContractionFamily &family, int64_t launches,
                      double bytes) const;

  /// Whether the op, which has taken in other kernels, should stay as it is
  /// when they and it would take `apart`. A gain within the model's error is no
  /// reason for another launch.
  bool paysToFuse(const ContractionFamily &fused, const Times &apart);

  /// The time that a kernel of its own for the op's few rows adds to the op's.
  double predictRows(const ContractionFamily &family) const;

  Policy policy;

private:
  /// A model repeats its layers.
  llvm::StringMap<Times> known;
};

/// The analyzed family of a contraction, or null. It reports no error, because
/// scheduling does so later.
std::unique_ptr<ContractionFamily> describeQuietly(ScheduledOp op);

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_GEMM_COST_PRICER_H
