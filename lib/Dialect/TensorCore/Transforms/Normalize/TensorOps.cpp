//===- TensorOps.cpp - Ops with no kernel of their own --------------------===//

#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;

using MixedSizes = SmallVector<OpFoldResult>;

//===----------------------------------------------------------------------===//
// Packing
//===----------------------------------------------------------------------===//

namespace {
/// A packed tensor, in which each tile's dimension is moved beside the one that
/// it is a part of.
struct Tiling {
  template <typename Op>
  Tiling(ImplicitLocOpBuilder &b, Op op, Value packed) {
    ArrayRef<int64_t> tiled = op.getInnerDimsPos();
    int64_t rank = getRank(packed) - llvm::size(tiled);
    MixedSizes all = getSizes(b, packed);
    for (int64_t dim : llvm::seq(rank)) {
      ArrayRef<int64_t> outer = op.getOuterDimsPerm();
      groups.push_back({llvm::size(order)});
      order.push_back(outer.empty() ? dim
                                    : llvm::find(outer, dim) - outer.begin());
      if (const int64_t *tile = llvm::find(tiled, dim); tile != tiled.end()) {
        groups.back().push_back(llvm::size(order));
        order.push_back(rank + (tile - tiled.begin()));
      }
    }
    sizes = applyPermutation(all, order);
  }

  /// The packed tensor's dimensions in their new order, and their sizes.
  SmallVector<int64_t> order;
  MixedSizes sizes;
  /// The new dimensions that make up each of the unpacked tensor's.
  SmallVector<ReassociationIndices> groups;
};
} // namespace

static Value decompose(ImplicitLocOpBuilder &b, linalg::PackOp op) {
  Tiling tiling(b, op, op.getDest());
  Value source = op.getSource();
  if (Value padding = op.getPaddingValue()) {
    MixedSizes high;
    for (auto [dim, group] : llvm::enumerate(tiling.groups)) {
      OpFoldResult whole = multiplySizes(
          b, ArrayRef(tiling.sizes).slice(group[0], group.size()));
      high.push_back(
          (Int::fromIndex(b, whole) - getDimSize(b, source, int64_t(dim)))
              .toMixedIndex());
    }
    source = tensor::PadOp::create(b, Type(), source,
                                   MixedSizes(high.size(), b.getIndexAttr(0)),
                                   high, padding);
  }
  return permute(b, reshape(b, source, tiling.groups, tiling.sizes),
                 invertPermutationVector(tiling.order));
}

static Value decompose(ImplicitLocOpBuilder &b, linalg::UnPackOp op) {
  Tiling tiling(b, op, op.getSource());
  Value padded =
      reshape(b, permute(b, op.getSource(), tiling.order), tiling.groups);
  size_t rank = tiling.groups.size();
  return tensor::ExtractSliceOp::create(
      b, padded, MixedSizes(rank, b.getIndexAttr(0)), getSizes(b, op.getDest()),
      MixedSizes(rank, b.getIndexAttr(1)));
}

//===----------------------------------------------------------------------===//
// Tensors of scalars
//===----------------------------------------------------------------------===//

static Value decompose(ImplicitLocOpBuilder &b, tensor::GenerateOp op) {
  return buildTensor(
      b, getMixedValues(op.getType().getShape(), op.getDynamicExtents(), b),
      op.getType().getElementType(),
      [&](ImplicitLocOpBuilder &b, ValueRange at) {
        return inlineScalars(b, op.getBody().front(), at)[0];
      });
}

static Value decompose(ImplicitLocOpBuilder &b, tensor::SplatOp op) {
  return buildSplat(
      b, op.getInput(),
      getMixedValues(op.getType().getShape(), op.getDynamicSizes(), b));
}

static Value decompose(ImplicitLocOpBuilder &b, tensor::InsertOp op) {
  if (op->getParentOfType<LoopLikeOpInterface>())
    emitRemark(op.getLoc())
        << "'tensor.insert' in a loop takes a kernel for each element, which "
           "is many times slower than one op on the whole tensor";
  MixedSizes ones(op.getIndices().size(), b.getIndexAttr(1));
  return tensor::InsertSliceOp::create(
      b, buildSplat(b, op.getScalar(), ones), op.getDest(),
      getAsOpFoldResult(op.getIndices()), ones, ones);
}

static Value decompose(ImplicitLocOpBuilder &b, tensor::ReshapeOp op) {
  MixedSizes sizes;
  for (auto [dim, size] : llvm::enumerate(op.getType().getShape())) {
    sizes.push_back(b.getIndexAttr(size));
    if (ShapedType::isDynamic(size))
      sizes.back() = getValueOrCreateCastToIndexLike(
          b, b.getLoc(), b.getIndexType(),
          readElement(b, op.getShape(), Int(b, int64_t(dim)).toIndex()));
  }
  return reshapeTo(b, op.getSource(), sizes);
}

static Value decompose(ImplicitLocOpBuilder &b, tensor::RankOp op) {
  return arith::ConstantIndexOp::create(b, getRank(op.getTensor()));
}

/// Decomposes a `tensor.bitcast`, or the unrealized cast with which front ends
/// add or drop a sign. Returns null for any other cast.
static Value decomposeCast(ImplicitLocOpBuilder &b, Operation *op) {
  if (op->getNumOperands() != 1 || op->getNumResults() != 1)
    return nullptr;
  Value source = op->getOperand(0);
  auto from = dyn_cast<RankedTensorType>(source.getType()),
       to = dyn_cast<RankedTensorType>(op->getResult(0).getType());
  if (!from || !to || failed(verifyCompatibleShape(from, to)) ||
      !from.getElementType().isIntOrFloat() ||
      !to.getElementType().isIntOrFloat() ||
      from.getElementTypeBitWidth() != to.getElementTypeBitWidth() ||
      !(isa<tensor::BitcastOp>(op) ||
        (from.getElementType().isInteger() && to.getElementType().isInteger())))
    return nullptr;
  return getOutput(
      buildMap(b, source, makeEmptyLike(b, source, to.getElementType()),
               [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                 return emitBitcast(b, elements[0], to.getElementType());
               }));
}

void tensorcore::decomposeFromElements(tensor::FromElementsOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  RankedTensorType type = op.getType();
  SmallVector<Attribute> constants(op.getElements().size());
  if (type.getElementType().isIntOrIndexOrFloat() &&
      llvm::equal(op.getElements(), constants,
                  [](Value each, Attribute &value) {
                    return matchPattern(each, m_Constant(&value));
                  }))
    return replaceWithOutputs(op,
                              Value(arith::ConstantOp::create(
                                  b, DenseElementsAttr::get(type, constants))));
  auto choose = [&](ImplicitLocOpBuilder &b, ValueRange at) {
    Int number(b, 0, 64);
    for (auto [index, size] : llvm::zip_equal(at, type.getShape()))
      number = number * size + Int::fromIndex(b, index);
    Value chosen = op.getElements().front();
    for (auto [index, each] :
         llvm::drop_begin(llvm::enumerate(op.getElements())))
      chosen =
          arith::SelectOp::create(b, number == int64_t(index), each, chosen);
    return chosen;
  };
  MixedSizes sizes = getAsIndexOpFoldResult(b.getContext(), type.getShape());
  replaceWithOutputs(
      op, type.getNumElements() == 0
              ? tensor::EmptyOp::create(b, sizes, type.getElementType())
              : buildTensor(b, sizes, type.getElementType(), choose));
}

linalg::GenericOp tensorcore::decomposePad(tensor::PadOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  MixedSizes low = op.getMixedLowPad(), inner = getSizes(b, op.getSource()),
             sizes;
  for (auto [before, size, after] :
       llvm::zip_equal(low, inner, op.getMixedHighPad()))
    sizes.push_back((Int::fromIndex(b, before) + Int::fromIndex(b, size) +
                     Int::fromIndex(b, after))
                        .toMixedIndex());
  auto choose = [&](ImplicitLocOpBuilder &b, ValueRange at) -> Value {
    Int inside(b, 1, /*bits=*/1);
    SmallVector<Value> from;
    for (auto [index, before, size] : llvm::zip_equal(at, low, inner)) {
      Int own = Int::fromIndex(b, index) - Int::fromIndex(b, before);
      inside = inside & (own < Int::fromIndex(b, size));
      from.push_back(own.toIndex());
    }
    return arith::SelectOp::create(b, inside,
                                   readElement(b, op.getSource(), from),
                                   inlineScalars(b, *op.getBody(), at)[0]);
  };
  Value padded = buildTensor(b, sizes, op.getType().getElementType(), choose);
  replaceWithCasts(b, op, padded);
  return padded.getDefiningOp<linalg::GenericOp>();
}

//===----------------------------------------------------------------------===//
// Scalars and branches
//===----------------------------------------------------------------------===//

/// Rewrites the ops of the `index` dialect that TOSA's lowering emits.
static Value decomposeIndexOp(ImplicitLocOpBuilder &b, Operation *op) {
  if (auto constant = dyn_cast<index::ConstantOp>(op))
    return arith::ConstantOp::create(b, constant.getValueAttr());
  StringRef name =
      llvm::TypeSwitch<Operation *, StringRef>(op)
          .Case([](index::AddOp) { return "arith.addi"; })
          .Case([](index::CastSOp) { return "arith.index_cast"; })
          .Case([](index::CastUOp) { return "arith.index_castui"; })
          .Case([](index::DivUOp) { return "arith.divui"; })
          .Case([](index::MulOp) { return "arith.muli"; })
          .Case([](index::RemUOp) { return "arith.remui"; })
          .Case([](index::SubOp) { return "arith.subi"; })
          .Default(StringRef());
  if (name.empty())
    return nullptr;
  return b
      .create(OperationState(b.getLoc(), name, op->getOperands(),
                             op->getResultTypes()))
      ->getResult(0);
}

static void decomposeSwitch(scf::IndexSwitchOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Int chosen = Int::fromIndex(b, op.getArg());
  // Each case wraps the code for those before it in its else region.
  Block *rest = &op.getDefaultBlock();
  for (auto [value, region] : llvm::zip(op.getCases(), op.getCaseRegions())) {
    Block *outer = b.createBlock(rest);
    auto branch = scf::IfOp::create(b, op.getResultTypes(), chosen == value);
    scf::YieldOp::create(b, branch.getResults());
    branch.getThenRegion().takeBody(region);
    rest->moveBefore(&branch.getElseRegion(), branch.getElseRegion().end());
    rest = outer;
  }
  op->replaceAllUsesWith(rest->back().getOperands());
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         rest->getOperations(), rest->begin(),
                                         std::prev(rest->end()));
  op.erase();
}

static void returnScalarsAsTensors(func::FuncOp function) {
  Operation *last = function.front().getTerminator();
  ImplicitLocOpBuilder b(last->getLoc(), last);
  for (OpOperand &result : last->getOpOperands())
    if (Type type = result.get().getType();
        type.isIntOrIndexOrFloat() || isa<ComplexType>(type))
      result.set(buildSplat(b, result.get()));
  function.setType(
      b.getFunctionType(function.getArgumentTypes(), last->getOperandTypes()));
}

void tensorcore::decomposeTensorOps(func::FuncOp function) {
  returnScalarsAsTensors(function);
  function.walk(decomposeSwitch);
  function.walk([](Operation *op) {
    auto isOther = [](Type type) {
      return isa<BaseMemRefType, UnrankedTensorType>(type);
    };
    if (llvm::any_of(op->getOperandTypes(), isOther) ||
        llvm::any_of(op->getResultTypes(), isOther))
      return;
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Value made = llvm::TypeSwitch<Operation *, Value>(op)
                     .Case<linalg::PackOp, linalg::UnPackOp, tensor::GenerateOp,
                           tensor::InsertOp, tensor::RankOp, tensor::ReshapeOp,
                           tensor::SplatOp>(
                         [&](auto typed) { return decompose(b, typed); })
                     .Case<tensor::BitcastOp, UnrealizedConversionCastOp>(
                         [&](auto) { return decomposeCast(b, op); })
                     .Default([&](auto) { return decomposeIndexOp(b, op); });
    if (made)
      replaceWithCasts(b, op, made);
  });
}
