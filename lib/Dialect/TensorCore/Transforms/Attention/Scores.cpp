//===- Scores.cpp - From a formula to a scores region ---------------------===//

#include "Dialect/TensorCore/Transforms/Attention/Scores.h"

#include "Builder/Division.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

bool ScoreSpace::follows(const Node *node, Attention::Loop index) const {
  DenseSet<unsigned> own = formula.getLoops(node);
  return llvm::any_of(dims[index],
                      [&](unsigned loop) { return own.contains(loop); });
}

Value ScoreSpace::buildBias(ImplicitLocOpBuilder &b, const Node *node) const {
  std::array<Group, 4> own;
  for (unsigned index : llvm::seq(4U))
    if (follows(node, Attention::Loop(index)))
      own[index] = dims[index];
  return buildTensor(b, formula, node, own);
}

std::optional<std::array<int64_t, 4>>
ScoreSpace::decompose(const Linear &index) const {
  std::array<int64_t, 4> factors{};
  Linear rest = formula.loops.resolve(index);
  for (auto [group, factor] : llvm::zip_equal(dims, factors)) {
    factor = group.empty() ? 0 : rest.getStep(group.back()).factor;
    rest =
        formula.loops.resolve(rest - formula.loops.join(group).index * factor);
  }
  return rest.terms.empty() ? std::optional(factors) : std::nullopt;
}

bool ScoreSpace::isComputed(const Node *node) const {
  auto isPossible = [&](const Node *each) {
    switch (each->kind) {
    case Node::Constant:
    case Node::Captured:
      return isScalarType(each->type);
    case Node::Position:
      return decompose(*each->linear).has_value();
    case Node::Scalar:
      return isScalarOp(each->op) && !mayDivideByZero(each->op);
    default:
      return false;
    }
  };
  if (!isPossible(node))
    return false;
  Nodes all = collectNodes(node);
  constexpr size_t kMaxNodes = 32;
  if (all.size() <= kMaxNodes && llvm::all_of(all, isPossible))
    return true;
  // No array holds an `index`.
  if (llvm::any_of(node->operands, [&](const Node *operand) {
        return operand->type.isIndex() &&
               !llvm::all_of(collectNodes(operand), isPossible);
      }))
    return false;
  if (node->is<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>())
    return true;
  // What combines small arrays into one with an element for each query and key
  // is cheaper to compute than to store.
  size_t loops = formula.getLoops(node).size();
  auto reads = llvm::filter_to_vector(
      all, [](const Node *each) { return each->kind == Node::Read; });
  return follows(node, Attention::Query) && follows(node, Attention::Key) &&
         reads.size() <= kMaxInputs / 2 &&
         llvm::none_of(reads, [&](const Node *read) {
           return formula.getLoops(read).size() == loops;
         });
}

ScoreRegion::ScoreRegion(ImplicitLocOpBuilder &outer, const ScoreSpace &space)
    : b(outer.getLoc(), outer.getContext()), outer(outer), space(space) {
  Block *body = b.createBlock(&region, {}, b.getF32Type(), b.getLoc());
  for (int index = 0; index < 4; ++index)
    body->addArgument(b.getIndexType(), b.getLoc());
}

Value ScoreRegion::buildTerm(const Node *node) {
  if (Value found = made.lookup(node))
    return found;
  Value value = node->value;
  if (!space.isComputed(node)) {
    SmallVector<Group> groups;
    SmallVector<unsigned> indices;
    for (unsigned index : llvm::seq(4U))
      if (space.follows(node, Attention::Loop(index))) {
        groups.push_back(space.dims[index]);
        indices.push_back(index);
      }
    extras.emplace_back(
        buildTensor(outer, space.formula, node, groups),
        AffineMap::getMultiDimMapWithTargets(4, indices, b.getContext()));
    value = region.addArgument(node->type, b.getLoc());
  } else if (node->kind == Node::Position) {
    value = arith::ConstantIndexOp::create(b, node->linear->offset);
    for (auto [index, factor] :
         llvm::enumerate(*space.decompose(*node->linear)))
      if (factor != 0)
        value = b.createOrFold<arith::AddIOp>(
            b.createOrFold<arith::MulIOp>(
                region.getArgument(1 + index),
                arith::ConstantIndexOp::create(b, factor)),
            value);
  } else if (!value) {
    value = buildScalar(
        b, *node, llvm::map_to_vector(node->operands, [&](const Node *each) {
          return buildTerm(each);
        }));
  }
  return made[node] = value;
}

SetVector<const Node *> fusion::findScoreNodes(const Node *score,
                                               const Node *product) {
  SetVector<const Node *> nodes;
  for (const Node *node : collectNodes(score))
    if (node == product || llvm::any_of(node->operands, [&](const Node *each) {
          return nodes.contains(each);
        }))
      nodes.insert(node);
  return nodes;
}

bool fusion::needsRoundings(const Node *score, const Node *product) {
  return llvm::any_of(findScoreNodes(score, product), [&](const Node *node) {
    return node != product &&
           !node->is<arith::DivFOp, arith::ExtFOp, arith::MulFOp, arith::NegFOp,
                     arith::SelectOp, arith::TruncFOp>();
  });
}

Value ScoreRegion::buildScore(const Node *score, const Node *product) {
  bool rounds = needsRoundings(score, product);
  auto widen = [&](const Node *node) -> Value {
    if (std::optional<double> number = node->getFloat())
      return arith::ConstantOp::create(b, b.getF32FloatAttr(float(*number)));
    Value value = buildTerm(node);
    return isa<FloatType>(node->type) ? convertFloat(b, value, b.getF32Type())
                                      : value;
  };
  for (const Node *node : findScoreNodes(score, product)) {
    Value value = getScore();
    if (node->is<arith::ExtFOp, arith::TruncFOp>()) {
      value = made[node->operands[0]];
    } else if (node != product) {
      value = buildScalar(b, *node, llvm::map_to_vector(node->operands, widen));
      if (isa<FloatType>(node->type))
        value.setType(b.getF32Type());
    }
    if (rounds && isa<Float16Type, BFloat16Type>(node->type) &&
        !node->is<arith::SelectOp>())
      value =
          convertFloat(b, convertFloat(b, value, node->type), b.getF32Type());
    made[node] = value;
  }
  return made[score];
}

void ScoreRegion::attach(AttentionLikeOp op, Value score) {
  YieldOp::create(b, score);
  if (!extras.empty()) {
    op.getExtrasMutable().assign(
        llvm::to_vector(llvm::make_first_range(extras)));
    op.setExtraMapsAttr(b.getAffineMapArrayAttr(
        llvm::to_vector(llvm::make_second_range(extras))));
  }
  op.getScores().takeBody(region);
}
