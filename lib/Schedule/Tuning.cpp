//===- Tuning.cpp - What the tuner asks of an op --------------------------===//

#include "Schedule/Tuning.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Leaves out the offset, which matters only to alignment.
static void describeArray(raw_ostream &os, MemRefType type) {
  os << formatShape(type.getShape()) << (type.getRank() ? "x" : "")
     << type.getElementType();
  if (type.getLayout().isIdentity())
    return;
  os << " by ";
  llvm::interleave(
      type.getStridesAndOffset().first, os,
      [&](int64_t stride) { os << formatShape(stride); }, ":");
}

void tensorcore::describeProperties(raw_ostream &os, Operation *op,
                                    StringRef skipped) {
  for (NamedAttribute field :
       cast<DictionaryAttr>(op->getPropertiesAsAttribute())) {
    if (llvm::is_contained<StringRef>(
            {"operandSegmentSizes", "bounds", skipped},
            field.getName().getValue()))
      continue;
    os << "; " << field.getName().getValue();
    if (!isa<UnitAttr>(field.getValue()))
      os << " " << field.getValue();
  }
}

void tensorcore::describeRegion(raw_ostream &os, StringRef name, Region &region,
                                function_ref<bool(Operation *)> skipped) {
  if (!region.empty())
    os << "; " << name;
  for (Operation &op : region.getOps())
    if (!op.hasTrait<OpTrait::ConstantLike>() && !isa<YieldOp>(op) &&
        !(skipped && skipped(&op)))
      os << " " << op.getName().stripDialect();
}

// Stored results are found by this text, so it must not change between
// releases.
std::string tensorcore::describeProblem(const KernelFamily &family,
                                        const Policy &policy) {
  ScheduledOp op = family.op;
  std::string text;
  llvm::raw_string_ostream os(text);
  os << op->getName().stripDialect() << "(";
  llvm::interleaveComma(op->getOperandTypes(), os, [&](Type type) {
    auto array = dyn_cast<MemRefType>(type);
    array ? describeArray(os, array) : type.print(os);
  });
  os << ") on " << family.target.chip->name;
  for (auto [extent, name] : llvm::zip_equal(kExtents, op.getExtentNames()))
    if (!family.sizes.isStatic(extent))
      os << "; " << name << " " << family.sizes.min.*extent << " to "
         << family.sizes.max.*extent;
  family.describeForTuning(os);
  if (policy.batchInvariant)
    os << "; batch-invariant";
  if (policy.workspaceLimit < INT64_MAX)
    os << "; workspace-limit " << policy.workspaceLimit;
  return text;
}

SmallVector<TuningKey> tensorcore::listTuningKeys(const KernelFamily &family,
                                                  const Policy &policy,
                                                  StringRef gpu,
                                                  Objective objective) {
  SmallVector<std::string> problems{describeProblem(family, policy)};
  if (BoundsAttr bounds = family.op.getBoundsAttr()) {
    ScopedDiagnosticHandler silence(bounds.getContext(), [](Diagnostic &) {});
    family.op.setBoundsAttr(nullptr);
    if (std::unique_ptr<KernelFamily> whole = KernelFamily::describe(family.op))
      problems.push_back(describeProblem(*whole, policy));
    family.op.setBoundsAttr(bounds);
  }
  SmallVector<TuningKey> keys;
  for (const std::string &problem : problems) {
    keys.push_back({gpu.str(), problem, objective});
    if (objective != Objective::Time)
      keys.push_back({gpu.str(), problem, Objective::Time});
  }
  return keys;
}

SmallVector<ScheduleAttr>
tensorcore::listSchedules(ScheduledOp op, const Policy &policy, int64_t count) {
  SmallVector<ScheduleAttr> best;
  std::unique_ptr<KernelFamily> family = KernelFamily::describe(op);
  if (!family)
    return best;
  if (auto ranked = rankSchedules(*family, policy); succeeded(ranked))
    for (const Schedule &each : family->shortlist(*ranked, policy))
      if (int64_t(best.size()) < count)
        best.push_back(family->record(Overrides(op), each, Decision::Tiles)
                           .getAttr(op.getContext()));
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
  Overrides own(before), both(parsed);
  std::tie(both.instruction, both.load, both.repack, both.store,
           both.swizzles) =
      std::tie(own.instruction, own.load, own.repack, own.store, own.swizzles);
  // A result that names no reducer was measured with a second kernel.
  if (both.splitK > 1 || both.streamK > 0)
    both.reducer = both.reducer.value_or(Reducer::Kernel);
  bool agrees = true;
  auto compare = [&](const auto &pinned, const auto &tuned) {
    agrees &= pinned == tuned || pinned == std::decay_t<decltype(pinned)>();
  };
  for (auto list : {&Overrides::tile, &Overrides::warps, &Overrides::cluster})
    compare(own.*list, both.*list);
  for (auto number : {&Overrides::stages, &Overrides::raster,
                      &Overrides::splitK, &Overrides::streamK})
    compare(own.*number, both.*number);
  compare(own.roles, both.roles);
  compare(own.reducer, both.reducer);
  compare(own.swap, both.swap);
  compare(own.classify, both.classify);

  op.setScheduleAttr(both.getAttr(op.getContext()));
  if (agrees && !listSchedules(op, policy, 1).empty())
    return success();
  op.setScheduleAttr(before);
  return failure();
}
