//===- AttentionReference.cpp - What an attention should give -------------===//

#include "Arrays/HostArray.h"
#include "Builder/ArrayTypes.h"
#include "Check/Reference.h"
#include "Dialect/TensorCore/IR/Attention.h"
#include "Dialect/TensorCore/IR/Expansions.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// The reference for attention. It computes the scores with the op's lowering
/// to linalg, and the softmax and PV in f64.
class AttentionReference : public Reference {
public:
  AttentionReference(const Attention &attention, SubProbe scores, bool isLSE)
      : attention(attention), scores(std::move(scores)), isLSE(isLSE),
        format(*FloatFormat::get(*getArrayElementType(
            getElementTypeOrSelf(attention.op.getQuery())))) {
    for (uint32_t bits : llvm::seq(1U << 16))
      decoded.push_back(float(format.decode(bits)));
    if (attention.op.getKeyLengths())
      keyLengths = attention.op.getKeyLengthsMutable()[0].getOperandNumber();
  }

  int64_t getCost(ArrayRef<Probe::Operand> operands) const override {
    return (1 + operands[1].shape[2]) *
           (attention.headSize + 16 * scores.probe.countPasses());
  }

  Expectation evaluate(ArrayRef<Probe::Operand> operands,
                       ArrayRef<int64_t> point) const override {
    SmallVector<Expectation, 0> row = findScores(operands, point);
    double rowMax = -HUGE_VAL;
    for (Expectation score : row)
      rowMax = std::max(rowMax, score.value);

    // `totalError` bounds the error of `total`, the row sum of P.
    double total = 0, totalError = 0, sum = 0, magnitudes = 0, termErrors = 0,
           tiny = 0;
    bool mayBeUndefined = false;
    for (auto [key, score] : llvm::enumerate(row)) {
      double value = isLSE ? 0
                           : read(operands[2], point[0], findKeyHead(point),
                                  int64_t(key), point[3]);
      double distance = rowMax - score.value,
             p = score.value == -HUGE_VAL ? 0 : std::exp(-distance);
      // An element of P that underflows to zero may turn an infinity in V into
      // a NaN, or leave it out. Only a plain softmax reads masked values.
      bool isRead = score.value != -HUGE_VAL || attention.op.getPlainSoftmax();
      mayBeUndefined |= std::isinf(score.slack) ||
                        (isRead && !std::isfinite(value) && p < 0x1p-14);
      if (score.value == -HUGE_VAL)
        continue;
      double error =
          std::exp(score.slack + kRounding * (4 + distance) - distance) - p;
      total += p;
      totalError += error;
      sum += p * value;
      magnitudes += p * std::abs(value);
      termErrors += error * std::abs(value);
      tiny += std::abs(value);
    }
    if (total == 0) {
      double mean = attention.op.getPlainSoftmax() && !row.empty() ? NAN : 0;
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
    double rounding = magnitudes * (format.getHalfUlp(1) + adding) +
                      tiny * format.getHalfUlp(0);
    return {sum / total,
            (rounding + termErrors + std::abs(sum) * (lost + adding)) /
                (total - totalError)};
  }

private:
  /// The relative error of a few f32 roundings.
  static constexpr double kRounding = 0x1p-22;

  int64_t findKeyHead(ArrayRef<int64_t> point) const {
    return point[1] / (attention.heads / attention.keyHeads);
  }

  float read(const Probe::Operand &array, int64_t batch, int64_t head,
             int64_t row, int64_t channel) const {
    const int64_t *strides = array.strides;
    return decoded[static_cast<const uint16_t *>(
        array.data)[batch * strides[0] + head * strides[1] + row * strides[2] +
                    channel * strides[3]]];
  }

  /// Returns one row of scores, for the keys within the batch's key length.
  SmallVector<Expectation, 0> findScores(ArrayRef<Probe::Operand> operands,
                                         ArrayRef<int64_t> point) const {
    int64_t keys = operands[1].shape[2];
    if (keyLengths) {
      const Probe::Operand &lengths = operands[*keyLengths];
      keys = std::clamp<int64_t>(static_cast<const int32_t *>(
                                     lengths.data)[point[0] * *lengths.strides],
                                 0, keys);
    }
    SmallVector<double, 256> query;
    for (int64_t channel : llvm::seq(attention.headSize))
      query.push_back(read(operands[0], point[0], point[1], point[2], channel));

    SmallVector<Expectation, 0> row;
    for (int64_t key : llvm::seq(keys)) {
      double sum = 0, magnitudes = 0;
      for (auto [channel, q] : llvm::enumerate(query)) {
        double term = q * read(operands[1], point[0], findKeyHead(point), key,
                               int64_t(channel));
        sum += term;
        magnitudes += std::abs(term);
      }
      auto score = [&](double value) {
        auto single = float(value);
        return scores.evaluate(operands, {point[0], point[1], point[2], key},
                               &single);
      };
      Probe::Element middle = score(sum);
      double slack = middle.undefined > 0 ? HUGE_VAL : middle.spread;
      if (std::isfinite(middle.value)) {
        double reach =
            kRounding * std::sqrt(double(attention.headSize)) * magnitudes / 2;
        slack += std::max(std::abs(score(sum - reach).value - middle.value),
                          std::abs(score(sum + reach).value - middle.value));
      }
      row.push_back({middle.value, slack});
    }
    return row;
  }

  Attention attention;
  SubProbe scores;
  bool isLSE;
  const FloatFormat &format;
  /// The value of each 16-bit code.
  std::vector<float> decoded;
  std::optional<size_t> keyLengths;
};
} // namespace

llvm::Expected<std::unique_ptr<Reference>>
tensorcore::compileAttention(AttentionOp op, unsigned output) {
  OwningOpRef<ModuleOp> scratch = ModuleOp::create(op.getLoc());
  auto b = OpBuilder::atBlockEnd(scratch->getBody());
  SmallVector<int64_t> shape(4, ShapedType::kDynamic);
  auto makeArray = [&] {
    return scratch->getBody()->addArgument(
        MemRefType::get(shape, b.getF32Type()), op.getLoc());
  };
  Value acc = makeArray();
  auto scores =
      Reference::SubProbe::compile(op, buildScores(b, op, acc, makeArray()), 0);
  if (!scores)
    return scores.takeError();
  return std::make_unique<AttentionReference>(Attention(op), std::move(*scores),
                                              output == 1);
}
