//===- TensorCoreToLinalg.cpp - The reference -----------------------------===//

#include "Convolution.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tensorcore/Conversion/Passes.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Finish.h"
#include "tensorcore/Support/Scalars.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_TENSORCORETOLINALGPASS
#include "tensorcore/Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using utils::IteratorType;

static SmallVector<Type> getResultTypes(Value output) {
  if (isa<TensorType>(output.getType()))
    return {output.getType()};
  return {};
}

/// Where the output of a destination-passing op is afterwards.
static Value getOutput(DestinationStyleOpInterface op) {
  return op->getNumResults() ? op->getResult(0) : op.getDpsInits()[0];
}

/// The maps of `a`, `b` and the sum, from the loops (batch..., m, n, k).
static SmallVector<AffineMap> getIndexingMaps(ContractionOp op) {
  Builder b(op.getContext());
  int64_t batches = cast<ShapedType>(op.getC().getType()).getRank() - 2;
  int64_t m = batches, n = m + 1, k = n + 1;
  auto map = [&](Value factor, int64_t row, int64_t column, bool transposed) {
    ArrayRef<int64_t> own =
        cast<ShapedType>(factor.getType()).getShape().drop_back(2);
    SmallVector<AffineExpr> indices;
    for (auto [dim, size] : llvm::enumerate(own))
      indices.push_back(size == 1 || op.getGroups()
                            ? b.getAffineConstantExpr(0)
                            : b.getAffineDimExpr(batches - own.size() + dim));
    indices.push_back(b.getAffineDimExpr(transposed ? column : row));
    indices.push_back(b.getAffineDimExpr(transposed ? row : column));
    return AffineMap::get(k + 1, 0, indices, op.getContext());
  };
  return {map(op.getA(), m, k, op.getTransposeA()),
          map(op.getB(), k, n, op.getTransposeB()),
          b.getMultiDimIdentityMap(k + 1).dropResult(k)};
}

linalg::GenericOp tensorcore::buildContraction(OpBuilder &builder,
                                               ContractionOp op,
                                               ValueRange factors, Value sum) {
  PrecisionAttr precision = op.getPrecisionAttr();
  Type multiply = precision ? precision.getMultiply() : Type();
  std::optional<ConvolutionNest> nest;
  if (std::optional<Convolution> conv = Convolution::get(op)) {
    ImplicitLocOpBuilder b(op.getLoc(), builder);
    factors = nest.emplace(b, *conv).inputs;
  }
  auto body = [&](OpBuilder &nested, Location loc, ValueRange args) {
    ImplicitLocOpBuilder b(loc, nested);
    auto widen = [&](Value factor) {
      if (multiply)
        factor = convertFloat(b, factor, multiply);
      return convertFloat(b, factor, args.back().getType());
    };
    Value lhs = widen(args[0]), rhs = widen(nest ? nest->lookUp(b) : args[1]);
    Value product = arith::MulFOp::create(b, loc, lhs, rhs);
    linalg::YieldOp::create(
        b, loc, Value(arith::AddFOp::create(b, loc, args.back(), product)));
  };
  SmallVector<AffineMap> maps = nest ? nest->maps : getIndexingMaps(op);
  SmallVector<IteratorType> loops(maps.back().getNumResults(),
                                  IteratorType::parallel);
  loops.resize(maps[0].getNumDims(), IteratorType::reduction);
  return linalg::GenericOp::create(builder, op.getLoc(), getResultTypes(sum),
                                   factors, sum, maps, loops, body);
}

static SmallVector<OpFoldResult> getSizes(ImplicitLocOpBuilder &b,
                                          Value array) {
  return isa<TensorType>(array.getType())
             ? tensor::getMixedSizes(b, b.getLoc(), array)
             : memref::getMixedSizes(b, b.getLoc(), array);
}

namespace {
/// A stretch of an array's first dimension, with the whole of the others.
struct LeadingSlice {
  LeadingSlice(ImplicitLocOpBuilder &b, Value array, Value start,
               OpFoldResult count)
      : array(array), sizes(getSizes(b, array)),
        offsets(sizes.size(), b.getIndexAttr(0)),
        strides(sizes.size(), b.getIndexAttr(1)) {
    offsets[0] = start;
    sizes[0] = count;
  }

  Value extract(ImplicitLocOpBuilder &b) const {
    if (isa<TensorType>(array.getType()))
      return tensor::ExtractSliceOp::create(b, array, offsets, sizes, strides);
    return memref::SubViewOp::create(b, array, offsets, sizes, strides);
  }

  Value array;
  SmallVector<OpFoldResult> sizes, offsets, strides;
};
} // namespace

/// Adds each group's product to its rows of `sum`, and returns where that is.
static Value addGroups(ImplicitLocOpBuilder &outer, ContractionOp op,
                       Value sum) {
  bool onTensors = op.hasPureTensorSemantics();
  auto getLength = [&](Value array) {
    return getValueOrCreateConstantIndexOp(outer, op.getLoc(),
                                           getSizes(outer, array)[0]);
  };
  Value zero = arith::ConstantIndexOp::create(outer, 0);
  Value one = arith::ConstantIndexOp::create(outer, 1);
  Value rows = getLength(op.getA()), groups = getLength(op.getGroups());

  // The loop carries the group's first row, and a tensor `sum`.
  auto body = [&](OpBuilder &nested, Location loc, Value group,
                  ValueRange state) {
    ImplicitLocOpBuilder b(loc, nested);
    Value start = state[0];
    Value size =
        onTensors ? Value(tensor::ExtractOp::create(b, op.getGroups(), group))
                  : Value(memref::LoadOp::create(b, op.getGroups(), group));
    size = arith::IndexCastOp::create(b, b.getIndexType(), size);
    size = arith::MaxSIOp::create(b, size, zero);
    size =
        arith::MinSIOp::create(b, size, arith::SubIOp::create(b, rows, start));

    Value lhs = LeadingSlice(b, op.getA(), start, size).extract(b);
    Value rhs = LeadingSlice(b, op.getB(), group, b.getIndexAttr(1)).extract(b);
    LeadingSlice part(b, onTensors ? state[1] : sum, start, size);
    Value added =
        getOutput(buildContraction(b, op, {lhs, rhs}, part.extract(b)));
    SmallVector<Value> next{arith::AddIOp::create(b, start, size)};
    if (onTensors)
      next.push_back(tensor::InsertSliceOp::create(
          b, added, part.array, part.offsets, part.sizes, part.strides));
    scf::YieldOp::create(b, next);
  };
  SmallVector<Value> state{zero};
  if (onTensors)
    state.push_back(sum);
  auto loop = scf::ForOp::create(outer, zero, groups, one, state, body);
  return onTensors ? loop.getResult(1) : sum;
}

static Value allocateLike(ImplicitLocOpBuilder &b, Value like, Type type) {
  if (isa<TensorType>(like.getType()))
    return tensor::EmptyOp::create(b, getSizes(b, like), type);
  return memref::AllocOp::create(b, getSizes(b, like), type);
}

static void lowerToLinalg(ContractionOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  PrecisionAttr precision = op.getPrecisionAttr();
  Type accumulate = precision && precision.getAccumulate()
                        ? precision.getAccumulate()
                        : b.getF32Type();
  bool inPlace =
      op.onlyRounds() && accumulate == getElementTypeOrSelf(op.getC());
  Value sum = inPlace ? op.getC() : allocateLike(b, op.getC(), accumulate);
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(accumulate));
  sum = getOutput(linalg::FillOp::create(b, zero, sum));
  sum = op.getGroups()
            ? addGroups(b, op, sum)
            : getOutput(buildContraction(b, op, {op.getA(), op.getB()}, sum));
  Value result = inPlace ? sum : getOutput(buildFinish(b, op, sum));
  if (op->getNumResults())
    op->getResult(0).replaceAllUsesWith(result);
  else if (!inPlace)
    memref::DeallocOp::create(b, sum);
  op.erase();
}

namespace {
struct TensorCoreToLinalg
    : tensorcore::impl::TensorCoreToLinalgPassBase<TensorCoreToLinalg> {
  void runOnOperation() override { getOperation().walk(lowerToLinalg); }
};
} // namespace
