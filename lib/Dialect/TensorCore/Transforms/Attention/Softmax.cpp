//===- Softmax.cpp - Finding a softmax in a formula -----------------------===//
//
// A reduction is evaluated with its loop bound to the key. It runs along the
// keys exactly if its term is then the very node that the softmax uses.
//
//===----------------------------------------------------------------------===//

#include "Dialect/TensorCore/Transforms/Attention/Softmax.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

static bool isAtLeastHalf(const Node *node) {
  return node->type.getIntOrFloatBitWidth() >= 16;
}

/// The value that `node` widens exactly, or `node` itself.
static const Node *skipWidening(const Node *node) {
  while (node->is<arith::ExtFOp>() && isAtLeastHalf(node->operands[0]))
    node = node->operands[0];
  return node;
}

const Node *fusion::skipConversions(const Node *node) {
  while (node->is<arith::ExtFOp, arith::TruncFOp>() && isAtLeastHalf(node) &&
         isAtLeastHalf(node->operands[0]))
    node = node->operands[0];
  return node;
}

/// Some front ends start a maximum from the lowest finite value.
static bool isLowest(const Node *node) {
  auto number = dyn_cast_if_present<FloatAttr>(node->constant);
  return number && number.getValue().isNegative() &&
         (number.getValue().isInfinity() || number.getValue().isLargest());
}

/// If `node` is one of `Ops`, and `matches` holds for one of its two operands,
/// returns the other.
template <typename... Ops>
static const Node *matchOther(const Node *node,
                              function_ref<bool(const Node *)> matches) {
  if (node->is<Ops...>())
    for (unsigned side : {0, 1})
      if (matches(node->operands[side]))
        return node->operands[1 - side];
  return nullptr;
}

static Softmax refuse(StringRef obstacle) {
  Softmax softmax;
  softmax.obstacle = obstacle;
  return softmax;
}

namespace {
struct Matcher {
  /// If `node` reduces the row by one of `Combiners`, from a value for which
  /// `isNeutral` holds, returns its term at `place`.
  template <typename... Combiners>
  const Node *matchReduction(const Node *node, const Coordinate &place,
                             function_ref<bool(const Node *)> isNeutral) {
    auto result = dyn_cast_if_present<OpResult>(node->access.array);
    auto op = result ? dyn_cast<linalg::LinalgOp>(result.getOwner()) : nullptr;
    if (!hasFormula(op) || mayFail(op) ||
        llvm::any_of(formula.loops.getLoops(place.index), [&](unsigned loop) {
          return formula.getLoops(node).contains(loop);
        }))
      return nullptr;
    OpOperand *init = op.getDpsInitOperand(result.getResultNumber());
    std::optional<SmallVector<Coordinate>> at =
        bind(op, init, node->access, place);
    if (!at || !isNeutral(formula.read({init->get(), node->access.at})))
      return nullptr;
    return matchOther<Combiners...>(
        formula.evaluate(op, *at)[result.getResultNumber()],
        [&](const Node *each) {
          return each->kind == Node::Previous &&
                 each->number == result.getResultNumber();
        });
  }

  /// The point of the loops of `op` that adds the term at `place` to `total`.
  std::optional<SmallVector<Coordinate>> bind(linalg::LinalgOp op,
                                              OpOperand *init,
                                              const Access &total,
                                              const Coordinate &place) {
    SmallVector<int64_t> sizes = op.getStaticLoopRanges();
    SmallVector<Coordinate> at(sizes.size());
    AffineMap map = op.getMatchingIndexingMap(init);
    for (auto [index, coordinate] : llvm::zip(map.getResults(), total.at))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        at[loop.getPosition()] = coordinate;
    auto reduced =
        llvm::filter_to_vector(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
          return !map.isFunctionOfDim(loop) && sizes[loop] != 1;
        });
    Coordinate rest = place;
    for (; reduced.size() > 1; reduced.pop_back()) {
      int64_t size = sizes[reduced.back()];
      std::optional<Extent> outer = rest.size.divide(size);
      auto digits =
          outer ? formula.loops.divide(rest.index, size) : std::nullopt;
      if (!digits)
        return std::nullopt;
      at[reduced.back()] = {digits->second, size};
      rest = {digits->first, *outer};
    }
    if (!reduced.empty())
      at[reduced[0]] = rest;
    for (OpOperand *input : op.getDpsInputOperands())
      if (!op.isScalar(input) &&
          !isExpressible(formula.loops, formula.locate(op, input, at)))
        return std::nullopt;
    // A longer reduction has the same terms, and more.
    for (unsigned loop : reduced) {
      Value array;
      unsigned dim = 0;
      if (failed(op.mapIterationSpaceDimToOperandDim(loop, array, dim)) ||
          formula.extents.get({array, dim}) != at[loop].size)
        return std::nullopt;
    }
    return at;
  }

  /// If `node` divides an exponential by a reduction, returns those two.
  static std::pair<const Node *, const Node *> matchQuotient(const Node *node) {
    const Node *power = nullptr, *sum = nullptr;
    if (node->is<arith::DivFOp>())
      std::tie(power, sum) = std::pair(node->operands[0], node->operands[1]);
    else
      power = matchOther<arith::MulFOp>(node, [&](const Node *each) {
        each = skipConversions(each);
        bool inverts =
            each->is<arith::DivFOp>() && each->operands[0]->getFloat() == 1;
        sum = inverts ? each->operands[1] : nullptr;
        return inverts;
      });
    if (!power)
      return {};
    power = skipConversions(power);
    sum = skipConversions(sum);
    auto op = sum->access.array
                  ? sum->access.array.getDefiningOp<linalg::LinalgOp>()
                  : nullptr;
    if (power->is<math::ExpOp>() && op &&
        op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)))
      return {power, sum};
    return {};
  }

  static linalg::SoftmaxOp getWholeOp(const Node *node) {
    return node->access.array
               ? node->access.array.getDefiningOp<linalg::SoftmaxOp>()
               : nullptr;
  }

  static bool resembles(const Node *node) {
    return getWholeOp(node) || matchQuotient(node).first;
  }

  /// If each of `terms` is a score minus the row's max, returns the scores.
  /// Otherwise the result is empty.
  Nodes removeShift(const Nodes &terms) {
    Nodes scores;
    for (auto [term, place] : llvm::zip_equal(terms, places)) {
      const Node *difference = skipConversions(term);
      if (!difference->is<arith::SubFOp>() ||
          difference->operands[1] != skipConversions(terms[0])->operands[1])
        return {};
      const Node *max = skipConversions(difference->operands[1]);
      if (const Node *inner =
              matchOther<arith::MaximumFOp, arith::MaxNumFOp>(max, isLowest))
        max = skipConversions(inner);
      const Node *compared =
          matchReduction<arith::MaximumFOp, arith::MaxNumFOp>(max, place,
                                                              isLowest);
      scores.push_back(skipWidening(difference->operands[0]));
      if (!compared || skipWidening(compared) != scores.back())
        return {};
    }
    return scores;
  }

  /// The operand of a `linalg.softmax` at `places`, if it runs along them.
  Nodes matchInputs(const Node *node) {
    linalg::SoftmaxOp op = getWholeOp(node);
    Access input{op.getInput(), node->access.at};
    Coordinate &along = input.at[op.getDimension()];
    if (along.size != places[0].size ||
        !(formula.loops.resolve(along.index - places[0].index) == Linear()))
      return {};
    Nodes scores;
    for (const Coordinate &place : places) {
      along = place;
      scores.push_back(formula.read(input));
    }
    return scores;
  }

  /// The exponents at `places`, if the quotient `node` sums along them.
  Nodes matchExponents(const Node *node) {
    auto [power, sum] = matchQuotient(node);
    Nodes exponents;
    for (const Coordinate &place : places) {
      const Node *term = matchSum(formula, sum, place);
      term = term ? skipConversions(term) : nullptr;
      if (!term ||
          (exponents.empty() ? term != power : !term->is<math::ExpOp>()))
        return {};
      exponents.push_back(term->operands[0]);
    }
    return exponents;
  }

  /// Matches a `node` that `resembles` a softmax.
  Softmax matchUnguarded(const Node *node) {
    Nodes scores = getWholeOp(node) ? matchInputs(node) : matchExponents(node);
    if (scores.empty())
      return refuse("its softmax does not run along the keys");
    if (!getWholeOp(node) && (scores = removeShift(scores)).empty())
      return refuse("its softmax does not subtract the max of each row");
    // Some models subtract the max themselves, before the softmax does.
    if (Nodes unshifted = removeShift(scores); !unshifted.empty())
      scores = unshifted;
    return {scores[0], scores.size() > 1 ? skipWidening(scores[1]) : nullptr};
  }

  /// Removes the negations of an i1, and flips `truth` for each.
  static const Node *skipNegations(const Node *node, bool &truth) {
    while (const Node *inner = matchOther<arith::XOrIOp>(
               node, [](const Node *each) { return each->isBool(true); })) {
      node = inner;
      truth = !truth;
    }
    return node;
  }

  /// Whether `node` equals `truth` exactly if all scores of the row are minus
  /// infinity.
  bool testsRow(const Node *node, bool truth, const Node *score) {
    node = skipNegations(node, truth);
    auto isNeutral = [=](const Node *start) { return start->isBool(truth); };
    node = truth ? matchReduction<arith::AndIOp>(node, places[0], isNeutral)
                 : matchReduction<arith::OrIOp>(node, places[0], isNeutral);
    if (!node)
      return false;
    node = skipNegations(node, truth);
    const Node *tested = matchOther<arith::CmpFOp>(
        node, [](const Node *each) { return each->getFloat() == -HUGE_VAL; });
    return tested && skipWidening(tested) == skipWidening(score) &&
           cast<arith::CmpFOp>(node->op).getPredicate() ==
               (truth ? arith::CmpFPredicate::OEQ : arith::CmpFPredicate::UNE);
  }

  Formula &formula;
  /// The place of the key in the softmax's row, and then that of a sink.
  SmallVector<Coordinate, 2> places;
};
} // namespace

const Node *fusion::matchSum(Formula &formula, const Node *node,
                             const Coordinate &along) {
  return Matcher{formula, {}}.matchReduction<arith::AddFOp>(
      node, along, [](const Node *start) { return start->getFloat() == 0; });
}

/// Matches a `probability` whose row holds the keys, and perhaps a sink at
/// either end.
static Softmax matchRow(Formula &formula, const Node *probability,
                        const Coordinate &key) {
  Softmax softmax = Matcher{formula, {key}}.matchUnguarded(probability);
  if (softmax.score || !key.size.isStatic())
    return softmax;
  int64_t last = key.size.factor, size = last + 1;
  for (auto [offset, sink] : {std::pair<int64_t, int64_t>(0, last), {1, 0}})
    if (Softmax longer =
            Matcher{formula, {{key.index + offset, size}, {sink, size}}}
                .matchUnguarded(probability);
        longer.score)
      return longer;
  return softmax;
}

Softmax Softmax::match(Formula &formula, const Node *probability,
                       const Coordinate &key) {
  Matcher matcher{formula, {key}};
  probability = skipConversions(probability);
  if (Matcher::resembles(probability))
    return matchRow(formula, probability, key);
  for (unsigned zero : {1, 2}) {
    if (!probability->is<arith::SelectOp>() ||
        probability->operands[zero]->getFloat() != 0)
      continue;
    const Node *plain = skipConversions(probability->operands[3 - zero]);
    if (!Matcher::resembles(plain))
      continue;
    Softmax softmax = matcher.matchUnguarded(plain);
    softmax.isGuarded = true;
    if (!softmax.score ||
        matcher.testsRow(probability->operands[0], zero == 1, softmax.score))
      return softmax;
  }
  if (llvm::any_of(collectNodes(probability), Matcher::resembles))
    return refuse("the probabilities are changed after the softmax");
  return {};
}
