//===- Family.cpp - The family of attention -------------------------------===//

#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Attention/Config.h"
#include "Kernels/Families.h"
#include "Schedule/Tuning.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include <set>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

namespace {
class AttentionFamily final : public KernelFamily {
public:
  explicit AttentionFamily(AttentionOp op)
      : KernelFamily(op), attention(op), loops(op.getSharedSizes()) {}

  Int emitMultiplyAdds(ImplicitLocOpBuilder &b) const override {
    return emitExtent(b, &Sizes::batch) *
           (attention.heads * (attention.headSize + attention.valueSize)) *
           attention.countScores(emitExtent(b, &Sizes::m),
                                 emitExtent(b, &Sizes::n));
  }

  LogicalResult analyze() override {
    // `checkSizes` has the better message for a size that is out of range.
    std::array<SizeRange, 4> ranges;
    for (auto [range, extent] : llvm::zip_equal(ranges, kExtents)) {
      range = getCommonRange(getLoop(extent)).intersect({0, kMaxSide});
      range.min = std::min(range.min, range.max);
    }
    FailureOr<SizeBounds> bounds = SizeBounds::get(op, ranges);
    if (failed(bounds))
      return failure();
    problem.emplace(attention.op, target, sizes = *bounds);

    Overrides pinned(op);
    if (!pinned.cluster.empty() || !pinned.swizzles.empty() || pinned.raster ||
        pinned.swap || pinned.streamK || pinned.store ||
        pinned.repack == Repack::A || pinned.repack == Repack::B ||
        (!pinned.warps.empty() && pinned.warps[1] != 1))
      return emitError(op.getLoc(),
                       "an attention's schedule has only instruction, tile, "
                       "warps = [N, 1], roles, "
                       "stages, split_k, load, and a repack of both or none");
    if (!pinned.tile.empty() && pinned.tile[2] != problem->paddedHeadSize)
      return emitError(
                 op.getLoc(),
                 "the last of an attention's tile is its padded head size, ")
             << problem->paddedHeadSize;
    if (!problem->findMma())
      return emitError(op.getLoc()) << target.chip->name << " has no "
                                    << stringifyEnum(*pinned.instruction)
                                    << " for " << problem->element;
    return success();
  }

  SizeBounds getTypicalSizes() const override {
    return {{1, 1, 256, 1}, {32, 8192, 16384, 256}};
  }

  Int emitExtent(ImplicitLocOpBuilder &b, Extent extent) const override {
    return getLoopSize(b, getLoop(extent));
  }

  void chooseShapes(Sizes call, Shapes &shapes) const override {
    for (Extent extent : kExtents)
      shapes.settle(getLoop(extent), call.*extent);
  }

  double getFlopsPerCycle() const override {
    return double(problem->findMma()->getFlopsPerCycle(target));
  }

  /// A row's bits depend on its tile, so batch invariance allows one kernel.
  /// Otherwise there are fewer than a GEMM's, as each is slower to compile.
  FailureOr<SmallVector<Variant>> specialize(const Policy &policy,
                                             size_t budget) override {
    budget = policy.batchInvariant ? 1 : budget / 2;
    // The cost model cannot find this cut, as it changes the problem.
    if (budget <= 1 || op.getScheduleAttr() ||
        attention.heads == attention.keyHeads ||
        sizes.min.m > kMaxPackedQueries || sizes.max.m <= kMaxPackedQueries)
      return SmallVector<Variant>{{op, budget}};
    return SmallVector<Variant>{
        {op, budget / 2},
        {splitAt(&Sizes::m, kMaxPackedQueries), budget - budget / 2}};
  }

  InstructionChoice chooseInstruction(int64_t, bool) const override {
    const Mma &mma = *problem->findMma();
    StringRef type = getName(*getHardwareType(problem->element));
    return {InstructionKind(mma.kind), type.str(),
            mma.usesTensorCores()
                ? ""
                : llvm::formatv("no tensor-core kernel multiplies {0} on {1}",
                                type, target.chip->name)
                      .str()};
  }

  void enumerate(const Policy &policy, Candidates &found) const override {
    enumerateSchedules(*problem, policy, found);
  }

  CostModel getCostModel(const Policy &policy) const override {
    return attention::getCostModel(*problem, policy);
  }

  /// The tiles bring the whole schedule, so the layouts add nothing.
  Overrides record(Overrides fields, const Schedule &s,
                   Decision) const override {
    fields.instruction = InstructionKind(s.mma->kind);
    fields.tile = {s.tile.row, s.tile.column, s.tileK};
    fields.warps = {s.warps.row, s.warps.column};
    std::tie(fields.roles, fields.stages, fields.splitK, fields.load,
             fields.repack) =
        std::tie(s.roles, s.stages, s.splitK, s.load, s.repack);
    return fields;
  }

  FailureOr<Schedule> resolve(Decision) const override {
    Overrides fields(op);
    if (!fields.instruction || fields.tile.empty() || fields.warps.empty() ||
        !fields.roles || !fields.stages || !fields.splitK || !fields.load ||
        !fields.repack)
      return emitError(
          op.getLoc(),
          "the schedule is not complete; run tensorcore-select-tiles first");
    Config config(*problem, fields.getSchedule(*problem->findMma()));
    config.blocksPerSM = planOccupancy(config);
    if (Rules rules; !check(rules, config, Policy(), /*maySpill=*/true))
      return rules.report(op);
    return Schedule(config);
  }

  void explainTiles(ArrayRef<Schedule> ranked,
                    const Policy &policy) const override {
    Config best(*problem, ranked.front());
    Resources resources = best.getResources();
    explain(op, "tile",
            "{0} queries by {1} keys, the best of {2} schedules: predicted "
            "{3:f1} us",
            best.tile.row, best.tile.column, ranked.size(),
            getCostModel(policy)(best, sample(1))[0].seconds * 1e6);
    explain(op, "warps", "{0} {1}, in {2} registers", best.getTileWarps(),
            best.roles, resources.planRegisters(best).consumer);
    explain(op, "stages", "{0}, by {1}, in {2} of {3} bytes of shared memory",
            best.stages, best.load, resources.getSharedBytes(),
            target.chip->sharedBytesPerBlock);
    if (problem->packedHeads > 1)
      explain(op, "heads", "{0} share a tile, and read their keys once",
              problem->packedHeads);
    if (best.splitK > 1)
      explain(
          op, "split",
          "the keys in {0}{1} parts, which a second kernel combines in order",
          sizes.isStatic() ? "" : "up to ", best.splitK);
    if (best.repack == Repack::None)
      explain(op, "repack", "none, so a call with misaligned rows is refused");
  }

  void describeForTuning(raw_ostream &os) const override {
    // A raised op may keep its source's roundings of the scores. The key leaves
    // them out, so that one source has one key.
    Region &scores = attention.op.getScores();
    SetVector<Operation *> onScore;
    if (attention.op.getPlainSoftmax() && !scores.empty())
      getForwardSlice(scores.getArgument(0), &onScore);
    describeProperties(os, op, /*skipped=*/"plain_softmax");
    describeRegion(os, "scores", scores, [&](Operation *inner) {
      return isa<arith::TruncFOp, arith::ExtFOp>(inner) &&
             onScore.contains(inner);
    });
  }

  SmallVector<Schedule> shortlist(ArrayRef<Schedule> ranked,
                                  const Policy &policy) const override {
    // Equal predictions come from differences that hardly matter, such as a
    // split that no call uses.
    CostModel predict = getCostModel(policy);
    SmallVector<Sizes> samples = sample();
    std::set<double> seen;
    SmallVector<Schedule> distinct;
    for (const Schedule &each : ranked) {
      double seconds = 0;
      for (const Prediction &call : predict(each, samples))
        seconds += call.seconds;
      if (seen.insert(seconds).second)
        distinct.push_back(each);
    }
    return distinct;
  }

  LogicalResult emit(ImplicitLocOpBuilder &b) const override {
    FailureOr<Schedule> schedule = resolve(Decision::Layouts);
    return failed(schedule) || failed(checkSizes(b))
               ? failure()
               : emitLaunches(b, {*problem, *schedule});
  }

private:
  ArrayRef<OperandDim> getLoop(Extent extent) const {
    constexpr Attention::Loop kLoops[] = {Attention::Batch, Attention::Query,
                                          Attention::Key, Attention::Channel};
    return loops[kLoops[llvm::find(kExtents, extent) - kExtents]];
  }

  LogicalResult checkSizes(ImplicitLocOpBuilder &b) const {
    const StringRef names[] = {"the batch",
                               "the number of heads",
                               "the number of queries",
                               "the number of keys",
                               "the number of key heads",
                               "the head size",
                               "the values' head size"};
    bool ok = true;
    for (auto [loop, name] : llvm::zip_equal(loops, names)) {
      ok &= succeeded(checkSameSize(b, loop, name, [&](Value array) {
        return attention.getName(array).str();
      }));
      Int size = getLoopSize(b, loop);
      ok &= succeeded(emitRequire(
          b, size <= kMaxSide, name + " is {}, and the limit is 2^30", size));
    }
    return success(
        ok && (!op.getBoundsAttr() ||
               succeeded(checkBounds(
                   b, {names[Attention::Batch], names[Attention::Query],
                       names[Attention::Key], names[Attention::Channel]}))));
  }

  Attention attention;
  SharedSizes loops;
  std::optional<Problem> problem;
};
} // namespace

static std::unique_ptr<KernelFamily> matchAttention(ScheduledOp op) {
  auto attention = dyn_cast<AttentionOp>(*op);
  return attention ? std::make_unique<AttentionFamily>(attention) : nullptr;
}

const FamilyInfo tensorcore::kAttentionFamily{matchAttention,
                                              Constants::kBuiltIn};
