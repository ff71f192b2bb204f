//===- Repack.cpp - Copies of operands that kernels can read --------------===//

#include "Codegen/Repack.h"

#include "Analysis/Alignment.h"
#include "Builder/Linalg.h"
#include "Builder/Real.h"
#include "Builder/Scalars.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Effects.h"
#include "Dialect/TensorCore/IR/Explain.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Allocates a temporary of `view`'s shape whose rows are padded to 16 bytes.
/// With `toLines`, long rows are padded to whole cache lines.
static Value allocateCopy(ImplicitLocOpBuilder &b, Value view, Type element,
                          bool toLines) {
  int64_t bytes = getStoredBytes(element);
  Int columns = getSize(b, view, -1);
  Int unit = columns.like(kVectorBytes / bytes);
  if (toLines)
    unit = (columns * bytes < kLongRowBytes)
               .select(unit, unit.like(kLineBytes / bytes));
  return allocateRows(
      b, cast<MemRefType>(cast<ShapedType>(view.getType()).clone(element)),
      getSizes(b, view), unit);
}

/// The copy of `view` that a recent op has made, if that is still current. A
/// gradient is repacked for two GEMMs, say. An older copy would hold its memory
/// for too long.
static Value findRecentCopy(ImplicitLocOpBuilder &b, Value view) {
  constexpr int kMaxKernelsBetween = 16;
  int kernels = 0;
  for (Operation &op : llvm::reverse(
           llvm::make_range(b.getBlock()->begin(), b.getInsertionPoint()))) {
    auto topic = op.getAttrOfType<StringAttr>(kTopicName);
    if (isa<linalg::CopyOp>(op) && topic && topic == "repack" &&
        op.getOperand(0) == view)
      return op.getOperand(1);
    if (!host::leavesArraysAlone(&op) &&
        (host::mayWrite(&op, view) || ++kernels > kMaxKernelsBetween))
      break;
  }
  return nullptr;
}

Value tensorcore::repack(ImplicitLocOpBuilder &b, Value view, bool toLines) {
  if (Value recent = findRecentCopy(b, view))
    return recent;
  Value packed = allocateCopy(b, view, getElementTypeOrSelf(view), toLines);
  setTopic(linalg::CopyOp::create(b, view, packed), "repack");
  return packed;
}

/// Splits the f32 `x`, times `kTermScale`, into three bf16 terms, the largest
/// first. If the scaled value is not finite, neither is any accumulator that it
/// reaches, and the kernel repairs those.
static SmallVector<Value> split(ImplicitLocOpBuilder &b, Value x) {
  Type f32 = b.getF32Type(), bf16 = b.getBF16Type();
  Real scaled = Real(b, x) * kTermScale;
  Int top = scaled.getBits() >> 16;
  Real rest = scaled - scaled.fromBits(top << 16);
  Value middle = convertFloat(b, rest, bf16);
  return {emitBitcast(b, top.cast(16), bf16), middle,
          convertFloat(b, rest - Real(b, convertFloat(b, middle, f32)), bf16)};
}

SmallVector<Value, 3> tensorcore::convertRows(ImplicitLocOpBuilder &outer,
                                              Value view, Type element,
                                              int64_t count) {
  SmallVector<Value, 3> terms;
  for (int64_t term = 0; term < count; ++term)
    terms.push_back(allocateCopy(outer, view, element, /*toLines=*/true));
  AffineMap map = outer.getMultiDimIdentityMap(getBufferType(view).getRank());
  auto convert = [&](ImplicitLocOpBuilder &b, ValueRange x) {
    return count > 1 ? split(b, x[0])
                     : SmallVector<Value>{convertFloat(b, x[0], element)};
  };
  setTopic(buildGeneric(outer, {{view, map}}, terms, map, convert), "repack");
  return terms;
}

/// A type that fits both `view` and its copy with `paddedColumns`. It keeps the
/// strides that the two have in common.
static MemRefType getCommonType(MemRefType view, int64_t paddedColumns) {
  SmallVector<int64_t> strides = view.getStridesAndOffset().first;
  auto packed = SaturatedInteger::wrap(1);
  for (int64_t dim : llvm::reverse(llvm::seq(view.getRank()))) {
    if (strides[dim] != packed.asInteger())
      strides[dim] = ShapedType::kDynamic;
    packed = packed * SaturatedInteger::wrap(dim + 1 == view.getRank()
                                                 ? paddedColumns
                                                 : view.getDimSize(dim));
  }
  return MemRefType::get(
      view.getShape(), view.getElementType(),
      StridedLayoutAttr::get(view.getContext(), ShapedType::kDynamic, strides),
      view.getMemorySpace());
}

Value tensorcore::ensureAligned(ImplicitLocOpBuilder &b, Value view) {
  Int aligned = hasAlignedRows(b, view);
  if (aligned.getConstant() == 1)
    return view;
  if (aligned.getConstant() == 0)
    return repack(b, view, /*toLines=*/true);

  auto type = cast<MemRefType>(view.getType());
  int64_t columns = type.getShape().back();
  bool dynamic = ShapedType::isDynamic(columns);
  int64_t unit = kVectorBytes / getStoredBytes(type);
  MemRefType common =
      getCommonType(type, dynamic ? columns : llvm::alignTo(columns, unit));
  auto unify = [&](Value chosen) {
    return SmallVector<Value>{b.createOrFold<memref::CastOp>(common, chosen)};
  };
  return emitIfElse(
      b, aligned, [&] { return unify(view); },
      [&] { return unify(repack(b, view, /*toLines=*/dynamic)); })[0];
}
