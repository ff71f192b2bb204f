//===- Views.cpp - Facts of memrefs, as integers --------------------------===//

#include "tensorcore/Support/Views.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tensorcore;

Int tensorcore::getSize(ImplicitLocOpBuilder &b, Value memref, int64_t dim) {
  int64_t rank = cast<MemRefType>(memref.getType()).getRank();
  return Int::fromIndex(
      b, memref::getMixedSize(b, b.getLoc(), memref, (dim + rank) % rank));
}

Int tensorcore::getStride(ImplicitLocOpBuilder &b, Value memref, int64_t dim) {
  auto type = cast<MemRefType>(memref.getType());
  dim = (dim + type.getRank()) % type.getRank();
  int64_t stride = type.getStridesAndOffset().first[dim];
  if (ShapedType::isStatic(stride))
    return {b, stride, 64};
  return Int::fromIndex(
      b, memref::ExtractStridedMetadataOp::create(b, memref).getStrides()[dim]);
}

Int tensorcore::getAddress(ImplicitLocOpBuilder &b, Value memref) {
  auto type = cast<MemRefType>(memref.getType());
  Value base = memref::ExtractAlignedPointerAsIndexOp::create(b, memref);
  Value offset =
      memref::ExtractStridedMetadataOp::create(b, memref).getOffset();
  return Int::fromIndex(b, base) +
         Int::fromIndex(b, offset) *
             llvm::divideCeilSigned(type.getElementTypeBitWidth(), 8);
}
