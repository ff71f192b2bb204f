//===- Alignment.cpp - Where the rows of a memref start -------------------===//

#include "Analysis/Alignment.h"
#include "Analysis/Aliases.h"
#include "Builder/Types.h"
#include "Builder/Views.h"

using namespace mlir;
using namespace mlir::tensorcore;

ViewOrigin tensorcore::getViewOrigin(Value view) {
  auto offset = SaturatedInteger::wrap(0);
  view = skipWholeViews(view);
  while (auto subview = view.getDefiningOp<memref::SubViewOp>()) {
    for (auto [index, stride] :
         llvm::zip_equal(subview.getStaticOffsets(),
                         subview.getSourceType().getStridesAndOffset().first))
      offset = offset +
               SaturatedInteger::wrap(index) * SaturatedInteger::wrap(stride);
    view = skipWholeViews(subview.getSource());
  }
  if (auto cast = view.getDefiningOp<memref::ReinterpretCastOp>();
      cast && cast.getSource().getDefiningOp<memref::AllocOp>())
    return {cast.getSource(),
            (offset + SaturatedInteger::wrap(cast.getStaticOffsets()[0]))
                .asInteger()};
  return {view, offset.asInteger()};
}

MemRefType tensorcore::getBufferType(Value array) {
  auto type = cast<ShapedType>(array.getType());
  if (auto memref = dyn_cast<MemRefType>(type))
    return memref;
  return MemRefType::get(type.getShape(), type.getElementType());
}

Int tensorcore::hasAlignedRows(ImplicitLocOpBuilder &b, Value view) {
  constexpr int64_t kMaxStrideBytes = int64_t(1) << 40;
  auto type = cast<MemRefType>(view.getType());
  int64_t bytes = getStoredBytes(type);
  Int aligned = (getStride(b, view, -1) == 1) | (getSize(b, view, -1) == 1);
  for (int64_t dim : llvm::seq(type.getRank() - 1)) {
    Int stride = getStride(b, view, dim) * bytes;
    aligned =
        aligned & ((getSize(b, view, dim) == 1) |
                   ((stride % kVectorBytes == 0) & (stride < kMaxStrideBytes)));
  }
  // Temporaries and constants are allocated aligned, so a static offset into
  // one decides the alignment at compile time.
  ViewOrigin origin = getViewOrigin(view);
  if (isa_and_present<memref::AllocOp, memref::GetGlobalOp>(
          origin.buffer.getDefiningOp()) &&
      ShapedType::isStatic(origin.offset))
    return aligned & int64_t(origin.offset * bytes % kVectorBytes == 0);
  return aligned & (getAddress(b, view) % kVectorBytes == 0);
}
