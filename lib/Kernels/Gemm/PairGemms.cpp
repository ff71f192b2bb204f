//===- PairGemms.cpp - One kernel for both halves of a gate ---------------===//

#include "Analysis/Alignment.h"
#include "Dialect/Host/IR/Effects.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Gemm/Cost/Pricer.h"
#include "Kernels/Passes.h"
#include "Support/Source.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_PAIRGEMMSPASS
#include "Kernels/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

bool gemm::runsGated(ContractionOp op, Value paired) {
  Overrides pinned(op);
  if (!op.hasPureBufferSemantics() || !multipliesIn16Bits(op) ||
      pinned.load.value_or(CopyKind::TMA) != CopyKind::TMA ||
      llvm::none_of(getInstructions(*getTarget(op).chip), [&](const Mma *row) {
        return row->readsShared() &&
               (!pinned.instruction ||
                MmaKind(*pinned.instruction) == row->kind);
      }))
    return false;
  // Each of the two weights fills half of the rows of one tile.
  auto isUsable = [&](Value weights) {
    InputMatrix matrix =
        describeInput(weights, getBufferType(weights), op.getTransposeB(),
                      /*mayTranspose=*/true);
    return matrix.kMajor && matrix.aligned;
  };
  return getBufferType(op.getB()).getStridesAndOffset().first ==
             getBufferType(paired).getStridesAndOffset().first &&
         isUsable(op.getB()) && isUsable(paired);
}

bool gemm::affordsGating(Problem problem, int64_t workspaceLimit) {
  problem.inputs[int(Operand::B)].count = 2;
  return problem.getRepackBytes(Operand::A) +
             problem.getRepackBytes(Operand::B) <=
         workspaceLimit;
}

/// Whether `op` has nothing but an epilogue, and leaves its schedule open.
static bool hasOnlyEpilogue(GemmOp op) {
  return op->getNumOperands() ==
             3 + op.getAlso().size() + op.getExtras().size() &&
         op.getPrologue().empty() && !op.getScheduleAttr() &&
         !op.getBoundsAttr() && !isa<host::MergedOp>(op->getParentOp());
}

/// The GEMM that fills the temporary `extra` for `second` alone, if the two can
/// become one gated GEMM.
static GemmOp findPartner(GemmOp second, Value extra) {
  auto users = llvm::filter_to_vector(extra.getUsers(), [](Operation *user) {
    return !isa<memref::DeallocOp>(user);
  });
  if (!extra.getDefiningOp<memref::AllocOp>() || users.size() != 2)
    return nullptr;
  auto first = dyn_cast<GemmOp>(users[users[0] == second]);
  if (!first || first.getC() != extra || !hasOnlyEpilogue(first) ||
      !first.getAlso().empty() ||
      cast<ContractionOp>(*first).readsDestination() ||
      first->getBlock() != second->getBlock() ||
      !first->isBeforeInBlock(second))
    return nullptr;
  auto b = cast<ShapedType>(second.getB().getType());
  auto paired = cast<ShapedType>(first.getB().getType());
  auto isOverwritten = [&](Value input) {
    return llvm::any_of(second.getDpsInits(), [&](Value init) {
      return host::mayOverlap(input, init);
    });
  };
  bool fits = isSameView(first.getA(), second.getA()) &&
              first.getTransposeA() == second.getTransposeA() &&
              first.getTransposeB() == second.getTransposeB() &&
              first.getPrecisionAttr() == second.getPrecisionAttr() &&
              paired.getShape() == b.getShape() &&
              runsGated(second, first.getB()) &&
              !host::isWrittenBetween(first->getOperands(), first, second) &&
              !isOverwritten(first.getB()) &&
              llvm::none_of(first.getExtras(), isOverwritten);
  return fits ? first : nullptr;
}

/// Builds the gated GEMM that computes what `second` does, and computes `first`
/// itself instead of reading it as the extra at `index`.
static GemmOp buildGated(GemmOp first, GemmOp second, unsigned index) {
  auto gated = cast<GemmOp>(OpBuilder(second).clone(*second));
  auto inner = cast<ContractionOp>(*first), op = cast<ContractionOp>(*gated);
  Block &body = gated.getEpilogue().front();
  auto b = ImplicitLocOpBuilder::atBlockBegin(first.getLoc(), &body);
  SmallVector<ElementInput> extras = op.getElementInputs();
  BlockArgument replaced = body.getArgument(1 + index);
  Value accumulator =
      body.insertArgument(1, op.getAccumulatorType(), first.getLoc());
  auto read = [&](Value array, AffineMap map) -> Value {
    extras.emplace_back(array, map);
    return body.insertArgument(body.getNumArguments() - 1,
                               getElementTypeOrSelf(array), first.getLoc());
  };
  replaced.replaceAllUsesWith(inner.buildElements(b, accumulator, read)[0]);
  body.eraseArgument(replaced.getArgNumber());
  extras.erase(extras.begin() + index);

  gated.removeExtraMapsAttr();
  op.setEpilogueOperands(op.getDestinations(), extras);
  gated.getPairedBMutable().assign(first.getB());
  return gated;
}

/// A gated GEMM has no swap, so two GEMMs can be faster.
static bool isWorthPairing(GemmOp first, GemmOp second, GemmOp gated,
                           Pricer &pricer) {
  auto one = describeQuietly(first), other = describeQuietly(second),
       both = describeQuietly(gated);
  return one && other && both &&
         affordsGating(both->own, pricer.policy.workspaceLimit) &&
         pricer.paysToFuse(*both,
                           pricer.predict(*one) + pricer.predict(*other));
}

/// Replaces `second` and its partner with a gated GEMM, if that is faster.
static void pairWithPartner(GemmOp second, Pricer &pricer) {
  for (auto [index, extra] :
       llvm::enumerate(cast<ContractionOp>(*second).getElementInputs())) {
    auto [temporary, map] = extra;
    GemmOp first = map.isIdentity() ? findPartner(second, temporary) : nullptr;
    if (!first)
      continue;
    GemmOp gated = buildGated(first, second, index);
    if (!isWorthPairing(first, second, gated, pricer)) {
      gated.erase();
      continue;
    }
    explain(gated, "fused", "the GEMM at {0}, as the other half of a gate",
            formatLocation(first.getLoc()));
    for (Operation *user : llvm::to_vector(temporary.getUsers()))
      user->erase();
    return temporary.getDefiningOp()->erase();
  }
}

namespace {
struct PairGemms : tensorcore::impl::PairGemmsPassBase<PairGemms> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Policy> policy = Policy::read(getOperation(), workspaceLimit,
                                            batchInvariant, calibration);
    if (failed(policy))
      return signalPassFailure();
    Pricer pricer(*policy);
    SmallVector<GemmOp> ops;
    getOperation().walk([&](GemmOp op) { ops.push_back(op); });
    // A partner comes earlier, so no op is erased before it is visited.
    for (GemmOp second : ops)
      if (hasOnlyEpilogue(second))
        pairWithPartner(second, pricer);
  }
};
} // namespace
