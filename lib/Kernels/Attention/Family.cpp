//===- Family.cpp - The family of attention -------------------------------===//

#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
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
      : KernelFamily(op), attention(op), loops(attention.getLoops()) {}

  Int emitMultiplyAdds(ImplicitLocOpBuilder &b) const override {
    // Lengths count as their room, and packed sequences as equally long.
    Int batch = emitExtent(b, &Sizes::batch);
    auto getMean = [&](Int rows, Value offsets) {
      return offsets ? rows / batch.max(1) : rows;
    };
    return batch *
           (attention.heads * (attention.headSize + attention.valueSize)) *
           attention.countScores(
               getMean(getLoopSize(b, loops[Attention::Query]),
                       attention.op.getQueryOffsets()),
               getMean(emitExtent(b, &Sizes::n), attention.op.getKeyOffsets()));
  }

  LogicalResult analyze() override {
    // `checkSizes` has the better message for a size that is out of range.
    std::array<SizeRange, 4> ranges;
    for (auto [range, extent] : llvm::zip_equal(ranges, kExtents)) {
      range = findRange(extent).intersect({0, kMaxSide});
      range.min = std::min(range.min, range.max);
    }
    FailureOr<SizeBounds> bounds = SizeBounds::get(op, ranges);
    if (failed(bounds))
      return failure();
    problem.emplace(attention.op, target, sizes = *bounds);

    Overrides pinned(op);
    if (!pinned.swizzles.empty() || pinned.raster || pinned.swap ||
        pinned.store || pinned.repack == Repack::B)
      return emitError(op.getLoc(),
                       "an attention's schedule has only instruction, tile, "
                       "warps, roles, stages, cluster, split_k, stream_k, "
                       "classify, load, and a repack of both, a or none");
    if (!pinned.tile.empty() && pinned.tile[2] != problem->paddedHeadSize)
      return emitError(
                 op.getLoc(),
                 "the last of an attention's tile is its padded head size, ")
             << problem->paddedHeadSize;
    if (problem->findMmas().empty())
      return emitError(op.getLoc()) << target.chip->name << " has no "
                                    << stringifyEnum(*pinned.instruction)
                                    << " for " << problem->element;
    return success();
  }

  SizeBounds getTypicalSizes() const override {
    return {{1, 1, 256, 1}, {32, 8192, 16384, 256}};
  }

  Int emitExtent(ImplicitLocOpBuilder &b, Extent extent) const override {
    AttentionOp own = attention.op;
    if (extent == &Sizes::batch && !loops[Attention::Offset].empty())
      return getLoopSize(b, loops[Attention::Offset]).max(1) - 1;
    if (extent == &Sizes::n && own.getPageTable())
      return getSize(b, own.getPageTable(), 1) * attention.pageSize;
    Int size = getLoopSize(b, getLoop(extent));
    if (extent != &Sizes::m || !own.getQueryOffsets())
      return size;
    // This is the longest sequence, if none is empty.
    size = (size + 1 - emitExtent(b, &Sizes::batch)).maxSigned(1).min(size);
    Value hint = own.getMaxQueries();
    return hint ? size.min(Int::fromIndex(b, hint).maxSigned(1)) : size;
  }

  void chooseShapes(Sizes call, Shapes &shapes) const override {
    if (std::optional<int64_t> offsets = shapes.find(loops[Attention::Offset]))
      call.batch = *offsets - 1;
    call.batch = shapes.settle(loops[Attention::Batch], call.batch);
    shapes.settle(loops[Attention::Offset], call.batch + 1);
    if (attention.op.getQueryOffsets())
      call.m += call.batch - 1;
    if (Value table = attention.op.getPageTable()) {
      int64_t pages = shapes.settle(
          {{table, 1}}, llvm::divideCeilSigned(call.n, attention.pageSize));
      shapes.settle(loops[Attention::Page], call.batch * pages);
      call.n = pages * attention.pageSize;
    }
    for (Extent extent : kExtents)
      shapes.settle(getLoop(extent), call.*extent);
  }

  double getFlopsPerCycle() const override {
    return double(problem->findMmas()[0]->getFlopsPerCycle(target));
  }

  /// A row's bits depend on its tile, so batch invariance allows one kernel.
  /// Otherwise there are fewer than a GEMM's, as each is slower to compile.
  FailureOr<SmallVector<Variant>> specialize(const Policy &policy,
                                             size_t budget) override {
    budget = policy.batchInvariant ? 1 : budget / 2;
    // The cost model cannot find this cut, as it changes the problem.
    if (budget <= 1 || op.getScheduleAttr() ||
        attention.heads == attention.keyHeads || problem->packedHeads > 1 ||
        sizes.min.m > kMaxPackedQueries || sizes.max.m <= kMaxPackedQueries)
      return SmallVector<Variant>{{op, budget}};
    return SmallVector<Variant>{
        {op, budget / 2},
        {splitAt(&Sizes::m, kMaxPackedQueries), budget - budget / 2}};
  }

  InstructionChoice chooseInstruction(int64_t, bool) const override {
    const Mma &mma = *problem->findMmas()[0];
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
    // Beside `split_k`, these two are off unless they are written.
    if (s.getClusterSize() > 1)
      fields.cluster = {s.cluster.row, s.cluster.column};
    if (s.streamK)
      fields.streamK = s.streamK;
    if (s.splitsK())
      fields.reducer = s.reducer;
    if (problem->canClassify())
      fields.classify = s.classify;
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
    Schedule schedule = fields.getSchedule(*problem->findMmas()[0]);
    if (Rules rules;
        !check(rules, *problem, schedule, Policy(), /*maySpill=*/true))
      return rules.report(op);
    schedule.blocksPerSM = planOccupancy({*problem, schedule});
    return schedule;
  }

  void explainTiles(ArrayRef<Schedule> ranked,
                    const Policy &policy) const override {
    explainSchedule({*problem, ranked.front()}, ranked.size(),
                    getCostModel(policy)(ranked.front(), sample(1))[0].seconds);
  }

  void describeForTuning(raw_ostream &os) const override {
    // A raised op may keep its source's roundings of the scores. The key leaves
    // them out, so that one source has one key.
    Region &scores = attention.op.getScores();
    SetVector<Operation *> onScore;
    if (attention.op.getPlainSoftmax() && !scores.empty())
      getForwardSlice(scores.getArgument(0), &onScore);
    describeProperties(os, op, /*skipped=*/"plain_softmax");
    // Operands of one type would otherwise be told apart only by their order.
    AttentionOp own = attention.op;
    for (Value array :
         {own.getQueryOffsets(), own.getKeyOffsets(), own.getPageTable(),
          own.getKeyScales(), own.getValueScales(), own.getSinks()})
      if (array)
        os << "; " << attention.getName(array);
    if (own.getMaxQueries())
      os << "; max_queries " << sizes.max.m;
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
      // The tuner's random mask says nothing of what the user's one hides.
      if (each.classify != ranked.front().classify)
        continue;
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
               : emitLaunches(b, {*problem, *schedule},
                              emitExtent(b, &Sizes::batch),
                              emitExtent(b, &Sizes::n));
  }

private:
  ArrayRef<OperandDim> getLoop(Extent extent) const {
    constexpr Attention::Loop kLoops[] = {Attention::Batch, Attention::Query,
                                          Attention::Key, Attention::Channel};
    return loops[kLoops[llvm::find(kExtents, extent) - kExtents]];
  }

  /// The range of what `emitExtent` gives.
  SizeRange findRange(Extent extent) const {
    AttentionOp own = attention.op;
    if (extent == &Sizes::batch && !loops[Attention::Offset].empty()) {
      SizeRange offsets = getCommonRange(loops[Attention::Offset]);
      return getCommonRange(getLoop(extent))
          .intersect({offsets.min - 1, std::max<int64_t>(0, offsets.max - 1)});
    }
    if (extent == &Sizes::n && own.getPageTable())
      return getRange({own.getPageTable(), 1}) *
             SizeRange{attention.pageSize, attention.pageSize};
    SizeRange rows = getCommonRange(getLoop(extent));
    if (extent != &Sizes::m || !own.getQueryOffsets())
      return rows;
    SizeRange batch = findRange(&Sizes::batch), hint{INT64_MAX, INT64_MAX};
    if (Value given = own.getMaxQueries()) {
      std::optional<int64_t> constant = getConstantIntValue(given);
      hint = {constant.value_or(1), constant.value_or(INT64_MAX)};
    }
    auto findLongest = [](int64_t total, int64_t sequences, int64_t limit) {
      total = std::min(total, kMaxSide);
      return std::min(
          total, std::max<int64_t>(1, std::min(total + 1 - sequences, limit)));
    };
    return {findLongest(rows.min, batch.max, hint.min),
            findLongest(rows.max, batch.min, hint.max)};
  }

  /// Requires the sizes that offsets and pages tie together.
  bool checkSequences(ImplicitLocOpBuilder &b) const {
    bool ok = true;
    if (!loops[Attention::Offset].empty()) {
      Int offsets = getLoopSize(b, loops[Attention::Offset]);
      Int batch = loops[Attention::Batch].empty()
                      ? emitExtent(b, &Sizes::batch)
                      : getLoopSize(b, loops[Attention::Batch]);
      ok = succeeded(
          emitRequire(b, offsets == batch + 1,
                      "there are {} offsets, but {} sequences need one more",
                      {offsets, batch}));
    }
    Value table = attention.op.getPageTable();
    if (!table)
      return ok;
    Int pages = getSize(b, table, 1), keys = emitExtent(b, &Sizes::n);
    Int given = loops[Attention::Key].empty()
                    ? keys
                    : getLoopSize(b, loops[Attention::Key]);
    return ok &&
           succeeded(emitRequire(b, pages <= kMaxSide / attention.pageSize,
                                 "a sequence has {} pages, and the limit is "
                                 "2^30 keys",
                                 pages)) &&
           succeeded(emitRequire(
               b, given == keys,
               "a bias or an extra has {} keys, but the pages hold {}",
               {given, keys})) &&
           succeeded(
               emitRequire(b,
                           (hasElements(b, table) == 0) |
                               (getSize(b, attention.op.getKey(), 0) != 0),
                           "there is a page_table, but key has no pages"));
  }

  LogicalResult checkSizes(ImplicitLocOpBuilder &b) const {
    const StringRef names[] = {"the batch",
                               "the number of heads",
                               "the number of queries",
                               "the number of keys",
                               "the number of key heads",
                               "the head size",
                               "the values' head size",
                               "the number of pages",
                               "the page size",
                               "the number of offsets"};
    bool ok = true;
    for (auto [loop, name] : llvm::zip_equal(loops, names)) {
      if (loop.empty())
        continue;
      ok &= succeeded(checkSameSize(b, loop, name, [&](Value array) {
        return attention.getName(array).str();
      }));
      Int size = getLoopSize(b, loop);
      ok &= succeeded(emitRequire(
          b, size <= kMaxSide, name + " is {}, and the limit is 2^30", size));
    }
    return success(
        ok && checkSequences(b) &&
        (!op.getBoundsAttr() ||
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
