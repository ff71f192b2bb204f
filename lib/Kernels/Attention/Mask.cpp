//===- Mask.cpp - What a mask does to the scores --------------------------===//

#include "Kernels/Attention/Mask.h"
#include "Builder/Division.h"
#include "Builder/Scalars.h"
#include "mlir/IR/Matchers.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

static constexpr unsigned kFirstIndex = 2, kFirstInput = kFirstIndex + 4;

static std::optional<double> matchConstant(Value value) {
  APFloat constant(0.0F);
  if (!matchPattern(value, m_ConstantFloat(&constant)))
    return std::nullopt;
  return constant.convertToDouble();
}

/// The positive constant that `op` multiplies its operand `carried` by, if it
/// does only that. A conversion counts as 1.
static std::optional<double> matchFactor(Operation *op, unsigned carried) {
  if (isa<arith::ExtFOp, arith::TruncFOp>(op))
    return 1;
  if (!isa<arith::MulFOp>(op) && !(isa<arith::DivFOp>(op) && carried == 0))
    return std::nullopt;
  double constant = matchConstant(op->getOperand(1 - carried)).value_or(0);
  if (!(constant > 0 && std::isfinite(constant)))
    return std::nullopt;
  return isa<arith::MulFOp>(op) ? constant : 1 / constant;
}

Mask::Mask(const Attention &attention)
    : holder(ModuleOp::create(attention.op.getLoc())), body(holder->getBody()) {
  AttentionLikeOp op = attention.op;
  auto b = ImplicitLocOpBuilder::atBlockEnd(op.getLoc(), body);
  SmallVector<Type> types(kFirstIndex, b.getF32Type());
  types.append(4, b.getIndexType());
  for (auto [array, map] : attention.getScoreInputs())
    types.push_back(getElementTypeOrSelf(array));
  body->addArguments(types, SmallVector<Location>(types.size(), b.getLoc()));
  ValueRange given = body->getArguments();
  result = attention
               .buildScore(b, given[0], op.getKeyScales() ? given[1] : Value(),
                           given.slice(kFirstIndex, 4),
                           given.drop_front(kFirstInput))
               .value;
}

/// The values that `wanted` are computed from, if the mask changes no score.
DenseSet<Value> Mask::findNeeded(ValueRange wanted) const {
  DenseSet<Value> needed(wanted.begin(), wanted.end());
  const Step *step = steps.begin();
  for (Operation &op : llvm::reverse(*body)) {
    const Step *own = step != steps.end() && step->op == &op ? step++ : nullptr;
    if (llvm::none_of(op.getResults(),
                      [&](Value each) { return needed.contains(each); }))
      continue;
    if (own && own->masks)
      needed.insert(op.getOperand(own->carried));
    else
      needed.insert_range(op.getOperands());
  }
  return needed;
}

/// Walks back from the result, and returns the score before the first step.
Value Mask::followSteps(const Attention &attention,
                        const DenseSet<Value> &scores) {
  // A term that is smooth in the indices, as ALiBi's is, hides nothing.
  DenseSet<Value> mayHide;
  for (auto [input, element] :
       llvm::zip_equal(attention.getScoreInputs(),
                       body->getArguments().drop_front(kFirstInput)))
    if (input.second.isFunctionOfDim(Attention::Key))
      mayHide.insert(element);
  for (Operation &op : *body)
    if (isa<arith::SelectOp>(op) ||
        llvm::any_of(op.getOperands(), [&](Value operand) {
          return mayHide.contains(operand) ||
                 matchConstant(operand).value_or(0) <= Attention::kFaintScore;
        }))
      mayHide.insert_range(op.getResults());

  auto isScore = [&](Value value) { return scores.contains(value); };
  Value score = result;
  while (Operation *op = isScore(score) ? score.getDefiningOp() : nullptr) {
    if (llvm::count_if(op->getOperands(), isScore) != 1)
      break;
    unsigned carried =
        llvm::find_if(op->getOperands(), isScore) - op->operand_begin();
    bool selects = isa<arith::SelectOp>(op) && carried > 0;
    bool adds =
        isa<arith::AddFOp>(op) || (isa<arith::SubFOp>(op) && carried == 0);
    bool addsSmooth = isa<math::FmaOp>(op) && carried == 2 &&
                      !mayHide.contains(op->getOperand(0)) &&
                      !mayHide.contains(op->getOperand(1));
    if (!selects && !adds && !addsSmooth && !matchFactor(op, carried))
      break;
    steps.push_back(
        {op, carried,
         selects || (adds && mayHide.contains(op->getOperand(1 - carried)))});
    score = op->getOperand(carried);
  }
  return score;
}

/// The operands of the masking steps, other than the score.
SmallVector<Value> Mask::getTerms() const {
  SmallVector<Value> terms;
  for (auto [op, carried, masks] : steps)
    for (OpOperand &operand : op->getOpOperands())
      if (masks && operand.getOperandNumber() != carried)
        terms.push_back(operand.get());
  return terms;
}

std::optional<Mask> Mask::find(const Attention &attention) {
  // A division is checked for every score that a query sees.
  Region &region = attention.op.getScores();
  if ((!attention.op.getBias() && region.empty()) || mayDivideByZero(region) ||
      llvm::any_of(region.getOps(), [](Operation &op) {
        return !isScalarOp(&op) && !isa<YieldOp>(op);
      }))
    return std::nullopt;
  Mask mask(attention);
  DenseSet<Value> scores{mask.body->getArgument(0)};
  for (Operation &op : *mask.body)
    if (llvm::any_of(op.getOperands(),
                     [&](Value operand) { return scores.contains(operand); }))
      scores.insert_range(op.getResults());
  Value unmasked = mask.followSteps(attention, scores);
  SmallVector<Value> terms = mask.getTerms();
  if (terms.empty())
    return std::nullopt;

  DenseSet<Value> needed = mask.findNeeded(terms);
  for (auto [loop, follows] : llvm::enumerate(mask.followed))
    follows = needed.contains(mask.body->getArgument(kFirstIndex + loop));
  mask.readsKeyIndex = mask.follows(Attention::Key);
  for (auto [number, input] : llvm::enumerate(attention.getScoreInputs())) {
    if (!needed.contains(mask.body->getArgument(kFirstInput + number)))
      continue;
    mask.inputs.push_back(number);
    for (auto [loop, follows] : llvm::enumerate(mask.followed))
      follows |= input.second.isFunctionOfDim(loop);
  }

  // A faint key is outweighed only if the score of a solid one is finite.
  needed = mask.findNeeded(unmasked);
  auto staysFinite = [&](Operation &op) {
    if (op.getNumResults() == 0 || !needed.contains(op.getResult(0)) ||
        !scores.contains(op.getResult(0)))
      return true;
    return isa<arith::MulFOp, arith::DivFOp, arith::ExtFOp, arith::TruncFOp,
               math::TanhOp>(op);
  };
  mask.mayBeFaint = llvm::all_of(*mask.body, staysFinite) &&
                    llvm::any_of(terms, [](Value term) {
                      return isa<FloatType>(term.getType()) &&
                             matchConstant(term) != -HUGE_VAL;
                    });

  // The softmax applies one factor for free, and only without a rounding.
  auto kept = llvm::filter_to_vector(
      mask.steps, [](const Step &step) { return !step.masks; });
  if (unmasked == mask.body->getArgument(0) && kept.size() <= 1 &&
      (kept.empty() || isa<arith::MulFOp>(kept[0].op)))
    mask.plainScale =
        kept.empty() ? 1 : matchFactor(kept[0].op, kept[0].carried);
  return mask;
}

void Mask::emit(ImplicitLocOpBuilder &b, ValueRange wanted, ValueRange at,
                Load load, IRMapping &values) const {
  DenseSet<Value> needed = findNeeded(wanted);
  values.map(body->getArguments().slice(kFirstIndex, 4), at);
  for (auto [number, element] :
       llvm::enumerate(body->getArguments().drop_front(kFirstInput)))
    if (needed.contains(element))
      values.map(element, load(number));
  auto step = steps.rbegin();
  for (Operation &op : *body) {
    const Step *own =
        step != steps.rend() && step->op == &op ? &*step++ : nullptr;
    if (llvm::none_of(op.getResults(),
                      [&](Value each) { return needed.contains(each); }))
      continue;
    if (own && own->masks)
      values.map(op.getResult(0), values.lookup(op.getOperand(own->carried)));
    else
      emitScalarOp(b, op, values);
  }
}

Mask::Effect Mask::evaluate(ImplicitLocOpBuilder &b, ValueRange at,
                            Load load) const {
  IRMapping values;
  emit(b, getTerms(), at, load, values);
  Effect effect{{b, emitZero(b, b.getF32Type())}, Int(b, 1, /*bits=*/1)};
  for (auto [op, carried, masks] : llvm::reverse(steps)) {
    auto get = [&, op = op](unsigned index) {
      return Real(b,
                  convertFloat(b, values.lookupOrDefault(op->getOperand(index)),
                               b.getF32Type()));
    };
    auto &[level, isPlain] = effect;
    if (!masks) {
      if (double factor = matchFactor(op, carried).value_or(1); factor != 1)
        level = level * factor;
    } else if (isa<arith::SelectOp>(op)) {
      Int keeps = Int(b, values.lookupOrDefault(op->getOperand(0))) ==
                  int64_t(carried == 1);
      effect = {get(3 - carried).unless(keeps, level), isPlain & keeps};
    } else {
      Real term = get(1 - carried);
      effect = {isa<arith::AddFOp>(op) ? level + term : level - term,
                isPlain & (term == 0)};
    }
  }
  return effect;
}

Value Mask::buildPlainScore(ImplicitLocOpBuilder &b, Value accumulator,
                            Value keyScale, ValueRange at, Load load) const {
  IRMapping values;
  values.map(body->getArguments().take_front(kFirstIndex),
             ArrayRef<Value>{accumulator, keyScale});
  emit(b, result, at, load, values);
  return values.lookup(result);
}
