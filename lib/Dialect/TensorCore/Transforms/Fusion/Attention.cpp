//===- Attention.cpp - Raising two GEMMs and a softmax to attention -------===//

#include "Dialect/TensorCore/IR/Attention.h"
#include "Builder/Division.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"
#include "Dialect/TensorCore/Transforms/Fusion/Softmax.h"
#include "Support/Source.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

static ArrayRef<int64_t> getShape(Value array) {
  return cast<ShapedType>(array.getType()).getShape();
}

/// Whether `gemm` only multiplies 16-bit matrices, and broadcasts no batch
/// dimension.
static bool isBare(GemmOp gemm) {
  Type element = getElementTypeOrSelf(gemm.getA());
  ArrayRef<int64_t> batch = getShape(gemm.getC()).drop_back(2);
  return gemm->getNumOperands() == 3 && gemm.getEpilogue().empty() &&
         gemm.getPrologue().empty() && !gemm.getScheduleAttr() &&
         (!gemm.getPrecisionAttr() || gemm.getPrecisionAttr().getMode()) &&
         (element.isF16() || element.isBF16()) && batch.size() <= 2 &&
         isa<Float16Type, BFloat16Type, Float32Type>(
             getElementTypeOrSelf(gemm.getC())) &&
         getShape(gemm.getA()).drop_back(2) == batch &&
         getShape(gemm.getB()).drop_back(2) == batch;
}

/// Whether an attention can read `array` through `map`.
static bool isExtra(Value array, AffineMap map) {
  return isa<RankedTensorType>(array.getType()) &&
         Attention::canRead(array, map);
}

namespace {
/// Builds the `scores` region from the ops that compute the scores. Every float
/// in it is an f32.
class ScoreRegion {
public:
  ScoreRegion(RowTracer &tracer, Location loc)
      : tracer(tracer), b(loc, loc.getContext()) {
    body = b.createBlock(&region);
    scores.insert(body->addArgument(b.getF32Type(), loc));
    for (int index = 0; index < 4; ++index)
      body->addArgument(b.getIndexType(), loc);
  }

  /// Recomputes `value` in the region. Returns null if that is not possible.
  Value rebuild(Value value, int depth = 0) {
    constexpr int kMaxDepth = 64;
    size_t before = tracer.passed.size();
    SmallVector<Type> roundings;
    Value source = tracer.resolve(value, /*perRow=*/false, &roundings);
    Value result = made.lookup(source);
    if (!result && depth < kMaxDepth)
      result = made[source] = rebuildSource(source, depth + 1);
    auto argument = dyn_cast<BlockArgument>(value);
    if (result || !argument)
      return result ? round(result, roundings) : result;
    // A value that does not depend on QK^T stays outside, and is read as an
    // extra.
    while (tracer.passed.size() > before)
      tracer.passed.pop_back();
    return readExtra(argument);
  }

  /// Terminates the region with `score`, and returns the yielded value. The
  /// roundings of scores are removed, unless `keepsRoundings` is set.
  Value terminate(Value score) {
    auto yield = YieldOp::create(b, score);
    if (keepsRoundings)
      return score;
    for (Value rounded : roundedScores) {
      Operation *narrow =
          rounded.getDefiningOp()->getOperand(0).getDefiningOp();
      rounded.replaceAllUsesWith(narrow->getOperand(0));
      rounded.getDefiningOp()->erase();
      narrow->erase();
    }
    return yield.getOperand(0);
  }

  RowTracer &tracer;
  ImplicitLocOpBuilder b;
  Region region;
  Block *body;
  GemmOp qk;
  SmallVector<ElementInput> extras;
  /// The ops whose loops the extras and the indices refer to.
  SmallVector<linalg::LinalgOp> indexed;
  /// Whether the scores go through more than scaling and masking. An addition
  /// may absorb a score, and a comparison may flip, so a wider score would
  /// change the result.
  bool keepsRoundings = false;

private:
  Value widen(Value scalar) {
    return isa<FloatType>(scalar.getType())
               ? convertFloat(b, scalar, b.getF32Type())
               : scalar;
  }

  Value round(Value scalar, ArrayRef<Type> types) {
    bool isScore = scores.contains(scalar);
    for (Type type : types) {
      if (!isa<Float16Type, BFloat16Type>(type))
        continue;
      APFloat constant(0.0F);
      if (matchPattern(scalar, m_ConstantFloat(&constant)))
        scalar = arith::ConstantOp::create(
            b, b.getF32FloatAttr(
                   float(b.getFloatAttr(type, constant.convertToDouble())
                             .getValueAsDouble())));
      else
        scalar = widen(convertFloat(b, scalar, type));
      if (isScore) {
        scores.insert(scalar);
        roundedScores.push_back(scalar);
      }
    }
    return scalar;
  }

  /// Maps a loop of `op` to (batch, head, query, key). An op with three loops
  /// has no head, and one with two has no batch either.
  static unsigned findLoop(linalg::LinalgOp op, unsigned loop) {
    return op.getNumLoops() == 3 && loop == 0 ? 0 : loop + 4 - op.getNumLoops();
  }

  Value readExtra(BlockArgument argument) {
    auto op = dyn_cast<linalg::LinalgOp>(argument.getOwner()->getParentOp());
    if (!op)
      return {};
    OpOperand *input = op.getMatchingOpOperand(argument);
    AffineMap map = op.getMatchingIndexingMap(input);
    if (!op.isDpsInput(input) || op.getNumLoops() > 4 ||
        !isScalarType(argument.getType()) || !isExtra(input->get(), map))
      return {};
    SmallVector<AffineExpr> loops;
    for (unsigned loop : llvm::seq(op.getNumLoops()))
      loops.push_back(b.getAffineDimExpr(findLoop(op, loop)));
    Value array = input->get();
    map = map.compose(AffineMap::get(4, 0, loops, b.getContext()));
    // A mask that was broadcast to the scores' shape is read from the source of
    // the broadcast.
    while (isCopy(array.getDefiningOp())) {
      auto copy = array.getDefiningOp<linalg::LinalgOp>();
      AffineMap inner = getInputMap(copy, copy.getDpsInputOperand(0));
      if (!isExtra(copy->getOperand(0), inner.compose(map)))
        break;
      std::tie(array, map) = std::pair(copy->getOperand(0), inner.compose(map));
    }
    extras.emplace_back(array, map);
    indexed.push_back(op);
    return widen(body->addArgument(argument.getType(), b.getLoc()));
  }

  Value rebuildSource(Value source, int depth) {
    if (auto gemm = source.getDefiningOp<GemmOp>()) {
      if (qk || !isBare(gemm))
        return {};
      qk = gemm;
      return round(body->getArgument(0), getElementTypeOrSelf(source));
    }
    Operation *op = source.getDefiningOp();
    if (!op && isa<linalg::LinalgOp>(source.getParentBlock()->getParentOp()))
      return readExtra(cast<BlockArgument>(source));
    if (isa<TensorType>(source.getType()))
      return {};
    if (!op || !isa<linalg::LinalgOp>(op->getParentOp()) ||
        matchPattern(source, m_Constant())) {
      APFloat constant(0.0);
      if (matchPattern(source, m_ConstantFloat(&constant)))
        return arith::ConstantOp::create(
            b, b.getF32FloatAttr(float(constant.convertToDouble())));
      return widen(matchPattern(source, m_Constant())
                       ? b.clone(*op)->getResult(0)
                       : source);
    }
    if (auto index = dyn_cast<linalg::IndexOp>(op)) {
      auto owner = cast<linalg::LinalgOp>(op->getParentOp());
      indexed.push_back(owner);
      return owner.getNumLoops() > 4
                 ? Value()
                 : body->getArgument(1 + findLoop(owner, index.getDim()));
    }
    if (!isScalarOp(op) || mayDivideByZero(op) || op->getNumResults() != 1 ||
        llvm::any_of(op->getOperandTypes(), llvm::IsaPred<Float64Type>) ||
        source.getType().isF64() || isByteFloat(source.getType()) ||
        isa<arith::BitcastOp, arith::ExtFOp, arith::TruncFOp,
            UnrealizedConversionCastOp>(op))
      return {};
    SmallVector<Value> operands;
    for (Value operand : op->getOperands())
      if (!operands.emplace_back(rebuild(operand, depth)))
        return {};
    Operation *copy = b.clone(*op);
    copy->setOperands(operands);
    if (isa<FloatType>(source.getType()))
      copy->getResult(0).setType(b.getF32Type());
    if (llvm::any_of(operands,
                     [&](Value each) { return scores.contains(each); })) {
      scores.insert(copy->getResult(0));
      keepsRoundings |=
          !isa<arith::MulFOp, arith::DivFOp, arith::NegFOp, arith::SelectOp>(
              op);
    }
    return round(copy->getResult(0), source.getType());
  }

  DenseMap<Value, Value> made;
  /// The values that depend on QK^T.
  DenseSet<Value> scores;
  SmallVector<Value> roundedScores;
};
} // namespace

/// If `score` is `accumulator` times a constant, returns that constant.
static std::optional<float> matchScale(Value score, Value accumulator) {
  if (score == accumulator)
    return 1;
  Operation *op = score.getDefiningOp();
  if (!isa_and_present<arith::MulFOp, arith::DivFOp>(op))
    return std::nullopt;
  APFloat factor(0.0F);
  for (unsigned side : {1, 0})
    if ((side || isa<arith::MulFOp>(op)) &&
        matchPattern(op->getOperand(side), m_ConstantFloat(&factor)))
      if (std::optional<float> rest =
              matchScale(op->getOperand(1 - side), accumulator))
        return isa<arith::MulFOp>(op) ? *rest * factor.convertToFloat()
                                      : *rest / factor.convertToFloat();
  return std::nullopt;
}

/// Reshapes the batch dimensions of `array`, of which it has up to two, to
/// `batch`.
static Value setBatch(ImplicitLocOpBuilder &b, Value array,
                      ArrayRef<OpFoldResult> batch) {
  auto regroup = [&](Value from, ArrayRef<OpFoldResult> to) {
    SmallVector<OpFoldResult> own = getSizes(b, from), sizes(to);
    sizes.append(own.end() - 2, own.end());
    auto high = int64_t(std::max(own.size(), sizes.size())),
         low = int64_t(std::min(own.size(), sizes.size()));
    SmallVector<ReassociationIndices> groups{
        llvm::to_vector<2>(llvm::seq(high - low + 1))};
    for (int64_t dim : llvm::seq(high - low + 1, high))
      groups.push_back({dim});
    return reshape(b, from, groups, sizes);
  };
  if (batch.size() == 2 && getShape(array).size() == 4 &&
      getConstantIntValue(batch[1]) != getShape(array)[1])
    array = regroup(array, batch.take_front());
  return regroup(array, batch);
}

/// Returns the op that only rounds `result`, after any `reshapes`, or null.
static linalg::LinalgOp findRounding(Value result,
                                     SmallVectorImpl<Operation *> &reshapes) {
  for (; Operation *next = getOnlyReshape(result); result = next->getResult(0))
    reshapes.push_back(next);
  Operation *user = result.hasOneUse() ? *result.user_begin() : nullptr;
  if (!isElementwise(user) || user->getBlock() != result.getParentBlock())
    return nullptr;
  auto op = cast<linalg::LinalgOp>(user);
  auto rounding =
      op.getBlock()->back().getOperand(0).getDefiningOp<arith::TruncFOp>();
  return rounding && !rounding.getRoundingmode() && op.getNumDpsInputs() == 1 &&
                 op->getOperand(0) == result &&
                 rounding.getIn() == op.getBlock()->getArgument(0) &&
                 isa<Float16Type, BFloat16Type>(rounding.getType()) &&
                 getInputMap(op, op.getDpsInputOperand(0)).isIdentity()
             ? op
             : nullptr;
}

/// Whether an op outside `chain` would still need the scores or the
/// probabilities P.
static bool isUsedElsewhere(GemmOp first, GemmOp second,
                            const SetVector<Operation *> &chain) {
  SetVector<Operation *> pending;
  pending.insert(first);
  for (size_t next = 0; next < pending.size(); ++next)
    for (Operation *user : pending[next]->getUsers())
      if (chain.contains(user))
        pending.insert(user);
      else if (user != second && !isa<tensor::DimOp>(user))
        return true;
  return chain.contains(second.getB().getDefiningOp());
}

/// Erases `replaced`, and then the ops of `chain` whose only remaining users
/// are `tensor.dim`.
static void eraseChain(ArrayRef<Operation *> replaced,
                       const SetVector<Operation *> &chain) {
  auto ops = llvm::filter_to_vector(chain, [&](Operation *op) {
    return op->getBlock() == replaced[0]->getBlock();
  });
  llvm::sort(ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  ops.append(replaced.begin(), replaced.end());
  IRRewriter rewriter(replaced[0]->getContext());
  for (Operation *op : llvm::reverse(ops)) {
    for (Operation *user : llvm::make_early_inc_range(op->getUsers())) {
      auto dim = dyn_cast<tensor::DimOp>(user);
      if (!dim || !dim.getConstantIndex())
        continue;
      rewriter.setInsertionPoint(dim);
      FailureOr<OpFoldResult> size = reifyDimOfResult(
          rewriter, op, int(cast<OpResult>(dim.getSource()).getResultNumber()),
          int(*dim.getConstantIndex()));
      if (succeeded(size))
        rewriter.replaceOp(dim, getValueOrCreateConstantIndexOp(
                                    rewriter, dim.getLoc(), *size));
    }
    if (op->use_empty())
      op->erase();
  }
}

void fusion::fuseAttention(GemmOp second) {
  RowTracer tracer;
  Value scores = isBare(second) && !second.getTransposeA()
                     ? tracer.matchSoftmax(second.getA())
                     : Value();
  if (!scores)
    return;
  ScoreRegion edit(tracer, second.getLoc());
  Value score = edit.rebuild(scores);
  GemmOp first = edit.qk;
  if (!score || !first || first->getBlock() != second->getBlock())
    return;
  // The batch is split into heads in the same way as in the extras.
  Value like =
      edit.indexed.empty() ? first.getC() : edit.indexed[0].getDpsInits()[0];
  ArrayRef<int64_t> shape = getShape(like);
  auto hasMatrices = [&](ArrayRef<int64_t> other) {
    // Two dynamic counts of rows may differ, if a reshape regrouped them.
    return other.size() >= 2 &&
           other.take_back(2) == getShape(first.getC()).take_back(2) &&
           (ShapedType::isStatic(other.end()[-2]) ||
            llvm::all_of(tracer.passed,
                         [](Operation *op) { return keepsDim(op, 2); }));
  };
  if (getElementTypeOrSelf(first.getA()) !=
          getElementTypeOrSelf(second.getA()) ||
      !Attention::isHeadSize(
          getShape(first.getA()).end()[first.getTransposeA() ? -2 : -1]) ||
      !Attention::isHeadSize(
          getShape(second.getB()).end()[second.getTransposeB() ? -2 : -1]) ||
      !hasMatrices(shape) || !hasMatrices(getShape(second.getA())) ||
      (shape.size() == 4 && (shape[1] < 1 || shape[1] > kMaxField)) ||
      llvm::any_of(edit.indexed,
                   [&](linalg::LinalgOp op) {
                     return ArrayRef(op.getStaticLoopRanges()) != shape;
                   }) ||
      isUsedElsewhere(first, second, tracer.passed))
    return;

  SmallVector<Operation *> reshapes;
  linalg::LinalgOp rounding = findRounding(second->getResult(0), reshapes);
  ImplicitLocOpBuilder b(second.getLoc(), rounding ? rounding.getOperation()
                                                   : second.getOperation());
  SmallVector<OpFoldResult> batch = getSizes(b, like);
  batch.pop_back_n(2);
  batch.resize(2, b.getIndexAttr(1));
  auto prepare = [&](Value array, bool transposed) {
    array = setBatch(b, array, batch);
    return transposed ? permute(b, array, {0, 1, 3, 2}) : array;
  };
  Value query = prepare(first.getA(), first.getTransposeA()),
        key = prepare(first.getB(), !first.getTransposeB()),
        value = prepare(second.getB(), second.getTransposeB());
  SmallVector<OpFoldResult> sizes = getSizes(b, query);
  sizes.back() = getSizes(b, value).back();
  Value output = allocateLike(
      b, query, sizes,
      getElementTypeOrSelf(rounding ? rounding->getResult(0) : second.getC()));
  std::optional<float> scale =
      matchScale(edit.terminate(score), edit.body->getArgument(0));
  Value factor =
      arith::ConstantOp::create(b, b.getF32FloatAttr(scale.value_or(1)));
  if (scale)
    edit.extras.clear();
  auto op = AttentionOp::create(b, query, key, value, output);
  op.getScaleMutable().assign(factor);
  op.setPlainSoftmax(true);
  if (!edit.extras.empty()) {
    op.getExtrasMutable().assign(
        llvm::to_vector(llvm::make_first_range(edit.extras)));
    op.setExtraMapsAttr(b.getAffineMapArrayAttr(
        llvm::to_vector(llvm::make_second_range(edit.extras))));
  }
  if (!scale)
    op.getScores().takeBody(edit.region);
  emitRemark(op.getLoc(), "fused with the GEMM at ")
      << formatLocation(first.getLoc()) << " into an attention, which "
      << (edit.keepsRoundings ? "" : "keeps scores in f32 and ")
      << "rounds probabilities before it normalizes them";
  explain(op, "fused", "the GEMM at {0} and its softmax",
          formatLocation(first.getLoc()));

  Value result = setBatch(b, op.getResult(0),
                          ArrayRef(getSizes(b, second.getC())).drop_back(2));
  result =
      b.createOrFold<tensor::CastOp>(cast<ShapedType>(second.getC().getType())
                                         .clone(getElementTypeOrSelf(result)),
                                     result);
  SmallVector<Operation *> replaced{second};
  if (rounding) {
    for (Operation *step : reshapes)
      result = repeatReshape(b, step, result);
    replaced.append(reshapes);
    replaced.push_back(rounding);
  }
  replaced.back()->replaceAllUsesWith(ValueRange(result));
  tracer.passed.insert(first);
  eraseChain(replaced, tracer.passed);
}
