//===- PixelMerging.cpp - Two pixels as one of twice the channels ---------===//
//
// A GEMM of few columns waits for its loads, as every tap reads the image
// again. Neighboring windows mostly overlap, so the op is rewritten
// to take two pixels as one of twice the channels. With 3 taps a, b and c:
//
//   pixel read    0  1  2  3
//   first pixel   a  b  c  0
//   second pixel  0  a  b  c
//
// Four loads then serve what six did, and a quarter of the products are zeros.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Constants.h"
#include "Builder/ArrayTypes.h"
#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Builder/Views.h"
#include "Dialect/TensorCore/IR/Epilogue.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Conv/Layout/Widening.h"
#include "Kernels/Gemm/Contraction.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

/// With more channels than these, the tensor cores are the limit already.
static constexpr int64_t kMaxChannels = 64, kMaxPhaseChannels = 128;
/// The lines that an SM must load, to repay the kernel that packs the filter.
static constexpr double kMinLines = 8192;

/// The view in which two pixels along the last axis are one.
static Value mergeView(ImplicitLocOpBuilder &b, Value array) {
  auto type = cast<MemRefType>(array.getType());
  int64_t dim = type.getRank() - 2;
  SmallVector<ReassociationIndices> join;
  for (int64_t each : llvm::seq(type.getRank()))
    join.push_back({each});
  join.back().push_back(type.getRank());
  return memref::CollapseShapeOp::create(
      b, splitView(b, array, dim, type.getDimSize(dim) / 2), join);
}

static bool hasMergedView(Value array) {
  MemRefType type = getBufferType(array);
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  return ShapedType::isStaticShape(type.getShape().take_back(2)) &&
         type.getShape().end()[-2] % 2 == 0 && strides.back() == 1 &&
         strides.end()[-2] == type.getShape().back();
}

/// Emits an array of `shape`, whose elements are those of `array` at the
/// indices that `locate` gives, or zeros out of bounds. A constant stays a
/// constant.
template <typename Locate>
static Value gather(ImplicitLocOpBuilder &b, Value array,
                    ArrayRef<int64_t> shape, Locate locate) {
  auto from = cast<MemRefType>(array.getType());
  auto type = MemRefType::get(shape, from.getElementType());
  if (std::optional<ConstantArray> constant = ConstantArray::get(array)) {
    int64_t bytes = type.getElementTypeBitWidth() / 8;
    SmallVector<int64_t> strides = computeStrides(shape),
                         own = computeStrides(from.getShape());
    std::vector<char> contents(type.getNumElements() * bytes);
    for (int64_t index : llvm::seq(type.getNumElements()))
      if (SmallVector<int64_t> at = locate(delinearize(index, strides));
          llvm::equal(at, from.getShape(), std::less<uint64_t>()))
        llvm::copy((*constant)[linearize(at, own)], &contents[index * bytes]);
    return constant->derive(b, "_merged", type, contents);
  }
  Value made = memref::AllocOp::create(b, type);
  auto read = [&](ImplicitLocOpBuilder &inner, ValueRange) {
    SmallVector<Int> at;
    for (unsigned loop : llvm::seq(shape.size()))
      at.push_back(getLoopIndex(inner, loop));
    return readOrZero(
        inner, array,
        llvm::map_to_vector(locate(at), std::mem_fn(&Int::toIndex)));
  };
  setTopic(buildMap(b, {}, made, read), "merge pixels");
  return made;
}

namespace {
class Merger {
public:
  explicit Merger(const ImplicitGemm &conv);

  bool isPossible() const;
  bool pays(const Problem &problem) const;
  int64_t countBytes(const Problem &problem) const;
  ContractionOp rewrite(ImplicitLocOpBuilder &b, const Problem &problem);

private:
  /// How an epilogue's input follows the result.
  enum class Change : uint8_t { None, View, Repeat, Impossible };
  Change classify(ElementInput input) const;

  /// The op's tap along the last axis that a merged `tap` is for `pixel`, 0
  /// or 1.
  template <typename T>
  T findOwnTap(T tap, T pixel) const {
    return joinsPhases
               ? (tap - merged.axes.back().before) * 2 + pixel + last.before
               : tap - pixel * last.stride;
  }

  /// The elements of the merged filter that come from the op's own filter.
  IntegerSet getSupport() const;

  /// The indices in the op's filter of an element of the merged one.
  template <typename T>
  SmallVector<T> locateInFilter(SmallVector<T> at) const;

  void mergeEpilogue(ImplicitLocOpBuilder &b) const;
  Value addHalvesAfter(ImplicitLocOpBuilder &b, Type accumulator) const;

  const ImplicitGemm &conv;
  mutable ContractionOp op = conv.op;
  /// The channels of a pixel of the grid, before merging.
  int64_t channels = conv.getGroupChannels(conv.getGrid());
  Convolution::Axis last;
  /// A data gradient either has two phases along the last axis, which become
  /// one, or is turned into a `conv` with a flipped filter.
  bool joinsPhases, flips;
  Convolution merged;
  SmallVector<int64_t> filterShape;
};
} // namespace

Merger::Merger(const ImplicitGemm &conv)
    : conv(conv), last(conv.axes.back()),
      joinsPhases(conv.getGrid() == Convolution::Image && last.stride == 2),
      flips(conv.getGrid() == Convolution::Image && !joinsPhases),
      merged(conv) {
  for (int64_t dim : llvm::seq(conv.getRank()))
    filterShape.push_back(conv.getDim(Convolution::Filter, dim).getSize());
  merged.filterOrder = FilterOrder::OHWI;
  if (flips) {
    std::swap(filterShape.front(), filterShape.back());
    for (Convolution::Axis &axis : merged.axes)
      for (int64_t *padding : {&axis.before, &axis.after})
        *padding = axis.getSpan() - 1 - *padding;
  }
  Convolution::Axis &axis = merged.axes.back();
  if (joinsPhases) {
    axis.stride = 1;
    axis.before = llvm::divideCeilSigned(last.before, 2);
    axis.taps = axis.before + 1 +
                llvm::divideFloorSigned(last.taps - 1 - last.before, 2);
    axis.after = axis.taps - axis.before +
                 llvm::divideFloorSigned(-last.getMinImageSize(), 2);
    filterShape.back() *= 2;
  } else {
    axis.taps += axis.stride;
    axis.stride *= 2;
    filterShape.front() *= 2;
  }
  filterShape.end()[-2] = axis.taps;
}

IntegerSet Merger::getSupport() const {
  Builder b(conv.op->getContext());
  int64_t rank = conv.getRank();
  AffineExpr channel = b.getAffineDimExpr(joinsPhases ? rank - 1 : 0);
  AffineExpr tap =
      findOwnTap(b.getAffineDimExpr(rank - 2), channel.floorDiv(channels));
  return IntegerSet::get(rank, 0, {tap, last.taps - 1 - tap}, {false, false});
}

template <typename T>
SmallVector<T> Merger::locateInFilter(SmallVector<T> at) const {
  T &channel = joinsPhases ? at.back() : at.front(), &tap = at.end()[-2];
  T pixel = channel / channels;
  channel = channel % channels;
  tap = findOwnTap(tap, pixel);
  if (flips) {
    std::swap(at.front(), at.back());
    for (auto [index, axis] : llvm::zip(llvm::drop_begin(at), conv.axes))
      index = index * -1 + (axis.taps - 1);
  }
  return conv.toOwnOrder<T>(Convolution::Filter, at);
}

Merger::Change Merger::classify(ElementInput input) const {
  auto [array, map] = input;
  auto channel = unsigned(conv.getRank() - 1), count = map.getNumResults();
  MemRefType type = getBufferType(array);
  if (map.isFunctionOfDim(channel - 1))
    return count > 1 && map.getDimPosition(count - 1) == channel &&
                   map.getDimPosition(count - 2) == channel - 1 &&
                   hasMergedView(array)
               ? Change::View
               : Change::Impossible;
  if (!map.isFunctionOfDim(channel))
    return Change::None;
  return count == 1 && type.hasStaticShape() &&
                 getArrayElementType(type.getElementType()) &&
                 type.getElementTypeBitWidth() >= 8
             ? Change::Repeat
             : Change::Impossible;
}

bool Merger::isPossible() const {
  if (conv.groups > 1 || conv.getFilterSupport() ||
      conv.dataOrder != DataOrder::ChannelsLast || last.dilation > 1 ||
      !hasMergedView(conv.arrays[conv.getGrid()]) ||
      ShapedType::isDynamic(
          conv.getDim(conv.getSource(), conv.getRank() - 2).getSize()))
    return false;
  if (flips && llvm::any_of(llvm::zip(conv.axes, merged.axes), [](auto both) {
        auto [own, flipped] = both;
        return own.stride > 1 || std::min(flipped.before, flipped.after) < 0;
      }))
    return false;
  return conv.reducesPixels() ||
         (llvm::all_of(op.getAlso(), hasMergedView) &&
          llvm::none_of(op.getElementInputs(), [&](ElementInput input) {
            return classify(input) == Change::Impossible;
          }));
}

bool Merger::pays(const Problem &problem) const {
  // Only `wgmma` outruns the loads by enough to have time for the zeros.
  const Arithmetic &arithmetic = problem.arithmetic;
  if (!arithmetic.mma->isAsync() || arithmetic.promotionK ||
      arithmetic.countMmas() > 1 || problem.hasPrologue())
    return false;
  int64_t taps = merged.axes.back().taps * (joinsPhases ? 2 : 1);
  int64_t sourceChannels = conv.getGroupChannels(conv.getSource());
  // An image of few channels has its last axis unrolled, and gains no more.
  if (channels > (joinsPhases ? kMaxPhaseChannels : kMaxChannels) ||
      sourceChannels <= kMinTileK || 3 * taps > 4 * last.taps ||
      (last.stride > 1 && !joinsPhases))
    return false;
  double lines = double(problem.max.*conv.getPixelExtent()) *
                 double(conv.countTaps() * conv.getOperandBytes()) *
                 double(sourceChannels) / kLineBytes;
  return lines >= kMinLines * double(problem.target.card.smCount);
}

int64_t Merger::countBytes(const Problem &problem) const {
  auto elements = double(llvm::product_of(filterShape));
  // A gradient's halves may be added into a second copy.
  if (conv.reducesPixels()) {
    int64_t bytes = getByteWidth(getStoredAccumulatorType(op, problem));
    return 2 * alignWorkspace(elements * double(bytes));
  }
  auto count = [](Value array, double elements) {
    unsigned bits = getBufferType(array).getElementTypeBitWidth();
    return ConstantArray::get(array) ? 0 : alignWorkspace(elements * bits / 8);
  };
  int64_t bytes = count(conv.arrays[Convolution::Filter], elements);
  for (ElementInput input : op.getElementInputs())
    if (classify(input) == Change::Repeat)
      bytes += count(input.first, 2 * double(channels));
  return bytes;
}

void Merger::mergeEpilogue(ImplicitLocOpBuilder &b) const {
  // An input that is also a destination must stay the same value.
  DenseMap<Value, Value> views;
  auto view = [&](Value array) {
    Value &made = views[array];
    return made = made ? made : mergeView(b, array);
  };
  SmallVector<ElementInput> inputs = op.getElementInputs();
  for (ElementInput &input : inputs)
    if (classify(input) == Change::View)
      input.first = view(input.first);
    else if (classify(input) == Change::Repeat)
      input.first = gather(b, input.first, 2 * channels, [&](auto at) {
        at[0] = at[0] % channels;
        return at;
      });
  // The scales follow the extras.
  const ElementInput *scale = inputs.begin() + op.getExtras().size();
  auto replaceScales = [&](auto typed) {
    for (MutableOperandRange range :
         {typed.getScaleAMutable(), typed.getScaleBMutable()})
      if (!range.empty())
        range.assign(scale++->first);
  };
  llvm::TypeSwitch<Operation *>(op).Case<ConvOp, ConvDataGradOp>(replaceScales);
  inputs.truncate(op.getExtras().size());
  op.setEpilogueOperands(llvm::map_to_vector(op.getDestinations(), view),
                         inputs);
}

/// Returns a temporary for the merged filter's gradient, and emits after the op
/// the code that adds its two halves and runs the epilogue.
Value Merger::addHalvesAfter(ImplicitLocOpBuilder &b, Type accumulator) const {
  Value both =
      memref::AllocOp::create(b, MemRefType::get(filterShape, accumulator));
  emitEpilogueAfter(
      b, op, accumulator, "merge pixels", [&](Value accumulators) {
        accumulators =
            permuteView(b, accumulators, conv.getOrder(Convolution::Filter));
        SmallVector<int64_t> second(conv.getRank());
        second.front() = filterShape.front() / 2;
        second.end()[-2] = last.stride;
        Value halves[] = {
            sliceView(b, both, getSizes(b, accumulators)),
            sliceView(b, both, getSizes(b, accumulators), second)};
        return buildMap(b, halves, accumulators,
                        [&](ImplicitLocOpBuilder &inner, ValueRange terms) {
                          return roundAccumulator(
                              inner, emitAdd(inner, terms[0], terms[1]),
                              getElementTypeOrSelf(accumulators));
                        });
      });
  return both;
}

static ContractionOp replaceWithConv(ImplicitLocOpBuilder &b,
                                     ConvDataGradOp op) {
  auto conv = ConvOp::create(
      b, TypeRange(), op.getA(), op.getB(), op.getC(), op.getAlso(),
      op.getAmax(), op.getAlpha(), op.getBeta(), op.getScaleA(), op.getScaleB(),
      op.getScaleC(), op.getExtras(), op.getExtraMapsAttr(),
      op.getGeometryAttr(), /*prologue_extras=*/ValueRange(),
      /*prologue_maps=*/ArrayAttr(), /*packed_b=*/UnitAttr(),
      op.getPrecisionAttr(), op.getScheduleAttr(), op.getBoundsAttr());
  conv->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  conv->setDiscardableAttr(Convolution::kSkipsPaddingName, b.getUnitAttr());
  conv.getEpilogue().takeBody(op.getEpilogue());
  op.erase();
  return conv;
}

ContractionOp Merger::rewrite(ImplicitLocOpBuilder &b, const Problem &problem) {
  int64_t bytes = countBytes(problem);
  SetVector<Value> before(op->operand_begin(), op->operand_end());
  if (conv.reducesPixels()) {
    op->setOperand(2, addHalvesAfter(b, getStoredAccumulatorType(op, problem)));
    op.dropEpilogue();
    op->setOperand(0, mergeView(b, op.getA()));
  } else {
    op->setOperand(1, gather(b, op.getB(), filterShape, [&](auto at) {
                     return locateInFilter(std::move(at));
                   }));
    mergeEpilogue(b);
    op->setDiscardableAttr(Convolution::kSupportName,
                           IntegerSetAttr::get(getSupport()));
  }
  op.setGeometryAttr(merged.getAttr());
  for (Value array : op->getOperands())
    if (!before.contains(array) && array.getDefiningOp<memref::AllocOp>())
      markPacked(array, bytes);
  return flips ? replaceWithConv(b, cast<ConvDataGradOp>(*op)) : op;
}

FailureOr<ContractionOp> gemm::mergePixels(const ImplicitGemm &conv,
                                           int64_t workspaceLimit) {
  Merger merger(conv);
  // Merged pixels are other rows than those of an epilogue's blocks.
  if (!mayPack(conv) || !merger.isPossible() || !getExchanges(conv.op).empty())
    return conv.op;
  std::unique_ptr<ContractionFamily> family = describeContraction(conv.op);
  if (!family)
    return failure();
  const Problem &problem = family->own;
  if (!problem.mayUseTMA() || !merger.pays(problem) ||
      merger.countBytes(problem) > workspaceLimit)
    return conv.op;
  ImplicitLocOpBuilder b(conv.op->getLoc(), conv.op);
  // Messages should name the sizes that the op was given.
  if (failed(family->checkSizes(b)))
    return failure();
  explain(conv.op, "pixels", "two at a time share their loads");
  return merger.rewrite(b, problem);
}
