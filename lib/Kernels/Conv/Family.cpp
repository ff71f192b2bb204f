//===- Family.cpp - The family of conv and its gradients ------------------===//

#include "Analysis/Constants.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Conv/Launch.h"
#include "Kernels/Families.h"
#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

LogicalResult gemm::checkGeometry(ImplicitLocOpBuilder &b,
                                  const Convolution &conv) {
  bool ok = true;
  for (auto [index, axis] : llvm::enumerate(conv.axes)) {
    auto get = [&, index = int64_t(index)](Convolution::Role role) {
      return getSize(b, conv.arrays[role], conv.getDim(role, 1 + index).dim);
    };
    Int image = get(Convolution::Image), output = get(Convolution::Output);
    Int min = image.like(std::max<int64_t>(0, axis.getMinImageSize()));
    Int windows = (image - axis.getMinImageSize()) / axis.stride + 1;
    std::string along = "along spatial axis " + std::to_string(index);
    ok &= succeeded(emitRequire(
        b, (min <= image) & (image <= kMaxSide),
        along + " the image has {} pixels, but must have from {} to 2^30",
        {image, min}));
    ok &= succeeded(emitRequire(
        b, output == windows,
        along + " an image of {} pixels gives an output of {}, not {}",
        {image, windows, output}));
  }
  return success(ok);
}

namespace {
/// Runs a convolution or one of its gradients as an implicit GEMM.
class ConvFamily final : public ContractionFamily {
public:
  explicit ConvFamily(const ImplicitGemm &conv)
      : ContractionFamily(conv.op), conv(conv) {
    own.tmaObstacle = conv.findTMAObstacle();
    own.reducesBatch = conv.reducesPixels();
  }

  bool needsSchedule() const override { return !conv.runsOnSimt(); }

  SmallVector<int64_t> getInnermostDims(OpOperand &operand) override {
    const Value *array = llvm::find(conv.arrays, operand.get());
    if (array == conv.arrays.end())
      return {};
    auto role = Convolution::Role(array - conv.arrays.begin());
    SmallVector<int64_t> order = conv.getOrder(role);
    if (role == Convolution::Filter && conv.runsOnSimt())
      std::rotate(order.begin(), order.begin() + 1, order.end());
    return order;
  }

  Int emitMultiplyAdds(ImplicitLocOpBuilder &b) const override {
    Int count(b, conv.countTaps() * conv.getGroupChannels(Convolution::Image),
              64);
    for (int64_t dim : llvm::seq(conv.getRank()))
      count = count * getSize(b, conv.arrays[Convolution::Output], dim);
    return count;
  }

  SizeBounds getTypicalSizes() const override {
    SizeBounds typical = kTypicalSizes;
    typical.min.*conv.getPixelExtent() = 128;
    typical.max.*conv.getPixelExtent() = 1 << 19;
    return typical;
  }

  Int emitExtent(ImplicitLocOpBuilder &b, Extent extent) const override {
    return conv.getExtent(b, conv.getLargestPart(), extent);
  }

  /// Shares the pixels equally among the dynamic sizes.
  void chooseShapes(Sizes call, Shapes &shapes) const override {
    auto getDims = [&](int64_t dim) {
      return std::array{conv.getDim(Convolution::Output, dim),
                        conv.getDim(Convolution::Image, dim)};
    };
    if (conv.perImage)
      shapes.settle(getDims(0),
                    call.batch /
                        conv.getFixedSizes(conv.getLargestPart()).batch);
    for (auto [index, axis] : llvm::enumerate(conv.axes))
      if (auto [output, image] = getDims(1 + int64_t(index));
          ShapedType::isStatic(shapes[image]))
        shapes.settle(output, axis.getOutputSize(shapes[image]));

    auto pixels = double(call.*conv.getPixelExtent());
    double open = 0;
    for (int64_t dim : llvm::seq<int64_t>(conv.perImage, conv.getRank() - 1)) {
      std::optional<int64_t> size = shapes.find(getDims(dim));
      pixels /= double(std::max<int64_t>(1, size.value_or(1)));
      open += !size;
    }
    auto side = int64_t(open ? std::lround(std::pow(pixels, 1 / open)) : 1);
    shapes.settle(getDims(0), side);
    for (auto [index, axis] : llvm::enumerate(conv.axes)) {
      auto [output, image] = getDims(1 + int64_t(index));
      shapes.settle(image, (shapes.settle(output, side) - 1) * axis.stride +
                               axis.getMinImageSize());
    }
    for (Convolution::Role role : {Convolution::Image, Convolution::Output})
      shapes.settle(conv.getDim(role, conv.getRank() - 1),
                    conv.groups * conv.getGroupChannels(role));
  }

  void explainTiles(ArrayRef<Schedule> ranked,
                    const Policy &policy) const override {
    Sizes call = sample(1).front();
    explain(op, "product", "{0} of {1}x{2}x{3}{4}, with the pixels along {5}",
            call.batch, call.m, call.n, call.k,
            sizes.isStatic() ? "" : " or the like",
            conv.reducesPixels() ? "K" : "M");
    ContractionFamily::explainTiles(ranked, policy);
  }

  LogicalResult checkSizes(ImplicitLocOpBuilder &b) const override {
    SmallVector<StringRef> names(conv.getRank(), "a size");
    names.push_back("the batch");
    bool ok = succeeded(checkGeometry(b, conv));
    ok &= succeeded(checkSharedSizes(b, names));
    return success(succeeded(checkBounds(b, kExtentNames)) && ok);
  }

  LogicalResult emit(ImplicitLocOpBuilder &b) const override {
    if (conv.runsOnSimt())
      explain(op, "kernel",
              "SIMT, as a depthwise filter has no channels to sum");
    return ContractionFamily::emit(b);
  }

private:
  /// The max bytes of a repacked copy of `view`, with its rows padded.
  int64_t boundRepackBytes(Operand operand, MemRefType view,
                           const Matrix &matrix) const {
    SizeRange elements{1, 1};
    for (int64_t dim : llvm::seq(conv.getRank()))
      elements = elements * getRange(conv.getDim(conv.getRole(operand), dim));
    int64_t bytes = getByteWidth(matrix.type);
    // A row of unknown length may be a single element.
    int64_t row = bytes * std::max<int64_t>(
                              1, view.getShape().end()[-1 - matrix.transposed]);
    return alignWorkspace(double(elements.max) * double(bytes) / double(row) *
                          double(padRow(row)));
  }

  void describeMatrices(Problem &p) const override {
    for (Operand operand : kInputs) {
      MemRefType view = conv.getViewType(operand);
      bool im2col = conv.isIm2col(operand);
      InputMatrix &matrix = p.inputs[int(p.getOwn(operand))];
      matrix = describeOperand(contraction, p.arithmetic, operand, view,
                               conv.hasKLast(operand), !im2col);
      matrix.im2col = im2col;
      // One filter serves every image.
      matrix.broadcast =
          operand == Operand::B && conv.perImage && conv.groups == 1;
      matrix.reuse = conv.getReuse(operand);
      matrix.repackBytes =
          p.arithmetic.terms * boundRepackBytes(operand, view, matrix);
    }
    p.result = describeResult(contraction.getC(), conv.getViewType(Operand::C),
                              p.swapped);
    p.result.im2col = conv.isIm2col(Operand::C);
    p.result.aligned &= !(p.result.im2col && p.swapped);
    p.result.contiguous &= !p.result.im2col;
  }

  FailureOr<std::array<SizeRange, 4>> findExtents() override {
    for (Value array : op->getOperands())
      if (Operation *origin = getViewOrigin(array).buffer.getDefiningOp())
        if (auto bytes = origin->getAttrOfType<IntegerAttr>(kPackedBytesName))
          own.packedBytes =
              std::max(own.packedBytes,
                       alignWorkspace(bytes.getValue().roundToDouble()));
    ImplicitGemm::Part part = conv.getLargestPart();
    own.taps = conv.reducesPixels() ? 1 : part.countTaps();
    own.needsWholeKTiles = conv.readsPastGroups();
    own.addsZeros = !contraction.getAccumulatorType().isInteger() &&
                    (conv.getFilterSupport() ||
                     (conv.skipsPadding() && own[Operand::A].im2col));

    Sizes fixed = conv.getFixedSizes(part);
    std::array<SizeRange, 4> ranges;
    for (auto [range, extent] : llvm::zip_equal(ranges, kExtents)) {
      range = {fixed.*extent, fixed.*extent};
      if (extent == conv.getImageExtent())
        range = range * getCommonRange({conv.getDim(Convolution::Image, 0),
                                        conv.getDim(Convolution::Output, 0)});
      if (extent != conv.getPixelExtent())
        continue;
      for (auto [index, axis] : llvm::enumerate(part.axes)) {
        SizeRange size = getRange(conv.getDim(conv.getGrid(), 1 + index));
        range = range *
                SizeRange{axis.countPixels(std::min(size.min, 2 * kMaxSide)),
                          axis.countPixels(std::min(size.max, 2 * kMaxSide))};
      }
    }
    return ranges;
  }

  SmallVector<int64_t> getSides() const override {
    return llvm::map_to_vector(llvm::drop_begin(kExtents), [&](Extent extent) {
      return sizes.isStatic(extent) ? sizes.max.*extent : ShapedType::kDynamic;
    });
  }

  Value getView(ImplicitLocOpBuilder &b, Operand operand,
                Value array) const override {
    return conv.getView(b, operand, array);
  }

  bool storesWeightsAlongK() const override {
    // Narrow channels are merged or unrolled, into a filter with zeros in it.
    int64_t inputs = conv.getGroupChannels(Convolution::Image);
    int64_t outputs = conv.getGroupChannels(Convolution::Output);
    bool isWide =
        inputs > kMinTileK &&
        (conv.groups == 1 || std::gcd(inputs, outputs) % kMinTileK == 0);
    // A constant is reordered when compiling.
    SmallVector<int64_t> strides =
        getBufferType(contraction.getB()).getStridesAndOffset().first;
    return isWide && (strides[conv.getOrder(Convolution::Filter).back()] == 1 ||
                      ConstantArray::get(contraction.getB()));
  }

  AffineMap layOutExpandedWeights(int64_t) override {
    SmallVector<int64_t> order = conv.getOrder(Convolution::Filter);
    conv.filterOrder =
        conv.runsOnSimt() ? FilterOrder::HWIO : FilterOrder::OHWI;
    contraction.setGeometryAttr(conv.getAttr());
    return AffineMap::getPermutationMap(
        conv.toOwnOrder<int64_t>(Convolution::Filter, order), op.getContext());
  }

  int64_t countWeightReaders() const override {
    return conv.perImage ? std::max<int64_t>(1, sizes.max.batch / conv.groups)
                         : 1;
  }

  bool keepsRowsInOrder() const override {
    return conv.hasPixelRows() && !conv.perImage && !conv.isIm2col(Operand::C);
  }

  size_t countLaunches() const override { return conv.getParts().size(); }

  std::pair<Int, Int> emitNonEmpty(ImplicitLocOpBuilder &b) const override {
    return {hasElements(b, contraction.getC()),
            hasElements(b, contraction.getA()) &
                hasElements(b, contraction.getB())};
  }

  LogicalResult launch(ImplicitLocOpBuilder &b,
                       const Operands *operands) const override {
    // The epilogue alone fills the gaps. It may also write the other pixels,
    // which the parts overwrite, unless the op reads its destination.
    if (conv.hasGaps() && contraction.readsDestination())
      buildEpilogue(b, contraction, /*accumulators=*/{},
                    [&](ImplicitLocOpBuilder &inner) -> Value {
                      return isInGap(inner, conv);
                    });
    else if (conv.hasGaps())
      buildEpilogue(b, contraction, /*accumulators=*/{});

    bool ok = true;
    for (const ImplicitGemm::Part &part : conv.getParts())
      emitIf(b, conv.getExtent(b, part, conv.getPixelExtent()) != 0, [&] {
        ok &= succeeded(operands ? ConvLaunch(*operands, conv, part).emit()
                                 : launchDepthwise(b, conv, part));
      });
    return success(ok);
  }

  ImplicitGemm conv;
};
} // namespace

static std::unique_ptr<KernelFamily> matchConv(ScheduledOp op) {
  std::optional<ImplicitGemm> conv = ImplicitGemm::get(op);
  return conv ? std::make_unique<ConvFamily>(*conv) : nullptr;
}

// Convolutions share the GEMM's cost model, and have no constants of their own.
const FamilyInfo tensorcore::kConvFamily{matchConv, {}};
