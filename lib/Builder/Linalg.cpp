//===- Linalg.cpp - linalg ops on tensors or on memrefs -------------------===//

#include "Builder/Linalg.h"

#include "Builder/Scalars.h"
#include "Builder/Views.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::tensorcore;
using utils::IteratorType;

SmallVector<OpFoldResult> tensorcore::getSizes(ImplicitLocOpBuilder &b,
                                               Value array) {
  return isa<TensorType>(array.getType())
             ? tensor::getMixedSizes(b, b.getLoc(), array)
             : memref::getMixedSizes(b, b.getLoc(), array);
}

Int tensorcore::getDimSize(ImplicitLocOpBuilder &b, Value array, int64_t dim) {
  return Int::fromIndex(b, getSizes(b, array)[dim]);
}

OpFoldResult tensorcore::getLoopSize(ImplicitLocOpBuilder &b,
                                     linalg::LinalgOp op, AffineExpr loop) {
  for (OpOperand &operand : op->getOpOperands())
    if (auto dim = op.getMatchingIndexingMap(&operand).getResultPosition(loop))
      return getSizes(b, operand.get())[*dim];
  llvm_unreachable("linalg verifies that some operand gives each loop");
}

OpFoldResult tensorcore::multiplySizes(ImplicitLocOpBuilder &b,
                                       ArrayRef<OpFoldResult> sizes) {
  Int product(b, 1, 64);
  for (OpFoldResult size : sizes)
    product = product * Int::fromIndex(b, size);
  return getAsOpFoldResult(product.toIndex());
}

Value tensorcore::allocateLike(ImplicitLocOpBuilder &b, Value like,
                               ArrayRef<OpFoldResult> sizes, Type element) {
  if (isa<TensorType>(like.getType()))
    return tensor::EmptyOp::create(b, sizes, element);
  return memref::AllocOp::create(b, sizes, element);
}

Value tensorcore::makeEmptyLike(ImplicitLocOpBuilder &b, Value like,
                                Type element) {
  return tensor::EmptyOp::create(b, getSizes(b, like), element);
}

void tensorcore::deallocate(ImplicitLocOpBuilder &b, Value temporary) {
  if (isa<MemRefType>(temporary.getType()))
    memref::DeallocOp::create(b, temporary);
}

Value tensorcore::readElement(ImplicitLocOpBuilder &b, Value array,
                              ValueRange indices) {
  if (isa<TensorType>(array.getType()))
    return tensor::ExtractOp::create(b, array, indices);
  return memref::LoadOp::create(b, array, indices);
}

Value tensorcore::readOrZero(ImplicitLocOpBuilder &b, Value memref,
                             ValueRange indices) {
  auto load = memref::LoadOp::create(b, memref, indices);
  load->setDiscardableAttr(kOrZeroName, b.getUnitAttr());
  return load;
}

Value tensorcore::readSize(ImplicitLocOpBuilder &b, Value array, int64_t dim) {
  if (isa<TensorType>(array.getType()))
    return tensor::DimOp::create(b, array, dim);
  return memref::DimOp::create(b, array, dim);
}

Int tensorcore::getLoopIndex(ImplicitLocOpBuilder &b, unsigned loop) {
  return Int::fromIndex(b, linalg::IndexOp::create(b, loop).getResult());
}

SmallVector<Value> tensorcore::getLoopIndices(ImplicitLocOpBuilder &b,
                                              unsigned count) {
  return llvm::map_to_vector(llvm::seq(count), [&](unsigned loop) -> Value {
    return linalg::IndexOp::create(b, loop);
  });
}

void tensorcore::expandAffineIndices(Operation *root) {
  RewritePatternSet patterns(root->getContext());
  populateAffineToStdConversionPatterns(patterns);
  affine::populateAffineExpandIndexOpsPatterns(patterns);
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa<affine::AffineApplyOp, affine::AffineMaxOp, affine::AffineMinOp,
            affine::AffineDelinearizeIndexOp, affine::AffineLinearizeIndexOp>(
            op) &&
        op->getParentOfType<linalg::LinalgOp>())
      ops.push_back(op);
  });
  if (!ops.empty())
    (void)applyOpPatternsGreedily(
        ops, std::move(patterns),
        GreedyRewriteConfig()
            .enableFolding(false)
            .enableConstantCSE(false)
            .setStrictness(GreedyRewriteStrictness::ExistingOps));
}

bool tensorcore::readsWhole(AffineMap map, ArrayRef<int64_t> shape) {
  return llvm::equal(map.getResults(), shape,
                     [](AffineExpr index, int64_t size) {
                       return !isa<AffineConstantExpr>(index) || size == 1;
                     });
}

Value tensorcore::reshape(ImplicitLocOpBuilder &b, Value array,
                          ArrayRef<ReassociationIndices> groups,
                          ArrayRef<OpFoldResult> sizes) {
  auto type = cast<ShapedType>(array.getType());
  if (int64_t(sizes.size()) <= type.getRank()) {
    if (int64_t(groups.size()) == type.getRank())
      return array;
    return isa<TensorType>(type)
               ? b.createOrFold<tensor::CollapseShapeOp>(array, groups)
               : b.createOrFold<memref::CollapseShapeOp>(array, groups);
  }
  SmallVector<int64_t> shape = decomposeMixedValues(sizes).first;
  if (isa<MemRefType>(type))
    return b.createOrFold<memref::ExpandShapeOp>(shape, array, groups, sizes);
  // The source and the result may each have a static size that the other lacks.
  auto joined = tensor::CollapseShapeOp::inferCollapsedType(
      RankedTensorType::get(shape, type.getElementType()), groups);
  return b.createOrFold<tensor::ExpandShapeOp>(
      type.clone(shape), b.createOrFold<tensor::CastOp>(joined, array), groups,
      sizes);
}

Value tensorcore::permute(ImplicitLocOpBuilder &b, Value array,
                          ArrayRef<int64_t> order) {
  if (llvm::is_sorted(order))
    return array;
  if (isa<MemRefType>(array.getType()))
    return permuteView(b, array, order);
  Value empty =
      allocateLike(b, array, applyPermutation(getSizes(b, array), order),
                   getElementTypeOrSelf(array));
  return getOutput(linalg::TransposeOp::create(b, array, empty, order));
}

Value tensorcore::reshapeTo(ImplicitLocOpBuilder &b, Value tensor,
                            ArrayRef<OpFoldResult> sizes) {
  auto joinAll = [](int64_t rank) {
    return SmallVector<ReassociationIndices>(
        rank > 0, llvm::to_vector<2>(llvm::seq(rank)));
  };
  auto from = cast<RankedTensorType>(tensor.getType());
  RankedTensorType to = from.clone(decomposeMixedValues(sizes).first);
  if (from.hasStaticShape() && from == to)
    return tensor;
  Value flat = from.getRank() == 0
                   ? reshape(b, tensor, {}, {b.getIndexAttr(1)})
                   : reshape(b, tensor, joinAll(from.getRank()));
  if (sizes.empty())
    return reshape(b, b.createOrFold<tensor::CastOp>(from.clone({1}), flat),
                   {});
  return b.createOrFold<tensor::CastOp>(
      to, reshape(b, flat, joinAll(to.getRank()), sizes));
}

Value tensorcore::sliceAlong(ImplicitLocOpBuilder &b, Value array, int64_t dim,
                             OpFoldResult offset, OpFoldResult size) {
  SmallVector<OpFoldResult> sizes = getSizes(b, array);
  SmallVector<OpFoldResult> offsets(sizes.size(), b.getIndexAttr(0)),
      strides(sizes.size(), b.getIndexAttr(1));
  offsets[dim] = offset;
  sizes[dim] = size;
  if (isa<TensorType>(array.getType()))
    return tensor::ExtractSliceOp::create(b, array, offsets, sizes, strides);
  return memref::SubViewOp::create(b, array, offsets, sizes, strides);
}

bool tensorcore::isElementwise(Operation *operation) {
  auto op = dyn_cast_if_present<linalg::LinalgOp>(operation);
  return op && op.getNumDpsInits() == 1 &&
         op.getMatchingIndexingMap(op.getDpsInitOperand(0)).isPermutation() &&
         !op.payloadUsesValueFromOperand(op.getDpsInitOperand(0));
}

bool tensorcore::isCopy(Operation *operation) {
  if (!isElementwise(operation))
    return false;
  auto op = cast<linalg::LinalgOp>(operation);
  Block *body = op.getBlock();
  return op.getNumDpsInputs() == 1 && llvm::hasSingleElement(*body) &&
         isa<ShapedType>(op->getOperand(0).getType()) &&
         body->back().getOperand(0) == body->getArgument(0);
}

void tensorcore::replaceWithOutputs(Operation *op, ValueRange outputs) {
  op->replaceAllUsesWith(outputs.take_front(op->getNumResults()));
  op->erase();
}

void tensorcore::replaceWithCasts(ImplicitLocOpBuilder &b, Operation *op,
                                  ValueRange values) {
  for (auto [result, value] : llvm::zip_equal(op->getResults(), values))
    result.replaceAllUsesWith(
        result.getType() == value.getType()
            ? value
            : tensor::CastOp::create(b, result.getType(), value));
  op->erase();
}

Value tensorcore::getOutput(Operation *op) {
  return op->getNumResults()
             ? op->getResult(0)
             : cast<DestinationStyleOpInterface>(op).getDpsInits()[0];
}

linalg::GenericOp tensorcore::buildGeneric(ImplicitLocOpBuilder &b,
                                           ArrayRef<ElementInput> inputs,
                                           ElementInput output,
                                           ScalarBody body) {
  return buildGeneric(b, inputs, output.first, output.second,
                      [&](ImplicitLocOpBuilder &inner, ValueRange elements) {
                        return SmallVector<Value>{body(inner, elements)};
                      });
}

linalg::GenericOp tensorcore::buildGeneric(
    ImplicitLocOpBuilder &b, ArrayRef<ElementInput> inputs, ValueRange outputs,
    AffineMap map,
    function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)> body) {
  auto maps = llvm::to_vector(llvm::make_second_range(inputs));
  maps.append(outputs.size(), map);
  SmallVector<IteratorType> loops;
  for (unsigned loop : llvm::seq(map.getNumDims()))
    loops.push_back(map.isFunctionOfDim(loop) ? IteratorType::parallel
                                              : IteratorType::reduction);
  auto results =
      llvm::filter_to_vector(outputs.getTypes(), llvm::IsaPred<TensorType>);
  return linalg::GenericOp::create(
      b, results, llvm::to_vector(llvm::make_first_range(inputs)), outputs,
      maps, loops, [&](OpBuilder &nested, Location loc, ValueRange elements) {
        ImplicitLocOpBuilder inner(loc, nested);
        linalg::YieldOp::create(inner, body(inner, elements));
      });
}

/// Indexes `array` by all of the loops, or by none if its rank is 0.
static ElementInput indexWhole(Value array, int64_t loops) {
  return {array, AffineMap::getMinorIdentityMap(
                     loops, cast<ShapedType>(array.getType()).getRank(),
                     array.getContext())};
}

linalg::GenericOp tensorcore::buildMap(ImplicitLocOpBuilder &b,
                                       ValueRange inputs, Value output,
                                       ScalarBody body) {
  auto index = [&](Value array) {
    return indexWhole(array, cast<ShapedType>(output.getType()).getRank());
  };
  return buildGeneric(b, llvm::map_to_vector(inputs, index), index(output),
                      body);
}

Value tensorcore::buildTensor(ImplicitLocOpBuilder &b,
                              ArrayRef<OpFoldResult> sizes, Type type,
                              ScalarBody element) {
  return getOutput(buildMap(b, {}, tensor::EmptyOp::create(b, sizes, type),
                            [&](ImplicitLocOpBuilder &b, ValueRange) {
                              return element(b,
                                             getLoopIndices(b, sizes.size()));
                            }));
}

Value tensorcore::buildSplat(ImplicitLocOpBuilder &b, Value scalar,
                             ArrayRef<OpFoldResult> sizes) {
  Value empty = tensor::EmptyOp::create(b, sizes, scalar.getType());
  return getOutput(linalg::FillOp::create(b, scalar, empty));
}

linalg::GenericOp tensorcore::generalize(linalg::LinalgOp op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(*op))
    return generic;
  OpBuilder b(op);
  auto generic = linalg::GenericOp::create(
      b, op.getLoc(), op->getResultTypes(), op.getDpsInputs(), op.getDpsInits(),
      op.getIndexingMapsArray(), op.getIteratorTypesArray());
  generic.getRegion().takeBody(op->getRegion(0));
  replaceWithOutputs(op, generic.getResults());
  return generic;
}

linalg::LinalgOp tensorcore::buildZeros(ImplicitLocOpBuilder &b, Value output) {
  Type element = getElementTypeOrSelf(output);
  // `arith` has no unsigned constant to pass to a `linalg.fill`.
  if (element.isUnsignedInteger())
    return buildMap(b, {}, output, [&](ImplicitLocOpBuilder &b, ValueRange) {
      return emitZero(b, element);
    });
  return linalg::FillOp::create(b, emitZero(b, element), output);
}

Value tensorcore::buildAmax(ImplicitLocOpBuilder &b, Value input,
                            Value output) {
  int64_t rank = cast<ShapedType>(input.getType()).getRank();
  return getOutput(buildGeneric(
      b, indexWhole(input, rank),
      indexWhole(getOutput(buildZeros(b, output)), rank),
      [](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
        Value x = convertFloat(b, elements[0], b.getF32Type());
        x = arith::MaximumFOp::create(b, x, arith::NegFOp::create(b, x));
        return arith::MaximumFOp::create(b, elements[1], x);
      }));
}

Value tensorcore::buildQuantize(ImplicitLocOpBuilder &b, Value input,
                                Value scale, Value output) {
  SmallVector<Value> inputs{input};
  if (scale)
    inputs.push_back(scale);
  return getOutput(buildMap(
      b, inputs, output, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
        Value x = convertFloat(b, elements[0], b.getF32Type());
        return saturateFloat(b, scale ? emitMultiply(b, x, elements[1]) : x,
                             elements.back().getType());
      }));
}

Value tensorcore::buildFilled(ImplicitLocOpBuilder &b, Value whole,
                              AffineMap map, TypedAttr value) {
  Value empty = allocateLike(
      b, whole, applyPermutationMap<OpFoldResult>(map, getSizes(b, whole)),
      value.getType());
  return getOutput(linalg::FillOp::create(
      b, Value(arith::ConstantOp::create(b, value)), empty));
}
