//===- Constants.cpp - Work on constants, done at compile time ------------===//

#include "Dialect/Simt/IR/Simt.h"
#include "Dialect/TensorCore/Transforms/Formula/Evaluate.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

static bool isNarrowFloat(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 32;
}

/// A vector of bools is left alone, since an attention may read the comparison
/// that makes it.
static bool isIndexVector(Type type) {
  auto array = dyn_cast<RankedTensorType>(type);
  return array && array.getElementType().isInteger() &&
         !array.getElementType().isInteger(1) &&
         llvm::count(array.getShape(), 1) + 1 >= array.getRank();
}

namespace {
/// Each function gives the result of an op, or null.
struct ConstantFolder {
  DenseElementsAttr fold(linalg::LinalgOp op) {
    // A kernel sums narrow floats in f32.
    if (!hasFormula(op) || isa<linalg::FillOp>(op) ||
        (op.getNumReductionLoops() > 0 &&
         isNarrowFloat(getElementTypeOrSelf(op->getResult(0)))))
      return {};
    OpFormula formula(
        extents, op, [](Operation *producer) { return producer->hasOneUse(); });
    DenseElementsAttr weights = evaluateWeights(formula);
    return weights || !takes(op) ? weights : evaluate(formula, budget);
  }

  DenseElementsAttr fold(tensor::ConcatOp op) {
    RankedTensorType type = op.getType();
    SmallVector<DenseElementsAttr> parts;
    for (Value input : op.getInputs())
      if (!takes(op) || !type.hasStaticShape() ||
          !parts.emplace_back(evaluate(extents, input, budget)))
        return {};
    int64_t rows = llvm::product_of(type.getShape().take_front(op.getDim()));
    SmallVector<Attribute> elements;
    for (int64_t row : llvm::seq(rows))
      for (DenseElementsAttr part : parts)
        for (int64_t index : llvm::seq(part.size() / rows))
          elements.push_back(
              part.getValues<Attribute>()[part.size() / rows * row + index]);
    return DenseElementsAttr::get(type, elements);
  }

  /// Folds an inclusive scan of integers by one op, such as a `cumsum`.
  DenseElementsAttr fold(simt::ScanOp op) {
    Block &body = op->getRegion(0).front();
    Operation *step = &body.front();
    if (!takes(op) || !op.getInitial().empty() ||
        body.getOperations().size() != 2 ||
        !llvm::equal(step->getOperands(), body.getArguments()) ||
        !llvm::equal(step->getResults(), body.back().getOperands()) ||
        !body.getArgument(0).getType().isInteger())
      return {};
    DenseElementsAttr input = evaluate(extents, op.getInputs()[0], budget);
    if (!input || input.getType() != op->getResult(0).getType())
      return {};
    auto totals = llvm::to_vector(input.getValues<Attribute>());
    int64_t length = input.getType().getDimSize(1),
            stride = input.getType().getDimSize(2);
    ScalarFolder folder;
    for (auto [index, total] : llvm::enumerate(totals))
      if (index / stride % length != 0 &&
          !(total = folder.fold(step, {totals[index - stride], total})))
        return {};
    return DenseElementsAttr::get(input.getType(), totals);
  }

  bool takes(Operation *op) const {
    return !isEarly || isIndexVector(op->getResult(0).getType());
  }

  Extents extents;
  bool isEarly;
  /// The scalar ops that may still be evaluated. All take about a second.
  int64_t budget = 1 << 22;
};
} // namespace

void fusion::foldConstants(Operation *function, bool isEarly) {
  SmallVector<Operation *> ops;
  function->walk([&](Operation *op) {
    if (isa<linalg::LinalgOp, simt::ScanOp, tensor::ConcatOp>(op) &&
        op->getNumResults() == 1)
      ops.push_back(op);
  });
  ConstantFolder folder{Extents(function), isEarly};
  llvm::erase_if(ops, [&](Operation *op) {
    DenseElementsAttr value =
        llvm::TypeSwitch<Operation *, DenseElementsAttr>(op)
            .Case<linalg::LinalgOp, simt::ScanOp, tensor::ConcatOp>(
                [&](auto typed) { return folder.fold(typed); });
    if (value) {
      OpBuilder b(op);
      op->replaceAllUsesWith(arith::ConstantOp::create(b, op->getLoc(), value));
    }
    return !value;
  });
  eraseAll(ops);
}
