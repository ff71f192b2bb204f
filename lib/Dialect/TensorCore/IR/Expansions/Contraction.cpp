//===- Contraction.cpp - GEMMs and convolutions in linalg -----------------===//

#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "Dialect/TensorCore/IR/Expansions/Convolution.h"
#include "Dialect/TensorCore/IR/Expansions/Exchanges.h"
#include "Hardware/Sparsity.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// The maps of `a`, `b` and the accumulator, from the loops (batch..., m, n,
/// k).
static SmallVector<AffineMap> getIndexingMaps(ContractionOp op) {
  Builder b(op.getContext());
  int64_t batches = cast<ShapedType>(op.getC().getType()).getRank() - 2;
  int64_t m = batches, n = m + 1, k = n + 1;
  auto map = [&](Value operand, int64_t row, int64_t column, bool transposed) {
    ArrayRef<int64_t> own =
        cast<ShapedType>(operand.getType()).getShape().drop_back(2);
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

/// Reads the element of the dense operand that multiplies the current element
/// of the sparse one. The last loop counts the stored elements along K.
static Value readDenseElement(ImplicitLocOpBuilder &b, ContractionOp op,
                              ElementInput dense) {
  SmallVector<Value> loops = getLoopIndices(b, dense.second.getNumDims());
  Value metadata = op.getSparseA() ? op.getSparseA() : op.getSparseB();
  Int stored = Int::fromIndex(b, loops.back());
  auto [word, shift] = sparsity::findNibble(
      Int::fromIndex(b, loops.end()[op.getSparseA() ? -3 : -2]), stored / 2,
      getElementTypeOrSelf(dense.first).getIntOrFloatBitWidth() / 8);
  Int bits(b, readElement(
                  b, metadata,
                  {word[0].toIndex(), word[1].toIndex(), word[2].toIndex()}));
  Int nibble = (bits.cast(64) >> shift) ^ sparsity::kFirstTwo;
  loops.back() =
      (stored / 2 * sparsity::kGroup + (nibble >> stored % 2 * 2 & 3))
          .toIndex();
  return readElement(
      b, dense.first,
      *affine::expandAffineMap(b, b.getLoc(), dense.second, loops));
}

linalg::GenericOp tensorcore::buildContraction(OpBuilder &builder,
                                               ContractionOp op,
                                               ValueRange operands,
                                               Value accumulator) {
  ImplicitLocOpBuilder outer(op.getLoc(), builder);
  std::optional<ConvolutionNest> nest;
  if (std::optional<Convolution> conv = Convolution::get(op))
    operands = nest.emplace(outer, *conv).inputs;
  SmallVector<AffineMap> maps = nest ? nest->maps : getIndexingMaps(op);
  SmallVector<ElementInput> inputs;
  for (auto [operand, map] : llvm::zip(operands, maps))
    inputs.emplace_back(operand, map);

  // A convolution's first input is its `b`.
  size_t stored = nest ? 0 : 1;
  std::optional<Prologue> prologue = Prologue::get(op);
  if (prologue) {
    SmallVector<ElementInput> sources = getPrologueInputs(*prologue);
    for (auto &[array, map] : sources)
      map = map.compose(maps[stored]);
    inputs.insert(inputs.erase(inputs.begin() + stored), sources.begin(),
                  sources.end());
  }
  std::optional<ElementInput> dense;
  if (op.isSparse()) {
    auto *other = inputs.begin() + !op.getSparseB();
    dense = *other;
    inputs.erase(other);
  }
  size_t firstScale = inputs.size();
  unsigned loops = maps[0].getNumDims();
  for (unsigned operand : {0, 1})
    if (auto [scales, extent] = op.getBlockScales(operand); scales)
      inputs.emplace_back(
          scales,
          AffineMap::get(
              loops, 0,
              {outer.getAffineDimExpr(loops - 3 + operand).floorDiv(extent),
               outer.getAffineDimExpr(loops - 1).floorDiv(kScaleBlockK)},
              outer.getContext()));

  auto body = [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    Type type = elements.back().getType();
    auto widen = [&](Value element) {
      return widenOperand(b, element, op.getMmaType(element), type);
    };
    auto getElement = [&](size_t index) {
      if (!prologue || index != stored)
        return elements[index];
      return buildPrologue(
          b, *prologue, elements.slice(index, 1 + prologue->extras.size()),
          /*kLoop=*/cast<ShapedType>(accumulator.getType()).getRank());
    };
    Value lhs = widen(getElement(0));
    Value rhs, isAccumulated;
    if (nest)
      std::tie(rhs, isAccumulated) = nest->gather(b);
    else
      rhs = dense ? readDenseElement(b, op, *dense) : getElement(1);
    Value product = emitMultiply(b, lhs, widen(rhs));
    for (Value scale : elements.drop_front(firstScale).drop_back())
      product = emitMultiply(b, product, convertFloat(b, scale, type));
    Value next = emitAdd(b, elements.back(), product);
    return isAccumulated ? b.createOrFold<arith::SelectOp>(isAccumulated, next,
                                                           elements.back())
                         : next;
  };
  return buildGeneric(outer, inputs, {accumulator, maps.back()}, body);
}

/// Adds each group's GEMM to its rows of `accumulator`, and returns the updated
/// array.
static Value addGroups(ImplicitLocOpBuilder &outer, ContractionOp op,
                       Value accumulator) {
  bool onTensors = op.hasPureTensorSemantics();
  auto getLength = [&](Value array) {
    return getValueOrCreateConstantIndexOp(outer, op.getLoc(),
                                           getSizes(outer, array)[0]);
  };
  Value zero = arith::ConstantIndexOp::create(outer, 0);
  Value one = arith::ConstantIndexOp::create(outer, 1);
  Value rows = getLength(op.getA()), groups = getLength(op.getGroups());

  // The loop carries the group's first row and, on tensors, the accumulator.
  auto body = [&](OpBuilder &nested, Location loc, Value group,
                  ValueRange state) {
    ImplicitLocOpBuilder b(loc, nested);
    Value start = state[0];
    Value size = readElement(b, op.getGroups(), group);
    size = arith::IndexCastOp::create(b, b.getIndexType(), size);
    size = arith::MaxSIOp::create(b, size, zero);
    size =
        arith::MinSIOp::create(b, size, arith::SubIOp::create(b, rows, start));

    Value lhs = sliceAlong(b, op.getA(), 0, start, size);
    Value rhs = sliceAlong(b, op.getB(), 0, group, b.getIndexAttr(1));
    Value part =
        sliceAlong(b, onTensors ? state[1] : accumulator, 0, start, size);
    Value added = getOutput(buildContraction(b, op, {lhs, rhs}, part));

    SmallVector<Value> next{arith::AddIOp::create(b, start, size)};
    if (auto slice = part.getDefiningOp<tensor::ExtractSliceOp>())
      next.push_back(tensor::InsertSliceOp::create(
          b, added, state[1], slice.getMixedOffsets(), slice.getMixedSizes(),
          slice.getMixedStrides()));
    scf::YieldOp::create(b, next);
  };
  SmallVector<Value> state{zero};
  if (onTensors)
    state.push_back(accumulator);
  auto loop = scf::ForOp::create(outer, zero, groups, one, state, body);
  return onTensors ? loop.getResult(1) : accumulator;
}

void tensorcore::expandContraction(Operation *operation) {
  auto op = cast<ContractionOp>(operation);
  if (op.getAmax())
    op = expandAmax(op);
  if (op.getPairedB())
    expandContraction(expandGatedGemm(op));
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value acc = op.getC();
  bool inPlace =
      op.onlyRounds() && op.getAccumulatorType() == getElementTypeOrSelf(acc);
  if (!inPlace)
    acc = allocateLike(b, acc, getSizes(b, acc), op.getExactAccumulatorType());
  acc = getOutput(buildZeros(b, acc));
  acc = op.getGroups()
            ? addGroups(b, op, acc)
            : getOutput(buildContraction(b, op, {op.getA(), op.getB()}, acc));
  SmallVector<Value> results{acc};
  if (!inPlace) {
    results = expandEpilogue(b, op, acc);
    deallocate(b, acc);
  }
  replaceWithOutputs(op, results);
}
