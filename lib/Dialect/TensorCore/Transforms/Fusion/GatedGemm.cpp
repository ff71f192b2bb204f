//===- GatedGemm.cpp - One GEMM for each weight of a gated GEMM -----------===//
//
// The two weights of a gated GEMM are often stacked in one matrix. No thread of
// that GEMM holds both accumulators of an output element. After a split into
// two GEMMs, the second can read the result of the first in its epilogue, and
// `tensorcore-pair-products` later merges them into one kernel.
//
//===----------------------------------------------------------------------===//

#include "Dialect/TensorCore/IR/Epilogue.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

/// The size of a dimension of `array`, as far back as it can be followed.
static OpFoldResult findSize(Value array, int64_t dim) {
  if (auto op = array.getDefiningOp<GemmOp>())
    array = op.getC();
  if (auto empty = array.getDefiningOp<tensor::EmptyOp>())
    return empty.getMixedSizes()[dim];
  if (auto expand = array.getDefiningOp<tensor::ExpandShapeOp>())
    return expand.getMixedOutputShape()[dim];
  return getAsIndexOpFoldResult(array.getContext(),
                                OperandDim{array, dim}.getSize());
}

/// Whether `slice` is a static range of whole columns.
static bool takesColumns(tensor::ExtractSliceOp slice) {
  int64_t last = slice.getSourceType().getRank() - 1;
  return slice.getType().getRank() == last + 1 && slice.hasUnitStride() &&
         !slice.isDynamicOffset(last) && !slice.isDynamicSize(last) &&
         llvm::all_of(llvm::seq(last), [&](int64_t dim) {
           return isZeroInteger(slice.getMixedOffsets()[dim]) &&
                  isEqualConstantIntOrValue(slice.getMixedSizes()[dim],
                                            findSize(slice.getSource(), dim));
         });
}

/// Whether the op's epilogue would change if its columns were renumbered.
static bool countsColumns(GemmOp gemm) {
  auto op = cast<ContractionOp>(*gemm);
  return !getExchanges(op).empty() ||
         !op.getEpilogue().getOps<IndexOp>().empty() ||
         llvm::any_of(op.getElementInputs(), [](ElementInput input) {
           return !input.second.isProjectedPermutation();
         });
}

/// Builds the GEMM that computes only the columns that `slice` takes.
static GemmOp narrowTo(ImplicitLocOpBuilder &b, GemmOp op,
                       tensor::ExtractSliceOp slice) {
  auto cut = [&](Value array, int64_t dim) {
    return sliceAlong(b, array, dim, slice.getMixedOffsets().back(),
                      slice.getMixedSizes().back());
  };
  Value weights =
      cut(op.getB(), cast<ShapedType>(op.getB().getType()).getRank() - 1 -
                         op.getTransposeB());
  SmallVector<ElementInput> extras =
      cast<ContractionOp>(*op).getElementInputs();
  for (auto &[extra, map] : extras)
    if (auto dim =
            map.getResultPosition(b.getAffineDimExpr(map.getNumDims() - 1)))
      extra = cut(extra, *dim);
  SmallVector<OpFoldResult> sizes = getSizes(b, op.getC());
  sizes.back() = slice.getMixedSizes().back();
  Value empty =
      allocateLike(b, op.getC(), sizes, getElementTypeOrSelf(op.getC()));

  auto part = cast<GemmOp>(b.clone(*op));
  part.getBMutable().set(weights);
  cast<ContractionOp>(*part).setEpilogueOperands(empty, extras);
  part->getResult(0).setType(empty.getType());
  return part;
}

SmallVector<ContractionOp> fusion::splitGatedGemm(GemmOp op,
                                                  bool selectedOnly) {
  // Dequantized weights are excluded, because a prologue cannot be fused
  // through a slice.
  if (op->getNumResults() != 1 || cast<ContractionOp>(*op).readsDestination() ||
      op.getScaleA() || op.getScaleB() || op.getScaleC() || op.getSparseB() ||
      op.getPairedB() || op.getBounds() || !op.getPrologue().empty() ||
      isElementwise(op.getB().getDefiningOp()) ||
      op.getB().getDefiningOp<tensor::CollapseShapeOp>() || countsColumns(op))
    return {};
  Value root = op->getResult(0);
  auto expand =
      dyn_cast_if_present<tensor::ExpandShapeOp>(getOnlyReshape(root));
  if (expand && expand.getReassociationIndices().back().size() == 1)
    root = expand;
  else
    expand = nullptr;

  SmallVector<tensor::ExtractSliceOp, 2> slices;
  for (Operation *user : root.getUsers()) {
    auto slice = dyn_cast<tensor::ExtractSliceOp>(user);
    if (!slice || slice->getBlock() != op->getBlock() || !takesColumns(slice) ||
        !llvm::all_of(slice->getUsers(), [&](Operation *reader) {
          return isScalarMap(reader) && isSelected(reader, selectedOnly);
        }))
      return {};
    slices.push_back(slice);
  }
  if (slices.size() != 2 ||
      slices[0].getStaticSizes().back() != slices[1].getStaticSizes().back() ||
      std::abs(slices[0].getStaticOffsets().back() -
               slices[1].getStaticOffsets().back()) <
          slices[0].getStaticSizes().back())
    return {};

  explain(op, "fused", "each half of a gate gets a GEMM of its own");
  SmallVector<ContractionOp> parts;
  SmallVector<Operation *> replaced{op};
  if (expand)
    replaced.push_back(expand);
  for (tensor::ExtractSliceOp slice : slices) {
    ImplicitLocOpBuilder b(op.getLoc(), slice);
    parts.push_back(cast<ContractionOp>(*narrowTo(b, op, slice)));
    Value made = parts.back()->getResult(0);
    if (expand)
      made = reshape(b, made, expand.getReassociationIndices(),
                     slice.getMixedSizes());
    slice.replaceAllUsesWith(
        b.createOrFold<tensor::CastOp>(slice.getType(), made));
    replaced.push_back(slice);
  }
  eraseAll(replaced);
  return parts;
}
