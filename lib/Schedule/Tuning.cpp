//===- Tuning.cpp - What the tuner asks of an op --------------------------===//

#include "Schedule/Tuning.h"

#include "Kernels/Attention/Problem.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Parser/Parser.h"

#include <set>

using namespace mlir;
using namespace mlir::tensorcore;

/// Without its offset, which matters only to alignment.
static void describeArray(raw_ostream &os, MemRefType type) {
  auto print = [&](ArrayRef<int64_t> values, StringRef separator) {
    llvm::interleave(
        values, os,
        [&](int64_t value) {
          ShapedType::isDynamic(value) ? os << '?' : os << value;
        },
        separator);
  };
  print(type.getShape(), "x");
  os << (type.getRank() ? "x" : "") << type.getElementType();
  if (type.getLayout().isIdentity())
    return;
  os << " by ";
  print(type.getStridesAndOffset().first, ":");
}

static void describeSizes(raw_ostream &os, Operation *op) {
  if (auto attention = dyn_cast<AttentionOp>(op)) {
    using Sizes = AttentionProblem::Sizes;
    AttentionProblem problem(attention);
    for (auto [size, name] : {std::pair(&Sizes::batch, "batch"),
                              std::pair(&Sizes::queries, "queries"),
                              std::pair(&Sizes::keys, "keys")})
      if (problem.least.*size != problem.most.*size)
        os << "; " << name << " " << problem.least.*size << " to "
           << problem.most.*size;
    return;
  }
  Problem problem = *getProblem(cast<ContractionOp>(op));
  for (auto [extent, name] :
       llvm::zip_equal(kExtents, std::array{"batch", "M", "N", "K"}))
    if (!problem.isStatic(extent))
      os << "; " << name << " " << problem.least.*extent << " to "
         << problem.most.*extent;
  for (auto [matrix, name] : llvm::zip(problem.matrices, StringRef("abc")))
    if (!matrix.aligned)
      os << "; " << name << " unaligned";
}

/// Whether `op` is a conversion of a score in an attention that was raised. The
/// same source must have the same text with these as without.
static bool roundsRaisedScore(Operation *op) {
  auto attention = dyn_cast<AttentionOp>(op->getParentOp());
  if (!attention || !attention.getPlainSoftmax() ||
      !isa<arith::TruncFOp, arith::ExtFOp>(op))
    return false;
  SetVector<Operation *> users;
  getForwardSlice(op->getBlock()->getArgument(0), &users);
  return users.contains(op);
}

// Stored results are found by this text, so it must not change between
// releases.
std::string tensorcore::describeProblem(ScheduledOp op, const Policy &policy) {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << op->getName().stripDialect() << "(";
  llvm::interleaveComma(op->getOperandTypes(), os, [&](Type type) {
    auto array = dyn_cast<MemRefType>(type);
    array ? describeArray(os, array) : type.print(os);
  });
  os << ") on " << getTarget(op).chip->name;
  describeSizes(os, op);
  for (NamedAttribute field :
       cast<DictionaryAttr>(op->getPropertiesAsAttribute())) {
    if (field.getName() == "operandSegmentSizes" ||
        field.getName() == "bounds" || field.getName() == "plain_softmax")
      continue;
    os << "; " << field.getName().getValue();
    if (!isa<UnitAttr>(field.getValue()))
      os << " " << field.getValue();
  }
  auto product = dyn_cast<ContractionOp>(*op);
  for (Region &region : op->getRegions()) {
    if (!region.empty())
      os << (!product                            ? "; scores"
             : &region == &product.getEpilogue() ? "; epilogue"
                                                 : "; prologue");
    for (Operation &inner : region.getOps())
      if (!inner.hasTrait<OpTrait::ConstantLike>() && !isa<YieldOp>(inner) &&
          !roundsRaisedScore(&inner))
        os << " " << inner.getName().stripDialect();
  }
  if (policy.batchInvariant)
    os << "; batch-invariant";
  if (policy.workspaceLimit < INT64_MAX)
    os << "; workspace-limit " << policy.workspaceLimit;
  return text;
}

/// Changes to a schedule that the model cannot rank, as they act through what
/// stays in L2.
static SmallVector<Schedule> vary(const Schedule &best, const Problem &own,
                                  const Pins &pins) {
  Problem problem = own.orient(best.swap);
  Coord grid = getClusterGrid(problem.most, best);
  SmallVector<Schedule> others;
  if (!pins.raster && problem.isStatic() && best.raster > 1 &&
      grid.row * grid.column > 2 * getResidentClusters(problem, best))
    for (int64_t raster :
         {best.raster / 2, std::min(2 * best.raster, grid.row)})
      if (raster != best.raster)
        others.emplace_back(best).raster = raster;
  // Where a tile is one step, loads that run far ahead hold up the stores.
  if (!pins.stages && best.getTeams() > 1 && best.stages > 2 &&
      problem.countSteps(problem.most.k, best.tileK) == 1)
    others.emplace_back(best).stages = 2;
  return others;
}

/// The model's best are mostly one tile in other clusters, where its errors are
/// mostly between tiles. So after the first few and the `variations`, each new
/// kind of tile goes ahead of the rest.
static SmallVector<Schedule> spread(ArrayRef<Schedule> ranked,
                                    ArrayRef<Schedule> variations,
                                    int64_t count) {
  constexpr size_t kAsRanked = 3;
  std::set<std::tuple<int64_t, int64_t, int64_t, int64_t, bool, bool>> kinds;
  SmallVector<Schedule> first, later;
  for (const Schedule &s : ranked) {
    bool isNew = kinds
                     .emplace(s.tile.row * s.tile.column,
                              std::min(s.tile.row, s.tile.column), s.tileK,
                              s.getConsumerWarps(), s.splitsK(),
                              s.swap && s.store == CopyKind::Plain)
                     .second;
    (isNew || first.size() < kAsRanked ? first : later).push_back(s);
  }
  first.insert(first.begin() + std::min(kAsRanked, first.size()),
               variations.begin(), variations.end());
  first.append(later);
  first.truncate(std::min<size_t>(count, first.size()));
  return first;
}

SmallVector<ScheduleAttr>
tensorcore::listSchedules(ScheduledOp op, const Policy &policy, int64_t count) {
  SmallVector<ScheduleAttr> best;
  if (auto attention = dyn_cast<AttentionOp>(*op)) {
    AttentionProblem problem(attention);
    if (auto ranked = rankSchedules(problem, policy); succeeded(ranked))
      for (const RankedAttention &each : ArrayRef(*ranked).take_front(count))
        best.push_back(each.schedule.getAttr());
    return best;
  }
  auto product = cast<ContractionOp>(*op);
  FailureOr<Problem> problem = getProblem(product);
  if (failed(problem))
    return best;
  if (auto ranked = rankSchedules(product, *problem, policy); succeeded(ranked))
    for (const Schedule &each :
         spread(*ranked, vary(ranked->front(), *problem, Pins(product)), count))
      best.push_back(
          Pins(product).record(each, Decision::Tiles).getAttr(op.getContext()));
  return best;
}

LogicalResult tensorcore::applySchedule(ScheduledOp op, StringRef schedule,
                                        const Policy &policy) {
  ScopedDiagnosticHandler silence(op.getContext(), [](Diagnostic &) {});
  // `parseAttribute` would print its errors.
  auto holder = parseSourceString<ModuleOp>(
      ("module attributes {tuned.schedule = " + schedule + "} {}").str(),
      op.getContext());
  auto parsed = holder
                    ? (*holder)->getAttrOfType<ScheduleAttr>("tuned.schedule")
                    : nullptr;
  if (!parsed)
    return failure();
  ScheduleAttr before = op.getScheduleAttr();
  Pins own(before), both(parsed);
  std::tie(both.instruction, both.load, both.repack, both.store,
           both.swizzles) =
      std::tie(own.instruction, own.load, own.repack, own.store, own.swizzles);
  bool agrees = true;
  auto compare = [&](const auto &pinned, const auto &tuned) {
    agrees &= pinned == tuned || pinned == std::decay_t<decltype(pinned)>();
  };
  for (auto list : {&Pins::tile, &Pins::warps, &Pins::cluster})
    compare(own.*list, both.*list);
  for (auto number :
       {&Pins::stages, &Pins::raster, &Pins::splitK, &Pins::streamK})
    compare(own.*number, both.*number);
  compare(own.roles, both.roles);
  compare(own.swap, both.swap);

  op.setScheduleAttr(both.getAttr(op.getContext()));
  if (agrees && !listSchedules(op, policy, 1).empty())
    return success();
  op.setScheduleAttr(before);
  return failure();
}
