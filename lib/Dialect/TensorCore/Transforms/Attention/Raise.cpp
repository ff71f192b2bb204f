//===- Raise.cpp - Raising two GEMMs and a softmax to attention -----------===//
//
// The second GEMM's operand is followed back to the first GEMM as one formula.
// Its loops are then sorted by the operands that they index, so it does not
// matter how the source transposed, reshaped or repeated them.
//
//===----------------------------------------------------------------------===//

#include "Dialect/TensorCore/Transforms/Attention/Attention.h"
#include "Dialect/TensorCore/Transforms/Attention/Raiser.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

namespace {
class ForwardRaiser : public Raiser {
public:
  ForwardRaiser(Extents &extents, const Chain &chain)
      : Raiser(extents, chain.first, chain.ops), chain(chain),
        second(chain.second) {}

  /// Returns whether the chain is an attention.
  bool match() {
    if (!isIndexable(second.getC().getType()) ||
        !isIndexable(second->getOperand(chain.side).getType()))
      return false;
    result = formula.addLoops(second.getC());
    keyIndex = formula.loops.add(
        formula.extents.get(Formula::getInnerDim(second, chain.side)));
    valueChannel = result.end()[chain.side ? -2 : -1];
    Access weight = Formula::locate(second, chain.side, result, keyIndex);
    if (!isExpressible(formula.loops, weight))
      return false;
    softmax = Softmax::match(formula, formula.read(weight), keyIndex);
    obstacle = softmax.obstacle;
    rounding = findRounding(second->getResult(0), roundings);
    return softmax.score &&
           require(chain.isClosed,
                   "other ops use its scores or probabilities") &&
           requireBare(first) && requireBare(second) && matchScores() &&
           matchOperands(
               Formula::locate(second, 1 - chain.side, result, keyIndex)) &&
           requirePrecision(second, rounding) &&
           require(matchLoops(), "its GEMMs do not have the same queries") &&
           require(!softmax.sink || isSinkOfHead(),
                   "its sink is not one f16, bf16 or f32 for each head");
  }

  void raise() {
    Loops &loops = formula.loops;
    auto &[batch, heads, queries, keys] = space.dims;
    ImplicitLocOpBuilder b(second.getLoc(), second);
    AttentionOp op = buildAttention(
        b, rounding ? rounding : getElementTypeOrSelf(second.getC()),
        /*hasLse=*/false);
    setScores(op, /*takesMask=*/true);
    if (softmax.sink) {
      ImplicitLocOpBuilder before(op.getLoc(), op);
      op.getSinksMutable().assign(
          buildTensor(before, formula, softmax.sink, heads));
    }
    report(op, "an attention");
    replace(b, {second->getResult(0), result},
            {op.getResult(0),
             {loops.join(batch), loops.join(heads), loops.join(queries),
              valueChannel}},
            /*factor=*/1, roundings);
  }

private:
  bool matchLoops() {
    Loops &loops = formula.loops;
    Group all;
    for (const Coordinate &each : ArrayRef(result).drop_back(2))
      all.append(loops.getLoops(each.index));
    all.append(loops.getLoops(result.end()[chain.side ? -1 : -2].index));
    sortLoops(all, /*mayShare=*/all);
    return all.size() + space.dims[Attention::Key].size() ==
           getLoops(loops, product->access).size();
  }

  bool isSinkOfHead() const {
    const Node *sink = softmax.sink;
    return isa<Float16Type, BFloat16Type, Float32Type>(sink->type) &&
           findChainReads(sink).empty() &&
           llvm::all_of(formula.getLoops(sink), [&](unsigned loop) {
             return llvm::is_contained(space.dims[Attention::Head], loop);
           });
  }

  const Chain &chain;
  GemmOp second;
  /// The coordinates of the second GEMM's result.
  SmallVector<Coordinate, 4> result;
  /// The type that all `roundings` convert the result to, or null.
  Type rounding;
  SmallVector<linalg::LinalgOp> roundings;
};
} // namespace

/// Raises the attention that ends in `second`, or says why it nearly is one.
static void raiseForward(Extents &extents, GemmOp second,
                         DenseSet<Operation *> &replaced) {
  StringRef obstacle;
  for (const Chain &chain : findChains(extents, second)) {
    ForwardRaiser raiser(extents, chain);
    if (raiser.match()) {
      raiser.raise();
      replaced.insert_range(chain.ops);
      replaced.insert(second);
      return;
    }
    obstacle = obstacle.empty() ? raiser.obstacle : obstacle;
  }
  if (!obstacle.empty())
    emitRemark(second.getLoc(),
               "this GEMM of a softmax is not fused into an attention, as ")
        << obstacle;
}

void fusion::raiseAttentions(Operation *function) {
  SmallVector<GemmOp> gemms;
  function->walk([&](GemmOp op) {
    if (op->getNumResults() == 1)
      gemms.push_back(op);
  });
  Extents extents(function);
  DenseSet<Operation *> tried, handled, replaced;
  for (GemmOp second : gemms) {
    for (const Chain &chain : findChains(extents, second))
      if (!chain.isClosed && !handled.contains(second) &&
          tried.insert(chain.first).second)
        raiseGradient(extents, chain.first, handled, replaced);
    if (!handled.contains(second))
      raiseForward(extents, second, replaced);
  }
  eraseUnused(function, replaced);
}
