//===- ApplyTuning.cpp - Pins the schedules that were measured ------------===//

#include "Decision.h"
#include "mlir/Parser/Parser.h"
#include "tensorcore/Dialect/TensorCore/Transforms/TuningDatabase.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_APPLYTUNINGPASS
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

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

// Stored results are found by this text, so it must not change between
// releases.
std::string tensorcore::describeProblem(ContractionOp op,
                                        const Problem &problem,
                                        const Policy &policy) {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << op->getName().stripDialect() << "(";
  llvm::interleaveComma(op->getOperandTypes(), os, [&](Type type) {
    auto array = dyn_cast<MemRefType>(type);
    array ? describeArray(os, array) : type.print(os);
  });
  os << ") on " << problem.target.chip->name;
  for (auto [extent, name] :
       llvm::zip_equal(kExtents, std::array{"batch", "M", "N", "K"}))
    if (!problem.isStatic(extent))
      os << "; " << name << " " << problem.least.*extent << " to "
         << problem.most.*extent;
  for (auto [matrix, name] : llvm::zip(problem.matrices, StringRef("abc")))
    if (!matrix.aligned)
      os << "; " << name << " unaligned";
  for (NamedAttribute field :
       cast<DictionaryAttr>(op->getPropertiesAsAttribute())) {
    if (field.getName() == "operandSegmentSizes" || field.getName() == "bounds")
      continue;
    os << "; " << field.getName().getValue();
    if (!isa<UnitAttr>(field.getValue()))
      os << " " << field.getValue();
  }
  for (Region &region : op->getRegions()) {
    if (!region.empty())
      os << (&region == &op.getEpilogue() ? "; epilogue" : "; prologue");
    for (Operation &inner : region.getOps())
      if (!inner.hasTrait<OpTrait::ConstantLike>() && !isa<YieldOp>(inner))
        os << " " << inner.getName().stripDialect();
  }
  if (policy.batchInvariant)
    os << "; batch-invariant";
  if (policy.workspaceLimit < INT64_MAX)
    os << "; workspace-limit " << policy.workspaceLimit;
  return text;
}

LogicalResult tensorcore::applySchedule(ContractionOp op, StringRef schedule,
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
  Pins own(op), both(parsed);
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

  both.writeTo(op);
  FailureOr<Problem> problem = getProblem(op);
  if (agrees && succeeded(problem) &&
      succeeded(findSchedules(op, *problem, policy)))
    return success();
  own.writeTo(op);
  return failure();
}

namespace {
struct ApplyTuning : tensorcore::impl::ApplyTuningPassBase<ApplyTuning> {
  using Base::Base;

  void runOnOperation() override {
    if (database.empty() || gpu.empty())
      return markAllAnalysesPreserved();
    if (failed(decideEach(getOperation(),
                          [&](ContractionOp op) { return apply(op); })))
      signalPassFailure();
  }

  LogicalResult apply(ContractionOp op) const {
    FailureOr<Problem> problem = getProblem(op);
    if (failed(problem))
      return failure();
    Policy policy{workspaceLimit, batchInvariant, {}};
    TuningDatabase results(database);
    TuningKey key{gpu, describeProblem(op, *problem, policy), objective};
    auto found = results.find(key);
    if (found && !*found && key.objective != Objective::Time) {
      key.objective = Objective::Time;
      found = results.find(key);
    }
    if (!found)
      emitWarning(op.getLoc(), "ignoring the tuning result ")
          << toString(found.takeError());
    else if (*found && failed(applySchedule(op, (*found)->schedule, policy)))
      emitWarning(op.getLoc(), "ignoring the tuning result '")
          << results.getPath(key) << "': its schedule does not fit";
    else if (*found)
      explain(op, "tuned",
              "for {0}: {1:f1} us on the {2}, among {3} candidates",
              key.objective == Objective::Time ? "time" : "energy",
              (*found)->seconds * 1e6, key.gpu, (*found)->candidates);
    return success();
  }
};
} // namespace
