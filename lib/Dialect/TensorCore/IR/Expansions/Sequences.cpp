//===- Sequences.cpp - What the references of attentions share ------------===//

#include "Dialect/TensorCore/IR/Expansions/Sequences.h"

#include "Builder/Linalg.h"
#include "Builder/Scalars.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sequences;

Maps::Maps(const Attention &attention) {
  MLIRContext *context = attention.op.getContext();
  AffineExpr batch, head, query, key, channel;
  bindDims(context, batch, head, query, key, channel);
  AffineExpr keyHead = head.floorDiv(attention.heads / attention.keyHeads);
  queries = AffineMap::get(5, 0, {batch, head, query, channel}, context);
  keys = AffineMap::get(5, 0, {batch, keyHead, key, channel}, context);
  scores = AffineMap::get(5, 0, {batch, head, query, key}, context);
  all = AffineMap::getMultiDimIdentityMap(4, context);
  rows = all.dropResult(3);
}

Value sequences::read(ImplicitLocOpBuilder &b, Value array,
                      ArrayRef<Int> indices) {
  return readElement(b, array, llvm::map_to_vector(indices, [](Int index) {
                       return index.cast(64).toIndex();
                     }));
}

static Int countRows(ImplicitLocOpBuilder &b, Value array, int64_t dim) {
  return Int::fromIndex(b, readSize(b, array, dim)).cast(32);
}

static Attention::Span findSpan(ImplicitLocOpBuilder &b, Value offsets,
                                Value lengths, Int rows) {
  return Attention::findSpan(
      offsets, lengths, getLoopIndex(b, Attention::Batch), rows,
      [&](Value array, Int index) { return Int(b, read(b, array, index)); });
}

Attention::Span sequences::findQuerySpan(ImplicitLocOpBuilder &b,
                                         AttentionLikeOp op) {
  return findSpan(b, op.getQueryOffsets(), op.getQueryLengths(),
                  countRows(b, op.getQuery(), 2));
}

Attention::Span sequences::findKeySpan(ImplicitLocOpBuilder &b,
                                       AttentionLikeOp op) {
  return findSpan(b, op.getKeyOffsets(), op.getKeyLengths(),
                  op.getPageTable() ? countRows(b, op.getPageTable(), 1) *
                                          Attention(op).pageSize
                                    : countRows(b, op.getKey(), 2));
}

Real sequences::widen(ImplicitLocOpBuilder &b, Value element) {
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

Value sequences::unpackQueries(ImplicitLocOpBuilder &outer, AttentionLikeOp op,
                               Value array) {
  if (!op.getQueryOffsets())
    return array;
  SmallVector<OpFoldResult> sizes = getSizes(outer, array);
  sizes[0] = (getDimSize(outer, op.getQueryOffsets(), 0) - 1).toMixedIndex();
  return tabulate(outer, array, sizes,
                  [&](ImplicitLocOpBuilder &b, SmallVector<Int> at) {
                    at[0] = Int(b, 0);
                    at[2] = (findQuerySpan(b, op).first + at[2])
                                .min(countRows(b, array, 2) - 1);
                    return read(b, array, at);
                  });
}

Value sequences::unpackKeys(ImplicitLocOpBuilder &outer,
                            const Attention &attention, Value array,
                            OpFoldResult batch, int64_t channels) {
  AttentionLikeOp op = attention.op;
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

Value sequences::allocateUnpacked(ImplicitLocOpBuilder &b, Value offsets,
                                  Value packed) {
  if (!offsets)
    return packed;
  SmallVector<OpFoldResult> sizes = getSizes(b, packed);
  sizes[0] = (getDimSize(b, offsets, 0) - 1).toMixedIndex();
  return allocateLike(b, packed, sizes, getElementTypeOrSelf(packed));
}

Value sequences::pack(ImplicitLocOpBuilder &outer, Value offsets, Value result,
                      Value packed,
                      function_ref<Value(ImplicitLocOpBuilder &)> blank) {
  if (!offsets)
    return result;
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
        return arith::SelectOp::create(
            b, exists, read(b, result, at),
            blank ? blank(b) : emitZero(b, getElementTypeOrSelf(packed)));
      }));
  deallocate(outer, counts);
  deallocate(outer, result);
  return packed;
}

Real sequences::readSink(ImplicitLocOpBuilder &b, AttentionLikeOp op) {
  return op.getSinks() ? widen(b, read(b, op.getSinks(),
                                       getLoopIndex(b, Attention::Head)))
                       : Real(b, emitZero(b, b.getF32Type())).like(-HUGE_VAL);
}

Value sequences::multiplyRows(ImplicitLocOpBuilder &outer, const Maps &maps,
                              Value queries, Value keys) {
  SmallVector<OpFoldResult> sizes = getSizes(outer, queries);
  sizes.back() = getSizes(outer, keys)[2];
  Value zeros = getOutput(buildZeros(
      outer, allocateLike(outer, queries, sizes, outer.getF32Type())));
  return getOutput(buildGeneric(
      outer, {{queries, maps.queries}, {keys, maps.keys}}, {zeros, maps.scores},
      [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
        return widen(b, e[0]) * widen(b, e[1]) + Real(b, e[2]);
      }));
}

std::pair<Value, Value> sequences::reduceScores(ImplicitLocOpBuilder &outer,
                                                AttentionLikeOp op,
                                                Value scores) {
  Maps maps{Attention(op)};
  // A finite initial max keeps a wholly masked row from becoming NaN.
  Value rowMax =
      buildFilled(outer, scores, maps.rows,
                  outer.getF32FloatAttr(std::numeric_limits<float>::lowest()));
  rowMax = getOutput(
      buildGeneric(outer, {{scores, maps.all}}, {rowMax, maps.rows},
                   [](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
                     return Real(b, e[0]).max(Real(b, e[1]));
                   }));
  if (op.getSinks())
    rowMax = getOutput(buildMap(
        outer, {}, rowMax, [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
          return Real(b, e[0]).max(readSink(b, op));
        }));
  Value rowSum = getOutput(buildGeneric(
      outer, {{scores, maps.all}, {rowMax, maps.rows}},
      {buildFilled(outer, scores, maps.rows, outer.getF32FloatAttr(0)),
       maps.rows},
      [](ImplicitLocOpBuilder &b, ValueRange e) {
        return emitAdd(b, math::ExpOp::create(b, Real(b, e[0]) - Real(b, e[1])),
                       e[2]);
      }));
  if (op.getSinks())
    rowSum = getOutput(buildMap(
        outer, rowMax, rowSum, [&](ImplicitLocOpBuilder &b, ValueRange e) {
          return emitAdd(
              b, e[1], math::ExpOp::create(b, readSink(b, op) - Real(b, e[0])));
        }));
  return {rowMax, rowSum};
}
