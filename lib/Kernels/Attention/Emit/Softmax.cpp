//===- Softmax.cpp - One thread's part of an online softmax ---------------===//

#include "Kernels/Attention/Emit/Softmax.h"
#include "Builder/Math.h"
#include "Builder/Scalars.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

static constexpr double kLog2E = llvm::numbers::log2e;

/// A P may be 2 to this power times the pivot's. A key that outweighs the rest
/// by more becomes the pivot, whose P is a power of two and so is not rounded.
static constexpr int64_t kMarginBits = 2;
static constexpr double kMargin = kMarginBits / kLog2E;

/// One `fma` scales a score and subtracts the scaled pivot. The rounding of the
/// latter cancels in the quotient, but grows with it until a P overflows. A
/// pivot beyond this magnitude is therefore subtracted first.
static constexpr double kLargePivot = 512;

/// The `math` op, with no approximate instruction.
template <typename Op>
static Real emitExact(Real x) {
  OwningOpRef<Op> pattern = Op::create(x.getBuilder(), Value(x));
  return {x.getBuilder(), emitMath(x.getBuilder(), *pattern, Value(x))[0]};
}

Real attention::raiseTwo(const Problem &problem, Real x) {
  return problem.op.getApproximate()
             ? x.make<math::Exp2Op>(Value(x), arith::FastMathFlags::afn)
             : emitExact<math::Exp2Op>(x);
}

static Real makeFinite(Real pivot) {
  return pivot.unless(pivot == -HUGE_VAL, 0);
}

Real attention::exponentiate(const Problem &problem, Real x, Real pivot) {
  return raiseTwo(problem, (x - makeFinite(pivot)) * kLog2E);
}

Real attention::getLogarithm(Real x) { return emitExact<math::LogOp>(x); }

Real attention::getLarger(Real x, Real y) {
  return x.make<arith::MaxNumFOp>(Value(x), Value(y));
}

static Real getSum(Real x, Real y) { return x + y; }

static Int isLarge(Real pivot) { return pivot.abs() > kLargePivot; }

/// P multiplies V before it is normalized, and bf16 spans the range of an f32,
/// so there a row of P must add up to less than 1.
static Real getShift(const ScoreReader &reader) {
  const Launch &launch = reader.launch;
  ImplicitLocOpBuilder &b = launch.b;
  if (!launch.problem.element.isBF16())
    return {b, emitZero(b, b.getF32Type())};
  // The size of a packed array or of a page table follows the other sequences,
  // and the bits of this one must not.
  Int keys = launch.problem.op.getKeyOffsets() || launch.problem.pageSize
                 ? reader.tile.sequence.keys.length
                 : launch.geometry.keys;
  Value zeros = b.createOrFold<math::CountLeadingZerosOp>(Value(keys));
  return {b, b.createOrFold<arith::SIToFPOp>(
                 b.getF32Type(), Value(Int(b, zeros) - (33 + kMarginBits)))};
}

Softmax::Softmax(const ScoreReader &reader)
    : launch(reader.launch), b(launch.b), problem(launch.problem),
      rows(reader.rows.size()), firstColumn(reader.origin.column),
      shift(getShift(reader)) {}

SmallVector<Value> Softmax::getInitialState() const {
  SmallVector<Value> state(rows, shift.like(-HUGE_VAL));
  state.append(rows, shift.like(0));
  return state;
}

Softmax::Exponent Softmax::getExponent(Real pivot) const {
  return {pivot.like(0).unless(isLarge(pivot), makeFinite(pivot)),
          pivot.fma(-kLog2E, shift).unless(isLarge(pivot), shift)};
}

static Int isTrueInWarp(ImplicitLocOpBuilder &b, Int condition) {
  return Int(b, tile::BallotOp::create(b, condition)) != 0;
}

/// Gives the state, each row's scale, each row's multiplier of its scores, and
/// those scores less their base. A row never depends on its neighbors.
SmallVector<Value> Softmax::movePivots(const Scores &scores,
                                       ArrayRef<Real> tops,
                                       ValueRange state) const {
  SmallVector<Value> next = state, multipliers, factors, bases;
  Int anyIsLarge(b, 0, /*bits=*/1);
  for (size_t row : llvm::seq(rows)) {
    Real before(b, state[row]),
        top = Fragment::reduceLanes(tops[row], getLarger);
    Real pivot = before.unless(top > before + kMargin, top);
    Exponent from = getExponent(before), to = getExponent(pivot);
    Real scale =
        raiseTwo(problem,
                 (from.base - to.base).fma(kLog2E, to.offset - from.offset))
            .unless(before == -HUGE_VAL, 0);
    next[row] = pivot;
    next[rows + row] = scale * Real(b, state[rows + row]);
    next.push_back(scale);

    Int large = isLarge(pivot);
    anyIsLarge = anyIsLarge | large;
    multipliers.push_back((scores.factor * kLog2E).unless(large, kLog2E));
    factors.push_back(pivot.like(1).unless(large, scores.factor));
    bases.push_back(to.base);
  }
  next.append(multipliers);
  auto subtract = [&] {
    return scores.values
        .broadcast(factors, [](Real x, Real y) { return x * y; })
        .broadcast(bases, [](Real x, Real y) { return x - y; })
        .elements;
  };
  next.append(emitIfElse(b, isTrueInWarp(b, anyIsLarge), subtract,
                         [&] { return scores.values.elements; }));
  return next;
}

Softmax::Update Softmax::advance(const Scores &scores, ValueRange state,
                                 function_ref<Value()> getOutput) const {
  SmallVector<Real> tops;
  Int moves(b, 0, /*bits=*/1);
  for (size_t row : llvm::seq(rows)) {
    Real pivot(b, state[row]);
    tops.push_back(
        scores.values.reduceRow(row, shift.like(-HUGE_VAL), getLarger) *
        scores.factor);
    moves = moves | (tops.back() > pivot + kMargin) | isLarge(pivot);
  }
  moves = getOutput ? isTrueInWarp(b, moves) : moves.like(1);
  auto keepPivots = [&] {
    SmallVector<Value> same = state;
    same.append(rows, shift.like(1));
    same.append(rows, scores.factor * kLog2E);
    same.append(scores.values.elements);
    return same;
  };
  SmallVector<Value> all = emitIfElse(
      b, moves, [&] { return movePivots(scores, tops, state); }, keepPivots);

  ArrayRef<Value> parts = all, multipliers = parts.slice(3 * rows, rows);
  Update update{{}, {}, SmallVector<Value>(parts.take_front(2 * rows))};
  if (getOutput) {
    Fragment sums = launch.mma.readAccumulator(getOutput());
    auto shrink = [&] {
      return sums
          .broadcast(parts.slice(2 * rows, rows),
                     [](Real x, Real y) { return x * y; })
          .elements;
    };
    update.output =
        sums.with(emitIfElse(b, moves, shrink, [&] { return sums.elements; }))
            .pack();
  }

  // From here on there is no branch, so all else issues between the
  // exponentials, which take the longest.
  Fragment p = scores.values.with(parts.drop_front(4 * rows));
  for (size_t row : llvm::seq(rows)) {
    Real offset = getExponent({b, update.state[row]}).offset;
    p.mapRow(row, [&](Real score) {
      return raiseTwo(problem, score.fma(Real(b, multipliers[row]), offset));
    });
    Value &sum = update.state[rows + row];
    sum = p.reduceRow(row, {b, sum}, getSum);
  }
  update.p =
      p.toOperand(launch.mma.getOperandType(
                      /*isA=*/true, launch.config.tile.row, problem.element),
                  firstColumn);
  return update;
}

Softmax::Total Softmax::getTotal(ValueRange state, size_t row) const {
  Real pivot(b, state[row]),
      sum = Fragment::reduceLanes({b, state[rows + row]}, getSum);
  Exponent exponent = getExponent(pivot);
  Real own = (makeFinite(pivot) - exponent.base).fma(kLog2E, exponent.offset);
  return {pivot, sum, sum * emitExact<math::Exp2Op>(-own)};
}

Real Softmax::weigh(Real score, Real pivot) const {
  return raiseTwo(problem,
                  (score - makeFinite(pivot)).min(kMargin).fma(kLog2E, shift));
}
