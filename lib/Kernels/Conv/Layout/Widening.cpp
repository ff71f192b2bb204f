//===- Widening.cpp - Convolutions that suit tensor cores better ----------===//
//
// A k-tile takes channels of one tap and one group, and is at its best with 64.
// Where there are far fewer, the op is rewritten into one that has more.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Conv/Layout/Widening.h"

#include "Analysis/Constants.h"
#include "Builder/Linalg.h"
#include "Builder/Views.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Gemm/Contraction.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

/// The channels of a full k-tile.
static constexpr int64_t kFullTileK = 64;

/// How many groups to take as one.
static int64_t countMergedGroups(const ImplicitGemm &conv) {
  int64_t inputs = conv.getGroupChannels(Convolution::Image);
  int64_t outputs = conv.getGroupChannels(Convolution::Output);
  int64_t common = std::gcd(inputs, outputs), max = std::max(inputs, outputs);
  if (common % conv.getMinTileK() == 0 && max >= kFullTileK / 2)
    return 1;
  // With more channels, the zeros cost more than narrow k-tiles do.
  constexpr int64_t kWidest = 512;
  for (int64_t count = 1; count * max <= kWidest; ++count)
    if (count == conv.groups ||
        (conv.groups % count == 0 && count * common % conv.getMinTileK() == 0 &&
         count * max >= kFullTileK))
      return count;
  return 1;
}

/// The channels that a pixel is padded to, if a row of a window is to become
/// the channels of one tap. Each window then starts on a 16-byte boundary.
static std::optional<int64_t> findUnrolledChannels(const ImplicitGemm &conv,
                                                   const Problem &problem) {
  const Convolution::Axis &axis = conv.axes.back();
  int64_t channels = conv.getGroupChannels(Convolution::Image);
  if (conv.getSource() != Convolution::Image || conv.groups > 1 ||
      axis.taps == 1 || axis.dilation > 1 || channels > kMinTileK)
    return std::nullopt;
  // Converting the unrolled image would write out every window.
  if (problem[Operand::A].converts())
    return std::nullopt;
  int64_t width = kVectorBytes / conv.getOperandBytes();
  return llvm::alignTo(channels, width / std::gcd(width, axis.stride));
}

static double boundUnrolledBytes(const ImplicitGemm &conv, int64_t channels) {
  const Convolution::Axis &axis = conv.axes.back();
  auto bytes = double(channels * conv.getOperandBytes());
  for (int64_t dim : llvm::seq(conv.getRank() - 1))
    bytes *= double(getRange(conv.getDim(Convolution::Image, dim)).max) +
             double(dim + 2 == conv.getRank()
                        ? axis.before + axis.after + kVectorBytes
                        : 0);
  return bytes;
}

/// Copies the image, with `channels` to a pixel and the last axis padded. In
/// the view that is returned, each window along that axis is one pixel.
static Value unrollImage(ImplicitLocOpBuilder &b, const ImplicitGemm &conv,
                         int64_t channels) {
  const Convolution::Axis &axis = conv.axes.back();
  SmallVector<int64_t> order = conv.getOrder(Convolution::Image);
  Value image = permuteView(b, conv.arrays[Convolution::Image], order);
  Int length = getSize(b, image, -2);
  int64_t width = kVectorBytes / conv.getOperandBytes();
  int64_t unit = width / std::gcd(width, channels);

  SmallVector<OpFoldResult> sizes = getSizes(b, image);
  sizes.back() = b.getIndexAttr(channels);
  sizes.end()[-2] =
      ((length + (axis.before + axis.after)).divideCeil(unit) * unit)
          .toMixedIndex();
  Value stored = memref::AllocOp::create(b, sizes, getElementTypeOrSelf(image));
  auto pad = [&](ImplicitLocOpBuilder &inner, ValueRange) {
    SmallVector<Value> at = getLoopIndices(inner, conv.getRank());
    at.end()[-2] =
        (Int::fromIndex(inner, at.end()[-2]) - axis.before).toIndex();
    return readOrZero(inner, image, at);
  };
  setTopic(buildMap(b, {}, stored, pad), "pack image");

  SmallVector<OpFoldResult> strides;
  for (int64_t dim : llvm::seq(conv.getRank()))
    strides.push_back(getStride(b, stored, dim).toMixedIndex());
  strides.end()[-2] = b.getIndexAttr(axis.stride * channels);
  sizes.back() = b.getIndexAttr(axis.taps * channels);
  sizes.end()[-2] =
      ((length - axis.getMinImageSize()) / axis.stride + 1).toMixedIndex();
  return permuteView(b,
                     memref::ReinterpretCastOp::create(
                         b, stored, b.getIndexAttr(0), sizes, strides),
                     invertPermutationVector(order));
}

bool gemm::mayPack(const Convolution &conv) {
  ContractionOp op = conv.op;
  // The op's bounds describe its GEMM before packing.
  return !op.getBoundsAttr() &&
         getBufferType(conv.arrays[Convolution::Filter]).getNumElements() > 0 &&
         Overrides(op).repack.value_or(Repack::Both) == Repack::Both;
}

void gemm::markPacked(Value array, int64_t bytes) {
  if (auto made = getViewOrigin(array).buffer.getDefiningOp<memref::AllocOp>())
    made->setDiscardableAttr(kPackedBytesName,
                             Builder(made).getI64IntegerAttr(bytes));
}

Type gemm::getStoredAccumulatorType(ContractionOp op, const Problem &problem) {
  return problem.mayOverflow() ? Float64Type::get(op.getContext())
                               : op.getAccumulatorType();
}

void gemm::emitEpilogueAfter(ImplicitLocOpBuilder &b, ContractionOp op,
                             Type accumulator, StringRef topic,
                             function_ref<Operation *(Value)> unpack) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfter(op);
  // A copy rounds, but does not saturate.
  if (op.onlyRounds() && !isByteFloat(getElementTypeOrSelf(op.getC())))
    return setTopic(unpack(op.getC()), topic);
  Value accumulators = memref::AllocOp::create(
      b, MemRefType::get(getBufferType(op.getC()).getShape(), accumulator));
  setTopic(unpack(accumulators), topic);
  setTopic(buildEpilogue(b, op, accumulators), topic);
}

/// Makes the op compute `packed`, whose filter is laid out by `packing`. The
/// temporaries take up to `bytes`.
static void rewrite(Convolution packed, const FilterLayout &packing,
                    Type accumulator, int64_t bytes) {
  ContractionOp op = packed.op;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  bool givesFilter = packed.roles[2] == Convolution::Filter;
  packed.arrays[Convolution::Filter] =
      givesFilter ? packing.unpackAfter(b, accumulator) : packing.pack(b);
  if (std::optional<Prologue> prologue = Prologue::get(op)) {
    // A filter with a prologue is only ever reordered, to `ohwi`.
    AffineMap toOld = inversePermutation(AffineMap::getPermutationMap(
        packed.getOrder(Convolution::Filter), op.getContext()));
    for (auto &[extra, map] : prologue->extras)
      map = map.compose(toOld);
    cast<PrologueOp>(*op).setPrologueExtras(prologue->extras);
  }
  packed.filterOrder = packing.getOrder();
  if (givesFilter)
    op.dropEpilogue();
  op.setGeometryAttr(packed.getAttr());
  for (auto [index, role] : llvm::enumerate(packed.roles)) {
    Value array = packed.arrays[role];
    if (array == op->getOperand(index))
      continue;
    op->setOperand(index, array);
    markPacked(array, bytes);
  }
}

LogicalResult gemm::packConvolution(const ImplicitGemm &conv,
                                    int64_t workspaceLimit) {
  ContractionOp op = conv.op;
  if (!mayPack(conv))
    return success();

  std::unique_ptr<ContractionFamily> family = describeContraction(op);
  if (!family)
    return failure();
  const Problem &problem = family->own;

  int64_t merged =
      conv.runsOnSimt() || problem.hasPrologue() ? 1 : countMergedGroups(conv);
  std::optional<int64_t> unrolled = findUnrolledChannels(conv, problem);
  FilterLayout packing(conv);
  packing.mergeGroups(merged);
  if (unrolled)
    packing.unrollLastAxis(*unrolled);
  if (conv.runsOnSimt())
    packing.putOutputsLast();
  bool constant = !conv.reducesPixels() && ConstantArray::get(op.getB());
  // A gradient's accumulators may be unpacked into a second copy.
  Type accumulator = getStoredAccumulatorType(op, problem);
  int64_t elementBytes = conv.reducesPixels() ? 2 * getByteWidth(accumulator)
                                              : conv.getOperandBytes();
  auto bytes = double(constant ? 0 : packing.countBytes(elementBytes));
  bytes += unrolled ? boundUnrolledBytes(conv, *unrolled) : 0;
  int64_t bound = alignWorkspace(bytes) + problem.packedBytes;
  bool affordable = bound <= workspaceLimit;

  Convolution packed = conv;
  if (conv.runsOnSimt()) {
    if (!affordable || conv.filterOrder == FilterOrder::HWIO)
      return success();
  } else if (affordable && merged > 1) {
    explain(op, "groups", "{0} at a time share a block-diagonal filter",
            merged);
    packed.groups /= merged;
    // A filter gradient drops the accumulators that lie off the diagonal.
    if (!conv.reducesPixels())
      op->setDiscardableAttr(Convolution::kSupportName,
                             IntegerSetAttr::get(packing.getDiagonal()));
  } else if (affordable && unrolled) {
    explain(op, "channels",
            "padded to {0}, and the last axis's {1} taps taken as one",
            *unrolled, conv.axes.back().taps);
    ImplicitLocOpBuilder b(op.getLoc(), op);
    if (failed(checkGeometry(b, conv)))
      return failure();
    packed.arrays[Convolution::Image] = unrollImage(b, conv, *unrolled);
    packed.axes.back() = {1, 1, 1, 0, 0};
  } else if (constant &&
             !(problem.hasPrologue() ? problem[Operand::B].aligned
                                     : conv.isAligned(Operand::B))) {
    packing = FilterLayout(conv);
  } else {
    return success();
  }
  if (constant)
    explain(op, "filter", "packed when compiling, as it is a constant");
  rewrite(packed, packing, accumulator, bound);
  return success();
}
