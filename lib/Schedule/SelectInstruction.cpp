//===- SelectInstruction.cpp - Chooses the instruction --------------------===//

#include "Kernels/Attention/Problem.h"
#include "Kernels/Gemm/HostValues.h"
#include "Schedule/Decision.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_SELECTINSTRUCTIONPASS
#include "Schedule/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

/// M, N and K, each of which may be dynamic.
static SmallVector<int64_t> getSides(ContractionOp op, const Problem &problem) {
  if (!problem.pixels)
    return llvm::map_to_vector(ArrayRef(op.getLoops()).take_back(3),
                               getStaticSize);
  return llvm::map_to_vector(llvm::drop_begin(kExtents), [&](Extent extent) {
    return problem.isStatic(extent) ? problem.most.*extent
                                    : ShapedType::kDynamic;
  });
}

static StringRef getAskedName(ContractionOp op) {
  PrecisionAttr precision = op.getPrecisionAttr();
  return getName(precision.getPieces() > 1
                     ? ElementType::F32
                     : *getHardwareType(precision.getMultiply()));
}

/// Why `op` is not to run on tensor cores. Empty if it is.
static std::string getFallbackReason(ContractionOp op, const Problem &problem,
                                     int64_t minMatrixSize,
                                     bool batchInvariant) {
  const Mma &fastest = *problem.arithmetic.instruction;
  if (fastest.kind == MmaKind::Fma)
    return llvm::formatv("no tensor-core kernel multiplies {0} on {1}{2}",
                         getAskedName(op), getTarget(op).chip->name,
                         Pins(op).load == CopyKind::Gather ? " as it gathers"
                                                           : "");
  if (fastest.sparse || problem.hasPrologue() || op.getPairedB())
    return "";
  SmallVector<int64_t> sides = getSides(op, problem);
  ArrayRef<int64_t> counted = ArrayRef(sides).drop_front(batchInvariant);
  if (ShapedType::isStaticShape(counted) &&
      *llvm::max_element(counted) < minMatrixSize)
    return llvm::formatv("{0:$[x]} is below min-matrix-size={1}",
                         llvm::make_range(counted.begin(), counted.end()),
                         minMatrixSize);
  return "";
}

namespace {
struct SelectInstruction
    : tensorcore::impl::SelectInstructionPassBase<SelectInstruction> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(decideEach(getOperation(),
                          [&](ContractionOp op) { return select(op); })) ||
        failed(decideEach<AttentionOp>(
            getOperation(), [&](AttentionOp op) { return select(op); })))
      signalPassFailure();
  }

  LogicalResult fallBack(Operation *op, StringRef reason) {
    if (requireTensorCores)
      return emitError(op->getLoc(), "require-tensor-cores is set, but ")
             << reason;
    emitRemark(op->getLoc(), "falling back to fma: ") << reason;
    explain(op, "instruction", "fma, because {0}", reason);
    return success();
  }

  /// Choosing the tiles records it, and reports a pinned one that is missing.
  LogicalResult select(AttentionOp op) {
    if (failed(requireBuffers(op)))
      return failure();
    AttentionProblem problem(op);
    StringRef chip = problem.target.chip->name;
    StringRef type = tensorcore::getName(*getHardwareType(problem.element));
    if (std::optional<InstructionKind> pinned =
            Pins(op.getScheduleAttr()).instruction)
      explain(op, "instruction", "{0} (pinned)", *pinned);
    else if (MmaKind family = problem.findInstruction()->kind;
             family != MmaKind::Fma)
      explain(op, "instruction", "{0}, the fastest that {1} has for {2}",
              InstructionKind(family), chip, type);
    else
      return fallBack(
          op, llvm::formatv("no tensor-core kernel multiplies {0} on {1}", type,
                            chip)
                  .str());
    return success();
  }

  LogicalResult select(ContractionOp op) {
    FailureOr<Problem> problem = getProblem(op);
    if (failed(problem))
      return failure();
    Mma chosen = *problem->arithmetic.instruction;
    auto kind = InstructionKind(chosen.kind);
    std::string reason =
        getFallbackReason(op, *problem, minMatrixSize, batchInvariant);
    if (Pins(op).instruction) {
      explain(op, "instruction", "{0} (pinned)", kind);
    } else if (reason.empty()) {
      explain(op, "instruction", "{0}, the fastest that {1} has for {2}{3}{4}",
              kind, getTarget(op).chip->name, chosen.sparse ? "sparse " : "",
              tensorcore::getName(chosen.multiply),
              Pins(op).load || !problem->tmaObstacle.empty() ? " and its loads"
                                                             : "");
    } else if (failed(fallBack(op, reason))) {
      return failure();
    } else {
      chosen.kind = MmaKind::Fma;
    }
    if (chosen.kind != MmaKind::Fma && problem->arithmetic.widens)
      emitRemark(op.getLoc(), "widening ")
          << getAskedName(op) << " to " << tensorcore::getName(chosen.multiply)
          << ", which is exact, as " << problem->target.chip->name
          << " has no instruction for it";
    Schedule schedule;
    schedule.instruction = &chosen;
    Pins(op).record(schedule, Decision::Instruction).writeTo(op);
    return success();
  }
};
} // namespace
