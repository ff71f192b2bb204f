//===- LikeFamily.cpp - What attention and its gradient share -------------===//

#include "Kernels/Attention/LikeFamily.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Schedule/Tuning.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include <set>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

Int AttentionLikeFamily::emitScoreCount(ImplicitLocOpBuilder &b) const {
  // Lengths count as their room, and packed sequences as equally long.
  Int batch = emitExtent(b, &Sizes::batch);
  auto getMean = [&](Int rows, Value offsets) {
    return offsets ? rows / batch.max(1) : rows;
  };
  return batch * attention.heads *
         attention.countScores(
             getMean(getLoopSize(b, loops[Attention::Query]),
                     attention.op.getQueryOffsets()),
             getMean(emitExtent(b, &Sizes::n), attention.op.getKeyOffsets()));
}

LogicalResult AttentionLikeFamily::analyze() {
  // `checkCall` has the better message for a size that is out of range.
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
    return emitError(op.getLoc())
           << target.chip->name << " has no "
           << stringifyEnum(*pinned.instruction) << " for " << problem->element;
  return success();
}

Int AttentionLikeFamily::emitExtent(ImplicitLocOpBuilder &b,
                                    Extent extent) const {
  AttentionLikeOp own = attention.op;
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

void AttentionLikeFamily::chooseShapes(Sizes call, Shapes &shapes) const {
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

double AttentionLikeFamily::getFlopsPerCycle() const {
  return double(problem->findMmas()[0]->getFlopsPerCycle(target));
}

InstructionChoice AttentionLikeFamily::chooseInstruction(int64_t, bool) const {
  const Mma &mma = *problem->findMmas()[0];
  StringRef type = getName(*getHardwareType(problem->element));
  return {InstructionKind(mma.kind), type.str(),
          mma.usesTensorCores()
              ? ""
              : llvm::formatv("no tensor-core kernel multiplies {0} on {1}",
                              type, target.chip->name)
                    .str()};
}

/// The tiles bring the whole schedule, so the layouts add nothing.
Overrides AttentionLikeFamily::record(Overrides fields, const Schedule &s,
                                      Decision) const {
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

FailureOr<Schedule> AttentionLikeFamily::readSchedule() const {
  Overrides fields(op);
  if (!fields.instruction || fields.tile.empty() || fields.warps.empty() ||
      !fields.roles || !fields.stages || !fields.splitK || !fields.load ||
      !fields.repack)
    return emitError(
        op.getLoc(),
        "the schedule is not complete; run tensorcore-select-tiles first");
  return fields.getSchedule(*problem->findMmas()[0]);
}

void AttentionLikeFamily::explainResources(ArrayRef<Schedule> ranked,
                                           const Policy &policy,
                                           const Resources &resources) const {
  const Schedule &c = ranked.front();
  explain(op, "tile",
          "{0} queries by {1} keys, the best of {2} schedules: predicted "
          "{3:f1} us",
          c.tile.row, c.tile.column, ranked.size(),
          getCostModel(policy)(c, sample(1))[0].seconds * 1e6);
  explain(op, "warps", "{0} {1}, in {2} registers", c.getTileWarps(), c.roles,
          resources.planRegisters(c).consumer);
  explain(op, "stages", "{0}, by {1}, in {2} of {3} bytes of shared memory",
          c.stages, c.load, resources.getSharedBytes(),
          target.chip->sharedBytesPerBlock);
}

void AttentionLikeFamily::explainMask(bool classifies,
                                      bool stagesInputs) const {
  const Problem &p = *problem;
  if (classifies)
    explain(op, "mask",
            "its tiles are classified first, so hidden ones are skipped and "
            "visible ones are not masked");
  else if (p.mask)
    explain(op, "mask", "it is applied to every tile, as {0}",
            p.canClassify() ? "the schedule does not classify"
                            : "the sequences are packed");
  if (!p.stagedInputs.empty())
    explain(op, "inputs", "those that follow the keys are read {0}",
            stagesInputs ? "in tiles, through shared memory"
                         : "element by element, for lack of room");
}

void AttentionLikeFamily::describeForTuning(raw_ostream &os) const {
  // A raised op may keep its source's roundings of the scores. The key leaves
  // them out, so that one source has one key.
  Region &scores = attention.op.getScores();
  SetVector<Operation *> onScore;
  if (attention.op.getPlainSoftmax() && !scores.empty())
    getForwardSlice(scores.getArgument(0), &onScore);
  describeProperties(os, op, /*skipped=*/"plain_softmax");
  // Operands of one type would otherwise be told apart only by their order.
  AttentionLikeOp own = attention.op;
  for (Value array :
       {own.getQueryOffsets(), own.getKeyOffsets(), own.getPageTable(),
        own.getKeyScales(), own.getValueScales(), own.getSinks()})
    if (array)
      os << "; " << attention.getName(array);
  if (own.getDropout())
    os << "; dropout";
  if (own.getMaxQueries())
    os << "; max_queries " << sizes.max.m;
  describeRegion(os, "scores", scores, [&](Operation *inner) {
    return isa<arith::TruncFOp, arith::ExtFOp>(inner) &&
           onScore.contains(inner);
  });
}

SmallVector<Schedule>
AttentionLikeFamily::shortlist(ArrayRef<Schedule> ranked,
                               const Policy &policy) const {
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

ArrayRef<OperandDim> AttentionLikeFamily::getLoop(Extent extent) const {
  constexpr Attention::Loop kLoops[] = {Attention::Batch, Attention::Query,
                                        Attention::Key, Attention::Channel};
  return loops[kLoops[llvm::find(kExtents, extent) - kExtents]];
}

/// The range of what `emitExtent` gives.
SizeRange AttentionLikeFamily::findRange(Extent extent) const {
  AttentionLikeOp own = attention.op;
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
bool AttentionLikeFamily::checkSequences(ImplicitLocOpBuilder &b) const {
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
         succeeded(emitRequire(b,
                               (hasElements(b, table) == 0) |
                                   (getSize(b, attention.op.getKey(), 0) != 0),
                               "there is a page_table, but key has no pages"));
}

LogicalResult AttentionLikeFamily::checkCall(ImplicitLocOpBuilder &b) const {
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
    ok &= succeeded(emitRequire(b, size <= kMaxSide,
                                name + " is {}, and the limit is 2^30", size));
  }
  if (Value rate = attention.op.getDropout())
    ok &= succeeded(emitRequire(b, (Real(b, rate) >= 0) & (Real(b, rate) <= 1),
                                "the rate of dropout must be from 0 to 1"));
  return success(ok && checkSequences(b) &&
                 (!op.getBoundsAttr() ||
                  succeeded(checkBounds(
                      b, {names[Attention::Batch], names[Attention::Query],
                          names[Attention::Key], names[Attention::Channel]}))));
}
