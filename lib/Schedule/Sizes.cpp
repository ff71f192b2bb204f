//===- Sizes.cpp - The sizes that calls may bring -------------------------===//

#include "Schedule/Sizes.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

FailureOr<SizeBounds> SizeBounds::get(ScheduledOp op,
                                      std::array<SizeRange, 4> ranges) {
  std::array<DenseI64ArrayAttr, 4> written;
  if (BoundsAttr bounds = op.getBoundsAttr())
    written = bounds.getExtents();
  SizeBounds box{};
  for (auto [extent, range, bound] : llvm::zip(kExtents, ranges, written)) {
    if (range.min > kMaxSide)
      return emitError(op.getLoc(), "M, N, K and the batch are at most 2^30, "
                                    "but one is ")
             << range.min;
    range = range.intersect({0, kMaxSide});
    if (bound)
      range = range.intersect({bound[0], bound[1]});
    if (range.min > range.max)
      return emitError(op.getLoc(), "the op's sizes lie outside its bounds");
    box.min.*extent = range.min;
    box.max.*extent = range.max;
  }
  return box;
}

BoundsAttr SizeBounds::getAttr(MLIRContext *context,
                               const SizeBounds &whole) const {
  auto ends = [&](Extent e) {
    return whole.isStatic(e)
               ? DenseI64ArrayAttr()
               : DenseI64ArrayAttr::get(context, {min.*e, max.*e});
  };
  return BoundsAttr::get(context, ends(&Sizes::batch), ends(&Sizes::m),
                         ends(&Sizes::n), ends(&Sizes::k));
}

/// Element `index` of van der Corput's sequence. Sequences in different prime
/// bases fill a box evenly.
static double getRadicalInverse(int64_t index, int64_t base) {
  return index == 0
             ? 0
             : (double(index % base) + getRadicalInverse(index / base, base)) /
                   double(base);
}

SmallVector<Sizes> SizeBounds::sample(int64_t count,
                                      const SizeBounds &typical) const {
  constexpr Sizes kBases{7, 2, 3, 5};
  SmallVector<Sizes> samples(isStatic() ? 1 : count);
  for (Extent e : kExtents) {
    int64_t first = std::max<int64_t>(1, min.*e);
    int64_t last = std::max<int64_t>(1, max.*e);
    auto low = double(std::max(first, std::min(typical.min.*e, last / 4)));
    auto high = double(std::min(last, std::max(typical.max.*e, 4 * first)));
    for (auto [index, sizes] : llvm::enumerate(samples)) {
      double size =
          low * std::pow(high / low,
                         getRadicalInverse(int64_t(index) + 1, kBases.*e));
      // Callers favor powers of two, and variants end on them. The period
      // shares no factor with a base.
      if (index % 11 % 3 == 1)
        size = std::clamp(std::exp2(std::round(std::log2(size))), low, high);
      sizes.*e = std::lround(size);
    }
  }
  return samples;
}

MutableArrayRef<int64_t> Shapes::get(Value array) {
  return shapes.try_emplace(array, cast<ShapedType>(array.getType()).getShape())
      .first->second;
}

std::optional<int64_t> Shapes::find(ArrayRef<OperandDim> dims) {
  for (OperandDim dim : dims)
    if (ShapedType::isStatic((*this)[dim]))
      return (*this)[dim];
  return std::nullopt;
}

int64_t Shapes::settle(ArrayRef<OperandDim> dims, int64_t wanted) {
  int64_t size = find(dims).value_or(std::max<int64_t>(1, wanted));
  for (OperandDim dim : dims)
    if (ShapedType::isDynamic((*this)[dim]))
      (*this)[dim] = size;
  return size;
}
