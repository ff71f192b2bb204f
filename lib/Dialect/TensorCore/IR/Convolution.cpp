//===- Convolution.cpp - The geometry that three ops share ----------------===//
//
// The constraints' numbers are those of the description of `conv`.
//
//===----------------------------------------------------------------------===//

#include "Dialect/TensorCore/IR/Convolution.h"

#include "Dialect/TensorCore/IR/Prologue.h"
#include "Hardware/Nibbles.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;

using ArrayRoles = std::array<Convolution::Role, 3>;

static std::optional<ArrayRoles> getRoles(Operation *op) {
  using C = Convolution;
  return llvm::TypeSwitch<Operation *, std::optional<ArrayRoles>>(op)
      .Case([](ConvOp) { return ArrayRoles{C::Image, C::Filter, C::Output}; })
      .Case([](ConvDataGradOp) {
        return ArrayRoles{C::Output, C::Filter, C::Image};
      })
      .Case([](ConvFilterGradOp) {
        return ArrayRoles{C::Output, C::Image, C::Filter};
      })
      .Default([](Operation *) { return std::nullopt; });
}

static GeometryAttr getGeometry(ContractionOp op) {
  if (GeometryAttr written = op.getGeometryAttr())
    return written;
  return GeometryAttr::get(op.getContext(), {}, {}, {}, {}, {}, {}, {});
}

std::optional<Convolution> Convolution::get(Operation *operation) {
  std::optional<ArrayRoles> roles = getRoles(operation);
  if (!roles)
    return std::nullopt;
  auto op = cast<ContractionOp>(operation);
  GeometryAttr geometry = getGeometry(op);
  Convolution conv{op,
                   *roles,
                   {},
                   {},
                   geometry.getGroups().value_or(1),
                   geometry.getData().value_or(DataOrder::ChannelsLast),
                   geometry.getFilter().value_or(FilterOrder::OHWI),
                   hasPackedB(op) ? nibbles::kPerWord : 1};
  for (auto [role, array] :
       llvm::zip_equal(*roles, std::array{op.getA(), op.getB(), op.getC()}))
    conv.arrays[role] = array;
  conv.axes.resize(cast<ShapedType>(op.getC().getType()).getRank() - 2);
  for (auto [index, axis] : llvm::enumerate(conv.axes)) {
    auto read = [index = index](DenseI64ArrayAttr list, int64_t otherwise) {
      return list ? list[index] : otherwise;
    };
    int64_t before = read(geometry.getPadding(), 0);
    axis = {conv.getDim(Filter, int64_t(index) + 1).getSize(),
            read(geometry.getStrides(), 1), read(geometry.getDilations(), 1),
            before, read(geometry.getPaddingAfter(), before)};
  }
  return conv;
}

SmallVector<int64_t> Convolution::getOrder(Role role) const {
  SmallVector<int64_t> order = llvm::to_vector(llvm::seq(getRank()));
  if (role == Filter ? filterOrder == FilterOrder::OIHW
                     : dataOrder == DataOrder::ChannelsFirst)
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  else if (role == Filter && filterOrder == FilterOrder::HWIO)
    std::rotate(order.begin(), order.end() - 1, order.end());
  return order;
}

int64_t Convolution::countTaps() const {
  int64_t taps = 1;
  for (const Axis &axis : axes)
    taps *= axis.taps;
  return taps;
}

IntegerSet Convolution::getFilterSupport() const {
  auto support = op->getAttrOfType<IntegerSetAttr>(kSupportName);
  return support ? support.getValue() : IntegerSet();
}

GeometryAttr Convolution::getAttr() const {
  MLIRContext *context = op->getContext();
  auto list = [&](int64_t Axis::*field) {
    return DenseI64ArrayAttr::get(
        context,
        llvm::map_to_vector(axes, [&](Axis axis) { return axis.*field; }));
  };
  return GeometryAttr::get(context, list(&Axis::stride), list(&Axis::dilation),
                           list(&Axis::before), list(&Axis::after), groups,
                           dataOrder, filterOrder);
}

//===----------------------------------------------------------------------===//
// Verification
//===----------------------------------------------------------------------===//

/// Constraint 11.
static LogicalResult verifyAxes(ContractionOp op) {
  int64_t rank = cast<ShapedType>(op.getC().getType()).getRank();
  for (Value array : {op.getA(), op.getB()})
    if (rank < 3 || rank > 5 ||
        cast<ShapedType>(array.getType()).getRank() != rank)
      return op.emitOpError("takes arrays of one rank, from 3 to 5, but got ")
             << array.getType() << " and " << op.getC().getType();
  GeometryAttr geometry = getGeometry(op);
  for (DenseI64ArrayAttr list :
       {geometry.getStrides(), geometry.getDilations(), geometry.getPadding(),
        geometry.getPaddingAfter()})
    if (list && list.size() != rank - 2)
      return op.emitOpError("has ")
             << rank - 2 << " spatial axes, but its geometry lists ["
             << list.asArrayRef() << "]";
  return success();
}

/// Constraints 12 and 13.
static LogicalResult verifyFilter(Convolution conv) {
  auto filter = cast<ShapedType>(conv.arrays[Convolution::Filter].getType());
  int64_t last = conv.getRank() - 1;
  int64_t channels = conv.getDim(Convolution::Image, last).getSize();
  if (!filter.hasStaticShape() || ShapedType::isDynamic(channels) ||
      ShapedType::isDynamic(conv.getDim(Convolution::Output, last).getSize()))
    return conv.op.emitOpError("needs static channels and a static filter; "
                               "only the batch and the image may be dynamic");
  for (const Convolution::Axis &axis : conv.axes)
    if (axis.taps < 1 || axis.taps > kMaxField || axis.getSpan() > kMaxField)
      return conv.op.emitOpError("needs a window that spans 1 to ")
             << kMaxField << " pixels, but the filter is " << filter
             << ", read as " << stringifyEnum(conv.filterOrder);
  int64_t outputs = conv.getDim(Convolution::Filter, 0).getSize();
  int64_t inputs = conv.getGroupChannels(Convolution::Image);
  if (outputs % conv.groups != 0 || channels % conv.groups != 0)
    return conv.op.emitOpError("cannot divide ")
           << channels << " input and " << outputs << " output channels into "
           << conv.groups << " groups";
  if (channels / conv.groups != inputs)
    return conv.op.emitOpError("has ")
           << channels / conv.groups << " channels in a group of the "
           << stringifyEnum(conv.dataOrder) << " image, but " << inputs
           << " in the " << stringifyEnum(conv.filterOrder) << " filter";
  return success();
}

/// Constraint 14.
static LogicalResult verifyOutput(Convolution conv) {
  SmallVector<int64_t> sizes{conv.getDim(Convolution::Image, 0).getSize()};
  for (const Convolution::Axis &axis : conv.axes) {
    int64_t image =
        conv.getDim(Convolution::Image, int64_t(sizes.size())).getSize();
    bool known = ShapedType::isStatic(image);
    if (known && image > kMaxSide)
      return conv.op.emitOpError("takes images of up to 2^30 along an axis, "
                                 "but got ")
             << image;
    if (known && image < axis.getMinImageSize())
      return conv.op.emitOpError("has a window of ")
             << axis.getSpan() << " pixels, but the padded image has only "
             << image + axis.before + axis.after;
    sizes.push_back(known ? axis.getOutputSize(image) : image);
  }
  sizes.push_back(conv.getDim(Convolution::Filter, 0).getSize());

  auto shape = conv.toOwnOrder<int64_t>(Convolution::Output, sizes);
  auto output = cast<ShapedType>(conv.arrays[Convolution::Output].getType());
  if (succeeded(verifyCompatibleShape(shape, output.getShape())))
    return success();
  return conv.op.emitOpError("has an image, a filter and a geometry that give "
                             "a ")
         << formatShape(shape) << " output, but "
         << (conv.roles[2] == Convolution::Output ? "outs" : "its gradient")
         << " is " << output;
}

LogicalResult tensorcore::verifyConvolution(ContractionOp op) {
  if (failed(verifyAxes(op)))
    return failure();
  Convolution conv = *Convolution::get(op);
  if (IntegerSet support = conv.getFilterSupport();
      support &&
      (support.getNumDims() != conv.getRank() || support.getNumSymbols() > 0))
    return op.emitOpError("needs a filter_support with a dimension for each of "
                          "the filter's, and with no symbol");
  // Constraint 21.
  if (hasPackedB(op) && conv.filterOrder != FilterOrder::OHWI)
    return op.emitOpError("needs an ohwi filter for its packed b");
  if (hasPackedB(op) && failed(verifyWords(op, op.getB())))
    return failure();
  return success(succeeded(verifyFilter(conv)) &&
                 succeeded(verifyOutput(conv)));
}

bool tensorcore::isDepthwiseConvolution(Operation *op) {
  return Convolution::get(op)->isDepthwise();
}

std::optional<bool> ConvOp::reorderB(AffineMap order) {
  Convolution conv = *Convolution::get(*this);
  auto wanted =
      llvm::map_to_vector(conv.getOrder(Convolution::Filter), [&](int64_t dim) {
        return int64_t(order.getDimPosition(dim));
      });
  for (FilterOrder each :
       {FilterOrder::OHWI, FilterOrder::OIHW, FilterOrder::HWIO}) {
    conv.filterOrder = each;
    if (conv.getOrder(Convolution::Filter) != wanted)
      continue;
    if (!order.isIdentity())
      setGeometryAttr(conv.getAttr());
    return each == FilterOrder::OHWI;
  }
  return std::nullopt;
}
