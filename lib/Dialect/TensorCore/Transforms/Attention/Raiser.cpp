//===- Raiser.cpp - What raising an attention and its gradient share ------===//

#include "Dialect/TensorCore/Transforms/Attention/Raiser.h"

#include "Builder/Real.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"
#include "Support/Source.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

static bool isHalf(Type type) { return isa<Float16Type, BFloat16Type>(type); }

/// Removes the products and quotients with constants, and gathers those in
/// `scale`. It passes the roundings between them only with `dropsRoundings`.
static const Node *skipScales(const Node *node, double &scale,
                              bool dropsRoundings) {
  while (dropsRoundings || node->type.isF32()) {
    const auto &x = node->operands;
    if (node->is<arith::ExtFOp>() ||
        (dropsRoundings && node->is<arith::TruncFOp>())) {
      node = x[0];
    } else if (node->is<arith::MulFOp, arith::DivFOp>() && x[1]->getFloat()) {
      scale *= std::pow(*x[1]->getFloat(), node->is<arith::MulFOp>() ? 1 : -1);
      node = x[0];
    } else if (node->is<arith::MulFOp>() && x[0]->getFloat()) {
      scale *= *x[0]->getFloat();
      node = x[1];
    } else {
      break;
    }
  }
  return node;
}

bool fusion::isScaling(Operation *op) {
  return isa<linalg::LinalgOp>(op) &&
         getElementTypeOrSelf(op->getResult(0)).isF32() &&
         llvm::all_of(op->getRegion(0).front().without_terminator(),
                      llvm::IsaPred<arith::ConstantOp, arith::DivFOp,
                                    arith::ExtFOp, arith::MulFOp>);
}

Raiser::Raiser(Extents &extents, GemmOp first,
               const SetVector<Operation *> &ops)
    : first(first), ops(ops),
      formula(extents, [this](Operation *op) { return inlines(op); }),
      space{formula, {}} {}

bool Raiser::inlines(Operation *op) const {
  auto map = dyn_cast<linalg::LinalgOp>(op);
  if (!map || op->getBlock() != first->getBlock())
    return false;
  return readsOperands ? isCopy(op) || isScaling(op)
                       : ops.contains(op) || !mayFail(map);
}

bool Raiser::require(bool condition, StringRef otherwise) {
  if (!condition)
    obstacle = otherwise;
  return condition;
}

bool Raiser::requireBare(GemmOp gemm) {
  return require(isPlainGemm(gemm) && gemm.getEpilogue().empty(),
                 "a GEMM has an epilogue, scales or pinned attributes");
}

bool Raiser::isAlong(const Coordinate &x, const Coordinate &y) const {
  Group ofX = formula.loops.getLoops(x.index),
        ofY = formula.loops.getLoops(y.index);
  return std::is_permutation(ofX.begin(), ofX.end(), ofY.begin(), ofY.end());
}

Nodes Raiser::findChainReads(const Node *root) const {
  return llvm::filter_to_vector(collectNodes(root), [&](const Node *node) {
    return node->access.array &&
           ops.contains(node->access.array.getDefiningOp());
  });
}

bool Raiser::matchScores() {
  auto isKey = [&](const Coordinate &each) {
    return formula.loops.resolve(each.index - keyIndex.index) == Linear();
  };
  Nodes reads = findChainReads(softmax.score);
  product = reads.size() == 1 ? reads[0] : nullptr;
  if (!require(
          product && product->access.array == first->getResult(0) &&
              llvm::all_of(product->access.at,
                           [&](const Coordinate &each) {
                             return formula.loops.covers(each.index, each.size);
                           }) &&
              llvm::any_of(ArrayRef(product->access.at).take_back(2), isKey),
          "the scores are sliced, reduced or regrouped before the "
          "softmax"))
    return false;
  queryIndex =
      product->access.at.end()[isKey(product->access.at.back()) ? -2 : -1];
  auto isNarrow = [](const Node *node) {
    return isa<IntegerType, Float16Type, BFloat16Type, Float32Type>(node->type);
  };
  return require(
      llvm::none_of(ops,
                    [](Operation *op) {
                      auto map = dyn_cast<linalg::LinalgOp>(op);
                      return map && mayFail(map);
                    }) &&
          llvm::all_of(findScoreNodes(softmax.score, product),
                       [&](const Node *node) {
                         return isNarrow(node) &&
                                llvm::all_of(node->operands, isNarrow) &&
                                (node == product ||
                                 (node->op && isScalarOp(node->op) &&
                                  !isa<arith::BitcastOp>(node->op)));
                       }),
      "an op on its scores may fail, reads their bits, or needs a type other "
      "than f16, bf16 and f32");
}

Raiser::Operand Raiser::readOperand(const Access &access) {
  llvm::SaveAndRestore reading(readsOperands, true);
  Operand operand;
  if (isExpressible(formula.loops, access))
    operand.node = skipScales(formula.read(access), operand.scale,
                              /*dropsRoundings=*/false);
  return operand;
}

bool Raiser::matchOperands(const Access &values) {
  ArrayRef<Coordinate> at = product->access.at;
  unsigned keySide = isAlong(at.back(), keyIndex);
  channel =
      formula.loops.add(formula.extents.get(Formula::getInnerDim(first, 0)));
  query = readOperand(Formula::locate(first, 1 - keySide, at, channel));
  key = readOperand(Formula::locate(first, keySide, at, channel));
  value = readOperand(values);
  if (!require(query.node && key.node && value.node,
               "its GEMMs disagree on which sizes are static"))
    return false;
  Type type = query.node->type;
  return require(isHalf(type) && key.node->type == type &&
                     value.node->type == type && value.scale == 1 &&
                     std::isnormal(float(query.scale * key.scale)),
                 "its queries, keys and values are not all f16 or all bf16") &&
         require(Attention::isHeadSize(channel.size.getStatic()) &&
                     Attention::isHeadSize(valueChannel.size.getStatic()),
                 "its head sizes are not static multiples of 8, up to 256");
}

bool Raiser::requirePrecision(GemmOp gemm, Type rounding) {
  Type result = getElementTypeOrSelf(gemm.getC());
  return require(isHalf(getElementTypeOrSelf(gemm.getA()))
                     ? result.isF32() || isHalf(result)
                     : rounding == query.node->type,
                 "its result is more precise than its probabilities would be");
}

void Raiser::sortLoops(const Group &all, const Group &mayShare) {
  Loops &loops = formula.loops;
  auto &[batch, heads, queries, keys] = space.dims;
  keys = loops.getLoops(keyIndex.index);
  DenseSet<unsigned> ofKeys = formula.getLoops(key.node);
  ofKeys.insert_range(formula.getLoops(value.node));
  Group shared, ofRows = loops.getLoops(queryIndex.index);

  // A GEMM may take the queries of a group of heads as its rows. The mask
  // then tells them apart, as it follows only the queries.
  DenseSet<unsigned> ofMask;
  for (const Node *node : collectNodes(softmax.score))
    if (node != product && node->operands.empty())
      ofMask.insert_range(formula.getLoops(node));
  if (llvm::any_of(ofRows, [&](unsigned i) { return ofMask.contains(i); }))
    llvm::erase_if(ofRows, [&](unsigned i) { return !ofMask.contains(i); });
  auto fitsHeads = [&](unsigned loop) {
    Extent size = loops.getSize(shared) * loops.getSize(loop);
    return size.isStatic() && size.factor <= kMaxField;
  };
  for (unsigned loop : all) {
    bool isShared =
        !ofKeys.contains(loop) && llvm::is_contained(mayShare, loop);
    (isShared && llvm::is_contained(ofRows, loop) ? queries
     : isShared && fitsHeads(loop)                ? shared
                                                  : batch)
        .push_back(loop);
  }
  if (!batch.empty() && fitsHeads(batch.back()))
    keyHeads.push_back(batch.pop_back_val());
  heads = keyHeads;
  heads.append(shared);
}

AttentionOp Raiser::buildAttention(ImplicitLocOpBuilder &b, Type element,
                                   bool hasLse) {
  auto &[batch, heads, queries, keys] = space.dims;
  Group channels = formula.loops.getLoops(channel.index),
        valueChannels = formula.loops.getLoops(valueChannel.index);
  Value q =
      buildTensor(b, formula, query.node, {batch, heads, queries, channels});
  Value k =
      buildTensor(b, formula, key.node, {batch, keyHeads, keys, channels});
  Value v = buildTensor(b, formula, value.node,
                        {batch, keyHeads, keys, valueChannels});
  SmallVector<OpFoldResult> sizes = getSizes(b, q);
  sizes.back() = b.getIndexAttr(valueChannel.size.factor);
  Value output = tensor::EmptyOp::create(b, sizes, element), lse;
  if (hasLse)
    lse =
        tensor::EmptyOp::create(b, ArrayRef(sizes).drop_back(), b.getF32Type());
  auto op = AttentionOp::create(b, q, k, v, output, lse);
  op.setPlainSoftmax(!softmax.isGuarded);
  return op;
}

double Raiser::setScores(AttentionLikeOp op, bool takesMask) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  const Node *score = softmax.score;
  const Node *visible = nullptr;
  for (unsigned side : {1, 0}) {
    if (!takesMask || !softmax.isGuarded || !score->is<arith::AddFOp>() ||
        visible || !findScoreNodes(score->operands[side], product).empty())
      continue;
    if ((visible = matchAdditiveMask(score->operands[side])))
      score = score->operands[1 - side];
  }
  double scale = query.scale * key.scale, whole = scale;
  bool isScaled =
      skipScales(score, whole, /*dropsRoundings=*/true) == product &&
      std::isnormal(float(whole));
  scale = isScaled ? whole : scale;
  op.getScaleMutable().assign(
      arith::ConstantOp::create(b, b.getF32FloatAttr(float(scale))));
  if (!isScaled) {
    ScoreRegion edit(b, space);
    edit.attach(op, edit.buildScore(score, product));
  }
  if (visible)
    applyMask(b, op, space, visible);
  keepsRoundings = needsRoundings(score, product);
  return scale;
}

void Raiser::report(AttentionLikeOp op, StringRef what) const {
  emitRemark(op.getLoc(), "fused with the GEMM at ")
      << formatLocation(first->getLoc()) << " into " << what << ", which "
      << (keepsRoundings ? "" : "keeps scores in f32 and ")
      << (isa<AttentionOp>(*op)
              ? "rounds probabilities before it normalizes them"
              : "rounds the scores' gradient only once");
  explain(op, "fused", "the GEMM at {0} and its softmax",
          formatLocation(first->getLoc()));
}

void Raiser::replace(ImplicitLocOpBuilder &b, const Access &target,
                     const Access &source, double factor,
                     ArrayRef<linalg::LinalgOp> roundings) {
  Value array = target.array;
  Type element = getElementTypeOrSelf(array);
  Value made =
      buildTensor(b, formula, formula.read(source), formula.getDims(target.at));
  if (factor != 1 || getElementTypeOrSelf(made) != element)
    made = getOutput(buildMap(
        b, made, makeEmptyLike(b, made, element),
        [&](ImplicitLocOpBuilder &b, ValueRange e) {
          return convertFloat(
              b, factor == 1 ? e[0] : Value(Real(b, e[0]) * factor), element);
        }));
  array.replaceAllUsesWith(
      b.createOrFold<tensor::CastOp>(array.getType(), made));
  // Each rounding now undoes that widening, and folds with it.
  for (linalg::LinalgOp each : roundings)
    OpFormula(formula.extents, each, [&](Operation *producer) {
      return isCopy(producer) || producer == made.getDefiningOp();
    }).rewrite();
}
