//===- Access.cpp - From a view's element to its source's -----------------===//

#include "Dialect/TensorCore/Transforms/Formula/Access.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

bool fusion::isIndexable(Type type) {
  constexpr int64_t kMaxElements = int64_t(1) << 48;
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getEncoding())
    return false;
  Extent elements;
  for (int64_t size : tensor.getShape())
    elements = elements * (ShapedType::isDynamic(size) ? 1 : size);
  return elements.factor > 0 && elements.factor <= kMaxElements;
}

bool fusion::isSame(const Loops &loops, const Access &x, const Access &y) {
  return x.array == y.array &&
         llvm::equal(x.at, y.at, [&](const Coordinate &i, const Coordinate &j) {
           return loops.resolve(i.index) == loops.resolve(j.index);
         });
}

Group fusion::getLoops(const Loops &loops, const Access &access) {
  Group all;
  for (const Coordinate &coordinate : access.at)
    for (unsigned loop : loops.getLoops(coordinate.index))
      if (!llvm::is_contained(all, loop))
        all.push_back(loop);
  return all;
}

Linear fusion::flatten(const Loops &loops, const Access &access) {
  Linear place;
  for (const Coordinate &coordinate : access.at)
    place = place * coordinate.size + coordinate.index;
  return loops.resolve(place);
}

bool fusion::isView(Operation *op) {
  return isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ConcatOp, tensor::ExpandShapeOp,
                         tensor::ExtractSliceOp, tensor::PadOp>(op);
}

namespace {
/// Each function gives the source's element, or nothing. A dimension that a
/// view changes must have the size that its reader expects, since the check of
/// that size disappears with the view.
struct ViewReader {
  using Result = std::optional<Access>;

  bool hasExpectedSize(int64_t dim) {
    return extents.get({access.array, dim}) == access.at[dim].size;
  }

  Result read(tensor::CastOp op) { return Access{op.getSource(), access.at}; }

  Result read(tensor::ExpandShapeOp op) {
    Access source{op.getSrc(), {}};
    for (ArrayRef<int64_t> parts : op.getReassociationIndices()) {
      bool splits = llvm::count_if(parts, [&](int64_t part) {
                      return access.at[part].size != 1;
                    }) > 1;
      Coordinate &joined = source.at.emplace_back();
      for (int64_t part : parts) {
        auto [index, size] = access.at[part];
        if ((splits && !hasExpectedSize(part)) ||
            (joined.index.offset != 0 && !size.isStatic()))
          return std::nullopt;
        joined = {joined.index * size + index, joined.size * size};
      }
    }
    return source;
  }

  Result read(tensor::CollapseShapeOp op) {
    Access source{op.getSrc(), {}};
    source.at.resize(op.getSrcType().getRank());
    for (auto [dim, all] : llvm::enumerate(op.getReassociationIndices())) {
      auto parts = llvm::filter_to_vector(all, [&](int64_t part) {
        return op.getSrcType().getDimSize(part) != 1;
      });
      if (parts.size() > 1 && !hasExpectedSize(int64_t(dim)))
        return std::nullopt;
      Coordinate rest = access.at[dim];
      for (; parts.size() > 1; parts.pop_back()) {
        Extent size = extents.get({op.getSrc(), parts.back()});
        std::optional<Extent> outer = rest.size.divide(size);
        auto digits = outer ? loops.divide(rest.index, size) : std::nullopt;
        if (!digits)
          return std::nullopt;
        source.at[parts.back()] = {digits->second, size};
        rest = {digits->first, *outer};
      }
      source.at[parts.empty() ? all[0] : parts[0]] = rest;
    }
    return source;
  }

  Result read(tensor::ExtractSliceOp op) {
    if (op.getDroppedDims().any())
      return std::nullopt;
    Access source{op.getSource(), access.at};
    for (auto [dim, coordinate] : llvm::enumerate(source.at)) {
      Extent whole = extents.get({op.getSource(), int64_t(dim)}),
             offset = extents.get(op.getMixedOffsets()[dim]),
             stride = extents.get(op.getMixedStrides()[dim]);
      if (!hasExpectedSize(int64_t(dim)))
        return std::nullopt;
      if (offset == 0 && stride == 1 && whole == coordinate.size)
        continue;
      if (!whole.isStatic() || !offset.isStatic() || !stride.isStatic() ||
          offset.factor >= whole.factor || stride.factor < 1 ||
          stride.factor > whole.factor)
        return std::nullopt;
      coordinate = {coordinate.index * stride + offset.factor, whole};
      if (!loops.isWithin(coordinate.index, whole))
        return std::nullopt;
    }
    return source;
  }

  /// Moves `source` from a padded or concatenated dimension to the part of it
  /// that starts at `offset`. Fails unless it stays within that part.
  bool enter(Access &source, int64_t dim, int64_t offset) {
    Coordinate &coordinate = source.at[dim];
    coordinate = {coordinate.index - offset, extents.get({source.array, dim})};
    return loops.isWithin(coordinate.index, coordinate.size);
  }

  Result read(tensor::ConcatOp op) {
    auto dim = int64_t(op.getDim());
    int64_t offset = 0;
    for (Value part : op.getInputs()) {
      if (Access source{part, access.at}; enter(source, dim, offset))
        return source;
      int64_t size = OperandDim{part, dim}.getSize();
      if (ShapedType::isDynamic(size))
        break;
      offset += size;
    }
    return std::nullopt;
  }

  Result read(tensor::PadOp op) {
    Access source{op.getSource(), access.at};
    for (auto [dim, low, high] :
         llvm::enumerate(op.getStaticLow(), op.getStaticHigh()))
      if ((low != 0 || high != 0) &&
          (low < 0 || !enter(source, int64_t(dim), low)))
        return std::nullopt;
    return source;
  }

  Extents &extents;
  Loops &loops;
  const Access &access;
};
} // namespace

std::optional<Access> fusion::lookThroughView(Extents &extents, Loops &loops,
                                              const Access &access) {
  Operation *op = access.array.getDefiningOp();
  if (!isView(op) || !llvm::all_of(op->getOperandTypes(), [](Type type) {
        return !isa<TensorType>(type) || isIndexable(type);
      }))
    return std::nullopt;
  ViewReader reader{extents, loops, access};
  std::optional<Access> source =
      llvm::TypeSwitch<Operation *, std::optional<Access>>(op)
          .Case<tensor::CastOp, tensor::CollapseShapeOp, tensor::ConcatOp,
                tensor::ExpandShapeOp, tensor::ExtractSliceOp, tensor::PadOp>(
              [&](auto typed) { return reader.read(typed); });
  return source && isExpressible(loops, *source) ? source : std::nullopt;
}
