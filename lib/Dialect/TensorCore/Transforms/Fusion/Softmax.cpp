//===- Softmax.cpp - Finding a softmax among linalg ops -------------------===//

#include "Dialect/TensorCore/Transforms/Fusion/Softmax.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

/// Whether `map` lists the loops of `op` in order. Loops of size 1 are ignored,
/// and with `perRow` the last loop must be absent.
static bool keepsOrder(linalg::LinalgOp op, AffineMap map, bool perRow) {
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  auto counts = [&](int64_t loop) { return sizes[loop] != 1; };
  SmallVector<int64_t> used;
  for (AffineExpr index : map.getResults())
    if (auto loop = dyn_cast<AffineDimExpr>(index);
        loop && counts(loop.getPosition()))
      used.push_back(loop.getPosition());
  return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         !sizes.empty() &&
         llvm::equal(used,
                     llvm::make_filter_range(
                         llvm::seq(int64_t(sizes.size()) - perRow), counts));
}

/// Whether `op` accesses all of `operand`, in order. A 0 in a map may leave out
/// the rest of a dimension.
static bool takesAll(linalg::LinalgOp op, OpOperand *operand, bool perRow) {
  AffineMap map = op.getMatchingIndexingMap(operand);
  return keepsOrder(op, map, perRow) && readsWhole(map, op.getShape(operand));
}

bool fusion::keepsDim(Operation *op, int64_t fromEnd) {
  auto keeps = [&](ArrayRef<ReassociationIndices> groups) {
    return llvm::size(groups) >= fromEnd && groups.end()[-fromEnd].size() == 1;
  };
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op))
    return keeps(collapse.getReassociationIndices());
  auto expand = dyn_cast<tensor::ExpandShapeOp>(op);
  return !expand || keeps(expand.getReassociationIndices());
}

/// Whether `input` has the same rows as `op`. Moving a dimension of size 1 to
/// or from the end changes the rows.
static bool keepsRows(linalg::LinalgOp op, OpOperand *input) {
  ArrayRef<int64_t> shape = op.getShape(input);
  return !shape.empty() &&
         (shape.back() == 1) == (op.getStaticLoopRanges().back() == 1);
}

Value RowTracer::resolve(Value value, bool perRow,
                         SmallVector<Type> *roundings) {
  // `narrow` is set beyond the broadcast, where tensors have one element for
  // each row.
  bool narrow = false;
  while (true) {
    Operation *op = value.getDefiningOp();
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      auto owner =
          dyn_cast<linalg::LinalgOp>(argument.getOwner()->getParentOp());
      OpOperand *input = owner ? owner.getMatchingOpOperand(argument) : nullptr;
      if (!input || !owner.isDpsInput(input))
        break;
      if (perRow && !narrow && takesAll(owner, input, /*perRow=*/true))
        narrow = true;
      else if (!takesAll(owner, input, /*perRow=*/false) ||
               !(narrow || keepsRows(owner, input)))
        break;
      value = input->get();
    } else if (isa<arith::ExtFOp, arith::TruncFOp>(op) &&
               isa<FloatType>(value.getType()) &&
               value.getType().getIntOrFloatBitWidth() >= 16) {
      if (roundings && isa<arith::TruncFOp>(op))
        roundings->insert(roundings->begin(), value.getType());
      value = op->getOperand(0);
    } else if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                   tensor::CastOp>(op) &&
               (narrow || keepsDim(op, 1))) {
      passed.insert(op);
      value = op->getOperand(0);
    } else if (auto map = dyn_cast<linalg::LinalgOp>(op);
               isElementwise(op) &&
               map.getMatchingIndexingMap(map.getDpsInitOperand(0))
                   .isIdentity()) {
      passed.insert(op);
      value = map.getBlock()->back().getOperand(0);
    } else {
      break;
    }
  }
  return perRow && !narrow ? Value() : value;
}

/// If `scalar` is a row reduction by one of `Combiners`, returns the resolved
/// value that it reduces. Otherwise returns null.
template <typename... Combiners>
Value RowTracer::matchReduction(Value scalar, double identity,
                                SmallVector<Type> *roundings) {
  auto result = dyn_cast_if_present<OpResult>(resolve(scalar, /*perRow=*/true));
  auto op = result ? dyn_cast<linalg::LinalgOp>(result.getOwner()) : nullptr;
  if (!op || op.getNumReductionLoops() != 1 ||
      op.getIteratorTypesArray().back() != utils::IteratorType::reduction)
    return {};
  OpOperand *init = op.getDpsInitOperand(result.getResultNumber());
  Operation *combiner = op.getMatchingYieldValue(init)->get().getDefiningOp();
  Value start = init->get(), total = op.getMatchingBlockArgument(init);
  if (auto fill = start.getDefiningOp<linalg::FillOp>())
    start = fill.getInputs()[0];
  APFloat first(0.0);
  if (!takesAll(op, init, /*perRow=*/true) ||
      !isa_and_present<Combiners...>(combiner) ||
      !llvm::is_contained(combiner->getOperands(), total) ||
      !matchPattern(start, m_ConstantFloat(&first)) ||
      // Some front ends start a maximum from the lowest finite value.
      (first.convertToDouble() != identity &&
       !(identity < 0 && first.isNegative() && first.isLargest())))
    return {};
  passed.insert(op);
  return resolve(combiner->getOperand(combiner->getOperand(0) == total),
                 /*perRow=*/false, roundings);
}

Value RowTracer::matchSoftmax(Value probabilities) {
  probabilities = resolve(probabilities);
  if (auto whole = probabilities.getDefiningOp<linalg::SoftmaxOp>()) {
    passed.insert(whole);
    return int64_t(whole.getDimension()) + 1 == whole.getInputOperandRank()
               ? whole.getInput()
               : Value();
  }
  auto quotient = probabilities.getDefiningOp<arith::DivFOp>();
  auto power = quotient
                   ? resolve(quotient.getLhs()).getDefiningOp<math::ExpOp>()
                   : nullptr;
  if (!power || matchReduction<arith::AddFOp>(quotient.getRhs(), 0) != power)
    return {};
  auto difference = resolve(power.getOperand()).getDefiningOp<arith::SubFOp>();
  if (!difference)
    return {};
  SmallVector<Type> own, ofRowMax;
  Value scores = resolve(difference.getLhs(), /*perRow=*/false, &own);
  if (matchReduction<arith::MaximumFOp, arith::MaxNumFOp>(
          difference.getRhs(), -HUGE_VAL, &ofRowMax) != scores ||
      own != ofRowMax)
    return {};
  return difference.getLhs();
}
