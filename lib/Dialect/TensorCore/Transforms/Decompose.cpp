//===- Decompose.cpp - Composite ops as generics --------------------------===//

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Pass/PassManager.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Structured.h"
#include "tensorcore/Support/Int.h"
#include "tensorcore/Support/Scalars.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

/// It computes in f32 at least, and rounds once.
static void decomposeSoftmax(linalg::SoftmaxOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value x = op.getInput();
  if (!isa<FloatType>(getElementTypeOrSelf(x)) ||
      !isa<FloatType>(getElementTypeOrSelf(op.getOutput())) ||
      !(op.hasPureTensorSemantics() || op.hasPureBufferSemantics()))
    return;
  Type wide = getSumType(getElementTypeOrSelf(x));
  AffineMap all = b.getMultiDimIdentityMap(op.getInputOperandRank());
  AffineMap rows = all.dropResult(int64_t(op.getDimension()));

  Value most = getOutput(buildGeneric(
      b, {{x, all}},
      {buildFilled(b, x, rows, b.getFloatAttr(wide, -HUGE_VAL)), rows},
      [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
        return arith::MaximumFOp::create(b, convertFloat(b, e[0], wide), e[1]);
      }));
  Value powers = getOutput(buildGeneric(
      b, {{x, all}, {most, rows}},
      {allocateLike(b, x, getSizes(b, x), wide), all},
      [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
        return math::ExpOp::create(
            b, arith::SubFOp::create(b, convertFloat(b, e[0], wide), e[1]));
      }));
  Value sum = getOutput(buildGeneric(
      b, {{powers, all}}, {buildFilled(b, x, rows, b.getZeroAttr(wide)), rows},
      [](ImplicitLocOpBuilder &b, ValueRange e) {
        return emitAdd(b, e[0], e[1]);
      }));
  op->replaceAllUsesWith(buildGeneric(
      b, {{powers, all}, {sum, rows}}, {op.getOutput(), all},
      [](ImplicitLocOpBuilder &b, ValueRange e) {
        return convertFloat(b, arith::DivFOp::create(b, e[0], e[1]),
                            e[2].getType());
      }));
  op.erase();
}

static void decomposeGather(tensor::GatherOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  ArrayRef<int64_t> picked = op.getGatherDims();
  int64_t batch = op.getIndicesType().getRank() - 1;
  int64_t rank = op.getSourceType().getRank(), loops = op.getType().getRank();
  bool keepsDims = loops == batch + rank;

  SmallVector<OpFoldResult> sizes = getSizes(b, op.getIndices());
  sizes.pop_back();
  for (auto [dim, size] : llvm::enumerate(getSizes(b, op.getSource())))
    if (!llvm::is_contained(picked, dim) || keepsDims)
      sizes.push_back(llvm::is_contained(picked, dim) ? b.getIndexAttr(1)
                                                      : size);
  AffineMap all = b.getMultiDimIdentityMap(loops);
  SmallVector<ElementInput> coordinates;
  for (size_t index : llvm::seq(picked.size()))
    coordinates.emplace_back(
        op.getIndices(), all.getSliceMap(0, batch).insertResult(
                             b.getAffineConstantExpr(int64_t(index)), batch));

  auto body = [&](ImplicitLocOpBuilder &b, ValueRange given) {
    SmallVector<Value> at;
    for (int64_t dim = 0, loop = batch; dim < rank; ++dim) {
      bool isPicked = llvm::is_contained(picked, dim);
      at.push_back(isPicked
                       ? getValueOrCreateCastToIndexLike(
                             b, b.getLoc(), b.getIndexType(),
                             given[llvm::find(picked, dim) - picked.begin()])
                       : linalg::IndexOp::create(b, loop));
      loop += !isPicked || keepsDims;
    }
    return readElement(b, op.getSource(), at);
  };
  Value empty = allocateLike(b, op, sizes, op.getType().getElementType());
  op.replaceAllUsesWith(
      getOutput(buildGeneric(b, coordinates, {empty, all}, body)));
  op.erase();
}

namespace {

/// A reduction that keeps the best element so far, and the index of each one
/// that is better.
struct ArgMax {
  static std::optional<ArgMax> match(linalg::GenericOp op);
  /// One thread would have to run that in order. This leaves reductions that
  /// are associative.
  void decompose() const;

  linalg::GenericOp op;
  Operation *best, *better;
  unsigned loop;
};

} // namespace

static bool agree(Operation *best, Operation *better) {
  using namespace arith;
  if (auto real = dyn_cast<CmpFOp>(better))
    return (isa<MaximumFOp>(best) &&
            real.getPredicate() == CmpFPredicate::OGT) ||
           (isa<MinimumFOp>(best) && real.getPredicate() == CmpFPredicate::OLT);
  auto whole = dyn_cast<CmpIOp>(better);
  return whole &&
         ((isa<MaxSIOp>(best) && whole.getPredicate() == CmpIPredicate::sgt) ||
          (isa<MinSIOp>(best) && whole.getPredicate() == CmpIPredicate::slt));
}

std::optional<ArgMax> ArgMax::match(linalg::GenericOp op) {
  if (op.getNumDpsInputs() != 1 || op->getNumResults() != 2 ||
      op.getNumReductionLoops() != 1 || op->getResult(1).use_empty())
    return std::nullopt;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  Block &body = *op.getBlock();
  Operation *best = body.back().getOperand(0).getDefiningOp();
  auto choice = body.back().getOperand(1).getDefiningOp<arith::SelectOp>();
  if (!best || !choice || choice.getFalseValue() != body.getArgument(2) ||
      !maps[0].isIdentity() || maps[1] != maps[2] || !isMemoryEffectFree(op))
    return std::nullopt;
  Operation *better = choice.getCondition().getDefiningOp();
  auto cast = choice.getTrueValue().getDefiningOp<arith::IndexCastOp>();
  auto index = cast ? cast.getIn().getDefiningOp<linalg::IndexOp>() : nullptr;
  auto pair = body.getArguments().take_front(2);
  if (!index || !better || !agree(best, better) ||
      maps[1] != maps[0].dropResult(int64_t(index.getDim())) ||
      !llvm::equal(better->getOperands(), pair) ||
      !std::is_permutation(pair.begin(), pair.end(), best->operand_begin()))
    return std::nullopt;
  return ArgMax{op, best, better, unsigned(index.getDim())};
}

void ArgMax::decompose() const {
  linalg::GenericOp own = op;
  ImplicitLocOpBuilder b(own.getLoc(), own);
  Value x = own.getInputs()[0], first = own.getOutputs()[0];
  AffineMap all = own.getIndexingMapsArray()[0], rows = all.dropResult(loop);
  auto repeat = [](ImplicitLocOpBuilder &b, Operation *like, Value x, Value y) {
    Operation *copy = b.clone(*like);
    copy->setOperands({x, y});
    return copy->getResult(0);
  };
  auto getIndex = [&](ImplicitLocOpBuilder &b) {
    return Int::fromIndex(b, linalg::IndexOp::create(b, loop).getResult());
  };
  using Test = function_ref<Int(ImplicitLocOpBuilder &, ValueRange)>;
  auto findFirst = [&](ArrayRef<ElementInput> inputs, Test holds) {
    return getOutput(buildGeneric(
        b, inputs, {buildFilled(b, x, rows, b.getI64IntegerAttr(-1)), rows},
        [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
          return holds(b, e)
              .select(getIndex(b), Int(b, -1, 64))
              .min(Int(b, e.back()));
        }));
  };

  // Nothing is better than a NaN, so the index stays from the first one on.
  Value end = findFirst({{x, all}}, [](ImplicitLocOpBuilder &b, ValueRange e) {
    if (e[0].getType().isInteger())
      return Int(b, 0, /*bits=*/1);
    return Int(b,
               arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, e[0], e[0]));
  });
  Value before = getOutput(buildGeneric(
      b, {{x, all}, {end, rows}, {first, rows}}, {first, rows},
      [&](ImplicitLocOpBuilder &b, ValueRange e) {
        return repeat(
            b, best,
            arith::SelectOp::create(b, getIndex(b) < Int(b, e[1]), e[0], e[2]),
            e[3]);
      }));
  Value place = findFirst({{x, all}, {before, rows}, {first, rows}},
                          [&](ImplicitLocOpBuilder &b, ValueRange e) {
                            return Int(b, repeat(b, better, e[0], e[2])) &
                                   (Int(b, repeat(b, better, e[1], e[0])) == 0);
                          });
  Value old = own.getOutputs()[1];
  Value index = getOutput(buildMap(
      b, {place, old},
      allocateLike(b, old, getSizes(b, old), getElementTypeOrSelf(old)),
      [](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
        Int found(b, e[0]);
        return (found == -1)
            .select({b, e[1]},
                    found.cast(e[1].getType().getIntOrFloatBitWidth()));
      }));
  Value value = getOutput(buildGeneric(
      b, {{x, all}}, {first, rows}, [&](ImplicitLocOpBuilder &b, ValueRange e) {
        return repeat(b, best, e[0], e[1]);
      }));
  own->replaceAllUsesWith(ValueRange{value, index});
  own.erase();
}

/// The work of most passes grows with the square of a rank, or faster.
static WalkResult checkRanks(Operation *op) {
  constexpr int64_t kMaxRank = 16;
  for (TypeRange types :
       {TypeRange(op->getOperands()), TypeRange(op->getResults())})
    for (Type type : types)
      if (auto array = dyn_cast<ShapedType>(type);
          array && array.hasRank() && array.getRank() > kMaxRank)
        return emitError(op->getLoc(), "an array has a rank of ")
               << array.getRank() << ", and the limit is " << kMaxRank;
  return WalkResult::advance();
}

namespace {
struct Decompose : tensorcore::impl::DecomposePassBase<Decompose> {
  void runOnOperation() override {
    OpPassManager passes(ModuleOp::getOperationName());
    passes.addPass(createConvertElementwiseToLinalgPass());
    if (getOperation().walk(checkRanks).wasInterrupted() ||
        failed(runPipeline(passes, getOperation())))
      return signalPassFailure();
    llvm::for_each(collectHostOps<linalg::SoftmaxOp>(getOperation()),
                   decomposeSoftmax);
    llvm::for_each(collectHostOps<tensor::GatherOp>(getOperation()),
                   decomposeGather);
    for (auto op : collectHostOps<linalg::GenericOp>(getOperation()))
      if (std::optional<ArgMax> found = ArgMax::match(op))
        found->decompose();
  }
};
} // namespace
