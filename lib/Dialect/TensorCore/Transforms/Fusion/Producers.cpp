//===- Producers.cpp - Dequantization into prologues ----------------------===//

#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/TensorCore/IR/Prologue.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"
#include "Support/Source.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

/// The input that holds a byte for each element of the result.
static OpOperand *findCodes(linalg::LinalgOp op) {
  auto whole =
      llvm::filter_to_vector(op.getDpsInputOperands(), [&](OpOperand *input) {
        return getInputMap(op, input).isPermutation();
      });
  return whole.size() == 1 && getElementTypeOrSelf(whole[0]->get()).isInteger(8)
             ? whole[0]
             : nullptr;
}

/// The map from the indices of the result of `join` to those of its source.
/// Weights with group scales are dequantized with one dimension for the group
/// and one within it.
static AffineMap getSplittingMap(tensor::CollapseShapeOp join) {
  SmallVector<AffineExpr> indices;
  ArrayRef<int64_t> shape = join.getSrcType().getShape();
  for (auto [dim, parts] : llvm::enumerate(join.getReassociationIndices())) {
    AffineExpr whole = getAffineDimExpr(dim, join.getContext());
    for (int64_t part : parts) {
      AffineExpr index = whole.floorDiv(
          llvm::product_of(shape.slice(part + 1, parts.back() - part)));
      indices.push_back(part == parts[0] ? index : index % shape[part]);
    }
  }
  return AffineMap::get(join.getType().getRank(), 0, indices,
                        join.getContext());
}

/// The map from the indices of the result of `expand` to those of its source.
/// Such an op restores the unit dimensions of a 1x1 filter, for example.
static AffineMap getJoiningMap(tensor::ExpandShapeOp expand) {
  SmallVector<AffineExpr> indices;
  ArrayRef<int64_t> shape = expand.getType().getShape();
  for (ArrayRef<int64_t> parts : expand.getReassociationIndices()) {
    AffineExpr index = getAffineConstantExpr(0, expand.getContext());
    for (int64_t part : parts)
      if (shape[part] != 1)
        index =
            index * shape[part] + getAffineDimExpr(part, index.getContext());
    indices.push_back(index);
  }
  return AffineMap::get(shape.size(), 0, indices, expand.getContext());
}

/// Returns the reshapes that lead to `array`, the last first, and sets `array`
/// to their source.
static SmallVector<Operation *> takeReshapes(Value &array) {
  SmallVector<Operation *> reshapes;
  while (isReshape(array.getDefiningOp()))
    array = reshapes.emplace_back(array.getDefiningOp())->getOperand(0);
  return reshapes;
}

void fusion::fuseProducer(PrologueOp holder, bool selectedOnly) {
  auto op = cast<ContractionOp>(*holder);
  Value operand = op.getB(), made = operand;
  SmallVector<Operation *> reshapes = takeReshapes(made);
  bool reshaped = !reshapes.empty();
  auto producer = made.getDefiningOp<linalg::LinalgOp>();
  auto isStatic = [](Operation *reshape) {
    return cast<ShapedType>(reshape->getResult(0).getType()).hasStaticShape();
  };
  if (!isScalarMap(producer) || !isSelected(producer, selectedOnly) ||
      producer.hasDynamicShape() || !llvm::all_of(reshapes, isStatic) ||
      !holder.getPrologue().empty() ||
      cast<ShapedType>(operand.getType()).getNumElements() == 0 ||
      getByteWidth(getElementTypeOrSelf(operand)) == 1 || op.isSparse() ||
      op.getPairedB())
    return;
  OpOperand *codes = findCodes(producer);
  if (!codes || (reshaped && !getInputMap(producer, codes).isIdentity()))
    return;

  // `toResult` maps the indices of the stored `b` to those of the producer's
  // result.
  SmallVector<int64_t> shape(
      cast<ShapedType>((reshaped ? operand : codes->get()).getType())
          .getShape());
  AffineMap order =
      reshaped
          ? AffineMap::getMultiDimIdentityMap(shape.size(), op.getContext())
          : inversePermutation(getInputMap(producer, codes));
  AffineMap toResult = order;
  for (Operation *reshape : reshapes) {
    auto join = dyn_cast<tensor::CollapseShapeOp>(reshape);
    toResult = (join ? getSplittingMap(join)
                     : getJoiningMap(cast<tensor::ExpandShapeOp>(reshape)))
                   .compose(toResult);
  }
  SmallVector<OpOperand *> inputs;
  SmallVector<ElementInput> extras;
  for (OpOperand *input : producer.getDpsInputOperands()) {
    if (input == codes || !isa<ShapedType>(input->get().getType()))
      continue;
    AffineMap map = getInputMap(producer, input).compose(toResult);
    if (!Prologue::covers({input->get(), map}, shape))
      return;
    inputs.push_back(input);
    extras.emplace_back(input->get(), map);
  }
  std::optional<bool> mayPack = holder.reorderB(order);
  if (!mayPack)
    return;

  ImplicitLocOpBuilder b(producer.getLoc(), op);
  Value stored = skipReshapes(codes->get());
  if (cast<ShapedType>(stored.getType()).getShape() != ArrayRef(shape)) {
    stored = codes->get();
    for (Operation *reshape : llvm::reverse(reshapes))
      stored = repeatReshape(b, reshape, stored);
  }
  auto unpack = stored.getDefiningOp<UnpackOp>();
  bool packed = unpack && *mayPack;
  holder.getBMutable().set(packed ? unpack.getInput() : stored);
  holder.setPackedB(packed);
  holder.setPrologueExtras(extras);

  Block *body = b.createBlock(&holder.getPrologue());
  SmallVector<Value> arguments(producer->getOperands());
  inputs.insert(inputs.begin(), codes);
  for (OpOperand *input : inputs)
    arguments[input->getOperandNumber()] =
        body->addArgument(getElementTypeOrSelf(input->get()), b.getLoc());
  YieldOp::create(b, inlineScalars(b, *producer.getBlock(), arguments));
  explain(op, "fused", "{0} at {1}, in the prologue", producer->getName(),
          formatLocation(producer.getLoc()));
  eraseIfDead(operand.getDefiningOp());
}
