//===- Simplify.cpp - An attention's heads and bias -----------------------===//

#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/TensorCore/Transforms/Attention/Attention.h"
#include "Dialect/TensorCore/Transforms/Attention/Scores.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

/// If consecutive K/V heads are copies of one, reads that one.
static void shareHeads(Extents &extents, AttentionOp op) {
  if (op.getKeyScales() || op.getValueScales())
    return;
  Formula formula(extents, [&](Operation *producer) {
    return isCopy(producer) && producer->getBlock() == op->getBlock();
  });
  Access key{op.getKey(), formula.addLoops(op.getKey())},
      value{op.getValue(), formula.addLoops(op.getValue())};
  value.at[1] = key.at[1];
  if (!isExpressible(formula.loops, value))
    return;
  const Node *nodes[] = {formula.read(key), formula.read(value)};
  Group heads = formula.loops.getLoops(key.at[1].index);
  size_t before = heads.size();
  while (!heads.empty() && llvm::none_of(nodes, [&](const Node *node) {
    return formula.getLoops(node).contains(heads.back());
  }))
    heads.pop_back();
  if (heads.size() == before)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto rebuild = [&](const Node *node, const Access &access) {
    SmallVector<Group> dims = formula.getDims(access.at);
    dims[1] = heads;
    return buildTensor(b, formula, node, dims);
  };
  op.getKeyMutable().set(rebuild(nodes[0], key));
  op.getValueMutable().set(rebuild(nodes[1], value));
  explain(op, "fused", "the copies of {0} K/V heads, as grouped queries",
          formula.loops.getSize(heads).factor);
}

static void absorbBias(Extents &extents, AttentionLikeOp op) {
  Value bias = op.getBias();
  if (!bias || !isIndexable(bias.getType()) || op.getQueryOffsets() ||
      op.getKeyOffsets() || op.getPageTable())
    return;
  Formula formula(extents, [&](Operation *producer) {
    auto map = dyn_cast<linalg::LinalgOp>(producer);
    return map && !mayFail(map) && map->getBlock() == op->getBlock();
  });
  SharedSizes shared = Attention(op).getLoops();
  SmallVector<Coordinate> indices;
  Access access{bias, {}};
  for (int64_t dim : llvm::seq(4)) {
    indices.push_back(formula.loops.add(extents.get(
        OperandDim{bias, dim}.getSize() == 1 ? shared[dim][0]
                                             : OperandDim{bias, dim})));
    access.at.push_back(OperandDim{bias, dim}.getSize() == 1 ? Coordinate()
                                                             : indices.back());
  }
  const Node *term = formula.read(access);
  if (formula.inlined.empty() && term->kind == Node::Read)
    return;
  ScoreSpace space{formula, {}};
  for (auto [group, index] : llvm::zip_equal(space.dims, indices))
    group = formula.loops.getLoops(index.index);

  ImplicitLocOpBuilder b(op.getLoc(), op);
  op.getBiasMutable().clear();
  // A scores region comes after a bias of floats, and before one of bools.
  // A bias that has a gradient must stay a bias.
  auto gradient = dyn_cast<AttentionGradOp>(*op);
  bool isLast = op.getScores().empty() && !(gradient && gradient.getBiasGrad());
  const Node *visible = term->type.isInteger(1) ? term
                        : isLast && !op.getPlainSoftmax()
                            ? matchAdditiveMask(term)
                            : nullptr;
  if (visible)
    return applyMask(b, op, space, visible);
  // A bias that all heads share is small enough to store.
  if (!isLast || !space.follows(term, Attention::Head) ||
      term->is<arith::ExtFOp>() || !space.isComputed(term))
    return op.getBiasMutable().assign(space.buildBias(b, term));
  ScoreRegion edit(b, space);
  edit.attach(op,
              arith::AddFOp::create(
                  edit.b, edit.getScore(),
                  convertFloat(edit.b, edit.buildTerm(term), b.getF32Type()),
                  arith::FastMathFlags::contract));
}

void fusion::simplifyAttentions(Operation *function) {
  Extents extents(function);
  function->walk([&](AttentionLikeOp op) {
    if (op->getNumResults() == 0 ||
        !llvm::all_of(op->getOperands().take_front(3), [](Value operand) {
          return isIndexable(operand.getType());
        }))
      return;
    if (auto forward = dyn_cast<AttentionOp>(*op))
      shareHeads(extents, forward);
    absorbBias(extents, op);
  });
}
