//===- HostValues.cpp - A product's sizes and layouts at run time ---------===//

#include "Kernels/Gemm/HostValues.h"

#include "Builder/ArrayTypes.h"
#include "Builder/Views.h"
#include "Kernels/Conv/ImplicitGemm.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tensorcore;

Int tensorcore::getExtent(ImplicitLocOpBuilder &b, ContractionOp op,
                          const Problem &problem, Extent extent) {
  if (std::optional<ImplicitGemm> gemm = ImplicitGemm::get(op))
    return gemm->getExtent(b, gemm->getLargestPart(), extent);
  SmallVector<SmallVector<OperandDim>> loops = op.getLoops();
  Int size(b, 1, 64);
  if (extent == (problem.foldsBatch ? &Sizes::m : &Sizes::batch))
    for (ArrayRef<OperandDim> loop : llvm::drop_end(loops, 3))
      size = size * getLoopSize(b, loop);
  if (int64_t index = llvm::find(kExtents, extent) - kExtents)
    size = size * getLoopSize(b, loops.end()[index - 4]);
  return size;
}

Value tensorcore::getFoldedView(ImplicitLocOpBuilder &b, Value operand,
                                const Problem &problem) {
  if (!problem.foldsBatch)
    return operand;
  auto type = cast<MemRefType>(operand.getType());
  int64_t last = type.getRank() - 1;
  Value folded = b.createOrFold<memref::CollapseShapeOp>(
      operand, ArrayRef<ReassociationIndices>{
                   llvm::to_vector<2>(llvm::seq(last)), {last}});
  // MLIR forgets the stride of a dynamic number of rows, but the schedule may
  // rely on it.
  auto inferred = cast<MemRefType>(folded.getType());
  auto [strides, offset] = inferred.getStridesAndOffset();
  if (inferred.getLayout().isIdentity() || ShapedType::isStatic(strides[0]))
    return folded;
  strides[0] = type.getStridesAndOffset().first[last - 1];
  return b.createOrFold<memref::CastOp>(
      MemRefType::get(inferred.getShape(), type.getElementType(),
                      StridedLayoutAttr::get(b.getContext(), offset, strides),
                      type.getMemorySpace()),
      folded);
}

Value tensorcore::getRowView(ImplicitLocOpBuilder &b, ContractionOp op,
                             const Problem &problem, Operand operand) {
  return getRowView(b, op, problem, operand,
                    std::array{op.getA(), op.getB(),
                               op.getC()}[int(problem.getOwn(operand))]);
}

Value tensorcore::getRowView(ImplicitLocOpBuilder &b, ContractionOp op,
                             const Problem &problem, Operand operand,
                             Value view) {
  Operand own = problem.getOwn(operand);
  std::optional<ImplicitGemm> gemm = ImplicitGemm::get(op);
  view = gemm ? gemm->getView(b, own, view) : getFoldedView(b, view, problem);
  if (!problem[operand].transposed || problem[operand].windowed)
    return view;
  auto order =
      llvm::to_vector(llvm::seq(cast<MemRefType>(view.getType()).getRank()));
  std::swap(order.back(), order.end()[-2]);
  return permuteView(b, view, order);
}
