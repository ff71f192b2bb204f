//===- Attention.cpp - The reference of an attention ----------------------===//

#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Dropout.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "Dialect/TensorCore/IR/Expansions/Sequences.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sequences;

static Value readScale(ImplicitLocOpBuilder &b, const Attention &attention,
                       Value scales) {
  if (!scales)
    return {};
  return read(
      b, scales,
      Attention::locateScale(scales, getLoopIndex(b, Attention::Batch),
                             getLoopIndex(b, Attention::Head) /
                                 (attention.heads / attention.keyHeads)));
}

linalg::GenericOp tensorcore::buildScores(OpBuilder &builder,
                                          AttentionLikeOp op,
                                          Value accumulators,
                                          ValueRange outputs) {
  ImplicitLocOpBuilder outer(op.getLoc(), builder);
  Attention attention(op);
  AffineMap all = outer.getMultiDimIdentityMap(4);
  SmallVector<ElementInput> inputs = attention.getScoreInputs();
  inputs.insert(inputs.begin(), {accumulators, all});
  return buildGeneric(
      outer, inputs, outputs, all,
      [&](ImplicitLocOpBuilder &b, ValueRange elements) {
        auto [score, slope] = attention.buildScore(
            b, elements[0], readScale(b, attention, op.getKeyScales()),
            getLoopIndices(b, 4),
            elements.drop_front().drop_back(outputs.size()));
        Int query = getLoopIndex(b, Attention::Query).cast(32),
            key = getLoopIndex(b, Attention::Key).cast(32);
        Int queries = findQuerySpan(b, op).length;
        auto [begin, end] = attention.findVisibleKeys(
            query, queries, findKeySpan(b, op).length);
        SmallVector<Value> results{Real(b, score).unless(
            (queries <= query) | (key < begin) | (end <= key), -HUGE_VAL)};
        if (outputs.size() > 1)
          results.push_back(slope ? slope : Real(b, score).like(1));
        return results;
      });
}

linalg::GenericOp tensorcore::buildDropout(OpBuilder &builder,
                                           AttentionLikeOp op, Value weights,
                                           Value output) {
  ImplicitLocOpBuilder outer(op.getLoc(), builder);
  return buildMap(outer, weights, output,
                  [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
                    auto index = [&](unsigned loop) {
                      return getLoopIndex(b, loop).cast(32);
                    };
                    Real rate(b, op.getDropout());
                    Dropout dropout(rate, {b, read(b, op.getSeed(), {})},
                                    index(Attention::Batch) *
                                            Attention(op).heads +
                                        index(Attention::Head));
                    return (Real(b, e[0]) * Dropout::getFactor(rate))
                        .unless(dropout.keeps(index(Attention::Query),
                                              index(Attention::Key)) == 0,
                                0);
                  });
}

static void expand(AttentionOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Attention attention(op);
  Maps maps(attention);
  AffineMap all = maps.all, rows = maps.rows;
  Value offsets = op.getQueryOffsets();

  Value queries = unpackQueries(b, op, op.getQuery());
  OpFoldResult batch = getSizes(b, queries)[0];
  Value keys = unpackKeys(b, attention, op.getKey(), batch, attention.headSize);
  Value values =
      unpackKeys(b, attention, op.getValue(), batch, attention.valueSize);
  auto results = llvm::map_to_vector(op.getDpsInits(), [&](Value result) {
    return allocateUnpacked(b, offsets, result);
  });

  Value scores = multiplyRows(b, maps, queries, keys);
  scores = getOutput(buildScores(b, op, scores, scores));
  auto [rowMax, rowSum] = reduceScores(b, op, scores);
  Value probabilities = getOutput(buildGeneric(
      b, {{rowMax, rows}}, {scores, all},
      [](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
        return math::ExpOp::create(b, Real(b, e[1]) - Real(b, e[0]));
      }));
  if (op.getDropout())
    probabilities =
        getOutput(buildDropout(b, op, probabilities, probabilities));
  Value accumulators = getOutput(buildGeneric(
      b, {{probabilities, maps.scores}, {values, maps.keys}},
      {buildFilled(b, results[0], all, b.getF32FloatAttr(0)), maps.queries},
      [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
        Real term =
            widen(b, convertFloat(b, e[0], getElementTypeOrSelf(queries))) *
            widen(b, e[1]);
        return term.unless(Real(b, e[0]) == 0, 0) + Real(b, e[2]);
      }));
  results[0] = getOutput(buildGeneric(
      b, {{accumulators, all}, {rowSum, rows}}, {results[0], all},
      [&](ImplicitLocOpBuilder &b, ValueRange e) {
        Real divisor(b, e[1]), mean = Real(b, e[0]) / divisor;
        if (Value scale = readScale(b, attention, op.getValueScales()))
          mean = mean * Real(b, scale);
        Int empty = op.getPlainSoftmax()
                        ? Int::fromIndex(b, readSize(b, op.getKey(), 2)) == 0
                        : divisor == 0;
        return convertFloat(b, mean.unless(empty, 0), e[2].getType());
      }));
  if (op.getLse())
    results[1] = getOutput(
        buildMap(b, {rowMax, rowSum}, results[1],
                 [](ImplicitLocOpBuilder &b, ValueRange e) {
                   return emitAdd(b, e[0], math::LogOp::create(b, e[1]));
                 }));
  for (Value temporary : {probabilities, rowMax, rowSum, accumulators})
    deallocate(b, temporary);
  if (op.getPageTable() || op.getKeyOffsets())
    for (Value temporary : {keys, values})
      deallocate(b, temporary);

  if (offsets)
    deallocate(b, queries);
  results[0] = pack(b, offsets, results[0], op.getOutput());
  if (op.getLse())
    results[1] =
        pack(b, offsets, results[1], op.getLse(),
             [&](ImplicitLocOpBuilder &b) -> Value { return readSink(b, op); });
  replaceWithOutputs(op, results);
}

void AttentionOp::expandToLinalg() { expand(*this); }
