//===- Attention.cpp - The reference of an attention ----------------------===//

#include "Dialect/TensorCore/IR/Attention.h"

#include "Builder/Linalg.h"
#include "Builder/Real.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Expansions.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

// The functions from here to `findKeySpan` emit ops in the body of a linalg op.

static Value read(ImplicitLocOpBuilder &b, Value array, ArrayRef<Int> indices) {
  return readElement(b, array, llvm::map_to_vector(indices, [](Int index) {
                       return index.cast(64).toIndex();
                     }));
}

static Int countRows(ImplicitLocOpBuilder &b, Value array, int64_t dim) {
  return Int::fromIndex(b, readSize(b, array, dim)).cast(32);
}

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

static Attention::Span findSpan(ImplicitLocOpBuilder &b, Value offsets,
                                Value lengths, Int rows) {
  return Attention::findSpan(
      offsets, lengths, getLoopIndex(b, Attention::Batch), rows,
      [&](Value array, Int index) { return Int(b, read(b, array, index)); });
}

static Attention::Span findQuerySpan(ImplicitLocOpBuilder &b, AttentionOp op) {
  return findSpan(b, op.getQueryOffsets(), op.getQueryLengths(),
                  countRows(b, op.getQuery(), 2));
}

static Attention::Span findKeySpan(ImplicitLocOpBuilder &b, AttentionOp op) {
  return findSpan(b, op.getKeyOffsets(), op.getKeyLengths(),
                  op.getPageTable() ? countRows(b, op.getPageTable(), 1) *
                                          Attention(op).pageSize
                                    : countRows(b, op.getKey(), 2));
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
        Real score(
            b, attention.buildScore(b, elements[0],
                                    readScale(b, attention, op.getKeyScales()),
                                    at, elements.drop_front().drop_back()));
        Int query = getLoopIndex(b, Attention::Query).cast(32),
            key = getLoopIndex(b, Attention::Key).cast(32);
        Int queries = findQuerySpan(b, op).length;
        auto [begin, end] = attention.findVisibleKeys(
            query, queries, findKeySpan(b, op).length);
        return score.unless((queries <= query) | (key < begin) | (end <= key),
                            -HUGE_VAL);
      });
}

static Real widen(ImplicitLocOpBuilder &b, Value element) {
  return {b, convertFloat(b, element, b.getF32Type())};
}

/// Builds an array of `sizes`, like `source`. `element` takes the indices.
static Value tabulate(
    ImplicitLocOpBuilder &outer, Value source, ArrayRef<OpFoldResult> sizes,
    function_ref<Value(ImplicitLocOpBuilder &, SmallVector<Int>)> element) {
  return getOutput(buildMap(
      outer, {},
      allocateLike(outer, source, sizes, getElementTypeOrSelf(source)),
      [&](ImplicitLocOpBuilder &b, ValueRange) {
        return element(
            b, llvm::map_to_vector(llvm::seq(sizes.size()), [&](size_t loop) {
              return getLoopIndex(b, loop).cast(32);
            }));
      }));
}

/// The queries with one sequence in each entry of the batch.
static Value unpackQueries(ImplicitLocOpBuilder &outer, AttentionOp op) {
  if (!op.getQueryOffsets())
    return op.getQuery();
  SmallVector<OpFoldResult> sizes = getSizes(outer, op.getQuery());
  sizes[0] = (getDimSize(outer, op.getQueryOffsets(), 0) - 1).toMixedIndex();
  return tabulate(outer, op.getQuery(), sizes,
                  [&](ImplicitLocOpBuilder &b, SmallVector<Int> at) {
                    at[0] = Int(b, 0);
                    at[2] = (findQuerySpan(b, op).first + at[2])
                                .min(countRows(b, op.getQuery(), 2) - 1);
                    return read(b, op.getQuery(), at);
                  });
}

/// The same for `key` or `value`, of which it keeps `channels`.
static Value unpackKeys(ImplicitLocOpBuilder &outer, const Attention &attention,
                        Value array, OpFoldResult batch, int64_t channels) {
  AttentionOp op = attention.op;
  Value table = op.getPageTable();
  if (!table && !op.getKeyOffsets())
    return OperandDim{array, 3}.getSize() <= channels
               ? array
               : sliceAlong(outer, array, 3, outer.getIndexAttr(0),
                            outer.getIndexAttr(channels));
  SmallVector<OpFoldResult> sizes = getSizes(outer, array);
  sizes[0] = batch;
  sizes[3] = outer.getIndexAttr(channels);
  if (table)
    sizes[2] =
        (getDimSize(outer, table, 1) * attention.pageSize).toMixedIndex();
  return tabulate(
      outer, array, sizes, [&](ImplicitLocOpBuilder &b, SmallVector<Int> at) {
        Attention::Span keys = findKeySpan(b, op);
        Int zero(b, 0), key = at[2];
        Int begin =
            attention
                .findVisibleKeys(zero, findQuerySpan(b, op).length, keys.length)
                .begin;
        Int isUsed = (begin <= key) & (key < keys.length);
        at[0] = table
                    ? Int(b, read(b, table, {at[0], key / attention.pageSize}))
                    : zero;
        at[2] = table ? key % attention.pageSize : keys.first + key;
        for (size_t dim : {0, 2})
          at[dim] = isUsed.select(at[dim], zero);
        return read(b, array, at);
      });
}

/// Copies the rows of each sequence from `result` to the `packed` array. Rows
/// of no sequence get `blank`, which may read the head's index.
static Value packQueries(ImplicitLocOpBuilder &outer, AttentionOp op,
                         Value result, Value packed,
                         function_ref<Value(ImplicitLocOpBuilder &)> blank) {
  Value offsets = op.getQueryOffsets();
  AffineMap both = outer.getMultiDimIdentityMap(2);
  Value counts = getOutput(
      buildZeros(outer, allocateLike(outer, packed, getSizes(outer, packed)[2],
                                     outer.getI32Type())));
  // A row's sequence is the last that starts at or before it.
  counts = getOutput(buildGeneric(
      outer, {{offsets, both.dropResult(0)}}, {counts, both.dropResult(1)},
      [](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
        return Int(b, e[1]) +
               (Int(b, e[0]) <= getLoopIndex(b, 0).cast(32)).cast(32);
      }));
  packed = getOutput(buildMap(
      outer, {}, packed, [&](ImplicitLocOpBuilder &b, ValueRange) -> Value {
        auto at =
            llvm::map_to_vector(llvm::seq(getRank(result)), [&](int64_t loop) {
              return getLoopIndex(b, loop).cast(32);
            });
        Int batch = Int(b, read(b, counts, at[2])) - 1, zero(b, 0);
        Int exists = batch < countRows(b, offsets, 0) - 1;
        at[0] = exists.select(batch, zero);
        // Offsets that are out of order must not lead outside the array.
        at[2] = exists.select(at[2] - Int(b, read(b, offsets, at[0])), zero)
                    .min(countRows(b, result, 2) - 1);
        return arith::SelectOp::create(b, exists, read(b, result, at),
                                       blank(b));
      }));
  deallocate(outer, counts);
  deallocate(outer, result);
  return packed;
}

/// Emits the sink of the head, in a body whose second loop is the head.
static Real readSink(ImplicitLocOpBuilder &b, AttentionOp op) {
  return op.getSinks() ? widen(b, read(b, op.getSinks(),
                                       getLoopIndex(b, Attention::Head)))
                       : Real(b, emitZero(b, b.getF32Type())).like(-HUGE_VAL);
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

  Value queries = unpackQueries(b, op);
  SmallVector<OpFoldResult> sizes = getSizes(b, queries);
  Value keys =
      unpackKeys(b, attention, op.getKey(), sizes[0], attention.headSize);
  Value values =
      unpackKeys(b, attention, op.getValue(), sizes[0], attention.valueSize);
  SmallVector<Value> results(op.getDpsInits());
  if (op.getQueryOffsets())
    for (Value &result : results) {
      SmallVector<OpFoldResult> own = getSizes(b, result);
      own[0] = sizes[0];
      result = allocateLike(b, result, own, getElementTypeOrSelf(result));
    }

  sizes.back() = getSizes(b, keys)[2];
  Value scores =
      getOutput(buildZeros(b, allocateLike(b, op.getQuery(), sizes, f32)));
  scores = getOutput(buildGeneric(
      b, {{queries, ofQueries}, {keys, ofKeys}}, {scores, ofScores},
      [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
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
  if (op.getSinks())
    rowMax = getOutput(buildMap(
        b, {}, rowMax, [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
          return Real(b, e[0]).max(readSink(b, op));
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
  if (op.getSinks())
    rowSum = getOutput(
        buildMap(b, rowMax, rowSum, [&](ImplicitLocOpBuilder &b, ValueRange e) {
          return emitAdd(
              b, e[1], math::ExpOp::create(b, readSink(b, op) - Real(b, e[0])));
        }));
  Value accumulators = getOutput(buildGeneric(
      b, {{probabilities, ofScores}, {values, ofKeys}},
      {buildFilled(b, results[0], all, b.getZeroAttr(f32)), ofQueries},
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

  if (op.getQueryOffsets()) {
    deallocate(b, queries);
    results[0] = packQueries(
        b, op, results[0], op.getOutput(), [&](ImplicitLocOpBuilder &b) {
          return emitZero(b, getElementTypeOrSelf(op.getOutput()));
        });
    if (op.getLse())
      results[1] = packQueries(
          b, op, results[1], op.getLse(),
          [&](ImplicitLocOpBuilder &b) -> Value { return readSink(b, op); });
  }
  replaceWithOutputs(op, results);
}

void AttentionOp::expandToLinalg() { expand(*this); }
