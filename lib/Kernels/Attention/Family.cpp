//===- Family.cpp - The family of attention -------------------------------===//

#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Attention/Config.h"
#include "Kernels/Attention/LikeFamily.h"
#include "Kernels/Families.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

namespace {
class AttentionFamily final
    : public ConfiguredFamily<Config, attention::check> {
public:
  explicit AttentionFamily(AttentionOp op) : ConfiguredFamily(op) {}

  Int emitMultiplyAdds(ImplicitLocOpBuilder &b) const override {
    return emitScoreCount(b) * (attention.headSize + attention.valueSize);
  }

  /// A row's bits depend on its tile, so batch invariance allows one kernel.
  /// Otherwise there are fewer than a GEMM's, as each is slower to compile.
  FailureOr<SmallVector<Variant>> specialize(const Policy &policy,
                                             size_t budget) override {
    budget = policy.batchInvariant ? 1 : budget / 2;
    // The cost model cannot find this cut, as it changes the problem.
    if (budget <= 1 || op.getScheduleAttr() || attention.op.getDropout() ||
        attention.heads == attention.keyHeads || problem->packedHeads > 1 ||
        sizes.min.m > kMaxPackedQueries || sizes.max.m <= kMaxPackedQueries)
      return SmallVector<Variant>{{op, budget}};
    return SmallVector<Variant>{
        {op, budget / 2},
        {splitAt(&Sizes::m, kMaxPackedQueries), budget - budget / 2}};
  }

  void enumerate(const Policy &policy, Candidates &found) const override {
    enumerateSchedules(*problem, policy, found);
  }

  CostModel getCostModel(const Policy &policy) const override {
    return attention::getCostModel(*problem, policy);
  }

  void explainTiles(ArrayRef<Schedule> ranked,
                    const Policy &policy) const override {
    const Problem &p = *problem;
    Config c(p, ranked.front());
    explainResources(ranked, policy, c.getResources());
    if (StringRef obstacle = p.findWgmmaObstacle();
        p.target.chip->has(Feature::Wgmma) && !obstacle.empty() &&
        p.sizes.max.m > kMaxPackedQueries)
      emitRemark(op.getLoc(),
                 "this attention uses mma.sync, which is slower for "
                 "many queries, as ")
          << obstacle;
    if (c.mma != p.findMmas()[0])
      explain(op, "instruction",
              "{0} after all, as it is predicted to be faster",
              InstructionKind(c.mma->kind));
    if (c.getClusterSize() > 1)
      explain(op, "cluster", "two {0} share their loads of keys and values",
              c.getClusterHeads() > 1 ? "heads" : "tiles of queries");
    if (p.packedHeads > 1)
      explain(op, "heads", "{0} share a tile, and read their keys once",
              p.packedHeads);
    if (c.sharesKeys)
      explain(op, "values", "the keys' own tiles, which are loaded once");
    explainMask(c.classify, c.inputStages);
    if (c.splitK > 1)
      explain(op, "split",
              "the keys in {0}{1} parts, which {2} combines in order",
              p.sizes.isStatic() ? "" : "up to ", c.splitK,
              tensorcore::describe(c.reducer));
    if (c.streamK)
      explain(op, "split",
              "the keys evenly among {0} blocks, by a plan that is made on the "
              "device",
              c.streamK);
    if (c.repack == Repack::None)
      explain(op, "repack", "none, so a call with misaligned rows is refused");
  }
};
} // namespace

static std::unique_ptr<KernelFamily> matchAttention(ScheduledOp op) {
  auto attention = dyn_cast<AttentionOp>(*op);
  return attention ? std::make_unique<AttentionFamily>(attention) : nullptr;
}

const FamilyInfo tensorcore::kAttentionFamily{matchAttention,
                                              Constants::kBuiltIn};
