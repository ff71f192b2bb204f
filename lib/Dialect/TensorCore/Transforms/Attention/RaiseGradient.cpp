//===- RaiseGradient.cpp - Raising an attention's backward pass -----------===//
//
// In a training step, four GEMMs read what is computed from S = QK^T:
//
//   O = P V     dV = P^T dO     dQ = dS K     dK = dS^T Q
//
// Each one's operand is written in the loops of S, and must be a multiple of P,
// or of dS = P (dP - rowsum(P dP)) score'(S), where dP = dO V^T. Any of the
// four may be missing, as long as one reads P and one reads dS. If other ops
// read dS, as the gradient of a bias does, they get the op's `bias_grad`.
//
//===----------------------------------------------------------------------===//

#include "Builder/Linalg.h"
#include "Builder/Real.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/Transforms/Attention/Polynomial.h"
#include "Dialect/TensorCore/Transforms/Attention/Raiser.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

/// Whether `op` only adds up the elements of its input.
static bool isPlainSum(Operation *op) {
  auto sum = dyn_cast<linalg::LinalgOp>(op);
  return sum && sum.getNumDpsInputs() == 1 && sum.getNumReductionLoops() > 0 &&
         llvm::all_of(sum.getBlock()->without_terminator(),
                      llvm::IsaPred<arith::AddFOp>);
}

/// Makes `gradient` NaN where `lse` is minus infinity. With `ofKeys`, one such
/// query is enough for all keys of its K/V head.
static Value spoilEmptyRows(ImplicitLocOpBuilder &b, Value gradient, Value lse,
                            bool ofKeys) {
  AffineMap all = b.getMultiDimIdentityMap(4),
            rows = all.getMajorSubMap(ofKeys ? 2 : 3);
  if (ofKeys) {
    SmallVector<OpFoldResult> sizes = getSizes(b, lse);
    int64_t keyHeads = getShape(gradient)[1];
    sizes[1] = b.getIndexAttr(getShape(lse)[1] / keyHeads);
    sizes.insert(sizes.begin() + 1, b.getIndexAttr(keyHeads));
    lse = reshape(b, lse, {{0}, {1, 2}, {3}}, sizes);
    lse = getOutput(
        buildGeneric(b, {{lse, all}},
                     {buildFilled(b, lse, rows, b.getF32FloatAttr(0)), rows},
                     [](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
                       return Real(b, e[0]).min(Real(b, e[1]));
                     }));
  }
  Type type = getElementTypeOrSelf(gradient);
  return getOutput(buildGeneric(
      b, {{gradient, all}, {lse, rows}},
      {makeEmptyLike(b, gradient, type), all},
      [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
        return arith::SelectOp::create(
            b, Real(b, e[1]) == -HUGE_VAL,
            arith::ConstantOp::create(b, b.getFloatAttr(type, NAN)), e[0]);
      }));
}

namespace {
/// What the ops give, with the results of `attention_grad` first and in order.
enum Result : uint8_t { QueryGrad, KeyGrad, ValueGrad, BiasGrad, Output };

/// A GEMM that reads an array of the scores' size.
struct ScoreReader {
  GemmOp gemm;
  unsigned side;
  Access weight;
  const Node *node;
};

/// An array of the source that is a multiple of one of the ops' results.
struct RaisedArray {
  Access target;
  Result result;
  double factor;
  /// The 16-bit type that all `roundings` convert it to, or its own type.
  Type type = {};
  SmallVector<linalg::LinalgOp> roundings = {};
};

class GradientRaiser : public Raiser {
public:
  GradientRaiser(Extents &extents, GemmOp first,
                 const SetVector<Operation *> &links)
      : Raiser(extents, first, links) {}

  /// Returns whether GEMMs read a softmax of the product, and also something
  /// that is computed from it and from a dP.
  bool resembles();

  /// After `resembles`, returns whether those are an attention's gradients.
  bool match() {
    return require(getTarget(first).chip->has(Feature::AsyncCopy),
                   "the chip is older than sm_80") &&
           require(!softmax.sink, "its softmax has a sink") &&
           requireBare(first) && requireBare(weightGemm) && matchScores() &&
           matchWeightGrad() && matchReaders() && matchOtherUses() &&
           require(findSpoiled(),
                   "both a select and a sum can make its scores minus "
                   "infinity; let the select give a finite number") &&
           require(matchLoops(), "its GEMMs do not have the same queries") &&
           require(
               findPlaces(),
               "its operands are not ready when its first gradient is needed");
  }

  void raise(DenseSet<Operation *> &replaced);

  SmallVector<ScoreReader, 4> readers;

private:
  void findReaders();
  void findSoftmax();
  bool matchWeightGrad();
  bool matchReaders();
  std::optional<RaisedArray> classify(const ScoreReader &reader);
  bool matchOtherUses();
  bool matchLoops();
  bool findPlaces();
  bool findSpoiled();
  Type chooseType(ArrayRef<Result> results);
  Access locate(Result result, Value array);

  Access scores;
  std::optional<RowAlgebra> algebra;
  /// The elements of P and dP.
  const Node *weight = nullptr, *weightGrad = nullptr;
  /// The GEMM that makes dP.
  GemmOp weightGemm;
  Operand outputGrad;
  RowAlgebra::Polynomial scoreGrad;
  SmallVector<RaisedArray, 4> replacements;
  /// The gradients that are NaN if a row is all minus infinity.
  SmallVector<Result, 4> spoiled;
  /// The ops that the replaced GEMMs need of `ops`.
  SetVector<Operation *> inner;
  /// The ops before which the attention and its gradient go.
  Operation *forwardPlace = nullptr, *backwardPlace = nullptr;
};
} // namespace

void GradientRaiser::findReaders() {
  for (Operation *op : ops)
    for (OpOperand &use : op->getUses()) {
      auto gemm = dyn_cast<GemmOp>(use.getOwner());
      if (!gemm || gemm->getBlock() != first->getBlock() ||
          gemm->getNumResults() != 1 || use.getOperandNumber() > 1)
        continue;
      if (std::optional<Access> element =
              findCounterpart(formula, ops, use.get(), scores);
          element && isExpressible(formula.loops, *element))
        readers.push_back(
            {gemm, use.getOperandNumber(), *element, formula.read(*element)});
    }
}

void GradientRaiser::findSoftmax() {
  for (const ScoreReader &reader : readers)
    for (const Coordinate &along : ArrayRef(scores.at).take_back(2)) {
      softmax = Softmax::match(formula, reader.node, along);
      if (softmax.score && along.size != 1) {
        weight = reader.node;
        keyIndex = along;
        return;
      }
    }
}

bool GradientRaiser::resembles() {
  if (!isIndexable(first.getC().getType()))
    return false;
  scores = {first->getResult(0), formula.addLoops(first->getResult(0))};
  findReaders();
  findSoftmax();
  if (!weight)
    return false;
  algebra.emplace(formula, keyIndex);
  Nodes forward = collectNodes(softmax.score);
  for (const ScoreReader &reader : readers)
    for (const Node *node : algebra->getVariables(algebra->expand(reader.node)))
      if (node->access.array && node->access.array.getDefiningOp<GemmOp>() &&
          !llvm::is_contained(forward, node))
        weightGrad = node;
  weightGemm =
      weightGrad ? weightGrad->access.array.getDefiningOp<GemmOp>() : nullptr;
  return weightGemm;
}

bool GradientRaiser::matchWeightGrad() {
  std::optional<RowAlgebra::Polynomial> slope =
      algebra->differentiate(softmax.score, product);
  if (!require(slope.has_value(),
               "its scores go through more than arithmetic, selects and tanh"))
    return false;
  RowAlgebra::Polynomial p = algebra->expand(weight),
                         dP = algebra->expand(weightGrad);
  scoreGrad = algebra->multiply(
      algebra->multiply(
          p,
          RowAlgebra::add(dP, algebra->sumRow(algebra->multiply(p, dP)), -1)),
      *slope);

  ArrayRef<Coordinate> at = weightGrad->access.at;
  unsigned keySide = isAlong(at.back(), keyIndex);
  valueChannel = formula.loops.add(
      formula.extents.get(Formula::getInnerDim(weightGemm, 0)));
  outputGrad =
      readOperand(Formula::locate(weightGemm, 1 - keySide, at, valueChannel));
  return require(isAlong(at.end()[keySide ? -1 : -2], keyIndex) &&
                     getLoops(formula.loops, weightGrad->access).size() ==
                         getLoops(formula.loops, scores).size() &&
                     llvm::all_of(at,
                                  [&](const Coordinate &each) {
                                    return formula.loops.covers(each.index,
                                                                each.size);
                                  }),
                 "the gradient of its probabilities is sliced or regrouped") &&
         matchOperands(
             Formula::locate(weightGemm, keySide, at, valueChannel)) &&
         require(outputGrad.node && outputGrad.node->type == query.node->type,
                 "the gradient of its result is not of the queries' type");
}

std::optional<RaisedArray> GradientRaiser::classify(const ScoreReader &reader) {
  GemmOp gemm = reader.gemm;
  ArrayRef<Coordinate> at = reader.weight.at;
  if (!isIndexable(gemm.getC().getType()) ||
      getShape(reader.weight.array).drop_back(2) !=
          getShape(gemm.getC()).drop_back(2))
    return std::nullopt;
  bool isLast =
      Formula::getInnerDim(gemm, reader.side).dim + 1 == int64_t(at.size());
  const Coordinate &summed = at.end()[isLast ? -1 : -2],
                   &kept = at.end()[isLast ? -2 : -1];
  RowAlgebra::Polynomial element = algebra->expand(reader.node),
                         p = algebra->expand(weight);
  // The op's dQ and dK are those of Q and K before they were scaled.
  double ofScores = outputGrad.scale / (query.scale * key.scale);
  struct Role {
    Result result;
    const RowAlgebra::Polynomial &weight;
    const Coordinate &summed, &channel;
    const Node *other;
    double factor;
  };
  for (const Role &role :
       {Role{Output, p, keyIndex, valueChannel, value.node, 1},
        Role{ValueGrad, p, queryIndex, valueChannel, outputGrad.node, 1},
        Role{QueryGrad, scoreGrad, keyIndex, channel, key.node, ofScores},
        Role{KeyGrad, scoreGrad, queryIndex, channel, query.node, ofScores}}) {
    std::optional<double> ratio = RowAlgebra::divide(element, role.weight);
    if (!ratio || !isAlong(summed, role.summed))
      continue;
    Access target{gemm->getResult(0),
                  SmallVector<Coordinate, 4>(at.drop_back(2))};
    target.at.append(
        {reader.side ? role.channel : kept, reader.side ? kept : role.channel});
    if (!isExpressible(formula.loops, target))
      continue;
    Operand other =
        readOperand(Formula::locate(gemm, 1 - reader.side, target.at, summed));
    if (other.node == role.other)
      return RaisedArray{target, role.result,
                         float(*ratio * other.scale * role.factor)};
  }
  return std::nullopt;
}

bool GradientRaiser::matchReaders() {
  for (const ScoreReader &reader : readers) {
    std::optional<RaisedArray> found = classify(reader);
    if (!found)
      continue;
    Value result = found->target.array;
    SmallVector<linalg::LinalgOp> unused;
    if (!requireBare(reader.gemm) ||
        !requirePrecision(reader.gemm,
                          findRounding(result, unused, [](Operation *op) {
                            return isScaling(op) || isPlainSum(op);
                          })))
      return false;
    Type rounding = findRounding(result, found->roundings);
    found->type = rounding ? rounding : getElementTypeOrSelf(result);
    replacements.push_back(*found);
    inner.insert(reader.weight.array.getDefiningOp());
  }
  for (size_t next = 0; next < inner.size(); ++next)
    for (Value operand : inner[next]->getOperands())
      if (ops.contains(operand.getDefiningOp()))
        inner.insert(operand.getDefiningOp());
  return require(llvm::any_of(replacements,
                              [](const RaisedArray &each) {
                                return each.result == QueryGrad ||
                                       each.result == KeyGrad;
                              }),
                 "it does not compute the gradient of its softmax");
}

bool GradientRaiser::matchOtherUses() {
  DenseSet<Operation *> gemms;
  for (const RaisedArray &each : replacements)
    gemms.insert(each.target.array.getDefiningOp());
  for (Operation *op : inner)
    for (Value array : op->getResults()) {
      if (llvm::all_of(array.getUses(), [&](OpOperand &use) {
            Operation *user = use.getOwner();
            return inner.contains(user) || gemms.contains(user) ||
                   isa<tensor::DimOp>(user);
          }))
        continue;
      std::optional<Access> element =
          findCounterpart(formula, ops, array, scores);
      std::optional<double> ratio =
          element && isExpressible(formula.loops, *element)
              ? RowAlgebra::divide(algebra->expand(formula.read(*element)),
                                   scoreGrad)
              : std::nullopt;
      if (!require(ratio.has_value(),
                   "other ops use its scores or probabilities"))
        return false;
      replacements.push_back(
          {*element, BiasGrad,
           *ratio * outputGrad.scale / (query.scale * key.scale),
           getElementTypeOrSelf(array)});
    }
  return true;
}

bool GradientRaiser::matchLoops() {
  // dK and dV are summed over the rows of QK^T, and over nothing else. So only
  // rows can share a K/V head, and they must.
  Group all = getLoops(formula.loops, scores),
        rows = formula.loops.getLoops(queryIndex.index),
        keys = formula.loops.getLoops(keyIndex.index);
  llvm::erase_if(all,
                 [&](unsigned loop) { return llvm::is_contained(keys, loop); });
  sortLoops(all, /*mayShare=*/rows);
  return llvm::none_of(rows, [&](unsigned loop) {
    return llvm::is_contained(space.dims[Attention::Batch], loop) ||
           llvm::is_contained(keyHeads, loop);
  });
}

bool GradientRaiser::findPlaces() {
  for (const RaisedArray &each : replacements) {
    Operation *op = each.target.array.getDefiningOp();
    if (!forwardPlace || op->isBeforeInBlock(forwardPlace))
      forwardPlace = op;
    if (each.result != Output &&
        (!backwardPlace || op->isBeforeInBlock(backwardPlace)))
      backwardPlace = op;
  }
  auto isReady = [](const Operand &operand, Operation *place) {
    return llvm::all_of(collectNodes(operand.node), [&](const Node *node) {
      Value source = node->access.array ? node->access.array : node->value;
      Operation *op = source ? source.getDefiningOp() : nullptr;
      return !op || op->getBlock() != place->getBlock() ||
             op->isBeforeInBlock(place);
    });
  };
  return isReady(value, forwardPlace) && isReady(outputGrad, backwardPlace);
}

/// The element type of some results. It is f32 unless the source rounds them
/// all in the same way, and none is scaled first.
Type GradientRaiser::chooseType(ArrayRef<Result> results) {
  SetVector<Type> types;
  Type wide = Float32Type::get(first.getContext());
  for (const RaisedArray &each : replacements)
    if (llvm::is_contained(results, each.result))
      types.insert(each.factor == 1 && !each.type.isF64() ? each.type : wide);
  return types.empty() ? query.node->type : types.size() == 1 ? types[0] : wide;
}

/// The element of `array`, which holds `result`.
Access GradientRaiser::locate(Result result, Value array) {
  Loops &loops = formula.loops;
  auto &[batch, heads, queries, keys] = space.dims;
  bool ofKeys = result == KeyGrad || result == ValueGrad;
  return {array,
          {loops.join(batch), loops.join(ofKeys ? keyHeads : heads),
           loops.join(ofKeys ? keys : queries),
           result == BiasGrad                         ? loops.join(keys)
           : result == QueryGrad || result == KeyGrad ? channel
                                                      : valueChannel}};
}

/// A plain softmax of a row that is all minus infinity is NaN, whereas the op
/// lets such a row add nothing. This finds the gradients that the NaN reaches.
bool GradientRaiser::findSpoiled() {
  if (softmax.isGuarded)
    return true;
  SetVector<const Node *> nodes = findScoreNodes(softmax.score, product);
  bool adds = llvm::any_of(nodes, [](const Node *node) {
    return node->is<arith::AddFOp, arith::SubFOp>();
  });
  bool selects = llvm::any_of(nodes, [&](const Node *node) {
    return node->is<arith::SelectOp>() &&
           llvm::any_of(llvm::drop_begin(node->operands), [&](const Node *arm) {
             return !nodes.contains(arm) &&
                    std::isinf(arm->getFloat().value_or(HUGE_VAL));
           });
  });
  // The gradient of a select drops the NaNs of the scores that it replaced.
  if (selects)
    spoiled = {ValueGrad};
  else if (adds)
    spoiled = {QueryGrad, KeyGrad, ValueGrad, BiasGrad};
  // With both, it would take a pass over all scores to tell.
  return !(selects && adds);
}

void GradientRaiser::raise(DenseSet<Operation *> &replaced) {
  bool hasBiasGrad = replacements.back().result == BiasGrad;
  ImplicitLocOpBuilder ahead(forwardPlace->getLoc(), forwardPlace),
      b(backwardPlace->getLoc(), backwardPlace);
  AttentionOp forward =
      buildAttention(ahead, chooseType(Output), /*hasLse=*/true);
  // A mask may yet shorten the forward op's keys.
  SmallVector<Value> inputs(forward->getOperands().take_front(3));
  double scale = setScores(forward, /*takesMask=*/!hasBiasGrad);
  report(forward, "an attention");
  for (RaisedArray &each : replacements)
    if (each.result == BiasGrad)
      each.factor = float(each.factor * scale);

  SmallVector<Value> outputs;
  Type type = chooseType({QueryGrad, KeyGrad, ValueGrad});
  for (Value input : inputs)
    outputs.push_back(makeEmptyLike(b, input, type));
  Value bias;
  if (hasBiasGrad) {
    SmallVector<OpFoldResult> sizes = getSizes(b, inputs[0]);
    sizes.back() = getSizes(b, inputs[1])[2];
    outputs.push_back(tensor::EmptyOp::create(b, sizes, chooseType(BiasGrad)));
    // The source's bias is part of the `scores` region.
    bias = buildSplat(b, emitZero(b, b.getF32Type()),
                      SmallVector<OpFoldResult>(4, b.getIndexAttr(1)));
  }
  Value lse = forward.getResult(1);
  auto op = AttentionGradOp::create(
      b, inputs,
      buildTensor(b, formula, outputGrad.node,
                  formula.getDims(locate(Output, {}).at)),
      forward.getResult(0), lse, outputs);
  if (bias)
    op.getBiasMutable().assign(bias);
  setScores(op, /*takesMask=*/!hasBiasGrad);
  report(op, "an attention's gradient");

  std::array<Value, Output + 1> results;
  llvm::copy(op.getResults(), results.begin());
  results[Output] = forward.getResult(0);
  for (Result result : spoiled)
    if (results[result])
      results[result] = spoilEmptyRows(
          b, results[result], lse, result == KeyGrad || result == ValueGrad);
  replaced.insert_range(inner);
  replaced.insert_range(findDependentLinks(weightGemm));
  for (const RaisedArray &each : replacements) {
    replaced.insert(each.target.array.getDefiningOp());
    replace(each.result == Output ? ahead : b, each.target,
            locate(each.result, results[each.result]), each.factor,
            each.roundings);
  }
}

void fusion::raiseGradient(Extents &extents, GemmOp first,
                           DenseSet<Operation *> &handled,
                           DenseSet<Operation *> &replaced) {
  SetVector<Operation *> links = findDependentLinks(first);
  GradientRaiser raiser(extents, first, links);
  if (!raiser.resembles())
    return;
  for (const ScoreReader &reader : raiser.readers)
    handled.insert(reader.gemm);
  if (raiser.match())
    raiser.raise(replaced);
  else
    emitRemark(
        first.getLoc(),
        "this GEMM and its backward pass are not fused into an attention, as ")
        << raiser.obstacle;
}
