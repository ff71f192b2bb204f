//===- Softmax.cpp - One thread's part of an online softmax ---------------===//

#include "Kernels/Attention/Emit/Softmax.h"
#include "Builder/Scalars.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

/// A P may be 2 to this power times the pivot's. A key that outweighs the rest
/// by more becomes the pivot, whose P is a power of two and so is not rounded.
static constexpr int64_t kMarginBits = 3;
static constexpr double kMargin = kMarginBits / kLog2E;

/// One `fma` scales a score and subtracts the scaled pivot. The rounding of the
/// latter cancels in the quotient, but grows with it until a P overflows. A
/// pivot beyond this magnitude is therefore subtracted first.
static constexpr double kLargePivot = 512;

static Real getSum(Real x, Real y) { return x + y; }

static Int isLarge(Real pivot) { return pivot.abs() > kLargePivot; }

Softmax::Softmax(const ScoreReader &reader)
    : reader(reader), launch(reader.launch), b(launch.b),
      problem(launch.problem), rows(reader.rows.size()),
      firstColumn(reader.origin.column) {}

SmallVector<Value> Softmax::getInitialState() const {
  Real zero(b, emitZero(b, b.getF32Type()));
  SmallVector<Value> state(rows, zero.like(-HUGE_VAL));
  state.append(rows, zero);
  return state;
}

/// A P is 2^(score * log2(e) + offset), if the pivot is not large.
static Real getOffset(Real pivot) { return pivot.fma(-kLog2E, pivot.like(0)); }

/// Turns the scores of one k-tile into its P.
class Softmax::Step {
public:
  Step(const Softmax &softmax, const Scores &scores, ValueRange state)
      : softmax(softmax), b(softmax.b), scores(scores), p(scores.values),
        earlier(state.take_front(softmax.rows)) {
    for (auto [row, value] : llvm::enumerate(earlier)) {
      Real before(b, value);
      // A difference is exact where a huge pivot plus the margin would round.
      auto passes = [&](Real top) { return top - before > kMargin; };
      Real top = p.reduceRow(row, getLarger) * scores.factor;
      // The vote takes each thread's own maximum, so it awaits no exchange.
      changes = changes | passes(top) | isLarge(before);
      top = Fragment::reduceLanes(top, getLarger);
      pivots.push_back(before.unless(passes(top), top));
    }
  }

  /// Makes the exponentials of the first `count` elements, row by row.
  void raise(size_t count) {
    for (auto [row, pivot] : llvm::enumerate(pivots)) {
      Real offset = getOffset({b, pivot});
      for (size_t index : p.findRow(row))
        if (raised.size() < count && raised.insert(index).second)
          p.elements[index] = weigh({b, p.elements[index]}, offset);
    }
  }

  /// Subtracts each large pivot from its row, whose exponentials so far are
  /// made anew. No other row changes, so none depends on its neighbors.
  void subtractLargePivots() {
    Int any(b, 0, /*bits=*/1);
    for (Value pivot : pivots)
      any = any | isLarge({b, pivot});
    emitUpdateIf(b, any, {p.elements, pivots, earlier}, [&] {
      for (size_t row : llvm::seq(pivots.size()))
        subtractIfLarge(row);
    });
  }

  /// What the sums of earlier k-tiles must be multiplied by, in each row.
  SmallVector<Value> getScales() const {
    SmallVector<Value> scales;
    for (auto [to, from] : llvm::zip_equal(pivots, earlier))
      scales.push_back(
          raiseTwo(softmax.problem, getOffset({b, to}) - getOffset({b, from})));
    return scales;
  }

private:
  Real weigh(Real score, Real offset) const {
    return raiseTwo(softmax.problem, score.fma(multiplier, offset));
  }

  void subtractIfLarge(size_t row) {
    Real pivot(b, pivots[row]), zero = pivot.like(0), one = pivot.like(1);
    Int large = isLarge(pivot);
    // The difference lacks the factor again, as the scores do.
    Real base = zero.unless(large, makeFinite(pivot)),
         factor = one.unless(large, scores.factor),
         inverse = one.unless(large, one / scores.factor);
    for (size_t index : p.findRow(row)) {
      Real score =
          (Real(b, scores.values.elements[index]) * factor - base) * inverse;
      p.elements[index] =
          raised.contains(index)
              ? Real(b, p.elements[index]).unless(large, weigh(score, zero))
              : score;
    }
    pivots[row] = pivot.unless(large, zero);
    earlier[row] = Real(b, earlier[row]) - base;
  }

  const Softmax &softmax;
  ImplicitLocOpBuilder &b;
  const Scores &scores;
  Real multiplier = scores.factor * kLog2E;
  DenseSet<size_t> raised;

public:
  /// The elements that are not yet raised are scores.
  Fragment p;
  /// Each row's pivot before this k-tile and after it.
  SmallVector<Value> earlier, pivots;
  /// An i1. Unless it holds in some thread of a row, the pivot stays and is not
  /// large.
  Int changes{b, 0, /*bits=*/1};
};

Softmax::Update Softmax::advance(const Scores &scores, ValueRange state,
                                 function_ref<Value()> getOutput,
                                 function_ref<void()> midway) const {
  Step step(*this, scores, state);
  Update update{{}, {}, step.pivots};
  Int changes = step.changes;
  if (getOutput)
    changes = Int(b, tile::BallotOp::create(b, changes)) != 0;
  step.raise(launch.config.countEarlyExponentials());
  if (midway)
    midway();

  SmallVector<Value> sums = state.drop_front(rows);
  if (getOutput) {
    Fragment output = launch.mma.readAccumulator(getOutput());
    auto rescale = [&] {
      step.subtractLargePivots();
      SmallVector<Value> scales = step.getScales();
      for (auto [row, scale] : llvm::enumerate(scales)) {
        auto shrink = [&, scale = scale](Real x) { return x * Real(b, scale); };
        sums[row] = shrink({b, sums[row]});
        output.mapRow(row, shrink);
      }
    };
    emitUpdateIf(b, changes,
                 {step.p.elements, step.pivots, sums, output.elements},
                 rescale);
    update.output = output.pack();
  } else {
    step.subtractLargePivots();
  }

  // From here on there is no branch, so all else issues between the
  // exponentials, which take the longest.
  step.raise(step.p.elements.size());
  for (auto [row, earlier] : llvm::enumerate(sums)) {
    Real sum = step.p.reduceRow(row, getSum);
    update.state.push_back(getOutput ? sum + Real(b, earlier) : sum);
  }
  if (reader.dropout) {
    SmallVector<Int> kept =
        findKept(*reader.dropout, step.p, {reader.rows[0], scores.firstKey},
                 /*transposed=*/false);
    step.p = step.p.map([&](Value weight, size_t index) -> Value {
      return Real(b, weight).unless(kept[index] == 0, 0);
    });
  }
  update.p = step.p.toOperand(
      launch.mma.getOperandType(
          /*isA=*/true, launch.config.tile.row, problem.element),
      firstColumn);
  return update;
}

Softmax::Total Softmax::getTotal(ValueRange state, size_t row) const {
  Real pivot(b, state[row]),
      sum = Fragment::reduceLanes({b, state[rows + row]}, getSum);
  Real own = pivot.fma(kLog2E, getOffset(pivot)).unless(isLarge(pivot), 0);
  return {pivot, sum, sum * raiseTwoExactly(-own)};
}

Real Softmax::weigh(Real score, Real pivot) const {
  return raiseTwo(problem, (score - makeFinite(pivot)).min(kMargin) * kLog2E);
}
