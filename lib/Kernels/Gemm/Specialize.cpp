//===- Specialize.cpp - Ops that one kernel cannot serve whole ------------===//

#include "Analysis/Alignment.h"
#include "Builder/Division.h"
#include "Builder/Linalg.h"
#include "Dialect/Simt/IR/Simt.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "Dialect/TensorCore/IR/Expansions/Exchanges.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Gemm/Contraction.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

bool ContractionFamily::runsInRegisters(const Prologue &prologue) const {
  Type element = getElementTypeOrSelf(contraction.getA());
  return (prologue.packed ||
          getElementTypeOrSelf(contraction.getB()).isInteger(8)) &&
         !mayDivideByZero(cast<PrologueOp>(*op).getPrologue()) &&
         storesWeightsAlongK() && multipliesIn16Bits(contraction) &&
         Overrides(op).instruction != InstructionKind::Fma &&
         llvm::any_of(getInstructions(*target.chip), [&](const Mma *row) {
           return row->issuer == Issuer::Warp &&
                  row->multiply == getHardwareType(element);
         });
}

void ContractionFamily::expandPrologue() {
  Prologue prologue = *Prologue::get(op);
  ImplicitLocOpBuilder outer(op.getLoc(), op);
  SmallVector<int64_t> shape = prologue.getShape();
  AffineMap order = layOutExpandedWeights(int64_t(shape.size()));
  Value weights = allocateLike(
      outer, contraction.getB(),
      getAsIndexOpFoldResult(op.getContext(), order.compose(shape)),
      getElementTypeOrSelf(contraction.getA()));
  linalg::GenericOp made =
      buildGeneric(outer, getPrologueInputs(prologue), {weights, order},
                   [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                     return buildPrologue(b, prologue, elements.drop_back(),
                                          shape.size() - 1);
                   });
  setTopic(made, "prologue");

  auto holder = cast<PrologueOp>(*op);
  holder.getBMutable().set(getOutput(made));
  holder.setPrologueExtras({});
  holder.setPackedB(false);
  holder.getPrologue().getBlocks().clear();
}

static Value buildScatter(ImplicitLocOpBuilder &b, Value updates, Value places,
                          Value array) {
  SmallVector<Type, 1> results(isa<TensorType>(array.getType()),
                               array.getType());
  auto scatter = simt::ScatterOp::create(
      b, results, updates, places, /*order=*/Value(), array,
      llvm::to_vector(llvm::seq(getRank(updates))),
      llvm::to_vector(llvm::seq(getRank(array))));
  Type type = getElementTypeOrSelf(array);
  simt::buildBody(scatter, {type, type},
                  [](ImplicitLocOpBuilder &, ValueRange elements) {
                    return SmallVector<Value>{elements[0]};
                  });
  return getOutput(scatter);
}

SmallVector<Value> gemm::buildSimtEpilogue(ImplicitLocOpBuilder &b,
                                           ContractionOp op,
                                           ValueRange accumulators) {
  return expandEpilogue(b, op, accumulators, buildScatter);
}

/// Gives the epilogue SIMT kernels of its own, which can check its divisors and
/// exchange any values. Returns the contractions that remain.
static SmallVector<ScheduledOp> separateEpilogue(ContractionOp op) {
  SmallVector<ScheduledOp> rest;
  if (op.getPairedB())
    rest.push_back(expandGatedGemm(op));
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value accumulators = allocateLike(
      b, op.getC(), getSizes(b, op.getC()),
      op.accumulatesExactly() ? b.getF64Type() : op.getAccumulatorType());
  ContractionOp contraction = copyOnto(b, op, accumulators);
  contraction.dropEpilogue();
  contraction.getDpsInitOperand(0)->set(accumulators);
  if (auto holder = dyn_cast<PrologueOp>(*contraction))
    holder.getPrologue().takeBody(cast<PrologueOp>(*op).getPrologue());

  accumulators = getOutput(contraction);
  SmallVector<Value> outputs = buildSimtEpilogue(b, op, accumulators);
  for (Operation *made = contraction; made != op; made = made->getNextNode())
    if (isa<linalg::LinalgOp>(made))
      setTopic(made, "epilogue");
  deallocate(b, accumulators);
  replaceWithOutputs(op, outputs);
  rest.push_back(contraction);
  return rest;
}

void ContractionFamily::legalize() {
  if (auto prologue = Prologue::get(op);
      prologue && (op->getNumResults() || !runsInRegisters(*prologue)))
    expandPrologue();
  if (Value paired = contraction.getPairedB();
      paired && !runsGated(contraction, paired))
    expandGatedGemm(contraction);
  ContractionOp rest = contraction;
  if (contraction.getAmax() && !(rest = reduceAmaxInBlocks(contraction)))
    rest = expandAmax(contraction);
  // A sparse or dequantized operand may need a swap.
  if (mayDivideByZero(rest.getEpilogue()) ||
      (!getExchanges(rest).empty() &&
       (rest.isSparse() || Prologue::get(rest) || !keepsRowsInOrder())))
    separateEpilogue(rest);
}

/// A prologue runs again for each tile of rows. For many rows it gets a kernel
/// of its own. Returns the variants.
SmallVector<ScheduledOp>
ContractionFamily::splitByPrologue(const Policy &policy) {
  constexpr int64_t kMaxRows = 256;
  int64_t rows = kMaxRows / countWeightReaders();
  if (!own.hasPrologue() || op.getScheduleAttr() || policy.batchInvariant ||
      sizes.max.m <= rows ||
      llvm::product_of(Prologue::get(op)->getShape()) >
          policy.workspaceLimit / 2)
    return {op};

  SmallVector<ScheduledOp> variants{op};
  if (rows > 0 && sizes.min.m <= rows)
    variants.push_back(splitAt(&Sizes::m, rows));
  static_cast<ContractionFamily &>(*get(variants.back())).expandPrologue();
  return variants;
}

/// The operands that may be repacked within `limit`: both, or else those that
/// are certain to need it.
static std::optional<Repack> findAffordableRepack(const Problem &problem,
                                                  int64_t limit) {
  int64_t both = problem.packedBytes, certain = both;
  uint32_t operands = 0;
  for (Operand operand : kInputs) {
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
/// whether that is a second variant.
bool ContractionFamily::splitByAlignment(int64_t workspaceLimit) const {
  Overrides pinned(op);
  std::optional<Repack> repack = findAffordableRepack(own, workspaceLimit);
  if (pinned.repack || pinned.load == CopyKind::Gather ||
      repack == Repack::Both)
    return false;

  Overrides gather = repack ? Overrides() : pinned;
  gather.load = gather.load.value_or(CopyKind::Gather);
  if (!repack) {
    emitRemark(op.getLoc(), "gathering ")
        << (own[Operand::A].converts() ? "" : "misaligned ")
        << "operands element by element, as repacking them would exceed "
           "workspace-limit";
    gather.writeTo(op);
    return false;
  }

  gather.writeTo(branch(op, [&](ImplicitLocOpBuilder &b) {
    Int all(b, 1, /*bits=*/1);
    for (Operand operand : kInputs)
      if (own[operand].aligned)
        all = all & hasAlignedRows(b, getRowView(b, own, operand,
                                                 op->getOperand(int(operand))));
    return all;
  }));
  explain(op, "variants",
          "a second kernel gathers operands that turn out "
          "misaligned, as workspace-limit leaves no room to repack them");
  pinned.repack = repack;
  pinned.writeTo(op);
  return true;
}

bool ContractionFamily::runsExchanges(const Policy &policy) const {
  // Whoever pins a schedule gets the reason why it does not fit.
  if (op.getScheduleAttr() || !siblings.empty())
    return true;
  Candidates found;
  enumerate(policy, found);
  return !found.legal.empty();
}

FailureOr<SmallVector<Variant>>
ContractionFamily::specialize(const Policy &policy, size_t budget) {
  SmallVector<ScheduledOp> ops;
  if (own.epilogue.span && !runsExchanges(policy)) {
    explain(op, "epilogue", "runs apart, as no tile holds its blocks");
    ops = separateEpilogue(contraction);
  } else if (contraction.getPairedB() &&
             !affordsGating(own, policy.workspaceLimit)) {
    ops = {expandGatedGemm(contraction), op};
  } else {
    ops = splitByPrologue(policy);
    budget /= ops.size();
  }

  SmallVector<Variant> variants;
  for (ScheduledOp each : ops) {
    std::unique_ptr<ContractionFamily> family = describeContraction(each);
    if (!family)
      return failure();
    bool gathers = family->splitByAlignment(policy.workspaceLimit);
    variants.push_back(
        {each, budget <= 1
                   ? 1
                   : std::max<size_t>(2, budget / countLaunches()) - gathers});
  }
  return variants;
}
