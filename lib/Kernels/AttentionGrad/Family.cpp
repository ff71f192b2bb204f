//===- Family.cpp - The family of attention's gradients -------------------===//

#include "Builder/Division.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Attention/LikeFamily.h"
#include "Kernels/AttentionGrad/Config.h"
#include "Kernels/Families.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention_grad;

namespace {
class AttentionGradFamily final
    : public attention::ConfiguredFamily<Config, attention_grad::check> {
public:
  explicit AttentionGradFamily(AttentionGradOp op) : ConfiguredFamily(op) {}

  Int emitMultiplyAdds(ImplicitLocOpBuilder &b) const override {
    return emitScoreCount(b) *
           (3 * attention.headSize + 2 * attention.valueSize);
  }

  LogicalResult analyze() override {
    if (!target.chip->has(Feature::AsyncCopy))
      return emitError(op.getLoc(), "the gradient of an attention needs sm_80 "
                                    "or later, but the chip is ")
             << target.chip->name;
    if (mayDivideByZero(attention.op.getScores()))
      return emitError(op.getLoc(),
                       "the gradient of an attention divides integers only by "
                       "constants other than zero");
    return AttentionLikeFamily::analyze();
  }

  FailureOr<SmallVector<Variant>> specialize(const Policy &policy,
                                             size_t budget) override {
    return SmallVector<Variant>{
        {op, policy.batchInvariant ? 1 : std::max<size_t>(1, budget / 4)}};
  }

  void enumerate(const Policy &policy, Candidates &found) const override {
    enumerateSchedules(*problem, policy, found);
  }

  CostModel getCostModel(const Policy &policy) const override {
    return attention_grad::getCostModel(*problem, policy);
  }

  void explainTiles(ArrayRef<Schedule> ranked,
                    const Policy &policy) const override {
    Config c(*problem, ranked.front());
    explainResources(ranked, policy, c.getResources());
    explainMask(c.classify, c.inputStages);
    if (c.splitK > 1)
      explain(op, "split",
              "the queries in {0} parts, whose gradients of keys and values a "
              "second kernel adds in order",
              c.splitK);
  }
};
} // namespace

static std::unique_ptr<KernelFamily> matchAttentionGrad(ScheduledOp op) {
  auto gradient = dyn_cast<AttentionGradOp>(*op);
  return gradient ? std::make_unique<AttentionGradFamily>(gradient) : nullptr;
}

const FamilyInfo tensorcore::kAttentionGradFamily{matchAttentionGrad,
                                                  Constants::kBuiltIn};
