//===- SelectVariants.cpp - Kernels that the host chooses among -----------===//

#include "Schedule/KernelFamily.h"
#include "Schedule/Passes.h"
#include "Schedule/Siblings.h"
#include "Schedule/TunedRanges.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include <cmath>

namespace mlir::tensorcore {
#define GEN_PASS_DEF_SELECTVARIANTSPASS
#include "Schedule/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

ScheduledOp
tensorcore::branch(ScheduledOp op,
                   function_ref<Int(ImplicitLocOpBuilder &)> condition) {
  Operation *root = getLaunchRoot(op);
  ImplicitLocOpBuilder b(op.getLoc(), root);
  auto choice = scf::IfOp::create(b, condition(b), /*withElseRegion=*/true);
  root->moveBefore(choice.thenYield());
  return getLaunchedOps(choice.getElseBodyBuilder().clone(*root)).front();
}

ScheduledOp KernelFamily::splitAt(Extent extent, int64_t last) const {
  ScheduledOp copy = branch(op, [&](ImplicitLocOpBuilder &b) {
    return emitExtent(b, extent) <= last;
  });
  SizeBounds small = sizes, large = sizes;
  small.max.*extent = last;
  large.min.*extent = last + 1;
  op.setBoundsAttr(small.getAttr(op.getContext(), sizes));
  copy.setBoundsAttr(large.getAttr(op.getContext(), sizes));
  return copy;
}

/// Each variant is a kernel to compile and to load, so there is one for each
/// factor of four in the ranges of the sizes, and from four to eight.
static size_t getVariantBudget(const SizeBounds &sizes) {
  double doublings = 0;
  for (Extent extent : kExtents)
    doublings += std::log2(double(std::max<int64_t>(1, sizes.max.*extent)) /
                           double(std::max<int64_t>(1, sizes.min.*extent)));
  return size_t(std::clamp(std::ceil(doublings / 2), 4.0, 8.0));
}

namespace {
/// Grows a tree of tests on the sizes, always by the test that gains the most.
class SizeSplitter {
public:
  SizeSplitter(const KernelFamily &family, ArrayRef<Schedule> schedules,
               const Policy &policy, ArrayRef<SizeBounds> tuned)
      : family(family), tuned(tuned), samples(family.sample(kSamples)),
        losses(compareSchedules(family, schedules, samples, policy)) {
    // A schedule that is near the best for no size is poor for any range.
    llvm::erase_if(losses, [](ArrayRef<float> row) {
      return *llvm::min_element(row) > 1.05;
    });
  }

  void run(size_t budget) {
    SmallVector<Leaf> leaves{{family.op, family.sizes}};
    while (leaves.size() < budget) {
      std::optional<Test> test = findBestTest(leaves);
      if (!test)
        break;
      auto [small, large] = divide(leaves[test->leaf], *test);
      large.op = branch(small.op, [&](ImplicitLocOpBuilder &b) {
        return family.emitExtent(b, test->extent) <= test->threshold;
      });
      leaves[test->leaf] = small;
      leaves.push_back(large);
    }
    if (leaves.size() > 1)
      for (auto [op, sizes] : leaves)
        op.setBoundsAttr(sizes.getAttr(op.getContext(), family.sizes));
  }

private:
  static constexpr int64_t kSamples = 127;

  struct Leaf {
    ScheduledOp op;
    SizeBounds sizes;
  };

  struct Test {
    size_t leaf;
    Extent extent;
    int64_t threshold;
  };

  static std::pair<Leaf, Leaf> divide(const Leaf &whole, Test test) {
    Leaf small = whole, large = whole;
    small.sizes.max.*test.extent = test.threshold;
    large.sizes.min.*test.extent = test.threshold + 1;
    return {small, large};
  }

  /// What the best schedule for `box` loses, summed over the samples in it.
  double getLoss(const SizeBounds &box) const {
    SmallVector<size_t> inside;
    for (auto [index, sizes] : llvm::enumerate(samples))
      if (llvm::all_of(kExtents, [&, &sizes = sizes](Extent e) {
            return box.min.*e <= sizes.*e &&
                   sizes.*e <= std::max<int64_t>(1, box.max.*e);
          }))
        inside.push_back(index);
    double best = HUGE_VAL;
    for (ArrayRef<float> row : losses) {
      double sum = 0;
      for (size_t index : inside)
        sum += row[index] - 1;
      best = std::min(best, sum);
    }
    return best;
  }

  /// The gain of a test that bounds a tuned range, or that would cut one. Any
  /// other test has none here.
  std::optional<double> respectTuned(const Leaf &leaf, Test test) const {
    std::optional<double> gain;
    for (const SizeBounds &box : tuned) {
      if (!llvm::all_of(kExtents, [&](Extent e) {
            return leaf.sizes.min.*e <= box.min.*e &&
                   box.max.*e <= leaf.sizes.max.*e;
          }))
        continue;
      int64_t first = box.min.*test.extent, last = box.max.*test.extent;
      if (first <= test.threshold && test.threshold < last)
        return 0;
      if (test.threshold == last || test.threshold == first - 1)
        gain = HUGE_VAL;
    }
    return gain;
  }

  std::optional<Test> findBestTest(ArrayRef<Leaf> leaves) const {
    // A kernel that gains less than 0.5% on average is not worth compiling.
    double maxGain = 0.005 * double(samples.size());
    std::optional<Test> best;
    for (auto [index, leaf] : llvm::enumerate(leaves)) {
      double loss = getLoss(leaf.sizes);
      for (Extent extent : kExtents) {
        // Thresholds lie where tiles end: 16, 24, 32, 48 and so on.
        for (int64_t at = 8; at < leaf.sizes.max.*extent;
             at += std::max<int64_t>(8, llvm::bit_floor(uint64_t(at)) / 2)) {
          if (at < leaf.sizes.min.*extent)
            continue;
          Test test{index, extent, at};
          auto [small, large] = divide(leaf, test);
          double gain = loss - getLoss(small.sizes) - getLoss(large.sizes);
          gain = respectTuned(leaf, test).value_or(gain);
          if (gain > maxGain)
            std::tie(maxGain, best) = std::pair(gain, test);
        }
      }
    }
    return best;
  }

  const KernelFamily &family;
  SmallVector<SizeBounds> tuned;
  SmallVector<Sizes> samples;
  std::vector<SmallVector<float>> losses;
};
} // namespace

static LogicalResult splitBySize(Variant variant, const Policy &policy,
                                 TunedRanges &tuned) {
  std::unique_ptr<KernelFamily> family = KernelFamily::get(variant.op);
  if (failed(family->analyze()))
    return failure();
  if (family->sizes.isStatic() || variant.budget <= 1)
    return success();
  auto schedules = findSchedules(*family, policy);
  if (failed(schedules))
    return failure();
  schedules->truncate(putContendersFirst(*family, *schedules,
                                         Contest::BestForSomeSize, policy));
  SizeSplitter(*family, *schedules, policy, tuned.find(*family, policy))
      .run(variant.budget);
  return success();
}

namespace {
struct SelectVariants
    : tensorcore::impl::SelectVariantsPassBase<SelectVariants> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Policy> policy = Policy::read(getOperation(), workspaceLimit,
                                            batchInvariant, calibration);
    TunedRanges tuned(database, gpu);
    auto select = [&](KernelFamily &family) {
      if (failed(requireBuffers(family.op)))
        return failure();
      auto variants = family.specialize(
          *policy,
          family.op.getBoundsAttr() ? 1 : getVariantBudget(family.sizes));
      return success(succeeded(variants) &&
                     llvm::all_of(*variants, [&](Variant variant) {
                       return succeeded(splitBySize(variant, *policy, tuned));
                     }));
    };
    if (failed(policy) || failed(forEachScheduledOp(getOperation(), select)))
      signalPassFailure();
  }
};
} // namespace
