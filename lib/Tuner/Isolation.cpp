//===- Isolation.cpp - An op as a function of its own ---------------------===//

#include "Tuner/Isolation.h"

#include "Builder/ArrayTypes.h"
#include "Kernels/Conv/ImplicitGemm.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tuner;

IsolatedOp::IsolatedOp(ScheduledOp original)
    : module(ModuleOp::create(original.getLoc())) {
  (*module)->setAttrs(original->getParentOfType<ModuleOp>()->getAttrs());
  ImplicitLocOpBuilder b(original.getLoc(), module->getBodyRegion());
  function = func::FuncOp::create(b, "candidate", b.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  b.setInsertionPointToStart(body);

  SetVector<Value> used(original->operand_begin(), original->operand_end());
  getUsedValuesDefinedAbove(original->getRegions(), used);
  IRMapping values;
  for (Value value : used) {
    Type type = value.getType();
    if (matchPattern(value, m_Constant())) {
      b.clone(*value.getDefiningOp(), values);
    } else if (type.isIntOrFloat() && type.getIntOrFloatBitWidth() < 32) {
      // No argument can have its type.
      values.map(value, arith::ConstantOp::create(b, b.getOneAttr(type)));
    } else {
      values.map(value, body->addArgument(type, b.getLoc()));
      originals.push_back(value);
    }
  }
  op = cast<ScheduledOp>(b.clone(*original, values));
  func::ReturnOp::create(b);
  function.setType(b.getFunctionType(body->getArgumentTypes(), {}));
  // The ranges that were declared stay behind, so they are declared anew.
  if (auto own = dyn_cast<AttentionOp>(*original)) {
    auto [least, most] =
        std::tie(attention.emplace(own).least, attention->most);
    auto declare = [&](Value array, int64_t from, int64_t to) {
      if (OperandDim{array, 2}.getSize() == ShapedType::kDynamic)
        function.setArgAttr(
            cast<BlockArgument>(values.lookup(array)).getArgNumber(),
            TensorCoreDialect::kRangesName,
            b.getArrayAttr(RangeAttr::get(b.getContext(), 2, from, to)));
    };
    declare(own.getQuery(), least.queries, most.queries);
    declare(own.getKey(), least.keys, most.keys);
    return;
  }
  product = *getProblem(cast<ContractionOp>(*original));
  if (!product->isStatic())
    cast<ContractionOp>(*op).setBoundsAttr(
        product->getBounds(b.getContext(), product->least, product->most));
}

bool IsolatedOp::reads(Value argument) const {
  return !isa<MemRefType>(argument.getType()) ||
         llvm::any_of(op->getOpOperands(), [&](OpOperand &use) {
           return use.get() == argument && readsOperand(use);
         });
}

namespace {
/// The sizes of a function's arguments, as far as they are chosen.
class Shapes {
public:
  explicit Shapes(func::FuncOp function) {
    for (Value argument : function.getArguments())
      if (auto type = dyn_cast<MemRefType>(argument.getType()))
        shapes[argument].assign(type.getShape());
  }

  int64_t &operator[](OperandDim dim) { return shapes[dim.array][dim.dim]; }

  /// The size that one of `dims` has already, or else nothing.
  std::optional<int64_t> find(ArrayRef<OperandDim> dims) {
    for (OperandDim dim : dims)
      if (ShapedType::isStatic((*this)[dim]))
        return (*this)[dim];
    return std::nullopt;
  }

  /// Gives them all that size, or else `wanted`, and returns it.
  int64_t settle(ArrayRef<OperandDim> dims, int64_t wanted) {
    int64_t size = find(dims).value_or(std::max<int64_t>(1, wanted));
    for (OperandDim dim : dims)
      if (ShapedType::isDynamic((*this)[dim]))
        (*this)[dim] = size;
    return size;
  }

  DenseMap<Value, SmallVector<int64_t>> shapes;
};
} // namespace

static void chooseMatrices(ContractionOp op, const Problem &problem,
                           Sizes sizes, Shapes &shapes) {
  SmallVector<SmallVector<OperandDim>> loops = op.getLoops();
  // The last open dimension takes what the static ones leave of a size.
  auto spread = [&](ArrayRef<SmallVector<OperandDim>> own, int64_t size) {
    for (ArrayRef<OperandDim> loop : own)
      size /= std::max<int64_t>(1, shapes.find(loop).value_or(1));
    for (ArrayRef<OperandDim> loop : llvm::reverse(own))
      shapes.settle(loop, shapes.find(loop) ? 0 : std::exchange(size, 1));
  };
  ArrayRef<SmallVector<OperandDim>> all = loops;
  spread(all.drop_back(problem.foldsBatch ? 2 : 3),
         problem.foldsBatch ? sizes.m : sizes.batch);
  std::array<int64_t, 3> sides{sizes.m, sizes.n, sizes.k};
  for (auto [loop, side] : llvm::zip_equal(all.take_back(3), sides))
    side = shapes.settle(loop, side);
  for (unsigned factor : {0, 1})
    if (auto [scales, extent] = op.getBlockScales(factor); scales) {
      shapes.settle({{scales, 0}},
                    llvm::divideCeilSigned(sides[factor], extent));
      shapes.settle({{scales, 1}},
                    llvm::divideCeilSigned(sides[2], kScaleBlockK));
    }
  if (Value groups = op.getGroups())
    shapes.settle({{op.getB(), 0}, {groups, 0}}, problem.groups);
}

/// Open sizes share the pixels equally.
static void chooseImages(const ImplicitGemm &conv, const Problem &problem,
                         Sizes sizes, Shapes &shapes) {
  auto getDims = [&](int64_t dim) {
    return std::array{conv.getDim(Convolution::Output, dim),
                      conv.getDim(Convolution::Image, dim)};
  };
  if (conv.perImage)
    shapes.settle(getDims(0),
                  sizes.batch /
                      conv.getFixedSizes(conv.getLargestPart()).batch);
  for (auto [index, axis] : llvm::enumerate(conv.axes))
    if (auto [output, image] = getDims(1 + int64_t(index));
        ShapedType::isStatic(shapes[image]))
      shapes.settle(output, axis.getOutputSize(shapes[image]));

  auto pixels = double(sizes.*problem.pixels);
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

std::vector<std::vector<ArrayLayout>> IsolatedOp::sample() const {
  std::vector<std::vector<ArrayLayout>> calls;
  if (attention) {
    SmallVector<SmallVector<OperandDim>> loops =
        Attention(cast<AttentionOp>(*ScheduledOp(op))).getLoops();
    for (AttentionProblem::Sizes sizes : attention->sample()) {
      Shapes shapes(function);
      for (auto [loop, size] : llvm::zip_equal(
               loops, std::array<int64_t, 7>{sizes.batch, 1, sizes.queries,
                                             sizes.keys}))
        shapes.settle(loop, size);
      calls.push_back(layOut(shapes.shapes));
    }
    return calls;
  }
  constexpr int64_t kSamples = 31;
  auto own = cast<ContractionOp>(*ScheduledOp(op));
  for (Sizes sizes : product->sample(kSamples)) {
    Shapes shapes(function);
    if (std::optional<ImplicitGemm> conv = ImplicitGemm::get(own))
      chooseImages(*conv, *product, sizes, shapes);
    else
      chooseMatrices(own, *product, sizes, shapes);
    for (ArrayRef<OperandDim> dims : own.getSharedSizes())
      shapes.settle(dims, 1);
    calls.push_back(layOut(shapes.shapes));
  }
  return calls;
}

std::vector<ArrayLayout>
IsolatedOp::layOut(const DenseMap<Value, SmallVector<int64_t>> &shapes) const {
  std::vector<ArrayLayout> layouts;
  for (auto [argument, original] :
       llvm::zip_equal(func::FuncOp(function).getArguments(), originals)) {
    auto type = dyn_cast<MemRefType>(argument.getType());
    ArrayLayout &layout = layouts.emplace_back(
        ArrayLayout{*getArrayElementType(getElementTypeOrSelf(argument)),
                    shapes.lookup(argument),
                    {}});
    layout.scalar = !type;
    if (!type)
      continue;
    llvm::replace(layout.shape, ShapedType::kDynamic, int64_t(1));
    int64_t vector = kVectorBytes / layout.getElementBytes();
    layout.strides = type.getStridesAndOffset().first;
    layout.completeStrides(type.getLayout().isIdentity() ? 1 : vector);
    layout.skew = getViewOrigin(original).offset & (vector - 1);
    layout.margin = kWorkspaceAlignment;
  }
  return layouts;
}
