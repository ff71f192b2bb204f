//===- AttentionGrad.cpp - The reference of an attention's gradients ------===//

#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "Dialect/TensorCore/IR/Expansions/Sequences.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sequences;

namespace {
class GradientExpansion {
public:
  explicit GradientExpansion(AttentionGradOp op)
      : op(op), outer(op.getLoc(), op), attention(op), maps(attention) {}

  void run() {
    Value queries = unpack(op.getQuery()),
          gradients = unpack(op.getOutputGrad());
    OpFoldResult batch = getSizes(outer, queries)[0];
    auto unpackAll = [&](Value array, int64_t channels) {
      return keep(unpackKeys(outer, attention, array, batch, channels), array);
    };
    Value keys = unpackAll(op.getKey(), attention.headSize),
          values = unpackAll(op.getValue(), attention.valueSize);

    Value products = multiplyRows(outer, maps, queries, keys);
    linalg::GenericOp edit =
        buildScores(outer, op, products, {products, allocateScores(products)});
    ValueRange edited = op.hasPureTensorSemantics()
                            ? ValueRange(edit.getResults())
                            : edit.getOutputs();
    Value p = weigh(keep(edited[0]));
    Value dS =
        differentiate(p, drop(multiplyRows(outer, maps, gradients, values)),
                      sumRows(gradients), keep(edited[1]));

    SmallVector<Value> results{multiply(dS, keys, op.getQueryGrad(),
                                        /*ofKeys=*/false, /*scales=*/true),
                               multiply(dS, queries, op.getKeyGrad(),
                                        /*ofKeys=*/true, /*scales=*/true),
                               multiply(keep(drop(p)), gradients,
                                        op.getValueGrad(), /*ofKeys=*/true,
                                        /*scales=*/false)};
    if (op.getBiasGrad())
      results.push_back(
          getOutput(buildMap(outer, dS, op.getBiasGrad(),
                             [](ImplicitLocOpBuilder &b, ValueRange e) {
                               return convertFloat(b, e[0], e[1].getType());
                             })));
    for (Value temporary : temporaries)
      deallocate(outer, temporary);
    replaceWithOutputs(op, results);
  }

private:
  /// Remembers to free `array`, unless it is the op's operand `source`.
  Value keep(Value array, Value source = {}) {
    if (array != source)
      temporaries.push_back(array);
    return array;
  }

  Value unpack(Value array) {
    return keep(unpackQueries(outer, op, array), array);
  }

  Value allocateScores(Value like) {
    return allocateLike(outer, like, getSizes(outer, like), outer.getF32Type());
  }

  Value drop(Value weights) {
    return op.getDropout()
               ? getOutput(buildDropout(outer, op, weights, weights))
               : weights;
  }

  /// P, from the scores.
  Value weigh(Value scores) {
    auto [rowMax, rowSum] = reduceScores(outer, op, scores);
    return getOutput(buildGeneric(
        outer,
        {{scores, maps.all},
         {unpack(op.getLse()), maps.rows},
         {keep(rowMax), maps.rows},
         {keep(rowSum), maps.rows}},
        {allocateScores(scores), maps.all},
        [](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
          Real score(b, e[0]), lse(b, e[1]);
          Int isLarge = lse.abs() > Attention::kLargeLse;
          Real power = score.make<math::ExpOp>(
              Value(score - lse.unless(isLarge, Real(b, e[2]))));
          return power.unless(isLarge, power / Real(b, e[3]))
              .unless((score == -HUGE_VAL) | (lse == -HUGE_VAL), 0);
        }));
  }

  /// Each row's sum of dO * O, less the gradient of its `lse`.
  Value sumRows(Value gradients) {
    Value sums = getOutput(buildZeros(
        outer, allocateLike(outer, gradients,
                            ArrayRef(getSizes(outer, gradients)).drop_back(),
                            outer.getF32Type())));
    sums = getOutput(buildGeneric(
        outer, {{gradients, maps.all}, {unpack(op.getOutput()), maps.all}},
        {sums, maps.rows}, [](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
          return widen(b, e[0]) * widen(b, e[1]) + Real(b, e[2]);
        }));
    if (op.getLseGrad())
      sums = getOutput(
          buildMap(outer, unpack(op.getLseGrad()), sums,
                   [](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
                     return Real(b, e[1]) - Real(b, e[0]);
                   }));
    return keep(sums);
  }

  /// Turns dP into dS.
  Value differentiate(Value p, Value dP, Value sums, Value slopes) {
    return keep(getOutput(buildGeneric(
        outer, {{p, maps.all}, {sums, maps.rows}, {slopes, maps.all}},
        {dP, maps.all}, [](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
          Real weight(b, e[0]);
          return (weight * ((Real(b, e[3]) - Real(b, e[1])) * Real(b, e[2])))
              .unless(weight == 0, 0);
        })));
  }

  /// Writes the gradient whose rows are sums of `rows`, times P or dS.
  Value multiply(Value weights, Value rows, Value result, bool ofKeys,
                 bool scales) {
    Value offsets = ofKeys ? op.getKeyOffsets() : op.getQueryOffsets();
    Value unpacked = allocateUnpacked(outer, offsets, result);
    // An output's map cannot divide, so each query head has sums of its own.
    SmallVector<OpFoldResult> sizes = getSizes(outer, unpacked);
    sizes[1] = outer.getIndexAttr(attention.heads);
    Value sums = getOutput(buildZeros(
        outer, allocateLike(outer, result, sizes, outer.getF32Type())));
    sums = keep(getOutput(buildGeneric(
        outer,
        {{weights, maps.scores}, {rows, ofKeys ? maps.queries : maps.keys}},
        {sums, outer.getMultiDimIdentityMap(5).dropResult(
                   ofKeys ? Attention::Query : Attention::Key)},
        [](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
          Real term =
              widen(b, convertFloat(b, e[0], e[1].getType())) * widen(b, e[1]);
          return term.unless(Real(b, e[0]) == 0, 0) + Real(b, e[2]);
        })));
    if (ofKeys && attention.heads != attention.keyHeads)
      sums = keep(addHeads(sums, sizes));
    unpacked = getOutput(buildMap(
        outer, sums, unpacked, [&](ImplicitLocOpBuilder &b, ValueRange e) {
          Real sum(b, e[0]);
          return convertFloat(b, scales ? sum * attention.buildScale(b) : sum,
                              e[1].getType());
        }));
    return pack(outer, offsets, unpacked, result);
  }

  /// Adds the query heads that share a K/V head.
  Value addHeads(Value sums, SmallVector<OpFoldResult> sizes) {
    sizes[1] = outer.getIndexAttr(attention.heads / attention.keyHeads);
    sizes.insert(sizes.begin() + 1, outer.getIndexAttr(attention.keyHeads));
    Value groups = reshape(outer, sums, {{0}, {1, 2}, {3}, {4}}, sizes);
    AffineMap all = outer.getMultiDimIdentityMap(5), kept = all.dropResult(2);
    return getOutput(buildGeneric(
        outer, {{groups, all}},
        {buildFilled(outer, groups, kept, outer.getF32FloatAttr(0)), kept},
        [](ImplicitLocOpBuilder &b, ValueRange e) {
          return emitAdd(b, e[0], e[1]);
        }));
  }

  AttentionGradOp op;
  ImplicitLocOpBuilder outer;
  Attention attention;
  Maps maps;
  SmallVector<Value> temporaries;
};
} // namespace

void AttentionGradOp::expandToLinalg() { GradientExpansion(*this).run(); }
