//===- AttentionReference.cpp - What an attention should give -------------===//

#include "Check/ScoreReference.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// The reference for attention, which computes the softmax and PV in f64.
class AttentionReference : public ScoreReference {
public:
  AttentionReference(AttentionOp op, unsigned output)
      : ScoreReference(op), isLSE(output == 1), isPlain(op.getPlainSoftmax()),
        valueScales(describe(op.getValueScales())) {}

  int64_t getCost(ArrayRef<Probe::Operand> operands) const override {
    return (1 + countKeyRows(operands)) * getScoreCost();
  }

  Expectation evaluate(ArrayRef<Probe::Operand> operands,
                       ArrayRef<int64_t> point) const override {
    Sequence sequence = findSequence(operands, point[0], point[2]);
    auto pairWith = [&](size_t index) {
      return Pair{sequence, point[1], point[2] - sequence.queries.first,
                  int64_t(index)};
    };
    auto row = llvm::map_to_vector<0>(
        llvm::seq(sequence.keys.length),
        [&](int64_t index) { return findScore(operands, pairWith(index)); });
    double sink = sinks ? sinks.read(operands, point[1]) : -HUGE_VAL,
           rowMax = sink;
    for (Expectation score : row)
      rowMax = std::max(rowMax, score.value);

    // `totalError` bounds the error of `total`, the row sum of P.
    double total = 0, totalError = 0, sum = 0, magnitudes = 0, termErrors = 0,
           tiny = 0;
    bool mayBeUndefined = false;
    if (sink != -HUGE_VAL) {
      total = std::exp(sink - rowMax);
      totalError = total * kRounding * (4 + std::abs(sink) + std::abs(rowMax));
    }
    double scale = valueScales && !row.empty()
                       ? valueScales.read(
                             operands, {sequence.batch, findKeyHead(point[1])})
                       : 1;
    for (auto [index, score] : llvm::enumerate(row)) {
      // Only a plain softmax reads masked values.
      double kept = !isLSE && (score.value != -HUGE_VAL || isPlain)
                        ? findDropout(operands, pairWith(index))
                        : 0;
      double element =
          kept == 0 && (isLSE || !isPlain)
              ? 0
              : scale * kept *
                    findKeyRow(value, operands, pairWith(index))[point[3]];
      double distance = rowMax - score.value,
             p = score.value == -HUGE_VAL ? 0 : std::exp(-distance);
      // An element of P that underflows to zero may turn an infinity in V into
      // a NaN, or leave it out.
      mayBeUndefined |=
          std::isinf(score.slack) || (!std::isfinite(element) && p < 0x1p-14);
      if (score.value == -HUGE_VAL)
        continue;
      double error =
          std::exp(score.slack + kRounding * (4 + distance) - distance) - p;
      total += p;
      totalError += error;
      sum += p * element;
      magnitudes += p * std::abs(element);
      termErrors += error * std::abs(element);
      tiny += std::abs(element);
    }
    if (total == 0) {
      double mean = isPlain && !row.empty() ? NAN : 0;
      return {isLSE ? -HUGE_VAL : mean, mayBeUndefined ? HUGE_VAL : 0};
    }
    // Tensor cores round their accumulators toward zero.
    double adding = kRounding * (2 + double(row.size()) / 32),
           lost = totalError / total;
    if (mayBeUndefined || lost > 0.5)
      return {sum / total, HUGE_VAL};
    if (isLSE)
      return {rowMax + std::log(total),
              2 * lost + adding +
                  kRounding * (std::abs(rowMax) + std::log(total))};
    const FloatFormat &format = *query.format;
    double rounding = magnitudes * (format.getHalfUlp(1) + adding) +
                      tiny * format.getHalfUlp(0);
    return {sum / total,
            (rounding + termErrors + std::abs(sum) * (lost + adding)) /
                (total - totalError)};
  }

private:
  bool isLSE, isPlain;
  Array valueScales;
};
} // namespace

llvm::Expected<std::unique_ptr<Reference>>
tensorcore::compileAttention(AttentionOp op, unsigned output) {
  return ScoreReference::create<AttentionReference>(op, output);
}
