//===- Launch.cpp - One part of a convolution -----------------------------===//

#include "Kernels/Conv/Launch.h"

#include "Builder/Linalg.h"
#include "Builder/Views.h"
#include "mlir/Dialect/Affine/Utils.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

using PartAxis = ImplicitGemm::PartAxis;

namespace {
/// The dimensions of the batch.
enum BatchDim : uint8_t { OfImage, OfGroup, OfPhaseOrTap };
} // namespace

ConvLaunch::ConvLaunch(const Operands &operands, const ImplicitGemm &conv,
                       const ImplicitGemm::Part &part)
    : Launch(operands,
             [&](Extent extent) {
               return conv.getExtent(operands.b, part, extent);
             }),
      conv(conv), part(part),
      tapColumns(conv.getGroupChannels(conv.getSource())) {
  if (!conv.reducesPixels()) {
    tapColumns = llvm::alignTo(tapColumns, config.tileK);
    shape.k = shape.k.like(part.countTaps() * tapColumns);
  }
  shape.batch = {conv.perImage ? getSize(b, op.getC(), 0).cast(32) : Int(b, 1),
                 Int(b, conv.groups),
                 Int(b, conv.getFixedSizes(part).batch / conv.groups)};
  for (int64_t axis : llvm::seq(conv.getRank() - 2))
    pixels.emplace_back(conv.countPixels(b, part, axis).cast(32));
  for (Operand operand : kInputs)
    if (problem[operand].im2col)
      groupStrides[int(operand)] =
          conv.groups == 1 ? Int(b, 0)
                           : getStride(b, views[int(operand)], -2).cast(32);
  buildLoaders([&](Operand operand) { return getWindow(operand); });
}

ImplicitGemm::Side ConvLaunch::getSide(Operand own) const {
  return conv.getRole(own) == conv.getGrid() ? &PartAxis::grid
                                             : &PartAxis::source;
}

SmallVector<Value> ConvLaunch::getWindow(Operand operand) const {
  SmallVector<Value> window;
  for (auto [index, axis] : llvm::enumerate(part.axes)) {
    ImplicitGemm::Walk walk = axis.*getSide(problem.getOwn(operand));
    auto dim = int64_t(index);
    Int last = (conv.countPixels(b, part, dim) - 1) * walk.stride + walk.offset;
    window.append({last.like(walk.offset),
                   last - (getSize(b, views[int(operand)], 1 + dim) - 1),
                   last.like(walk.stride)});
  }
  return window;
}

ConvLaunch::DataCoord ConvLaunch::findData(Operand own, ArrayRef<Int> batch,
                                           BasicCoord<Int> at) const {
  ImplicitGemm::Side side = getSide(own);
  DataCoord coord{at.row, {}, {}, at.column};
  Int tap = batch[OfPhaseOrTap];
  if (side == &PartAxis::source &&
      (!conv.reducesPixels() || conv.tapsInColumns))
    std::tie(tap, coord.channel) =
        std::pair(at.column / tapColumns, at.column % tapColumns);

  // The last quotient of the row is the image, so a row past the end of M is
  // out of bounds.
  SmallVector<Int, 3> taps = part.splitTap(tap, side);
  for (size_t axis = taps.size(); axis-- > 0;) {
    const ImplicitGemm::Walk &walk = part.axes[axis].*side;
    auto [rest, pixel] = pixels[axis].divide(coord.image);
    coord.image = rest;
    coord.starts.insert(coord.starts.begin(),
                        pixel * walk.stride + walk.offset);
    coord.offsets.insert(coord.offsets.begin(), taps[axis] * walk.dilation);
  }
  if (conv.perImage)
    coord.image = coord.image + batch[OfImage];
  return coord;
}

ConvLaunch::FilterCoord ConvLaunch::findFilter(ArrayRef<Int> batch,
                                               BasicCoord<Int> at) const {
  if (conv.reducesPixels() && !conv.tapsInColumns)
    return {part.splitTap(batch[OfPhaseOrTap], &PartAxis::source), at};
  Int &along = conv.getGrid() == Convolution::Image ? at.row : at.column;
  int64_t columns = tapColumns / conv.filterPacking;
  SmallVector<Int, 3> taps = part.splitTap(along / columns, &PartAxis::source);
  along = along % columns;
  SmallVector<Int, 3> phases =
      part.splitTap(batch[OfPhaseOrTap], &PartAxis::grid);
  for (auto [tap, phase, axis] : llvm::zip_equal(taps, phases, part.axes))
    tap = tap * axis.tapStep + phase + axis.firstTap;
  return {taps, at};
}

Launch::WeightCoord ConvLaunch::findWeights(ArrayRef<Int> batch, Int n,
                                            Int k) const {
  SmallVector<Int> ours{
      batch[OfGroup] * conv.getGroupChannels(Convolution::Output) + n};
  ours.append(part.splitTap(k / tapColumns, &PartAxis::source));
  ours.push_back(k % tapColumns);
  return {conv.toOwnOrder<Int>(Convolution::Filter, ours),
          unsigned(conv.getOrder(Convolution::Filter).back()),
          conv.getGroupChannels(Convolution::Image)};
}

Int ConvLaunch::hasTerm(ArrayRef<Int> batch, Int n, Int k, Int inside) const {
  Int counts = conv.skipsPadding() ? inside : inside.like(1);
  IntegerSet support = conv.getFilterSupport();
  if (!support)
    return counts;
  BasicCoord<Int> at{n, k};
  FilterCoord coord = findFilter(
      batch, conv.getGrid() == Convolution::Image ? at.transpose() : at);
  SmallVector<Int> ours{coord.channels.row};
  ours.append(coord.taps);
  ours.push_back(coord.channels.column);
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

SmallVector<Value> ConvLaunch::getIndices(Operand operand, ArrayRef<Int> batch,
                                          BasicCoord<Int> at) const {
  Operand own = problem.getOwn(operand);
  const Matrix &matrix = problem.get(operand);
  at = matrix.transposed ? at.transpose() : at;
  SmallVector<Value> indices;
  if (matrix.im2col) {
    DataCoord coord = findData(own, batch, at);
    indices.push_back(coord.image);
    for (auto [start, offset] : llvm::zip_equal(coord.starts, coord.offsets))
      indices.push_back(start + offset);
    indices.append({batch[OfGroup], coord.channel});
    return indices;
  }

  bool isFilter = conv.getRole(own) == Convolution::Filter;
  if (!isFilter && conv.perImage)
    indices.push_back(batch[OfImage]);
  if (!isFilter || conv.groups > 1)
    indices.push_back(batch[OfGroup]);
  if (isFilter && !conv.tapsInColumns) {
    FilterCoord coord = findFilter(batch, at);
    llvm::append_range(indices, coord.taps);
    at = coord.channels;
  }
  at = matrix.transposed ? at.transpose() : at;
  indices.append({at.row, at.column});
  return indices;
}

SmallVector<Value> ConvLaunch::getCoordinates(Operand operand,
                                              ArrayRef<Int> batch,
                                              BasicCoord<Int> at) const {
  DataCoord coord = findData(problem.getOwn(operand), batch, at);
  SmallVector<Value> coordinates{coord.image};
  llvm::append_range(coordinates, coord.starts);
  coordinates.push_back(batch[OfGroup] * Int(b, groupStrides[int(operand)]) +
                        coord.channel);
  llvm::append_range(coordinates, coord.offsets);
  return coordinates;
}

SmallVector<Value> ConvLaunch::getPoint(ArrayRef<Int> batch,
                                        BasicCoord<Int> at) const {
  at = config.swap ? at.transpose() : at;
  Int first = batch[OfGroup] * conv.getGroupChannels(conv.getGrid());
  SmallVector<Value> ours;
  if (conv.reducesPixels()) {
    FilterCoord coord = findFilter(batch, at);
    ours.push_back(first + coord.channels.row);
    llvm::append_range(ours, coord.taps);
    ours.push_back(coord.channels.column);
  } else {
    DataCoord coord = findData(Operand::C, batch, at);
    ours.push_back(coord.image);
    for (auto [start, offset] : llvm::zip_equal(coord.starts, coord.offsets))
      ours.push_back(start + offset);
    ours.push_back(first + coord.channel);
  }
  return conv.toOwnOrder<Value>(conv.getRole(Operand::C), ours);
}

Int gemm::isInGap(ImplicitLocOpBuilder &b, const ImplicitGemm &conv) {
  Int gap(b, 0, /*bits=*/1);
  for (auto [index, axis] : llvm::enumerate(conv.axes)) {
    int64_t common = std::gcd(axis.stride, axis.dilation);
    int64_t period = axis.stride / common, inverse = 1;
    while ((inverse * (axis.dilation / common) - 1) % period != 0)
      ++inverse;
    // `tap` is the first r for which r * dilation equals the padded pixel,
    // modulo the stride.
    int64_t dim = conv.getDim(Convolution::Image, int64_t(index) + 1).dim;
    Int padded = getLoopIndex(b, dim) + axis.before;
    Int tap = padded / common * inverse % period;
    gap = gap | (padded % common != 0) | (tap.like(axis.taps) <= tap);
  }
  return gap;
}
