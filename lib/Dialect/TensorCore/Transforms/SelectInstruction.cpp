//===- SelectInstruction.cpp - Chooses the instruction --------------------===//

#include "Decision.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Schedule.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_SELECTINSTRUCTIONPASS
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

static LogicalResult selectInstruction(GemmOp op) {
  FailureOr<const Instruction *> instruction = findInstruction(op);
  if (failed(instruction))
    return failure();
  auto kind = InstructionKind((*instruction)->family);
  if (getPins(op).getInstruction())
    explain(op, "instruction", "{0} (pinned)", kind);
  else
    explain(op, "instruction", "{0}, the fastest that {1} has for {2}", kind,
            getTarget(op).chip->name, getName((*instruction)->multiply));
  Schedule schedule;
  schedule.instruction = *instruction;
  record(op, schedule, Decision::Instruction);
  return success();
}

namespace {
struct SelectInstruction
    : tensorcore::impl::SelectInstructionPassBase<SelectInstruction> {
  void runOnOperation() override {
    if (failed(decideEach(getOperation(), selectInstruction)))
      signalPassFailure();
  }
};
} // namespace
