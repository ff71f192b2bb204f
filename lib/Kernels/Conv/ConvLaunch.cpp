//===- ConvLaunch.cpp - One part of a convolution -------------------------===//

#include "Kernels/Conv/ConvLaunch.h"

#include "Builder/Views.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;

using PartAxis = ImplicitGemm::PartAxis;

namespace {
/// The dimensions of the batch.
enum Entry : uint8_t { OfImage, OfGroup, OfPhaseOrTap };
} // namespace

ConvolutionProduct::ConvolutionProduct(const Operands &operands,
                                       const ImplicitGemm &gemm,
                                       const ImplicitGemm::Part &part)
    : Product(operands, gemm.getExtent(operands.b, part, &Sizes::m),
              gemm.getExtent(operands.b, part, &Sizes::n),
              gemm.getExtent(operands.b, part, &Sizes::k)),
      gemm(gemm), part(part),
      tapColumns(gemm.getGroupChannels(gemm.getSource())) {
  if (!gemm.sumsPixels()) {
    tapColumns = llvm::alignTo(tapColumns, schedule.tileK);
    k = k.like(part.countTaps() * tapColumns);
  }
  batch = {gemm.perImage ? getSize(b, op.getC(), 0).cast(32) : Int(b, 1),
           Int(b, gemm.groups),
           Int(b, gemm.getFixedSizes(part).batch / gemm.groups)};
  for (int64_t axis : llvm::seq(gemm.getRank() - 2))
    pixels.emplace_back(gemm.countPixels(b, part, axis).cast(32));
  for (Operand operand : {Operand::A, Operand::B})
    if (problem[operand].windowed)
      groupStrides[int(operand)] =
          gemm.groups == 1 ? Int(b, 0)
                           : getStride(b, views[int(operand)], -2).cast(32);
  buildStreams([&](Operand operand) { return getWindow(operand); });
}

ImplicitGemm::Side ConvolutionProduct::getSide(Operand own) const {
  return gemm.getRole(own) == gemm.getGrid() ? &PartAxis::grid
                                             : &PartAxis::source;
}

SmallVector<Value> ConvolutionProduct::getWindow(Operand operand) const {
  SmallVector<Value> window;
  for (auto [index, axis] : llvm::enumerate(part.axes)) {
    ImplicitGemm::Walk walk = axis.*getSide(problem.getOwn(operand));
    auto dim = int64_t(index);
    Int last = (gemm.countPixels(b, part, dim) - 1) * walk.stride + walk.offset;
    window.append({last.like(walk.offset),
                   last - (getSize(b, views[int(operand)], 1 + dim) - 1),
                   last.like(walk.stride)});
  }
  return window;
}

ConvolutionProduct::DataPlace
ConvolutionProduct::findData(Operand own, ArrayRef<Int> entry,
                             BasicCoord<Int> at) const {
  ImplicitGemm::Side side = getSide(own);
  DataPlace place{at.row, {}, {}, at.column};
  Int tap = entry[OfPhaseOrTap];
  if (side == &PartAxis::source && (!gemm.sumsPixels() || gemm.tapsInColumns))
    std::tie(tap, place.channel) =
        std::pair(at.column / tapColumns, at.column % tapColumns);

  // What is left of the row is the image, so one past the last is outside.
  SmallVector<Int, 3> taps = part.splitTap(tap, side);
  for (size_t axis = taps.size(); axis-- > 0;) {
    const ImplicitGemm::Walk &walk = part.axes[axis].*side;
    auto [rest, pixel] = pixels[axis].divide(place.image);
    place.image = rest;
    place.starts.insert(place.starts.begin(),
                        pixel * walk.stride + walk.offset);
    place.offsets.insert(place.offsets.begin(), taps[axis] * walk.dilation);
  }
  if (gemm.perImage)
    place.image = place.image + entry[OfImage];
  return place;
}

ConvolutionProduct::FilterPlace
ConvolutionProduct::findFilter(ArrayRef<Int> entry, BasicCoord<Int> at) const {
  if (gemm.sumsPixels() && !gemm.tapsInColumns)
    return {part.splitTap(entry[OfPhaseOrTap], &PartAxis::source), at};
  Int &along = gemm.getGrid() == Convolution::Image ? at.row : at.column;
  int64_t columns = tapColumns / gemm.filterPacking;
  SmallVector<Int, 3> taps = part.splitTap(along / columns, &PartAxis::source);
  along = along % columns;
  SmallVector<Int, 3> phases =
      part.splitTap(entry[OfPhaseOrTap], &PartAxis::grid);
  for (auto [tap, phase, axis] : llvm::zip_equal(taps, phases, part.axes))
    tap = tap * axis.tapStep + phase + axis.firstTap;
  return {taps, at};
}

Product::FactorPoint ConvolutionProduct::findFactor(ArrayRef<Int> entry, Int n,
                                                    Int k) const {
  SmallVector<Int> ours{
      entry[OfGroup] * gemm.getGroupChannels(Convolution::Output) + n};
  ours.append(part.splitTap(k / tapColumns, &PartAxis::source));
  ours.push_back(k % tapColumns);
  return {gemm.toOwnOrder<Int>(Convolution::Filter, ours),
          unsigned(gemm.getOrder(Convolution::Filter).back()),
          gemm.getGroupChannels(Convolution::Image)};
}

Int ConvolutionProduct::hasTerm(ArrayRef<Int> entry, Int n, Int k,
                                Int inside) const {
  Int counts = gemm.skipsPadding() ? inside : inside.like(1);
  IntegerSet support = gemm.getFilterSupport();
  if (!support)
    return counts;
  BasicCoord<Int> at{n, k};
  FilterPlace place = findFilter(
      entry, gemm.getGrid() == Convolution::Image ? at.transpose() : at);
  SmallVector<Int> ours{place.channels.row};
  ours.append(place.taps);
  ours.push_back(place.channels.column);
  auto indices = llvm::map_to_vector(
      ours, [](Int index) { return index.cast(64).toIndex(); });
  for (auto [constraint, isEquality] :
       llvm::zip_equal(support.getConstraints(), support.getEqFlags())) {
    Int value = Int::fromIndex(
        b, affine::expandAffineExpr(b, b.getLoc(), constraint, indices, {}));
    counts = counts & (isEquality ? value == 0 : value <= INT64_MAX);
  }
  return counts;
}

SmallVector<Value> ConvolutionProduct::getIndices(Operand operand,
                                                  ArrayRef<Int> entry,
                                                  BasicCoord<Int> at) const {
  Operand own = problem.getOwn(operand);
  const Matrix &matrix = problem[operand];
  at = matrix.transposed ? at.transpose() : at;
  SmallVector<Value> indices;
  if (matrix.windowed) {
    DataPlace place = findData(own, entry, at);
    indices.push_back(place.image);
    for (auto [start, offset] : llvm::zip_equal(place.starts, place.offsets))
      indices.push_back(start + offset);
    indices.append({entry[OfGroup], place.channel});
    return indices;
  }

  bool isFilter = gemm.getRole(own) == Convolution::Filter;
  if (!isFilter && gemm.perImage)
    indices.push_back(entry[OfImage]);
  if (!isFilter || gemm.groups > 1)
    indices.push_back(entry[OfGroup]);
  if (isFilter && !gemm.tapsInColumns) {
    FilterPlace place = findFilter(entry, at);
    llvm::append_range(indices, place.taps);
    at = place.channels;
  }
  at = matrix.transposed ? at.transpose() : at;
  indices.append({at.row, at.column});
  return indices;
}

SmallVector<Value>
ConvolutionProduct::getCoordinates(Operand operand, ArrayRef<Int> entry,
                                   BasicCoord<Int> at) const {
  DataPlace place = findData(problem.getOwn(operand), entry, at);
  SmallVector<Value> coordinates{place.image};
  llvm::append_range(coordinates, place.starts);
  coordinates.push_back(entry[OfGroup] * Int(b, groupStrides[int(operand)]) +
                        place.channel);
  llvm::append_range(coordinates, place.offsets);
  return coordinates;
}

SmallVector<Value> ConvolutionProduct::getPoint(ArrayRef<Int> entry,
                                                BasicCoord<Int> at) const {
  at = schedule.swap ? at.transpose() : at;
  Int first = entry[OfGroup] * gemm.getGroupChannels(gemm.getGrid());
  SmallVector<Value> ours;
  if (gemm.sumsPixels()) {
    FilterPlace place = findFilter(entry, at);
    ours.push_back(first + place.channels.row);
    llvm::append_range(ours, place.taps);
    ours.push_back(place.channels.column);
  } else {
    DataPlace place = findData(Operand::C, entry, at);
    ours.push_back(place.image);
    for (auto [start, offset] : llvm::zip_equal(place.starts, place.offsets))
      ours.push_back(start + offset);
    ours.push_back(first + place.channel);
  }
  return gemm.toOwnOrder<Value>(gemm.getRole(Operand::C), ours);
}

Int tensorcore::isInGap(ImplicitLocOpBuilder &b, const ImplicitGemm &gemm) {
  Int gap(b, 0, /*bits=*/1);
  for (auto [index, axis] : llvm::enumerate(gemm.axes)) {
    int64_t common = std::gcd(axis.stride, axis.dilation);
    int64_t period = axis.stride / common, inverse = 1;
    while ((inverse * (axis.dilation / common) - 1) % period != 0)
      ++inverse;
    // The first tap r for which r * dilation is this, modulo the stride.
    Value own = linalg::IndexOp::create(
        b, gemm.getDim(Convolution::Image, int64_t(index) + 1).dim);
    Int padded = Int::fromIndex(b, own) + axis.before;
    Int tap = padded / common * inverse % period;
    gap = gap | (padded % common != 0) | (tap.like(axis.taps) <= tap);
  }
  return gap;
}
