//===- Advisor.cpp - Prices epilogues for fusion --------------------------===//

#include "Kernels/Gemm/Cost/Advisor.h"
#include "Dialect/Simt/IR/Simt.h"
#include "Dialect/TensorCore/IR/Epilogue.h"
#include "Dialect/TensorCore/IR/EpilogueAdvisor.h"
#include "Kernels/Gemm/Cost/Pricer.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

/// Describes an op whose precision may not be resolved yet. Every mode
/// multiplies narrow floats as they are, so only those have a prediction.
static std::unique_ptr<ContractionFamily> describeEarly(ContractionOp op) {
  Type element = getElementTypeOrSelf(op.getA());
  if (!isa<FloatType>(element) || getBitWidth(element) > 16)
    return nullptr;
  PrecisionAttr written = op.getPrecisionAttr();
  if (!written || written.getMode())
    op.setPrecisionAttr(PrecisionAttr::get(
        op.getContext(), std::nullopt, element, op.getAccumulatorType(),
        /*pieces=*/1, isByteFloat(element) ? kScaleBlockK : 0));
  return describeQuietly(op);
}

/// The columns of the other GEMMs that will probably share the op's launch.
static int64_t countSiblingColumns(const ContractionFamily &family,
                                   Operation *trial) {
  ContractionOp op = family.contraction;
  if (!isa<GemmOp>(op) || !op.hasPureTensorSemantics() ||
      !family.own.mayUseTMA() || !family.sizes.isStatic(&Sizes::n))
    return 0;
  int64_t columns = 0, count = 1;
  for (Operation *user : op.getA().getUsers()) {
    auto other = dyn_cast<GemmOp>(user);
    if (!other || user == op || user == trial || other.getA() != op.getA() ||
        user->getBlock() != op->getBlock() ||
        other.getTransposeA() != op.getTransposeA())
      continue;
    int64_t width = cast<ShapedType>(other.getC().getType()).getShape().back();
    if (0 < width && width <= kMaxSide / kMaxSiblings && count++ < kMaxSiblings)
      columns += width;
  }
  return columns;
}

static void widen(ContractionFamily &family, int64_t columns) {
  for (int64_t *side : {&family.own.min.n, &family.own.max.n,
                        &family.swapped.min.m, &family.swapped.max.m})
    *side += columns;
  family.sizes = family.own;
}

namespace {
class Advisor final : public EpilogueAdvisor {
public:
  std::optional<bool> pays(ContractionOp fused, ContractionOp plain,
                           SavedWork saved) override {
    // A pinned schedule was chosen for the op with its usual epilogue. The
    // arrays around a convolution are not laid out yet, so only what restricts
    // its schedule is priced.
    if (plain.getScheduleAttr() ||
        (!isa<GemmOp>(plain) && getExchanges(fused).empty()))
      return std::nullopt;
    PrecisionAttr written = plain.getPrecisionAttr();
    llvm::scope_exit restore([&] {
      fused.setPrecisionAttr(written);
      plain.setPrecisionAttr(written);
    });
    auto with = describeEarly(fused), without = describeEarly(plain);
    if (!with || !without)
      return std::nullopt;
    // A narrow GEMM, such as that for k, is slow on wide tiles only if it runs
    // alone. So both ops are priced as if their siblings were like them.
    int64_t columns = countSiblingColumns(*without, fused);
    widen(*with, columns);
    widen(*without, columns);
    Times apart = pricer.predict(*without);
    if (std::isinf(apart.max()))
      return std::nullopt;
    apart += pricer.predictPasses(*without, saved.launches, saved.bytes);
    return pricer.paysToFuse(*with, apart);
  }

private:
  Pricer pricer{Policy()};
};
} // namespace

void gemm::registerEpilogueAdvisor(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, TensorCoreDialect *dialect) {
    // Any pass that drives the family may turn an epilogue into a scatter.
    context->loadDialect<simt::SimtDialect>();
    dialect->addInterface<EpilogueAdvisors>(
        +[]() -> std::unique_ptr<EpilogueAdvisor> {
          return std::make_unique<Advisor>();
        });
  });
}
