//===- ResolvePrecision.cpp - Modes to types ------------------------------===//

#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/TensorCore/Transforms/Passes.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_RESOLVEPRECISIONPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

Type tensorcore::getPreferredType(Operation *op, PreferredType preferred) {
  bool hasBF16 = llvm::any_of(
      getInstructions(*getTarget(op).chip), [](const Mma *instruction) {
        return instruction->multiply == ElementType::BF16;
      });
  return getType(op->getContext(),
                 preferred == PreferredType::BF16 ||
                         (preferred == PreferredType::Auto && hasBF16)
                     ? ElementType::BF16
                     : ElementType::F16);
}

static PrecisionAttr resolve(ContractionOp op, PrecisionMode mode,
                             PreferredType preferred) {
  // Accumulators are promoted at these intervals along K, because tensor cores
  // round toward zero, and keep only about 14 bits of an fp8 MMA's accumulator.
  constexpr int64_t kBF16x3Interval = 32, kFP8Interval = 128;
  MLIRContext *context = op.getContext();
  auto get = [&](Type multiply, int64_t pieces = 1, int64_t interval = 0) {
    return PrecisionAttr::get(context, std::nullopt, multiply,
                              op.getAccumulatorType(), pieces, interval);
  };
  Type own = getElementTypeOrSelf(op.getA());
  if (isByteFloat(own) && mode != PrecisionMode::Fast)
    return get(own, 1, kFP8Interval);
  if (!own.isF32())
    return get(own);
  if (mode == PrecisionMode::High)
    return get(BFloat16Type::get(context), /*pieces=*/3, kBF16x3Interval);
  return get(mode == PrecisionMode::Medium ? FloatTF32Type::get(context)
                                           : getPreferredType(op, preferred));
}

static std::string describe(PrecisionAttr precision) {
  std::string text = llvm::formatv(
      "{0} operands{1}, {2} accumulators", precision.getMultiply(),
      precision.getPieces() > 1 ? " of three terms" : "",
      precision.getAccumulate());
  if (precision.getFold())
    text += llvm::formatv(", promoted every {0} of K", precision.getFold());
  return text;
}

namespace {
struct ResolvePrecision
    : tensorcore::impl::ResolvePrecisionPassBase<ResolvePrecision> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](ContractionOp op) {
      PrecisionAttr written = op.getPrecisionAttr();
      if (written && !written.getMode())
        return explain(op, "precision", "{0} (pinned)", describe(written));
      PrecisionMode mode = written ? *written.getMode() : precision;
      op.setPrecisionAttr(resolve(op, mode, preferredType));
      explain(op, "precision", "{0} (mode {1})",
              describe(op.getPrecisionAttr()), mode);
    });
  }
};
} // namespace
