//===- Contraction.cpp - Analysis, and the fields of a schedule -----------===//

#include "Kernels/Gemm/Contraction.h"
#include "Builder/Division.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "Kernels/Simt/Recomputation.h"
#include "Schedule/Siblings.h"
#include "Schedule/Tuning.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

std::unique_ptr<ContractionFamily> gemm::describeContraction(ScheduledOp op) {
  assert(isa<ContractionOp>(*op) && "only these have a ContractionFamily");
  return std::unique_ptr<ContractionFamily>(
      static_cast<ContractionFamily *>(KernelFamily::describe(op).release()));
}

/// Whether an earlier op of the function computes an array.
static bool followsKernel(ScheduledOp op) {
  Operation *at = getLaunchRoot(op);
  if (host::RecomputedOp both = getRecomputed(op))
    at = both;
  for (; at && !at->hasTrait<OpTrait::IsIsolatedFromAbove>();
       at = at->getParentOp())
    for (Operation *other = at; (other = other->getPrevNode());)
      if (other->getNumRegions() > 0)
        return true;
  return false;
}

LogicalResult ContractionFamily::describeRecomputed() {
  host::RecomputedOp both = getRecomputed(op);
  if (!both)
    return success();
  auto rows = simt::Recomputation::describe(both.getRows(), contraction.getA());
  if (!rows || !isa<GemmOp>(op) || contraction.getTransposeA())
    return emitError(op.getLoc(), "no kernel recomputes these rows");
  own.recomputed = {rows->reductions, rows->passes, rows->ops};
  return success();
}

LogicalResult ContractionFamily::analyze() {
  PrecisionAttr precision = contraction.getPrecisionAttr();
  if (!precision || precision.getMode())
    return emitError(op.getLoc(), "the precision is not resolved; run "
                                  "tensorcore-resolve-precision first");
  if (Overrides(op).classify)
    return emitError(op.getLoc(), "only an attention's schedule has classify");
  if (auto prologue = Prologue::get(op);
      prologue && !runsInRegisters(*prologue))
    return emitError(
        op.getLoc(),
        "the prologue has no kernel; run tensorcore-expand-ops first");
  if (mayDivideByZero(contraction.getEpilogue()))
    return emitError(
        op.getLoc(),
        "the epilogue has no kernel; run tensorcore-expand-ops first");
  own.target = target;
  FailureOr<Arithmetic> arithmetic = findArithmetic(contraction, own);
  if (failed(arithmetic))
    return failure();
  if (Value paired = contraction.getPairedB();
      paired && !runsGated(contraction, paired))
    return emitError(op.getLoc(), "no kernel takes this paired_b; run "
                                  "tensorcore-expand-ops first");

  own.arithmetic = *arithmetic;
  describeRegions(contraction, own);
  describeMatrices(own);
  own.hasAlignedResult = own.result.aligned;
  auto extents = findExtents();
  if (failed(extents))
    return failure();
  FailureOr<SizeBounds> bounds = SizeBounds::get(op, *extents);
  if (failed(bounds) || failed(describeRecomputed()))
    return failure();
  own.isChained =
      target.chip->has(Feature::DependentLaunch) && followsKernel(op);
  static_cast<SizeBounds &>(own) = sizes = *bounds;

  swapped = own;
  swapped.swapped = true;
  std::swap(swapped.min.m, swapped.min.n);
  std::swap(swapped.max.m, swapped.max.n);
  describeMatrices(swapped);
  return joinSiblings();
}

double ContractionFamily::getFlopsPerCycle() const {
  return double(own.arithmetic.mma->getFlopsPerCycle(target)) /
         double(own.arithmetic.countMmas());
}

Value ContractionFamily::getRowView(ImplicitLocOpBuilder &b,
                                    const Problem &problem, Operand operand,
                                    Value array) const {
  Value view = getView(b, problem.getOwn(operand), array);
  if (!problem.get(operand).transposed || problem.get(operand).im2col)
    return view;
  auto order =
      llvm::to_vector(llvm::seq(cast<MemRefType>(view.getType()).getRank()));
  std::swap(order.back(), order.end()[-2]);
  return permuteView(b, view, order);
}

LogicalResult
ContractionFamily::checkSharedSizes(ImplicitLocOpBuilder &b,
                                    ArrayRef<StringRef> names) const {
  auto nameArray = [op = contraction](Value array) mutable -> std::string {
    return array == op.getC()         ? "outs"
           : array == op.getA()       ? "a"
           : array == op.getB()       ? "b"
           : array == op.getPairedB() ? "paired_b"
           : array == op.getGroups()  ? "groups"
           : array == op.getScaleA()  ? "scale_a"
           : array == op.getScaleB()  ? "scale_b"
                                      : "an extra";
  };
  bool ok = true;
  for (auto [dims, name] : llvm::zip_equal(op.getSharedSizes(), names))
    ok &= succeeded(checkSameSize(b, dims, name, nameArray));
  return success(ok);
}

static StringRef getAskedName(ContractionOp op) {
  PrecisionAttr precision = op.getPrecisionAttr();
  return getName(precision.getPieces() > 1
                     ? ElementType::F32
                     : *getHardwareType(precision.getMultiply()));
}

InstructionChoice
ContractionFamily::chooseInstruction(int64_t minMatrixSize,
                                     bool batchInvariant) const {
  const Mma &mma = *own.arithmetic.mma;
  std::optional<CopyKind> load = Overrides(op).load;
  InstructionChoice choice{
      InstructionKind(mma.kind),
      llvm::formatv("{0}{1}{2}", mma.sparse ? "sparse " : "",
                    getName(mma.multiply),
                    load || !own.tmaObstacle.empty() ? " and its loads" : ""),
      {}};
  SmallVector<int64_t> sides = getSides();
  ArrayRef<int64_t> counted = ArrayRef(sides).drop_front(batchInvariant);
  if (!mma.usesTensorCores())
    choice.fallbackReason =
        llvm::formatv("no tensor-core kernel multiplies {0} on {1}{2}",
                      getAskedName(contraction), target.chip->name,
                      load == CopyKind::Gather ? " as it gathers" : "");
  else if (!mma.sparse && !own.hasPrologue() && !contraction.getPairedB() &&
           siblings.empty() && !own.epilogue.span &&
           ShapedType::isStaticShape(counted) &&
           *llvm::max_element(counted) < minMatrixSize)
    choice.fallbackReason = llvm::formatv(
        "{0:$[x]} is below min-matrix-size={1}",
        llvm::make_range(counted.begin(), counted.end()), minMatrixSize);
  return choice;
}

void ContractionFamily::recordInstruction(InstructionKind kind) const {
  if (kind != InstructionKind::Fma && own.arithmetic.widens)
    emitRemark(op.getLoc(), "widening ")
        << getAskedName(contraction) << " to "
        << getName(own.arithmetic.mma->multiply) << ", which is exact, as "
        << target.chip->name << " has no instruction for it";
  Overrides fields(op);
  fields.instruction = kind;
  fields.writeTo(op);
}

Overrides ContractionFamily::record(Overrides fields, const Schedule &s,
                                    Decision decision) const {
  fields.instruction = InstructionKind(s.mma->kind);
  if (decision == Decision::Layouts) {
    std::tie(fields.load, fields.repack, fields.store) =
        std::tie(s.load, s.repack, s.store);
    fields.swizzles.assign(s.swizzles.begin(), s.swizzles.end());
    return fields;
  }
  fields.tile = {s.tile.row, s.tile.column, s.tileK};
  fields.warps = {s.warps.row, s.warps.column};
  fields.cluster = {s.cluster.row, s.cluster.column};
  std::tie(fields.roles, fields.stages, fields.raster, fields.swap,
           fields.splitK, fields.streamK) =
      std::tie(s.roles, s.stages, s.raster, s.swap, s.splitK, s.streamK);
  if (s.splitsK())
    fields.reducer = s.reducer;
  return fields;
}

FailureOr<Schedule> ContractionFamily::resolve(Decision last) const {
  Overrides fields = getOverrides();
  if (fields.tile.empty() || fields.warps.empty() || !fields.roles ||
      !fields.stages || fields.cluster.empty() || !fields.raster)
    return emitError(op.getLoc(), "the tiles are not chosen; run "
                                  "tensorcore-select-tiles first");
  if (last == Decision::Layouts &&
      (!fields.load || !fields.store || fields.swizzles.empty()))
    return emitError(op.getLoc(), "the layouts are not chosen; run "
                                  "tensorcore-select-layouts first");

  Rules rules;
  Config tiled = configure(fields.getSchedule(*own.arithmetic.mma));
  if (!checkTiles(rules, tiled))
    return rules.report(op);
  Config config = configure(chooseLayouts(tiled, fields));
  if (!checkResources(rules, config) || !checkPolicy(rules, config, Policy()))
    return rules.report(op);
  config.blocksPerSM = planOccupancy(config);
  return Schedule(config);
}

void ContractionFamily::describeForTuning(raw_ostream &os) const {
  for (Operand operand : {Operand::A, Operand::B, Operand::C})
    if (!own.get(operand).aligned)
      os << "; " << "abc"[int(operand)] << " unaligned";
  describeProperties(os, op);
  for (Region &region : op->getRegions())
    describeRegion(
        os, &region == &contraction.getEpilogue() ? "epilogue" : "prologue",
        region);
  if (own.epilogue.span)
    os << "; exchanges within " << own.epilogue.span;
  if (own.recomputed)
    os << "; recomputes " << own.recomputed->passes << " passes of "
       << own.recomputed->ops << " ops";
  for (const auto &sibling : siblings)
    os << "; beside " << describeProblem(*sibling, Policy());
}
