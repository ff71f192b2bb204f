//===- Masks.cpp - From a mask's formula to an attention's clauses --------===//

#include "Builder/Linalg.h"
#include "Dialect/TensorCore/Transforms/Attention/Scores.h"
#include "Dialect/TensorCore/Transforms/Attention/Softmax.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

const Node *fusion::matchAdditiveMask(const Node *term) {
  term = skipConversions(term);
  return term->is<arith::SelectOp>() && term->operands[1]->getFloat() == 0 &&
                 term->operands[2]->getFloat() == -HUGE_VAL
             ? term->operands[0]
             : nullptr;
}

namespace {
/// The condition `low + gap <= high`, on signed integers.
struct Bound {
  static std::optional<Bound> match(const Node *node) {
    if (!node->is<arith::CmpIOp>())
      return std::nullopt;
    const Node *x = node->operands[0], *y = node->operands[1];
    switch (cast<arith::CmpIOp>(node->op).getPredicate()) {
    case arith::CmpIPredicate::sle:
      return Bound{x, y, 0};
    case arith::CmpIPredicate::slt:
      return Bound{x, y, 1};
    case arith::CmpIPredicate::sge:
      return Bound{y, x, 0};
    case arith::CmpIPredicate::sgt:
      return Bound{y, x, 1};
    default:
      return std::nullopt;
    }
  }

  const Node *low, *high;
  int64_t gap;
};

class Clauses {
public:
  Clauses(ImplicitLocOpBuilder &b, AttentionLikeOp op, const ScoreSpace &space)
      : b(b), op(op), space(space), queries(getSize(Attention::Query)),
        keys(getSize(Attention::Key)) {}

  /// Offers each part of a conjunction to `take`, and returns the conjunction
  /// of the parts that it left, or null.
  const Node *remove(const Node *node, bool (Clauses::*take)(const Bound &)) {
    auto [entry, isNew] = rests.try_emplace(node);
    if (!isNew)
      return entry->second;
    if (!node->is<arith::AndIOp>()) {
      std::optional<Bound> bound = Bound::match(node);
      return entry->second =
                 node->isBool(true) || (bound && (this->*take)(*bound))
                     ? nullptr
                     : node;
    }
    const Node *x = remove(node->operands[0], take),
               *y = remove(node->operands[1], take);
    return rests[node] = x && y ? space.formula.apply(node->op, {x, y})
                         : x    ? x
                                : y;
  }

  const Node *removeAll(const Node *visible) {
    for (auto take :
         {&Clauses::takeCausal, &Clauses::takeWindow, &Clauses::takeLengths}) {
      rests.clear();
      visible = visible ? remove(visible, take) : nullptr;
    }
    return visible;
  }

  /// The number of keys that `key_lengths` leaves, if it is a constant.
  std::optional<int64_t> length;

private:
  Extent getSize(Attention::Loop index) const {
    return space.formula.loops.getSize(space.dims[index]);
  }

  /// If `bound` says `sign * (key - query) <= limit`, returns the limit.
  std::optional<int64_t> matchDiagonal(const Bound &bound, int64_t sign) const {
    if (!bound.low->linear || !bound.high->linear)
      return std::nullopt;
    Linear slack = *bound.high->linear - *bound.low->linear - bound.gap;
    if (space.decompose(slack) != std::array<int64_t, 4>{0, 0, sign, -sign})
      return std::nullopt;
    return slack.offset;
  }

  bool takeCausal(const Bound &bound) {
    std::optional<int64_t> limit = matchDiagonal(bound, 1);
    if (!limit || op.getCausal() ||
        (*limit != 0 && (!queries.isStatic() || !keys.isStatic() ||
                         *limit != keys.factor - queries.factor)))
      return false;
    op.setCausal(*limit == 0 ? Corner::UpperLeft : Corner::LowerRight);
    diagonal = limit;
    return true;
  }

  bool takeWindow(const Bound &bound) {
    std::optional<int64_t> limit = matchDiagonal(bound, -1);
    if (!limit || !diagonal || op.getWindow() || *limit + *diagonal < 0)
      return false;
    op.setWindow(*limit + *diagonal + 1);
    return true;
  }

  bool takeLengths(const Bound &bound) {
    // Lengths would move the diagonal of `lower_right`.
    if (op.getKeyLengths() || op.getCausal() == Corner::LowerRight ||
        !keys.isStatic() || !bound.low->linear || bound.high->type.isIndex() ||
        space.decompose(*bound.low->linear) !=
            std::array<int64_t, 4>{0, 0, 0, 1} ||
        llvm::any_of(
            std::array{Attention::Head, Attention::Query, Attention::Key},
            [&](auto index) { return space.follows(bound.high, index); }))
      return false;
    int64_t none = bound.low->linear->offset + bound.gap - 1;
    if (bound.high->constant && bound.high->linear)
      length = bound.high->linear->offset - none;
    Value limits =
        buildTensor(b, space.formula, bound.high, space.dims[Attention::Batch]);
    // The limit is clamped first, so that nothing overflows.
    op.getKeyLengthsMutable().assign(getOutput(buildMap(
        b, limits, makeEmptyLike(b, limits, b.getI32Type()),
        [&](ImplicitLocOpBuilder &b, ValueRange elements) {
          auto constant = [&](int64_t value) {
            return arith::ConstantIntOp::create(b, value, 64);
          };
          Value limit =
              elements[0].getType().isInteger(64)
                  ? elements[0]
                  : arith::ExtSIOp::create(b, b.getI64Type(), elements[0]);
          limit = arith::MaxSIOp::create(b, limit, constant(none));
          limit =
              arith::MinSIOp::create(b, limit, constant(none + keys.factor));
          return arith::TruncIOp::create(
              b, b.getI32Type(),
              arith::SubIOp::create(b, limit, constant(none)));
        })));
    return true;
  }

  ImplicitLocOpBuilder &b;
  AttentionLikeOp op;
  const ScoreSpace &space;
  Extent queries, keys;
  /// How far the last visible key is ahead of its query, if `takeCausal` took a
  /// bound.
  std::optional<int64_t> diagonal;
  DenseMap<const Node *, const Node *> rests;
};
} // namespace

void fusion::applyMask(ImplicitLocOpBuilder &b, AttentionLikeOp op,
                       const ScoreSpace &space, const Node *visible) {
  Clauses clauses(b, op, space);
  if (!op.getPlainSoftmax() && !Attention(op).isRagged())
    visible = clauses.removeAll(visible);
  // A static number of keys lets the schedule be chosen for it.
  if (clauses.length > 0 && !visible && op.getExtras().empty() &&
      isa<AttentionOp>(*op)) {
    op.getKeyLengthsMutable().clear();
    for (OpOperand *array : {&op.getKeyMutable(), &op.getValueMutable()})
      array->set(sliceAlong(b, array->get(), 2, b.getIndexAttr(0),
                            b.getIndexAttr(*clauses.length)));
  }
  if (visible)
    op.getBiasMutable().assign(space.buildBias(b, visible));
}
