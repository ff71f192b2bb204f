//===- ResolvePrecision.cpp - Modes to types ------------------------------===//

#include "Decision.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_RESOLVEPRECISIONPASS
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

static void resolve(ContractionOp op, PrecisionMode fallback) {
  PrecisionAttr written = op.getPrecisionAttr();
  if (written && !written.getMode())
    return explain(op, "precision", "{0} products, {1} sums (pinned)",
                   written.getMultiply(), written.getAccumulate());
  // 16-bit operands have nothing to trade, so every mode gives the same types.
  Type multiply = getElementTypeOrSelf(op.getA());
  Type accumulate = Float32Type::get(op.getContext());
  op.setPrecisionAttr(
      PrecisionAttr::get(op.getContext(), std::nullopt, multiply, accumulate));
  explain(op, "precision", "{0} products, {1} sums (mode {2})", multiply,
          accumulate, written ? *written.getMode() : fallback);
}

namespace {
struct ResolvePrecision
    : tensorcore::impl::ResolvePrecisionPassBase<ResolvePrecision> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](ContractionOp op) { resolve(op, precision); });
  }
};
} // namespace
