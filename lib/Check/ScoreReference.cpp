//===- ScoreReference.cpp - What the references of attentions share -------===//

#include "Check/ScoreReference.h"
#include "Builder/ArrayTypes.h"
#include "Dialect/TensorCore/IR/Expansions.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

ScoreReference::ScoreReference(AttentionLikeOp op)
    : attention(op), query(describe(op.getQuery())), key(describe(op.getKey())),
      value(describe(op.getValue())), sinks(describe(op.getSinks())),
      queryLengths(describe(op.getQueryLengths())),
      keyLengths(describe(op.getKeyLengths())),
      queryOffsets(describe(op.getQueryOffsets())),
      keyOffsets(describe(op.getKeyOffsets())),
      pageTable(describe(op.getPageTable())) {}

llvm::Error ScoreReference::compileProbes() {
  AttentionLikeOp op = attention.op;
  OwningOpRef<ModuleOp> scratch = ModuleOp::create(op.getLoc());
  auto b = OpBuilder::atBlockEnd(scratch->getBody());
  SmallVector<int64_t> shape(4, ShapedType::kDynamic);
  auto makeArray = [&]() -> Value {
    return scratch->getBody()->addArgument(
        MemRefType::get(shape, b.getF32Type()), op.getLoc());
  };
  Value input = makeArray();
  SmallVector<Value> outputs{makeArray()};
  if (isa<AttentionGradOp>(*op))
    outputs.push_back(makeArray());
  linalg::GenericOp edit = buildScores(b, op, input, outputs);
  for (unsigned output : llvm::seq(outputs.size())) {
    llvm::Expected<SubProbe> probe = SubProbe::compile(op, edit, output);
    if (!probe)
      return probe.takeError();
    scores.push_back(std::move(*probe));
  }
  return op.getDropout()
             ? SubProbe::compile(op, buildDropout(b, op, input, outputs[0]), 0)
                   .moveInto(dropout)
             : llvm::Error::success();
}

ScoreReference::Array ScoreReference::describe(Value operand) const {
  if (!operand)
    return {};
  OperandRange all = attention.op->getOperands();
  Type element = getElementTypeOrSelf(operand);
  Array array{size_t(llvm::find(all, operand) - all.begin()),
              element.getIntOrFloatBitWidth(),
              FloatFormat::get(*getArrayElementType(element))};
  if (auto type = dyn_cast<ShapedType>(operand.getType()))
    array.rank = type.getRank();
  for (uint32_t code : llvm::seq(array.bits < 32 ? 1U << array.bits : 0))
    array.decoded.push_back(float(array.format->decode(code)));
  return array;
}

int64_t ScoreReference::countKeyRows(Operands operands) const {
  return pageTable ? operands[pageTable.number].shape[1] * attention.pageSize
                   : operands[key.number].shape[2];
}

ScoreReference::Sequence ScoreReference::findSequence(Operands operands,
                                                      int64_t batch,
                                                      int64_t row,
                                                      bool ofKeys) const {
  auto readUpTo = [&](const Array &array, int64_t index, int64_t limit) {
    return std::clamp<int64_t>(int64_t(array.read(operands, index)), 0, limit);
  };
  if (const Array &offsets = ofKeys ? keyOffsets : queryOffsets) {
    auto indices = llvm::seq(operands[offsets.number].shape[0]);
    auto after = llvm::partition_point(indices, [&](int64_t index) {
      return readUpTo(offsets, index, INT32_MAX) <= row;
    });
    if (after == indices.begin() || after == indices.end())
      return {};
    batch = *after - 1;
  }
  auto findSpan = [&](const Array &offsets, const Array &lengths,
                      int64_t rows) {
    Span span{0, rows};
    if (offsets) {
      int64_t end = readUpTo(offsets, batch + 1, rows);
      span.first = readUpTo(offsets, batch, end);
      span.length = end - span.first;
    }
    if (lengths)
      span.length = readUpTo(lengths, batch, span.length);
    return span;
  };
  return {batch,
          findSpan(queryOffsets, queryLengths, operands[query.number].shape[2]),
          findSpan(keyOffsets, keyLengths, countKeyRows(operands))};
}

ScoreReference::Row ScoreReference::findQueryRow(const Array &array,
                                                 Operands operands,
                                                 Pair pair) const {
  const Probe::Operand &operand = operands[array.number];
  return {&array, operand.data,
          array.locate(operands, {pair.sequence.batch, pair.head,
                                  pair.sequence.queries.first + pair.query}),
          array.rank > 3 ? operand.strides[3] : 0};
}

ScoreReference::Row ScoreReference::findKeyRow(const Array &array,
                                               Operands operands,
                                               Pair pair) const {
  const Probe::Operand &operand = operands[array.number];
  int64_t outer = pair.sequence.batch,
          row = pair.sequence.keys.first + pair.key;
  if (pageTable) {
    outer =
        int64_t(pageTable.read(operands, {outer, row / attention.pageSize}));
    row %= attention.pageSize;
    if (outer < 0 || outer >= operand.shape[0])
      return {};
  }
  return {&array, operand.data,
          array.locate(operands, {outer, findKeyHead(pair.head), row}),
          operand.strides[3]};
}

Reference::Expectation ScoreReference::multiply(Row x, Row y,
                                                int64_t channels) {
  double sum = 0, magnitudes = 0;
  for (int64_t channel : llvm::seq(channels)) {
    double term = x[channel] * y[channel];
    sum += term;
    magnitudes += std::abs(term);
  }
  return {sum, kRounding * std::sqrt(double(channels)) * magnitudes / 2};
}

Reference::Expectation ScoreReference::findScore(Operands operands, Pair pair,
                                                 bool slope) const {
  Expectation product =
      multiply(findQueryRow(query, operands, pair),
               findKeyRow(key, operands, pair), attention.headSize);
  auto score = [&](double accumulator) {
    auto single = float(accumulator);
    return scores[slope].evaluate(
        operands, {pair.sequence.batch, pair.head, pair.query, pair.key},
        &single);
  };
  Probe::Element middle = score(product.value);
  double slack = middle.undefined > 0 ? HUGE_VAL : middle.spread;
  // A kernel may leave a hidden key unread, whatever that holds.
  if (!std::isfinite(product.value) && middle.value != -HUGE_VAL &&
      score(0).value <= Attention::kFaintScore)
    slack = HUGE_VAL;
  if (std::isfinite(middle.value))
    slack += std::max(
        std::abs(score(product.value - product.slack).value - middle.value),
        std::abs(score(product.value + product.slack).value - middle.value));
  return {middle.value, slack};
}

double ScoreReference::findDropout(Operands operands, Pair pair) const {
  float one = 1;
  return dropout ? dropout
                       ->evaluate(operands,
                                  {pair.sequence.batch, pair.head, pair.query,
                                   pair.key},
                                  &one)
                       .value
                 : 1;
}
