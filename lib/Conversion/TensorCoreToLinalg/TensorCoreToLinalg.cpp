//===- TensorCoreToLinalg.cpp - The reference -----------------------------===//

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tensorcore/Conversion/Passes.h"
#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_TENSORCORETOLINALGPASS
#include "tensorcore/Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using utils::IteratorType;

static Value convertFloat(OpBuilder &b, Location loc, Value value, Type type) {
  // f16 and bf16 have the same width, and both widen to f32 exactly.
  if (value.getType() != type &&
      value.getType().getIntOrFloatBitWidth() == type.getIntOrFloatBitWidth())
    value = arith::ExtFOp::create(b, loc, b.getF32Type(), value);
  return convertScalarToDtype(b, loc, value, type, /*isUnsignedCast=*/false);
}

static SmallVector<Type> getResultTypes(Value output) {
  if (isa<TensorType>(output.getType()))
    return {output.getType()};
  return {};
}

/// Where the output of a destination-passing op is afterwards.
static Value getOutput(DestinationStyleOpInterface op) {
  return op->getNumResults() ? op->getResult(0) : op.getDpsInits()[0];
}

static SmallVector<AffineMap> getIndexingMaps(GemmOp op) {
  enum : uint8_t { M, N, K };
  auto map = [&](unsigned row, unsigned column, bool transposed) {
    if (transposed)
      std::swap(row, column);
    return AffineMap::getMultiDimMapWithTargets(3, {row, column},
                                                op.getContext());
  };
  return {map(M, K, op.getTransposeA()), map(K, N, op.getTransposeB()),
          map(M, N, false)};
}

linalg::GenericOp tensorcore::buildContraction(OpBuilder &builder, GemmOp op,
                                               Value sum) {
  PrecisionAttr precision = op.getPrecisionAttr();
  Type multiply = precision ? precision.getMultiply() : Type();
  auto body = [&](OpBuilder &b, Location loc, ValueRange args) {
    auto widen = [&](Value factor) {
      if (multiply)
        factor = convertFloat(b, loc, factor, multiply);
      return convertFloat(b, loc, factor, args[2].getType());
    };
    Value lhs = widen(args[0]), rhs = widen(args[1]);
    Value product = arith::MulFOp::create(b, loc, lhs, rhs);
    linalg::YieldOp::create(
        b, loc, Value(arith::AddFOp::create(b, loc, args[2], product)));
  };
  return linalg::GenericOp::create(
      builder, op.getLoc(), getResultTypes(sum),
      ValueRange{op.getA(), op.getB()}, sum, getIndexingMaps(op),
      {IteratorType::parallel, IteratorType::parallel, IteratorType::reduction},
      body);
}

static Value allocateLike(OpBuilder &b, Location loc, Value like, Type type) {
  if (isa<TensorType>(like.getType()))
    return tensor::EmptyOp::create(b, loc, tensor::getMixedSizes(b, loc, like),
                                   type);
  return memref::AllocOp::create(b, loc, memref::getMixedSizes(b, loc, like),
                                 type);
}

static Value convertInto(OpBuilder &builder, Location loc, Value from,
                         Value to) {
  AffineMap identity = builder.getMultiDimIdentityMap(2);
  return getOutput(linalg::GenericOp::create(
      builder, loc, getResultTypes(to), from, to, {identity, identity},
      {IteratorType::parallel, IteratorType::parallel},
      [](OpBuilder &b, Location loc, ValueRange args) {
        linalg::YieldOp::create(
            b, loc, convertFloat(b, loc, args[0], args[1].getType()));
      }));
}

static void lowerToLinalg(GemmOp op) {
  OpBuilder b(op);
  Location loc = op.getLoc();
  PrecisionAttr precision = op.getPrecisionAttr();
  Type accumulate = precision && precision.getAccumulate()
                        ? precision.getAccumulate()
                        : b.getF32Type();
  bool inPlace = accumulate == getElementTypeOrSelf(op.getC());
  Value sum = inPlace ? op.getC() : allocateLike(b, loc, op.getC(), accumulate);
  Value zero = arith::ConstantOp::create(b, loc, b.getZeroAttr(accumulate));
  sum = getOutput(linalg::FillOp::create(b, loc, zero, sum));
  sum = getOutput(buildContraction(b, op, sum));
  Value result = inPlace ? sum : convertInto(b, loc, sum, op.getC());
  if (op.getResult())
    op.getResult().replaceAllUsesWith(result);
  else if (!inPlace)
    memref::DeallocOp::create(b, loc, sum);
  op.erase();
}

namespace {
struct TensorCoreToLinalg
    : tensorcore::impl::TensorCoreToLinalgPassBase<TensorCoreToLinalg> {
  void runOnOperation() override { getOperation().walk(lowerToLinalg); }
};
} // namespace
