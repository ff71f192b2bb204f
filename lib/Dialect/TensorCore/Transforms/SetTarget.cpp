//===- SetTarget.cpp - Records the GPU to compile for ---------------------===//

#include "Builder/SourceOps.h"
#include "Dialect/TensorCore/Transforms/Passes.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_SETTARGETPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

/// MLIR's inliner, which runs next, crashes on the region of an unknown
/// dialect's op.
static WalkResult checkDialect(Operation *op) {
  if (!op->getDialect() && op->getNumRegions() > 0)
    return emitRefusal(op) << "unless its dialect is registered";
  return WalkResult::advance();
}

namespace {
struct SetTarget : tensorcore::impl::SetTargetPassBase<SetTarget> {
  using Base::Base;

  void runOnOperation() override {
    if (getOperation().walk(checkDialect).wasInterrupted())
      return signalPassFailure();
    ModuleOp module = getOperation();
    auto error = [&] { return emitError(module.getLoc()); };
    TargetAttr written = findTargetAttr(module);
    StringRef name = chip.empty() ? StringRef(getTarget(module).chip->name)
                                  : StringRef(chip.getValue());
    if (written && written.getChip() != name) {
      error() << "the module is written for " << written.getChip()
              << ", but is being compiled for " << name;
      return signalPassFailure();
    }
    auto merge = [&](auto field, int64_t option) -> std::optional<int64_t> {
      std::optional<int64_t> kept = written ? (written.*field)() : std::nullopt;
      return kept || option == 0 ? kept : option;
    };
    auto target = TargetAttr::getChecked(
        error, &getContext(), name, merge(&TargetAttr::getSmCount, smCount),
        merge(&TargetAttr::getL2Kib, l2KiB),
        merge(&TargetAttr::getClockMhz, clockMHz),
        merge(&TargetAttr::getMemoryGbps, memoryGBps),
        merge(&TargetAttr::getFlopsPerCycle, flopsPerCycle));
    if (!target)
      return signalPassFailure();
    module->setAttr(TensorCoreDialect::kTargetName, target);
  }
};
} // namespace
