//===- ArgMax.cpp - An argmax as associative reductions -------------------===//

#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"

#include "Builder/Linalg.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace {

/// A reduction that keeps the best element so far, and the index of each one
/// that is better.
struct ArgMax {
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

static std::optional<ArgMax> matchArgMax(linalg::GenericOp op) {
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
  return ArgMax{best, better, unsigned(index.getDim())};
}

void tensorcore::decomposeArgMax(linalg::GenericOp op) {
  std::optional<ArgMax> match = matchArgMax(op);
  if (!match)
    return;
  Operation *best = match->best, *better = match->better;
  unsigned loop = match->loop;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value x = op.getInputs()[0], first = op.getOutputs()[0];
  AffineMap all = op.getIndexingMapsArray()[0], rows = all.dropResult(loop);
  auto repeat = [](ImplicitLocOpBuilder &b, Operation *like, Value x, Value y) {
    Operation *copy = b.clone(*like);
    copy->setOperands({x, y});
    return copy->getResult(0);
  };
  using Test = function_ref<Int(ImplicitLocOpBuilder &, ValueRange)>;
  auto findFirst = [&](ArrayRef<ElementInput> inputs, Test holds) {
    return getOutput(buildGeneric(
        b, inputs, {buildFilled(b, x, rows, b.getI64IntegerAttr(-1)), rows},
        [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
          return holds(b, e)
              .select(getLoopIndex(b, loop), Int(b, -1, 64))
              .min(Int(b, e.back()));
        }));
  };

  // No element compares better than a NaN, so the index stops changing at the
  // first NaN.
  Value end = findFirst({{x, all}}, [](ImplicitLocOpBuilder &b, ValueRange e) {
    if (e[0].getType().isInteger())
      return Int(b, 0, /*bits=*/1);
    return Int(b,
               arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, e[0], e[0]));
  });
  Value before = getOutput(buildGeneric(
      b, {{x, all}, {end, rows}, {first, rows}}, {first, rows},
      [&](ImplicitLocOpBuilder &b, ValueRange e) {
        return repeat(b, best,
                      arith::SelectOp::create(
                          b, getLoopIndex(b, loop) < Int(b, e[1]), e[0], e[2]),
                      e[3]);
      }));
  Value place =
      findFirst({{x, all}, {before, rows}, {first, rows}, {end, rows}},
                [&](ImplicitLocOpBuilder &b, ValueRange e) {
                  return Int(b, repeat(b, better, e[0], e[2])) &
                         (Int(b, repeat(b, better, e[1], e[0])) == 0) &
                         (getLoopIndex(b, loop) < Int(b, e[3]));
                });
  Value old = op.getOutputs()[1];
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
  op->replaceAllUsesWith(ValueRange{value, index});
  op.erase();
}
