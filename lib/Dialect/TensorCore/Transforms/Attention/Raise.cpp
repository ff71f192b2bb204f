//===- Raise.cpp - Raising two GEMMs and a softmax to attention -----------===//
//
// The second GEMM's operand is followed back to the first GEMM as one formula.
// Its loops are then sorted by the operands that they index, so it does not
// matter how the source transposed, reshaped or repeated them.
//
//===----------------------------------------------------------------------===//

#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/TensorCore/Transforms/Attention/Attention.h"
#include "Dialect/TensorCore/Transforms/Attention/Chain.h"
#include "Dialect/TensorCore/Transforms/Attention/Scores.h"
#include "Dialect/TensorCore/Transforms/Attention/Softmax.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"
#include "Support/Source.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

static bool isHalf(Type type) { return isa<Float16Type, BFloat16Type>(type); }

/// Whether `gemm` only multiplies matrices.
static bool isBare(GemmOp gemm) {
  return isPlainGemm(gemm) && gemm.getEpilogue().empty();
}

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

/// Whether `op` only widens or scales, in f32.
static bool isScaling(Operation *op) {
  return isa<linalg::LinalgOp>(op) &&
         getElementTypeOrSelf(op->getResult(0)).isF32() &&
         llvm::all_of(op->getRegion(0).front().without_terminator(),
                      llvm::IsaPred<arith::ConstantOp, arith::DivFOp,
                                    arith::ExtFOp, arith::MulFOp>);
}

namespace {
class Raiser {
public:
  Raiser(Extents &extents, const Chain &chain)
      : chain(chain), first(chain.first), second(chain.second),
        formula(extents, [this](Operation *op) { return inlines(op); }),
        space{formula, {}} {}

  /// Returns whether the chain is an attention. If it nearly is, `obstacle`
  /// says why not.
  bool match() {
    if (!isIndexable(second.getC().getType()) ||
        !isIndexable(second->getOperand(chain.side).getType()))
      return false;
    result = formula.addLoops(second.getC());
    key = formula.loops.add(
        formula.extents.get(Formula::getInnerDim(second, chain.side)));
    Access weight = Formula::locate(second, chain.side, result, key);
    if (!isExpressible(formula.loops, weight))
      return false;
    softmax = Softmax::match(formula, formula.read(weight), key);
    obstacle = softmax.obstacle;
    return softmax.score &&
           require(chain.isClosed,
                   "other ops use its scores or probabilities") &&
           require(isBare(first) && isBare(second),
                   "a GEMM has an epilogue, scales or pinned attributes") &&
           matchScores() && matchOperands() &&
           require(!softmax.sink || isSinkOfHead(),
                   "its sink is not one f16, bf16 or f32 for each head");
  }

  void raise();

  StringRef obstacle;

private:
  bool inlines(Operation *op) const {
    auto map = dyn_cast<linalg::LinalgOp>(op);
    if (!map || op->getBlock() != second->getBlock())
      return false;
    return readsOperands ? isCopy(op) || isScaling(op)
                         : chain.ops.contains(op) || !mayFail(map);
  }

  bool require(bool condition, StringRef otherwise) {
    if (!condition)
      obstacle = otherwise;
    return condition;
  }

  bool isKey(const Coordinate &coordinate) const {
    return formula.loops.resolve(coordinate.index - key.index) == Linear();
  }

  /// The elements that `root` reads of the chain's results.
  Nodes findChainReads(const Node *root) const {
    return llvm::filter_to_vector(collectNodes(root), [&](const Node *node) {
      return node->access.array &&
             chain.ops.contains(node->access.array.getDefiningOp());
    });
  }

  bool matchScores() {
    Nodes reads = findChainReads(softmax.score);
    product = reads.size() == 1 ? reads[0] : nullptr;
    if (!require(product && product->access.array == first->getResult(0) &&
                     llvm::all_of(product->access.at,
                                  [&](const Coordinate &each) {
                                    return formula.loops.covers(each.index,
                                                                each.size);
                                  }) &&
                     llvm::any_of(ArrayRef(product->access.at).take_back(2),
                                  [&](auto &each) { return isKey(each); }),
                 "the scores are sliced, reduced or regrouped before the "
                 "softmax"))
      return false;
    auto isNarrow = [](const Node *node) {
      return isa<IntegerType, Float16Type, BFloat16Type, Float32Type>(
          node->type);
    };
    return require(
        llvm::none_of(chain.ops,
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

  bool matchOperands() {
    readsOperands = true;
    unsigned keySide = isKey(product->access.at.back());
    rows = product->access.at.end()[keySide ? -2 : -1];
    channel =
        formula.loops.add(formula.extents.get(Formula::getInnerDim(first, 0)));
    valueChannel = result.end()[chain.side ? -2 : -1];
    Access accesses[] = {
        Formula::locate(first, 1 - keySide, product->access.at, channel),
        Formula::locate(first, keySide, product->access.at, channel),
        Formula::locate(second, 1 - chain.side, result, key)};
    double valueScale = 1;
    for (auto [access, operand] : llvm::zip_equal(accesses, operands)) {
      if (!require(isExpressible(formula.loops, access),
                   "its GEMMs disagree on which sizes are static"))
        return false;
      operand = skipScales(formula.read(access),
                           &access == &accesses[2] ? valueScale : scale,
                           /*dropsRoundings=*/false);
    }
    Type type = operands[0]->type;
    // Rounding P would lose precision that a result in f32 has.
    rounding = findRounding(second->getResult(0), roundings);
    bool isWidened = !isHalf(getElementTypeOrSelf(second.getA()));
    return require(
               isHalf(type) && operands[1]->type == type &&
                   operands[2]->type == type && valueScale == 1 &&
                   std::isnormal(float(scale)),
               "its queries, keys and values are not all f16 or all bf16") &&
           require(isWidened ? rounding == type
                             : getElementTypeOrSelf(second.getC()).isF32() ||
                                   isHalf(getElementTypeOrSelf(second.getC())),
                   "its result is more precise than its probabilities would "
                   "be") &&
           require(Attention::isHeadSize(channel.size.getStatic()) &&
                       Attention::isHeadSize(valueChannel.size.getStatic()),
                   "its head sizes are not static multiples of 8, up to 256") &&
           require(sortLoops(), "its GEMMs do not have the same queries");
  }

  /// Gives each loop to the batch, the heads, the queries or the keys.
  bool sortLoops() {
    Loops &loops = formula.loops;
    auto &[batch, heads, queries, keys] = space.dims;
    keys = loops.getLoops(key.index);
    DenseSet<unsigned> ofKeys = formula.getLoops(operands[1]);
    ofKeys.insert_range(formula.getLoops(operands[2]));
    Group all, shared, ofRows = loops.getLoops(rows.index);
    for (const Coordinate &each : ArrayRef(result).drop_back(2))
      all.append(loops.getLoops(each.index));
    all.append(loops.getLoops(result.end()[chain.side ? -1 : -2].index));
    if (all.size() + keys.size() != getLoops(loops, product->access).size())
      return false;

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
      bool isShared = !ofKeys.contains(loop);
      (isShared && llvm::is_contained(ofRows, loop) ? queries
       : isShared && fitsHeads(loop)                ? shared
                                                    : batch)
          .push_back(loop);
    }
    if (!batch.empty() && fitsHeads(batch.back()))
      keyHeads.push_back(batch.pop_back_val());
    heads = keyHeads;
    heads.append(shared);
    return true;
  }

  bool isSinkOfHead() const {
    const Node *sink = softmax.sink;
    return (isHalf(sink->type) || sink->type.isF32()) &&
           findChainReads(sink).empty() &&
           llvm::all_of(formula.getLoops(sink), [&](unsigned loop) {
             return llvm::is_contained(space.dims[Attention::Head], loop);
           });
  }

  /// Sets the scale, the masks and the `scores` region. Returns whether the
  /// scores keep their roundings.
  bool setScores(ImplicitLocOpBuilder &b, AttentionOp op) {
    const Node *score = softmax.score;
    const Node *visible = nullptr;
    for (unsigned side : {1, 0}) {
      if (!softmax.isGuarded || !score->is<arith::AddFOp>() || visible ||
          !findScoreNodes(score->operands[side], product).empty())
        continue;
      if ((visible = matchAdditiveMask(score->operands[side])))
        score = score->operands[1 - side];
    }
    double whole = scale;
    bool isScaled =
        skipScales(score, whole, /*dropsRoundings=*/true) == product &&
        std::isnormal(float(whole));
    op.getScaleMutable().assign(arith::ConstantOp::create(
        b, b.getF32FloatAttr(float(isScaled ? whole : scale))));
    if (!isScaled) {
      ScoreRegion edit(b, space);
      edit.attach(op, edit.buildScore(score, product));
    }
    if (visible)
      applyMask(b, op, space, visible);
    return needsRoundings(score, product);
  }

  const Chain &chain;
  GemmOp first, second;
  bool readsOperands = false;
  Formula formula;
  ScoreSpace space;
  Softmax softmax;
  /// The coordinates of the second GEMM's result.
  SmallVector<Coordinate, 4> result;
  Coordinate rows, key, channel, valueChannel;
  Group keyHeads;
  /// The element of QK^T, and those of Q, K and V.
  const Node *product = nullptr, *operands[3] = {};
  /// What Q and K were multiplied by.
  double scale = 1;
  /// The type that all `roundings` convert the result to, or null.
  Type rounding;
  SmallVector<linalg::LinalgOp> roundings;
};
} // namespace

void Raiser::raise() {
  Loops &loops = formula.loops;
  auto &[batch, heads, queries, keys] = space.dims;
  Group channels = loops.getLoops(channel.index),
        valueChannels = loops.getLoops(valueChannel.index);
  ImplicitLocOpBuilder b(second.getLoc(), second);
  Value query =
      buildTensor(b, formula, operands[0], {batch, heads, queries, channels});
  Value key =
      buildTensor(b, formula, operands[1], {batch, keyHeads, keys, channels});
  Value value = buildTensor(b, formula, operands[2],
                            {batch, keyHeads, keys, valueChannels});
  SmallVector<OpFoldResult> sizes = getSizes(b, query);
  sizes.back() = b.getIndexAttr(valueChannel.size.factor);
  Type element = getElementTypeOrSelf(second.getC());
  Value output =
      tensor::EmptyOp::create(b, sizes, rounding ? rounding : element);
  auto op = AttentionOp::create(b, query, key, value, output);
  op.setPlainSoftmax(!softmax.isGuarded);
  ImplicitLocOpBuilder before(op.getLoc(), op);
  bool rounds = setScores(before, op);
  if (softmax.sink)
    op.getSinksMutable().assign(
        buildTensor(before, formula, softmax.sink, heads));
  emitRemark(op.getLoc(), "fused with the GEMM at ")
      << formatLocation(first.getLoc()) << " into an attention, which "
      << (rounds ? "" : "keeps scores in f32 and ")
      << "rounds probabilities before it normalizes them";
  explain(op, "fused", "the GEMM at {0} and its softmax",
          formatLocation(first.getLoc()));

  Value made = buildTensor(b, formula,
                           formula.read({op.getResult(0),
                                         {loops.join(batch), loops.join(heads),
                                          loops.join(queries), valueChannel}}),
                           formula.getDims(result));
  if (rounding)
    made = getOutput(buildMap(b, made, makeEmptyLike(b, made, element),
                              [&](ImplicitLocOpBuilder &b, ValueRange e) {
                                return convertFloat(b, e[0], element);
                              }));
  second->getResult(0).replaceAllUsesWith(
      b.createOrFold<tensor::CastOp>(second.getC().getType(), made));
  // Each rounding now undoes that widening, and folds with it.
  for (linalg::LinalgOp each : roundings)
    OpFormula(formula.extents, each, [&](Operation *producer) {
      return isCopy(producer) || producer == made.getDefiningOp();
    }).rewrite();
}

void fusion::raiseAttentions(Operation *function) {
  SmallVector<GemmOp> gemms;
  function->walk([&](GemmOp op) {
    if (op->getNumResults() == 1)
      gemms.push_back(op);
  });
  Extents extents(function);
  SmallVector<Chain> raised;
  for (GemmOp second : gemms) {
    StringRef obstacle;
    if (llvm::none_of(findChains(extents, second),
                      [&](const Chain &chain) {
                        Raiser raiser(extents, chain);
                        if (!raiser.match()) {
                          obstacle =
                              obstacle.empty() ? raiser.obstacle : obstacle;
                          return false;
                        }
                        raiser.raise();
                        raised.push_back(chain);
                        return true;
                      }) &&
        !obstacle.empty())
      emitRemark(second.getLoc(),
                 "this GEMM of a softmax is not fused into an attention, as ")
          << obstacle;
  }
  for (const Chain &chain : raised)
    chain.erase();
}
