//===- SelectVariants.cpp - Kernels that the host chooses among -----------===//

#include "Dialect/TensorCore/IR/Expansions.h"
#include "Kernels/Conv/ImplicitGemm.h"
#include "Kernels/Gemm/Gated.h"
#include "Kernels/Gemm/HostValues.h"
#include "Schedule/Decision.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_SELECTVARIANTSPASS
#include "Schedule/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

/// Each variant is a kernel to compile and to load, so there is one for each
/// factor of four in the ranges of the sizes, and from four to eight.
static size_t countMostVariants(const Problem &problem) {
  double doublings = 0;
  for (Extent extent : kExtents)
    doublings += std::log2(double(std::max<int64_t>(1, problem.most.*extent)) /
                           double(std::max<int64_t>(1, problem.least.*extent)));
  return size_t(std::clamp(std::ceil(doublings / 2), 4.0, 8.0));
}

/// Replaces `op` by `if (condition) first else second`, and returns the two.
static std::pair<ContractionOp, ContractionOp>
branch(ContractionOp op, function_ref<Int(ImplicitLocOpBuilder &)> condition) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto choice = scf::IfOp::create(b, condition(b), /*withElseRegion=*/true);
  op->moveBefore(choice.thenYield());
  return {op, cast<ContractionOp>(choice.getElseBodyBuilder().clone(*op))};
}

//===----------------------------------------------------------------------===//
// By alignment
//===----------------------------------------------------------------------===//

/// The operands that may be repacked within `limit`: both, or else those that
/// are certain to need it.
static std::optional<Repack> findAffordableRepack(const Problem &problem,
                                                  int64_t limit) {
  int64_t both = problem.packedBytes, certain = both;
  uint32_t operands = 0;
  for (Operand operand : {Operand::A, Operand::B}) {
    both += problem.getRepackBytes(operand);
    if (problem[operand].aligned)
      continue;
    certain += problem.getRepackBytes(operand);
    operands |= 1U << int(operand);
  }
  if (both <= limit)
    return Repack::Both;
  return certain <= limit ? std::optional(Repack(operands)) : std::nullopt;
}

/// Gives operands that cannot be repacked a kernel that gathers them. Returns
/// the variant for the others.
static ContractionOp splitByAlignment(ContractionOp op, const Problem &problem,
                                      int64_t limit) {
  Pins pins(op);
  std::optional<Repack> repack = findAffordableRepack(problem, limit);
  if (pins.repack || pins.load == CopyKind::Gather || repack == Repack::Both)
    return op;
  Pins gather = repack ? Pins() : pins;
  gather.load = gather.load.value_or(CopyKind::Gather);
  if (!repack) {
    emitRemark(op.getLoc(), "gathering ")
        << (problem[Operand::A].converts() ? "" : "misaligned ")
        << "operands element by element, as repacking them would exceed "
           "workspace-limit";
    gather.writeTo(op);
    return op;
  }

  auto [aligned, other] = branch(op, [&](ImplicitLocOpBuilder &b) {
    Int all(b, 1, /*bits=*/1);
    for (Operand operand : {Operand::A, Operand::B})
      if (problem[operand].aligned)
        all = all & hasAlignedRows(b, getRowView(b, op, problem, operand));
    return all;
  });
  explain(op, "variants",
          "a second kernel gathers operands that turn out "
          "misaligned, as workspace-limit leaves no room to repack them");
  pins.repack = repack;
  pins.writeTo(aligned);
  gather.writeTo(other);
  return aligned;
}

//===----------------------------------------------------------------------===//
// By size
//===----------------------------------------------------------------------===//

static void writeBounds(ContractionOp op, const Problem &problem, Sizes least,
                        Sizes most) {
  op.setBoundsAttr(problem.getBounds(op.getContext(), least, most));
}

/// A prologue runs again for each tile of rows. For many rows it gets a kernel
/// of its own. Returns the variants.
static SmallVector<ContractionOp> splitByPrologue(ContractionOp op,
                                                  const Problem &problem,
                                                  const Policy &policy) {
  constexpr int64_t kMostRows = 256;
  if (!problem.hasPrologue() || op.getScheduleAttr() || policy.batchInvariant)
    return {op};
  int64_t most = kMostRows;
  if (std::optional<ImplicitGemm> conv = ImplicitGemm::get(op);
      conv && conv->perImage)
    most /= std::max<int64_t>(1, problem.most.batch / conv->groups);
  if (problem.most.m <= most ||
      llvm::product_of(Prologue::get(op)->getShape()) >
          policy.workspaceLimit / 2)
    return {op};
  SmallVector<ContractionOp> variants{op};
  if (most > 0 && problem.least.m <= most) {
    variants.push_back(branch(op, [&](ImplicitLocOpBuilder &b) {
                         return getExtent(b, op, problem, &Sizes::m) <= most;
                       }).second);
    Sizes few = problem.most, many = problem.least;
    few.m = most;
    many.m = most + 1;
    writeBounds(variants[0], problem, problem.least, few);
    writeBounds(variants[1], problem, many, problem.most);
  }
  expandPrologue(*Prologue::get(variants.back()));
  return variants;
}

namespace {
/// Grows a tree of tests on the sizes, always by the test that gains the most.
class SizeSplitter {
public:
  SizeSplitter(const Problem &problem, ArrayRef<Schedule> schedules,
               const Calibration &calibration)
      : problem(problem), samples(problem.sample(kSamples)),
        losses(compareSchedules(problem, schedules, samples, calibration)) {
    // One that is near the best for no size is a poor choice for any range.
    llvm::erase_if(losses, [](ArrayRef<float> row) {
      return *llvm::min_element(row) > 1.05;
    });
  }

  void run(ContractionOp op, size_t most) {
    SmallVector<Variant> variants{{op, problem.least, problem.most}};
    while (variants.size() < most) {
      std::optional<Test> test = findBestTest(variants);
      if (!test)
        break;
      auto [small, large] = divide(variants[test->variant], *test);
      std::tie(small.op, large.op) =
          branch(small.op, [&](ImplicitLocOpBuilder &b) {
            return getExtent(b, op, problem, test->extent) <= test->threshold;
          });
      variants[test->variant] = small;
      variants.push_back(large);
    }
    if (variants.size() > 1)
      llvm::for_each(variants, [&](const Variant &v) {
        writeBounds(v.op, problem, v.least, v.most);
      });
  }

private:
  static constexpr int64_t kSamples = 127;

  struct Variant {
    ContractionOp op;
    Sizes least, most;
  };

  struct Test {
    size_t variant;
    Extent extent;
    int64_t threshold;
  };

  static std::pair<Variant, Variant> divide(const Variant &whole, Test test) {
    Variant small = whole, large = whole;
    small.most.*test.extent = test.threshold;
    large.least.*test.extent = test.threshold + 1;
    return {small, large};
  }

  /// What the variant's best schedule loses, summed over the samples in it.
  double getLoss(const Variant &variant) const {
    SmallVector<size_t> inside;
    for (auto [index, sizes] : llvm::enumerate(samples))
      if (llvm::all_of(kExtents, [&, &sizes = sizes](Extent e) {
            return variant.least.*e <= sizes.*e &&
                   sizes.*e <= std::max<int64_t>(1, variant.most.*e);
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

  std::optional<Test> findBestTest(ArrayRef<Variant> variants) const {
    // A kernel that gains less than 0.5% on average is not worth compiling.
    double most = 0.005 * double(samples.size());
    std::optional<Test> best;
    for (auto [index, variant] : llvm::enumerate(variants)) {
      double loss = getLoss(variant);
      for (Extent extent : kExtents) {
        // Where tiles end: 16, 24, 32, 48 and so on.
        for (int64_t at = 8; at < variant.most.*extent;
             at += std::max<int64_t>(8, llvm::bit_floor(uint64_t(at)) / 2)) {
          if (at < variant.least.*extent)
            continue;
          Test test{index, extent, at};
          auto [small, large] = divide(variant, test);
          double gain = loss - getLoss(small) - getLoss(large);
          if (gain > most)
            std::tie(most, best) = std::pair(gain, test);
        }
      }
    }
    return best;
  }

  const Problem &problem;
  SmallVector<Sizes> samples;
  std::vector<SmallVector<float>> losses;
};

struct SelectVariants
    : tensorcore::impl::SelectVariantsPassBase<SelectVariants> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Policy> policy =
        readPolicy(getOperation(), workspaceLimit, batchInvariant, calibration);
    if (failed(policy) ||
        failed(decideEach(getOperation(),
                          [&](ContractionOp op) { return splitPair(op); })) ||
        failed(decideEach(getOperation(), [&](ContractionOp op) {
          return select(op, *policy);
        })))
      signalPassFailure();
  }

  LogicalResult splitPair(ContractionOp op) const {
    if (!op.getPairedB())
      return success();
    FailureOr<Problem> problem = getProblem(op);
    if (succeeded(problem) && !affordsPair(*problem, workspaceLimit))
      expandGatedGemm(op);
    return problem;
  }

  static LogicalResult select(ContractionOp op, const Policy &policy) {
    if (failed(requireBuffers(op)))
      return failure();
    FailureOr<Problem> problem = getProblem(op);
    if (failed(problem))
      return failure();
    bool isBounded = op.getBoundsAttr() != nullptr;
    SmallVector<ContractionOp> variants = splitByPrologue(op, *problem, policy);
    return success(llvm::all_of(variants, [&](ContractionOp variant) {
      return succeeded(divide(
          variant, policy,
          isBounded ? 1 : countMostVariants(*problem) / variants.size()));
    }));
  }

  static LogicalResult divide(ContractionOp op, const Policy &policy,
                              size_t most) {
    FailureOr<Problem> problem = getProblem(op);
    if (failed(problem))
      return failure();
    Block *block = op->getBlock();
    op = splitByAlignment(op, *problem, policy.workspaceLimit);
    // Gathering may have changed the instruction.
    problem = getProblem(op);
    if (failed(problem))
      return failure();
    if (problem->isStatic() || most == 1)
      return success();
    // Tuning results name their variant's range, which must therefore stay put
    // when a rate is corrected. So ranges are cut at one nominal rate a chip.
    Chip nominal = *problem->target.chip;
    nominal.features = nominal.features | Feature::NativeMmaSyncFP8;
    nominal.flopsPerCycle = nominal.card.flopsPerCycle;
    problem->target.card.flopsPerCycle = nominal.flopsPerCycle;
    problem->target.chip = &nominal;
    auto schedules = findSchedules(op, *problem, policy);
    if (failed(schedules))
      return failure();
    // Each part is a kernel too.
    if (std::optional<ImplicitGemm> gemm = ImplicitGemm::get(op))
      most = std::max<size_t>(2, most / gemm->getParts().size());
    SizeSplitter(*problem, *schedules, policy.calibration)
        .run(op, most - (op->getBlock() != block));
    return success();
  }
};
} // namespace
