//===- Producers.cpp - Dequantisation into prologues ----------------------===//

#include "Fusion.h"
#include "tensorcore/Dialect/TensorCore/IR/Prologue.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Explain.h"
#include "tensorcore/Support/Source.h"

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

/// The map from the indices after `join` to those before. Weights in groups are
/// dequantised with a dimension for the group and one within it.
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

void fusion::fuseProducer(GemmOp op, bool selectedOnly) {
  Value factors = op.getB();
  auto join = factors.getDefiningOp<tensor::CollapseShapeOp>();
  auto producer =
      (join ? join.getSrc() : factors).getDefiningOp<linalg::LinalgOp>();
  auto product = cast<ContractionOp>(*op);
  if (!isScalarMap(producer) || !isSelected(producer, selectedOnly) ||
      producer.hasDynamicShape() || !op.getPrologue().empty() ||
      cast<ShapedType>(factors.getType()).getRank() != 2 ||
      cast<ShapedType>(factors.getType()).getNumElements() == 0 ||
      getByteWidth(getElementTypeOrSelf(factors)) == 1 || op.getSparseA() ||
      op.getSparseB())
    return;
  OpOperand *codes = findCodes(producer);
  if (!codes || (join && !getInputMap(producer, codes).isIdentity()))
    return;

  // From the indices of the stored `b` to those of the producer's result.
  AffineMap toResult = join ? getSplittingMap(join)
                            : inversePermutation(getInputMap(producer, codes));
  bool transposed = op.getTransposeB() != (!join && !toResult.isIdentity());
  SmallVector<int64_t> shape(
      cast<ShapedType>((join ? factors : codes->get()).getType()).getShape());
  SmallVector<OpOperand *> others;
  SmallVector<Attribute> maps;
  for (OpOperand *input : producer.getDpsInputOperands()) {
    if (input == codes || !isa<ShapedType>(input->get().getType()))
      continue;
    AffineMap map = getInputMap(producer, input).compose(toResult);
    if (!Prologue::covers({input->get(), map}, shape))
      return;
    others.push_back(input);
    maps.push_back(AffineMapAttr::get(map));
  }

  ImplicitLocOpBuilder b(producer.getLoc(), op);
  Value stored = join ? reshape(b, codes->get(), join.getReassociationIndices())
                      : codes->get();
  auto unpack = stored.getDefiningOp<UnpackOp>();
  bool packed =
      unpack && transposed &&
      ShapedType::isStatic(getStaticSize(product.getLoops().back().front()));
  op.getBMutable().set(packed ? unpack.getInput() : stored);
  op.setPackedB(packed);
  op.setTransposeB(transposed);
  if (!others.empty())
    op.setPrologueMapsAttr(b.getArrayAttr(maps));

  Block *body = b.createBlock(&op.getPrologue());
  SmallVector<Value> arguments(producer->getOperands());
  others.insert(others.begin(), codes);
  for (OpOperand *input : others) {
    arguments[input->getOperandNumber()] =
        body->addArgument(getElementTypeOrSelf(input->get()), b.getLoc());
    if (input != codes)
      op.getPrologueExtrasMutable().append(input->get());
  }
  YieldOp::create(b, inlineScalars(b, *producer.getBlock(), arguments));
  explain(op, "fused", "{0} at {1}, in the prologue", producer->getName(),
          formatPlace(producer.getLoc()));
  eraseIfDead(factors.getDefiningOp());
}
