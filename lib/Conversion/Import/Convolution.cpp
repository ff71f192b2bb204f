//===- Convolution.cpp - From any convolution to conv ---------------------===//

#include "Dialect/TensorCore/IR/Convolution.h"
#include "Conversion/Import/SumOfProducts.h"
#include "Dialect/TensorCore/IR/Explain.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::raising;

namespace {

/// The loops of a convolution, grouped by what they index.
struct Window {
  /// Classifies the loops, assuming that the first operand is the image.
  static std::optional<Window> find(const SumOfProducts &sum);

  Group batch, groups, inputs, outputs, pixels, taps;
  SmallVector<Convolution::Axis, 3> axes;
};

} // namespace

/// Splits `loop * factor` into its parts. A bare loop has a factor of 1.
static std::optional<std::pair<unsigned, int64_t>> splitTerm(AffineExpr term) {
  int64_t factor = 1;
  if (term.getKind() == AffineExprKind::Mul) {
    auto product = cast<AffineBinaryOpExpr>(term);
    auto constant = dyn_cast<AffineConstantExpr>(product.getRHS());
    factor = constant ? constant.getValue() : 0;
    term = product.getLHS();
  }
  auto loop = dyn_cast<AffineDimExpr>(term);
  if (!loop || factor < 1 || factor > kMaxField)
    return std::nullopt;
  return std::pair(loop.getPosition(), factor);
}

std::optional<Window> Window::find(const SumOfProducts &sum) {
  const Operand &image = sum.operands[0];
  AffineMap filter = sum.operands[1].map, output = sum.outputMap;
  if (!filter.isProjectedPermutation() || !sum.operands[1].before.empty())
    return std::nullopt;
  Window window;
  llvm::SmallBitVector seen(filter.getNumDims());
  auto take = [&](Group &group, unsigned loop) {
    group.push_back(loop);
    return !seen.test(loop) && seen.set(loop).any();
  };
  for (auto [dim, index] : llvm::enumerate(image.map.getResults())) {
    int64_t before = image.before.empty() ? 0 : image.before[dim];
    int64_t after = image.after.empty() ? 0 : image.after[dim];
    if (auto bare = dyn_cast<AffineDimExpr>(index)) {
      unsigned loop = bare.getPosition();
      bool kept = output.isFunctionOfDim(loop),
           shared = filter.isFunctionOfDim(loop);
      if (before || after || !(kept || shared) ||
          !take(!shared ? window.batch
                : kept  ? window.groups
                        : window.inputs,
                loop))
        return std::nullopt;
      continue;
    }
    if (index.getKind() != AffineExprKind::Add || std::min(before, after) < 0 ||
        std::max(before, after) > kMaxField)
      return std::nullopt;
    auto pixel = splitTerm(cast<AffineBinaryOpExpr>(index).getLHS());
    auto tap = splitTerm(cast<AffineBinaryOpExpr>(index).getRHS());
    if (pixel && filter.isFunctionOfDim(pixel->first))
      std::swap(pixel, tap);
    if (!pixel || !tap || !output.isFunctionOfDim(pixel->first) ||
        filter.isFunctionOfDim(pixel->first) ||
        output.isFunctionOfDim(tap->first) ||
        !filter.isFunctionOfDim(tap->first) ||
        !take(window.pixels, pixel->first) || !take(window.taps, tap->first))
      return std::nullopt;
    window.axes.push_back({sum.getStaticSize(tap->first), pixel->second,
                           tap->second, before, after});
  }
  for (unsigned loop : llvm::seq(filter.getNumDims()))
    if (!seen.test(loop) &&
        !(output.isFunctionOfDim(loop) && filter.isFunctionOfDim(loop) &&
          take(window.outputs, loop)))
      return std::nullopt;
  if (window.axes.empty() || window.axes.size() > 3)
    return std::nullopt;
  return window;
}

/// The index of the first of `orders` that needs no transpose, or else 0.
static size_t chooseOrder(ArrayRef<Arrangement> orders) {
  const Arrangement *found = llvm::find_if(orders, [](const Arrangement &way) {
    return llvm::is_sorted(way.order);
  });
  return found == orders.end() ? 0 : found - orders.begin();
}

/// Concatenates `ahead`, one group for each of `axes`, and `behind`.
static SmallVector<Group> list(ArrayRef<Group> ahead, const Group &axes,
                               ArrayRef<Group> behind) {
  SmallVector<Group> groups(ahead);
  for (unsigned loop : axes)
    groups.push_back({loop});
  llvm::append_range(groups, behind);
  return groups;
}

static Group join(Group slow, const Group &fast) {
  slow.append(fast);
  return slow;
}

/// Whether the output has a pixel for every window of the image, as `conv`
/// requires. linalg's ops may leave more of the image unread.
static bool readsWholeImage(const SumOfProducts &sum, const Window &window) {
  const Operand &image = sum.operands[0];
  Value array =
      image.reshapes.empty() ? image.array : image.reshapes[0]->getResult(0);
  for (auto [axis, loop] : llvm::zip_equal(window.axes, window.pixels))
    for (auto [dim, index] : llvm::enumerate(image.map.getResults())) {
      int64_t size = OperandDim{array, int64_t(dim)}.getSize();
      if (index.isFunctionOfDim(loop) && ShapedType::isStatic(size) &&
          (size < axis.getMinImageSize() || size > kMaxSide ||
           failed(verifyCompatibleDims(
               {axis.getOutputSize(size), sum.getStaticSize(loop)}))))
        return false;
    }
  return true;
}

/// Front ends pad an image before they split its channels into groups. Returns
/// an equal tensor whose last op is the pad, or else `image` itself.
static Value padLast(Value image) {
  auto expand = image.getDefiningOp<tensor::ExpandShapeOp>();
  auto pad = expand ? expand.getSrc().getDefiningOp<tensor::PadOp>() : nullptr;
  if (!pad || !pad.getConstantPaddingValue() || !pad.getLow().empty() ||
      !pad.getHigh().empty())
    return image;
  SmallVector<ReassociationIndices> parts = expand.getReassociationIndices();
  SmallVector<OpFoldResult> sizes = expand.getMixedOutputShape();
  ImplicitLocOpBuilder b(pad.getLoc(), expand);
  SmallVector<OpFoldResult> before(sizes.size(), b.getIndexAttr(0)),
      after = before;
  for (auto [dim, padded] : llvm::enumerate(parts)) {
    if (!pad.getPaddedDims().test(dim))
      continue;
    if (padded.size() > 1)
      return image;
    before[padded[0]] = pad.getMixedLowPad()[dim];
    after[padded[0]] = pad.getMixedHighPad()[dim];
    sizes[padded[0]] =
        tensor::getMixedSize(b, b.getLoc(), pad.getSource(), dim);
  }
  Value padding = pad.getConstantPaddingValue();
  if (padding.getParentBlock() == pad.getBody())
    padding = b.clone(*padding.getDefiningOp())->getResult(0);
  return tensor::PadOp::create(b, image.getType(),
                               reshape(b, pad.getSource(), parts, sizes),
                               before, after, padding);
}

std::string raising::raiseConvolution(SumOfProducts sum) {
  if (sum.operands[0].map.isProjectedPermutation())
    std::swap(sum.operands[0], sum.operands[1]);
  if (!Window::find(sum))
    return "its maps are those of neither a GEMM nor a convolution "
           "along one to three axes";
  if (Value image = padLast(sum.operands[0].array);
      image != sum.operands[0].array) {
    Operation *expand = sum.operands[0].array.getDefiningOp();
    sum.op->replaceUsesOfWith(std::exchange(sum.operands[0].array, image),
                              image);
    eraseIfDead(expand);
  }
  sum.lookThrough([](const SumOfProducts &tried) {
    return Window::find(tried).has_value();
  });
  Window window = *Window::find(sum);
  if (std::string obstacle = sum.findTypeObstacle(); !obstacle.empty())
    return obstacle;
  Group channels = join(window.groups, window.inputs);
  Group outputs = join(window.groups, window.outputs);
  for (unsigned loop : join(window.taps, join(channels, outputs)))
    if (ShapedType::isDynamic(sum.getStaticSize(loop)) ||
        !cast<ShapedType>(sum.operands[1].array.getType()).hasStaticShape())
      return "its filter has no static shape";
  int64_t groups = 1;
  for (unsigned loop : window.groups)
    groups *= sum.getStaticSize(loop);
  if (groups < 1 || groups > kMaxField ||
      llvm::any_of(window.axes, [](Convolution::Axis axis) {
        return axis.taps < 1 || axis.taps > kMaxField ||
               axis.getSpan() > kMaxField;
      }))
    return "its groups or its window are not from 1 to 65536";
  if (!readsWholeImage(sum, window))
    return "its output has fewer pixels than there are windows in its image";

  // The candidates follow the enumerators of `DataOrder` and `FilterOrder`.
  auto listData = [&](const Group &own) {
    return std::array{list({window.batch}, window.pixels, {own}),
                      list({window.batch, own}, window.pixels, {})};
  };
  AffineMap filterMap = sum.operands[1].map;
  Arrangement images[] = {{sum.operands[0].map, listData(channels)[0]},
                          {sum.operands[0].map, listData(channels)[1]}};
  Arrangement filters[] = {
      {filterMap, list({outputs}, window.taps, {window.inputs})},
      {filterMap, list({outputs, window.inputs}, window.taps, {})},
      {filterMap, list({}, window.taps, {window.inputs, outputs})}};
  Arrangement results[] = {{sum.outputMap, listData(outputs)[0]},
                           {sum.outputMap, listData(outputs)[1]}};
  size_t data = chooseOrder(results), filter = chooseOrder(filters);
  if (!images[data].isPossible(sum.operands[0].array) ||
      !filters[filter].isPossible(sum.operands[1].array) ||
      !results[data].isPossible(sum.output))
    return "its groups and their channels are not evenly spaced in memory";

  ImplicitLocOpBuilder b(sum.op.getLoc(), sum.op);
  Value x = images[data].apply(b, sum.prepare(b, 0));
  Value w = filters[filter].apply(b, sum.prepare(b, 1));
  // The op's channels are static, though an operand's type may not say so.
  auto fixChannels = [&](Value array, const Group &own) -> Value {
    auto type = cast<ShapedType>(array.getType());
    SmallVector<int64_t> shape(type.getShape());
    (data ? shape[1] : shape.back()) =
        *getConstantIntValue(sum.getSize(b, own));
    if (isa<TensorType>(type))
      return b.createOrFold<tensor::CastOp>(type.clone(shape), array);
    return b.createOrFold<memref::CastOp>(type.clone(shape), array);
  };
  x = fixChannels(x, channels);

  explain(sum.op, "raised", "from {0}", sum.op->getName());
  sum.replace(b, listData(outputs)[data], [&](Value y) {
    auto op = create<ConvOp>(b, x, w, fixChannels(y, outputs));
    Convolution conv = *Convolution::get(op);
    conv.axes = window.axes;
    conv.groups = groups;
    conv.dataOrder = DataOrder(data);
    conv.filterOrder = FilterOrder(filter);
    op.setGeometryAttr(conv.getAttr());
    return getOutput(op);
  });
  return "";
}
