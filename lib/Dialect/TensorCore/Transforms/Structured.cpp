//===- Structured.cpp - linalg ops on tensors or on memrefs ---------------===//

#include "tensorcore/Dialect/TensorCore/Transforms/Structured.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tensorcore/Support/Scalars.h"

using namespace mlir;
using namespace mlir::tensorcore;
using utils::IteratorType;

SmallVector<OpFoldResult> tensorcore::getSizes(ImplicitLocOpBuilder &b,
                                               Value array) {
  return isa<TensorType>(array.getType())
             ? tensor::getMixedSizes(b, b.getLoc(), array)
             : memref::getMixedSizes(b, b.getLoc(), array);
}

Value tensorcore::allocateLike(ImplicitLocOpBuilder &b, Value like,
                               ArrayRef<OpFoldResult> sizes, Type element) {
  if (isa<TensorType>(like.getType()))
    return tensor::EmptyOp::create(b, sizes, element);
  return memref::AllocOp::create(b, sizes, element);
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

Value tensorcore::getOutput(Operation *op) {
  return op->getNumResults()
             ? op->getResult(0)
             : cast<DestinationStyleOpInterface>(op).getDpsInits()[0];
}

linalg::GenericOp tensorcore::buildGeneric(ImplicitLocOpBuilder &b,
                                           ArrayRef<ElementInput> inputs,
                                           ElementInput output,
                                           ScalarBody body) {
  auto maps = llvm::to_vector(llvm::make_second_range(inputs));
  maps.push_back(output.second);
  SmallVector<IteratorType> loops;
  for (unsigned loop : llvm::seq(output.second.getNumDims()))
    loops.push_back(output.second.isFunctionOfDim(loop)
                        ? IteratorType::parallel
                        : IteratorType::reduction);
  SmallVector<Type> results;
  if (isa<TensorType>(output.first.getType()))
    results.push_back(output.first.getType());
  return linalg::GenericOp::create(
      b, results, llvm::to_vector(llvm::make_first_range(inputs)), output.first,
      maps, loops, [&](OpBuilder &nested, Location loc, ValueRange elements) {
        ImplicitLocOpBuilder inner(loc, nested);
        linalg::YieldOp::create(inner, body(inner, elements));
      });
}

/// `array`, indexed by all of `loops` loops or by none.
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

linalg::LinalgOp tensorcore::buildZeros(ImplicitLocOpBuilder &b, Value output) {
  Type element = getElementTypeOrSelf(output);
  // There is no unsigned constant for a fill to take.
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
