//===- AttentionGradReference.cpp - What an attention's gradients should be
//===//

#include "Check/ScoreReference.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
class AttentionGradReference : public ScoreReference {
  /// The op's outputs, in order.
  enum Output : uint8_t { Queries, Keys, Values, Bias };

public:
  AttentionGradReference(AttentionGradOp op, unsigned output)
      : ScoreReference(op), output(Output(output)),
        result(describe(op.getOutput())),
        gradient(describe(op.getOutputGrad())), lse(describe(op.getLse())),
        lseGrad(describe(op.getLseGrad())), scale(describe(op.getScale())) {}

  int64_t getCost(Operands operands) const override {
    int64_t pairs = output == Queries ? countKeyRows(operands)
                    : output == Bias
                        ? 1
                        : operands[query.number].shape[2] * getGroup();
    return (1 + pairs) * 2 * (getScoreCost() + attention.valueSize);
  }

  Expectation evaluate(Operands operands,
                       ArrayRef<int64_t> point) const override {
    bool ofKeys = output == Keys || output == Values;
    Sequence sequence = findSequence(operands, point[0], point[2], ofKeys);
    const Span &own = ofKeys ? sequence.keys : sequence.queries;
    int64_t row = point[2] - own.first;
    if (row >= own.length ||
        (output == Bias && point[3] >= sequence.keys.length))
      return {0, 0};
    if (output == Bias)
      return weigh(operands, {sequence, point[1], row, point[3]});

    double sum = 0, slack = 0;
    int64_t pairs =
        ofKeys ? sequence.queries.length * getGroup() : sequence.keys.length;
    // Tensor cores round their accumulators toward zero.
    double rounding =
        query.format->getHalfUlp(1) + kRounding * (2 + double(pairs) / 32);
    for (int64_t index : llvm::seq(pairs)) {
      Pair pair =
          ofKeys ? Pair{sequence, point[1] * getGroup() + index % getGroup(),
                        index / getGroup(), row}
                 : Pair{sequence, point[1], row, index};
      Expectation weight = weigh(operands, pair);
      if (weight.value == 0 && weight.slack == 0)
        continue;
      double x =
          (output == Queries ? findKeyRow(key, operands, pair)
                             : findQueryRow(output == Keys ? query : gradient,
                                            operands, pair))[point[3]];
      sum += weight.value * x;
      slack += std::abs(x) * (weight.slack + std::abs(weight.value) * rounding +
                              query.format->getHalfUlp(0) *
                                  std::max(1.0, findDropout(operands, pair)));
    }
    double factor = output == Values ? 1
                    : scale          ? scale.read(operands, {})
                                     : *attention.getConstantScale();
    return {sum * factor,
            std::isfinite(sum + slack) ? slack * std::abs(factor) : HUGE_VAL};
  }

private:
  int64_t getGroup() const { return attention.heads / attention.keyHeads; }

  /// The logarithm of the sum of a row's exponentials, as a pivot and the rest.
  std::pair<double, Expectation> findTotal(Operands operands, Pair pair) const {
    double given = findQueryRow(lse, operands, pair)[0];
    if (!(std::abs(given) > Attention::kLargeLse) || given == -HUGE_VAL)
      return {given, {0, kRounding * std::abs(given)}};
    SmallVector<Expectation, 0> row;
    for (pair.key = 0; pair.key < pair.sequence.keys.length; ++pair.key)
      row.push_back(findScore(operands, pair));
    if (sinks)
      row.push_back({sinks.read(operands, pair.head), 0});
    double pivot = -HUGE_VAL, sum = 0, most = 0;
    for (Expectation score : row)
      pivot = std::max(pivot, score.value);
    for (Expectation score : row) {
      sum += std::exp(score.value - pivot);
      most += std::exp(score.value - pivot + score.slack);
    }
    return {
        pivot,
        {std::log(sum), std::log(most / sum) + kRounding * double(row.size())}};
  }

  /// A pair's element of P, for dV, and otherwise of dS. It is exactly zero if
  /// the pair is masked.
  Expectation weigh(Operands operands, Pair pair) const {
    Expectation score = findScore(operands, pair);
    if (score.value == -HUGE_VAL)
      return {0, 0};
    auto [pivot, rest] = findTotal(operands, pair);
    if (pivot == -HUGE_VAL)
      return {0, 0};
    double power = score.value - pivot - rest.value, p = std::exp(power);
    // A P that underflows may leave an Inf out, or make a NaN of it.
    double error = std::exp(power + score.slack + rest.slack +
                            kRounding * (4 + std::abs(power))) -
                   p + 0x1p-126;
    double kept = findDropout(operands, pair);
    if (output == Values)
      return kept == 0 ? Expectation{0, 0}
                       : Expectation{p * kept, error * kept};

    Row incoming = findQueryRow(gradient, operands, pair);
    Expectation dP = kept == 0
                         ? Expectation{0, 0}
                         : multiply(incoming, findKeyRow(value, operands, pair),
                                    attention.valueSize);
    Expectation delta = multiply(incoming, findQueryRow(result, operands, pair),
                                 attention.valueSize);
    if (lseGrad)
      delta.value -= findQueryRow(lseGrad, operands, pair)[0];
    double difference = dP.value * kept - delta.value,
           reach =
               dP.slack * kept + delta.slack +
               kRounding * (std::abs(dP.value * kept) + std::abs(delta.value));
    Expectation slope = findScore(operands, pair, /*slope=*/true);
    double dS = p * difference * slope.value;
    double slack = (p + error) * (std::abs(difference) + reach) *
                       (std::abs(slope.value) + slope.slack + kRounding) -
                   std::abs(dS);
    return {dS, std::isfinite(slack) ? std::max(slack, 0x1p-149) : HUGE_VAL};
  }

  Output output;
  Array result, gradient, lse, lseGrad, scale;
};
} // namespace

llvm::Expected<std::unique_ptr<Reference>>
tensorcore::compileAttention(AttentionGradOp op, unsigned output) {
  return ScoreReference::create<AttentionGradReference>(op, output);
}
