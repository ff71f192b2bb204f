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
  using Operands = ArrayRef<Probe::Operand>;

public:
  AttentionReference(const Attention &attention, SubProbe scores, bool isLSE)
      : attention(attention), scores(std::move(scores)), isLSE(isLSE),
        isPlain(attention.op.getPlainSoftmax()),
        query(describe(attention.op.getQuery())),
        key(describe(attention.op.getKey())),
        value(describe(attention.op.getValue())),
        keyLengths(describe(attention.op.getKeyLengths())),
        queryOffsets(describe(attention.op.getQueryOffsets())),
        keyOffsets(describe(attention.op.getKeyOffsets())),
        pageTable(describe(attention.op.getPageTable())),
        valueScales(describe(attention.op.getValueScales())),
        sinks(describe(attention.op.getSinks())) {}

  int64_t getCost(ArrayRef<Probe::Operand> operands) const override {
    return (1 + countKeyRows(operands)) *
           (attention.headSize + 16 * scores.probe.countPasses());
  }

  Expectation evaluate(ArrayRef<Probe::Operand> operands,
                       ArrayRef<int64_t> point) const override {
    Sequence sequence = findSequence(operands, point);
    SmallVector<Expectation, 0> row = findScores(operands, point, sequence);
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
    double scale =
        valueScales && !row.empty()
            ? valueScales.read(operands, {sequence.batch, findKeyHead(point)})
            : 1;
    for (auto [index, score] : llvm::enumerate(row)) {
      // Only a plain softmax reads masked values.
      bool isRead = score.value != -HUGE_VAL || isPlain;
      double element = isLSE || !isRead
                           ? 0
                           : scale * findRow(value, operands, point, sequence,
                                             int64_t(index))[point[3]];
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
  /// The relative error of a few f32 roundings.
  static constexpr double kRounding = 0x1p-22;

  int64_t findKeyHead(ArrayRef<int64_t> point) const {
    return point[1] / (attention.heads / attention.keyHeads);
  }

  /// An operand of the op, which is false if the op has none.
  struct Array {
    explicit operator bool() const { return bits != 0; }

    /// The offset of an element. A dimension of size 1 is broadcast.
    int64_t locate(Operands operands, ArrayRef<int64_t> indices) const {
      const Probe::Operand &array = operands[number];
      int64_t offset = 0;
      for (size_t dim = 0; dim < indices.size(); ++dim)
        offset += array.shape[dim] == 1 ? 0 : indices[dim] * array.strides[dim];
      return offset;
    }

    double readAt(const void *data, int64_t offset) const {
      if (bits == 8)
        return decoded[static_cast<const uint8_t *>(data)[offset]];
      if (bits == 16)
        return decoded[static_cast<const uint16_t *>(data)[offset]];
      return format ? double(static_cast<const float *>(data)[offset])
                    : static_cast<const int32_t *>(data)[offset];
    }

    double read(Operands operands, ArrayRef<int64_t> indices) const {
      return readAt(operands[number].data, locate(operands, indices));
    }

    size_t number = 0;
    int64_t bits = 0;
    const FloatFormat *format = nullptr;
    /// The value of each code of a narrow float.
    std::vector<float> decoded = {};
  };

  Array describe(Value operand) const {
    if (!operand)
      return {};
    OperandRange all = attention.op->getOperands();
    Type element = getElementTypeOrSelf(operand);
    Array array{size_t(llvm::find(all, operand) - all.begin()),
                element.getIntOrFloatBitWidth(),
                FloatFormat::get(*getArrayElementType(element))};
    for (uint32_t code : llvm::seq(array.bits < 32 ? 1U << array.bits : 0))
      array.decoded.push_back(float(array.format->decode(code)));
    return array;
  }

  /// The sequence that an element of the result belongs to.
  struct Sequence {
    int64_t batch, query, firstKey, keys;
  };

  int64_t countKeyRows(Operands operands) const {
    return pageTable ? operands[pageTable.number].shape[1] * attention.pageSize
                     : operands[key.number].shape[2];
  }

  Sequence findSequence(Operands operands, ArrayRef<int64_t> point) const {
    Sequence found{point[0], point[2], 0, countKeyRows(operands)};
    auto readUpTo = [&](const Array &array, int64_t index, int64_t limit) {
      return std::clamp<int64_t>(int64_t(array.read(operands, index)), 0,
                                 limit);
    };
    if (queryOffsets) {
      auto indices = llvm::seq(operands[queryOffsets.number].shape[0]);
      auto after = llvm::partition_point(indices, [&](int64_t index) {
        return readUpTo(queryOffsets, index, INT32_MAX) <= point[2];
      });
      if (after == indices.begin() || after == indices.end())
        return {};
      found.batch = *after - 1;
      found.query -= readUpTo(queryOffsets, found.batch, point[2]);
    }
    if (keyOffsets) {
      int64_t end = readUpTo(keyOffsets, found.batch + 1, found.keys);
      found.firstKey = readUpTo(keyOffsets, found.batch, end);
      found.keys = end - found.firstKey;
    }
    if (keyLengths)
      found.keys = readUpTo(keyLengths, found.batch, found.keys);
    return found;
  }

  /// The channels of one key or value. A page out of range holds zeros.
  struct Row {
    double operator[](int64_t channel) const {
      return array ? array->readAt(data, first + channel * stride) : 0;
    }

    const Array *array = nullptr;
    const void *data = nullptr;
    int64_t first = 0, stride = 0;
  };

  Row findRow(const Array &array, Operands operands, ArrayRef<int64_t> point,
              const Sequence &sequence, int64_t index) const {
    const Probe::Operand &operand = operands[array.number];
    int64_t outer = sequence.batch, row = sequence.firstKey + index;
    if (pageTable) {
      outer =
          int64_t(pageTable.read(operands, {outer, row / attention.pageSize}));
      row %= attention.pageSize;
      if (outer < 0 || outer >= operand.shape[0])
        return {};
    }
    return {&array, operand.data,
            array.locate(operands, {outer, findKeyHead(point), row}),
            operand.strides[3]};
  }

  /// Returns one row of scores, for the keys within the sequence's length.
  SmallVector<Expectation, 0> findScores(Operands operands,
                                         ArrayRef<int64_t> point,
                                         const Sequence &sequence) const {
    SmallVector<double, 256> channels;
    for (int64_t channel : llvm::seq(attention.headSize))
      channels.push_back(
          query.read(operands, {point[0], point[1], point[2], channel}));

    SmallVector<Expectation, 0> row;
    for (int64_t index : llvm::seq(sequence.keys)) {
      double sum = 0, magnitudes = 0;
      Row stored = findRow(key, operands, point, sequence, index);
      for (auto [channel, q] : llvm::enumerate(channels)) {
        double term = q * stored[int64_t(channel)];
        sum += term;
        magnitudes += std::abs(term);
      }
      auto score = [&](double accumulator) {
        auto single = float(accumulator);
        return scores.evaluate(
            operands, {sequence.batch, point[1], sequence.query, index},
            &single);
      };
      Probe::Element middle = score(sum);
      double slack = middle.undefined > 0 ? HUGE_VAL : middle.spread;
      // A kernel may leave a hidden key unread, whatever that holds.
      if (!std::isfinite(sum) && middle.value != -HUGE_VAL &&
          score(0).value <= Attention::kFaintScore)
        slack = HUGE_VAL;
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
  bool isLSE, isPlain;
  Array query, key, value, keyLengths, queryOffsets, keyOffsets, pageTable,
      valueScales, sinks;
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
