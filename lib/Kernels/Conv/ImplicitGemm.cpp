//===- ImplicitGemm.cpp - A convolution as a batch of GEMMs ---------------===//

#include "Kernels/Conv/ImplicitGemm.h"

#include "Builder/Views.h"
#include "Hardware/SharedTile.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

std::optional<ImplicitGemm> ImplicitGemm::get(Operation *op) {
  if (std::optional<Convolution> conv = Convolution::get(op))
    return ImplicitGemm(*conv);
  return std::nullopt;
}

ImplicitGemm::ImplicitGemm(const Convolution &conv) : Convolution(conv) {
  if (reducesPixels()) {
    // No box of a tile, however it is swizzled, may lie in two taps. Wider
    // types may become 16-bit ones.
    int64_t bytes = std::min<int64_t>(2, getOperandBytes());
    tapsInColumns = getGroupChannels(Image) * bytes % kSwizzles[0] == 0 &&
                    findJoin(Filter, 1, getRank() - 1);
  } else if (isIm2col(Operand::C)) {
    perImage = true;
    perImage = !isIm2col(Operand::C);
  }
}

int64_t ImplicitGemm::getOperandBytes() const {
  return getBufferType(arrays[roles[0]]).getElementTypeBitWidth() / 8;
}

bool ImplicitGemm::runsOnSimt() const {
  return isDepthwise() && !op.getScheduleAttr();
}

//===----------------------------------------------------------------------===//
// Parts and their sizes
//===----------------------------------------------------------------------===//

int64_t ImplicitGemm::PartAxis::countPixels(int64_t gridSize) const {
  return llvm::divideCeilSigned(std::max<int64_t>(0, gridSize - grid.offset),
                                grid.stride);
}

int64_t ImplicitGemm::Part::countTaps() const {
  return llvm::product_of(
      llvm::map_range(axes, [](PartAxis axis) { return axis.source.taps; }));
}

int64_t ImplicitGemm::Part::countPhases() const {
  return llvm::product_of(
      llvm::map_range(axes, [](PartAxis axis) { return axis.grid.taps; }));
}

SmallVector<Int, 3> ImplicitGemm::Part::splitTap(Int tap, Side side) const {
  SmallVector<Int, 3> taps;
  for (const PartAxis &axis : llvm::reverse(axes)) {
    taps.insert(taps.begin(), tap % (axis.*side).taps);
    tap = tap / (axis.*side).taps;
  }
  return taps;
}

SmallVector<ImplicitGemm::PartAxis, 2>
ImplicitGemm::getPartAxes(const Axis &axis) const {
  if (getGrid() == Output)
    return {{{axis.taps, axis.stride, axis.dilation, -axis.before}, {}}};

  // Taps that are `period` apart meet the same pixels of the image, from
  // windows that are `lag` apart. A phase is named by the first of its taps.
  int64_t common = std::gcd(axis.stride, axis.dilation);
  int64_t period = axis.stride / common, lag = axis.dilation / common;
  SmallVector<PartAxis, 2> kinds;
  auto add = [&](int64_t first, int64_t phases, int64_t taps) {
    if (phases == 0 || taps == 0)
      return;
    // `window` is the first one that puts the last phase inside the image.
    int64_t window = llvm::divideCeilSigned(
        axis.before - (first + phases - 1) * axis.dilation, axis.stride);
    kinds.push_back(
        {{taps, 1, lag, window - (taps - 1) * lag},
         {phases, axis.stride, axis.dilation,
          window * axis.stride + first * axis.dilation - axis.before},
         first + (taps - 1) * period,
         -period});
  };
  int64_t longer = axis.taps % period;
  add(0, longer, axis.taps / period + 1);
  add(longer, period - longer, axis.taps / period);
  return kinds;
}

SmallVector<ImplicitGemm::Part> ImplicitGemm::getParts() const {
  SmallVector<Part> parts(1);
  for (const Axis &axis : axes)
    for (const Part &part : std::exchange(parts, {}))
      for (PartAxis kind : getPartAxes(axis))
        parts.emplace_back(part).axes.push_back(kind);
  return parts;
}

ImplicitGemm::Part ImplicitGemm::getLargestPart() const {
  Part part;
  for (const Axis &axis : axes) {
    SmallVector<PartAxis, 2> kinds = getPartAxes(axis);
    Walk &grid = part.axes.emplace_back(kinds.front()).grid;
    grid.taps = std::max(grid.taps, kinds.back().grid.taps);
    grid.offset = std::min(grid.offset, kinds.back().grid.offset);
  }
  return part;
}

bool ImplicitGemm::hasGaps() const {
  return getGrid() == Image && llvm::any_of(axes, [](const Axis &axis) {
           return axis.taps < axis.stride ||
                  std::gcd(axis.stride, axis.dilation) > 1;
         });
}

Sizes ImplicitGemm::getFixedSizes(const Part &part) const {
  int64_t grid = getGroupChannels(getGrid());
  int64_t source = getGroupChannels(getSource()), taps = part.countTaps();
  if (!reducesPixels())
    return {multiplySizes(groups, part.countPhases()), 1, grid,
            multiplySizes(taps, source)};
  if (tapsInColumns)
    return {groups, grid, multiplySizes(taps, source), 1};
  return {multiplySizes(groups, taps), grid, source, 1};
}

Int ImplicitGemm::countPixels(ImplicitLocOpBuilder &b, const Part &part,
                              int64_t axis) const {
  OperandDim dim = getDim(getGrid(), 1 + axis);
  Walk grid = part.axes[axis].grid;
  return (getSize(b, dim.array, dim.dim) - grid.offset)
      .maxSigned(0)
      .divideCeil(grid.stride);
}

Int ImplicitGemm::getExtent(ImplicitLocOpBuilder &b, const Part &part,
                            Extent extent) const {
  Int size(b, getFixedSizes(part).*extent, 64);
  if (extent == getImageExtent())
    size = size * getSize(b, arrays[getGrid()], 0);
  if (extent == getPixelExtent())
    for (int64_t axis : llvm::seq(getRank() - 2))
      size = size * countPixels(b, part, axis);
  return size;
}

double ImplicitGemm::getReuse(Operand operand) const {
  Part part = getLargestPart();
  if (getRole(operand) == Filter)
    return 1;
  if (getRole(operand) == getGrid())
    return tapsInColumns ? 1 : double(part.countTaps());
  auto reuse = double(part.countPhases());
  for (const PartAxis &axis : part.axes)
    reuse *=
        std::max(1.0, double(axis.source.taps) / double(axis.source.stride));
  return reuse;
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

std::optional<SmallVector<ReassociationIndices>>
ImplicitGemm::findJoin(Role role, int64_t first, int64_t last) const {
  SmallVector<int64_t> order = getOrder(role);
  for (int64_t dim : llvm::seq(first, last))
    if (order[dim + 1] != order[dim] + 1)
      return std::nullopt;
  SmallVector<ReassociationIndices> join;
  for (int64_t dim : llvm::seq(getRank()))
    (order[first] < dim && dim <= order[last] ? join.back()
                                              : join.emplace_back())
        .push_back(dim);
  for (Value array : role == roles[2] ? op.getDestinations()
                                      : SmallVector<Value>{arrays[role]})
    if (!memref::CollapseShapeOp::isGuaranteedCollapsible(getBufferType(array),
                                                          join))
      return std::nullopt;
  return join;
}

bool ImplicitGemm::isIm2col(Operand operand) const {
  Role role = getRole(operand);
  if (role == Filter)
    return false;
  auto skipsOrRepeats = [&](const Axis &axis) {
    if (role == getGrid())
      return role == Image && axis.stride > 1;
    return axis.taps > 1 || axis.stride > 1 || axis.before || axis.after;
  };
  return llvm::any_of(axes, skipsOrRepeats) ||
         !findJoin(role, perImage, getRank() - 2);
}

Value ImplicitGemm::getView(ImplicitLocOpBuilder &b, Operand operand,
                            Value memref) const {
  Role role = getRole(operand);
  SmallVector<int64_t> order = getOrder(role);
  // Dimensions are joined first, while the type may still show them as dense.
  auto join = [&](int64_t first, int64_t last) {
    if (first == last)
      return;
    memref = memref::CollapseShapeOp::create(b, memref,
                                             *findJoin(role, first, last));
    order.erase(order.begin() + first + 1, order.begin() + last + 1);
    for (int64_t &dim : order)
      dim -= dim > order[first] ? last - first : 0;
  };
  if (role == Filter && tapsInColumns)
    join(1, getRank() - 1);
  else if (role != Filter && !isIm2col(operand))
    join(perImage, getRank() - 2);
  memref = permuteView(b, memref, order);

  auto last = int64_t(order.size()) - 1;
  auto move = [&](Value view, int64_t from, int64_t to) {
    auto moved =
        llvm::to_vector(llvm::seq(cast<MemRefType>(view.getType()).getRank()));
    moved.erase(moved.begin() + from);
    moved.insert(moved.begin() + to, from);
    return permuteView(b, view, moved);
  };
  if (role == Filter)
    return groups == 1 ? move(memref, 0, last - 1)
                       : move(splitView(b, memref, 0, groups), 1, last);
  memref = splitView(b, memref, last, groups);
  return isIm2col(operand) ? memref : move(memref, last, last - 1);
}

MemRefType ImplicitGemm::getViewType(Operand operand) const {
  Block scratch;
  ImplicitLocOpBuilder b(op->getLoc(), op->getContext());
  b.setInsertionPointToEnd(&scratch);
  Value memref =
      scratch.addArgument(getBufferType(arrays[getRole(operand)]), b.getLoc());
  return cast<MemRefType>(getView(b, operand, memref).getType());
}

bool ImplicitGemm::isAligned(Operand operand) const {
  return describeInput(arrays[getRole(operand)], getViewType(operand),
                       hasKLast(operand), !isIm2col(operand))
      .aligned;
}

//===----------------------------------------------------------------------===//
// The limits of TMA
//===----------------------------------------------------------------------===//

StringRef ImplicitGemm::findTMAObstacle() const {
  constexpr int64_t kMaxStride = 8;
  if (groups > 1 && axes.size() == 3 && !tapsInColumns)
    return "a grouped 3-D filter has six dimensions, and a tensor map five";
  if (readsPastGroups() && getGroupChannels(getSource()) % getMinTileK() != 0)
    return getOperandBytes() == 1
               ? "a group's channels are not a multiple of 32"
               : "a group's channels are not a multiple of 16";

  // The axes share 16 bits, for each corner and for the taps' offsets.
  auto bits = unsigned(16 / axes.size());
  for (const Axis &axis : axes) {
    for (const PartAxis &kind : getPartAxes(axis)) {
      Walk walk = kind.source;
      if (walk.stride > kMaxStride)
        return "a stride is above im2col's limit of 8";
      bool fits = llvm::isIntN(bits, walk.offset) &&
                  llvm::isUIntN(bits, (walk.taps - 1) * walk.dilation);
      // The last window's distance from the end repeats with the stride.
      for (int64_t image : llvm::seq(kMaxSide, kMaxSide + axis.stride)) {
        int64_t sizes[] = {image, 0, axis.getOutputSize(image)};
        int64_t pixels = kind.countPixels(sizes[getGrid()]);
        fits &= llvm::isIntN(bits, walk.offset + (pixels - 1) * walk.stride -
                                       (sizes[getSource()] - 1));
      }
      if (!fits)
        return "the padding or the window is beyond im2col's reach";
    }
  }
  return {};
}
