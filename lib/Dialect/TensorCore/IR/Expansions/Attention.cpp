//===- Attention.cpp - The reference of an attention ----------------------===//

#include "Dialect/TensorCore/IR/Attention.h"

#include "Builder/Linalg.h"
#include "Builder/Real.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Expansions.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

/// Emits the sequence length, in a linalg body whose first loop is the batch.
/// Dimension 2 of `array` is its limit, and its value if `lengths` is null.
static Int readLength(ImplicitLocOpBuilder &b, Value lengths, Value array) {
  Int size(
      b, arith::IndexCastOp::create(b, b.getI32Type(), readSize(b, array, 2)));
  if (!lengths)
    return size;
  return Attention::clampLength(
      {b, readElement(b, lengths, linalg::IndexOp::create(b, 0).getResult())},
      size);
}

linalg::GenericOp tensorcore::buildScores(OpBuilder &builder, AttentionOp op,
                                          Value accumulators, Value scores) {
  ImplicitLocOpBuilder outer(op.getLoc(), builder);
  Attention attention(op);
  AffineMap all = outer.getMultiDimIdentityMap(4);
  SmallVector<ElementInput> inputs = attention.getScoreInputs();
  inputs.insert(inputs.begin(), {accumulators, all});
  return buildGeneric(
      outer, inputs, {scores, all},
      [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
        SmallVector<Value> at = getLoopIndices(b, 4);
        Real score(b, attention.buildScore(b, elements[0], at,
                                           elements.drop_front().drop_back()));
        Int query = getLoopIndex(b, Attention::Query).cast(32),
            key = getLoopIndex(b, Attention::Key).cast(32);
        Int queries = readLength(b, op.getQueryLengths(), op.getQuery());
        auto [begin, end] = attention.findVisibleKeys(
            query, queries, readLength(b, op.getKeyLengths(), op.getKey()));
        return score.unless((queries <= query) | (key < begin) | (end <= key),
                            -HUGE_VAL);
      });
}

static void expand(AttentionOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Attention attention(op);
  Type f32 = b.getF32Type();
  AffineExpr batch, head, query, key, channel;
  bindDims(b.getContext(), batch, head, query, key, channel);
  AffineExpr keyHead = head.floorDiv(attention.heads / attention.keyHeads);
  auto map = [&](ArrayRef<AffineExpr> indices) {
    return AffineMap::get(5, 0, indices, b.getContext());
  };
  AffineMap all = b.getMultiDimIdentityMap(4), rows = all.dropResult(3);
  AffineMap ofQueries = map({batch, head, query, channel}),
            ofKeys = map({batch, keyHead, key, channel}),
            ofScores = map({batch, head, query, key});
  auto widen = [&](ImplicitLocOpBuilder &b, Value element) {
    return Real(b, convertFloat(b, element, f32));
  };

  SmallVector<OpFoldResult> sizes = getSizes(b, op.getQuery());
  sizes.back() = getSizes(b, op.getKey())[2];
  Value scores =
      getOutput(buildZeros(b, allocateLike(b, op.getQuery(), sizes, f32)));
  scores = getOutput(buildGeneric(
      b, {{op.getQuery(), ofQueries}, {op.getKey(), ofKeys}},
      {scores, ofScores}, [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
        return widen(b, e[0]) * widen(b, e[1]) + Real(b, e[2]);
      }));
  scores = getOutput(buildScores(b, op, scores, scores));
  // A finite initial max keeps a wholly masked row from becoming NaN.
  Value rowMax = buildFilled(
      b, scores, rows, b.getF32FloatAttr(std::numeric_limits<float>::lowest()));
  rowMax = getOutput(
      buildGeneric(b, {{scores, all}}, {rowMax, rows},
                   [](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
                     return Real(b, e[0]).max(Real(b, e[1]));
                   }));
  Value probabilities = getOutput(buildGeneric(
      b, {{rowMax, rows}}, {scores, all},
      [](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
        return math::ExpOp::create(b, Real(b, e[1]) - Real(b, e[0]));
      }));
  Value rowSum = getOutput(buildGeneric(
      b, {{probabilities, all}},
      {buildFilled(b, probabilities, rows, b.getZeroAttr(f32)), rows},
      [](ImplicitLocOpBuilder &b, ValueRange e) {
        return emitAdd(b, e[0], e[1]);
      }));
  Value accumulators = getOutput(buildGeneric(
      b, {{probabilities, ofScores}, {op.getValue(), ofKeys}},
      {buildFilled(b, op.getOutput(), all, b.getZeroAttr(f32)), ofQueries},
      [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
        Real term =
            widen(b, convertFloat(b, e[0], e[1].getType())) * widen(b, e[1]);
        return term.unless(Real(b, e[0]) == 0, 0) + Real(b, e[2]);
      }));
  SmallVector<Value> results{getOutput(buildGeneric(
      b, {{accumulators, all}, {rowSum, rows}}, {op.getOutput(), all},
      [&](ImplicitLocOpBuilder &b, ValueRange e) {
        Real divisor(b, e[1]);
        Int empty = op.getPlainSoftmax()
                        ? Int::fromIndex(b, readSize(b, op.getKey(), 2)) == 0
                        : divisor == 0;
        return convertFloat(b, (Real(b, e[0]) / divisor).unless(empty, 0),
                            e[2].getType());
      }))};
  if (op.getLse())
    results.push_back(getOutput(
        buildMap(b, {rowMax, rowSum}, op.getLse(),
                 [](ImplicitLocOpBuilder &b, ValueRange e) {
                   return emitAdd(b, e[0], math::LogOp::create(b, e[1]));
                 })));
  for (Value temporary : {probabilities, rowMax, rowSum, accumulators})
    deallocate(b, temporary);
  replaceWithOutputs(op, results);
}

void AttentionOp::expandToLinalg() { expand(*this); }
