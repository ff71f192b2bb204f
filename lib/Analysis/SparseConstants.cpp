//===- SparseConstants.cpp - 2:4 compression at compile time --------------===//

#include "Analysis/SparseConstants.h"

#include "Hardware/Sparsity.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sparsity;

std::optional<SparseConstant> SparseConstant::get(Value matrix, bool kIsLast) {
  auto type = cast<ShapedType>(matrix.getType());
  if (type.getRank() != 2 || type.getElementTypeBitWidth() > 16)
    return std::nullopt;
  std::optional<ConstantArray> array = ConstantArray::get(matrix);
  if (!array || type.getDimSize(kIsLast) % kGroup != 0)
    return std::nullopt;
  SparseConstant constant;
  constant.array = std::move(*array);
  constant.element = type.getElementType();
  Coord shape{type.getDimSize(0), type.getDimSize(1)}, strides{shape.column, 1};
  constant.shape = kIsLast ? shape : shape.transpose();
  constant.strides = kIsLast ? strides : strides.transpose();
  return constant;
}

StringRef SparseConstant::getElement(int64_t row, int64_t k) const {
  return array[row * strides.row + k * strides.column];
}

int64_t SparseConstant::choose(int64_t row, int64_t group) const {
  // A float's sign is the top bit of its last byte.
  int magnitude = isa<FloatType>(element) ? 0x7f : 0xff, mask = 0;
  for (int64_t index : llvm::seq(kGroup)) {
    StringRef bytes = getElement(row, group * kGroup + index);
    mask |= int((bytes.back() & magnitude) || (bytes.size() > 1 && bytes[0]))
            << index;
  }
  return int64_t(kChoices >> 4 * mask & 15);
}

std::optional<Coord> SparseConstant::findDenseGroup() const {
  for (int64_t row : llvm::seq(shape.row))
    for (int64_t group : llvm::seq(shape.column / kGroup))
      if (!choose(row, group))
        return Coord{row, group * kGroup};
  return std::nullopt;
}

std::pair<Value, Value>
SparseConstant::compress(ImplicitLocOpBuilder &b) const {
  std::array<int64_t, 3> blocks = getMetadataShape(shape.row, shape.column);
  std::vector<char> values, metadata(llvm::product_of(blocks) * 4);
  for (int64_t row : llvm::seq(shape.row)) {
    for (int64_t group : llvm::seq(shape.column / kGroup)) {
      int64_t nibble = choose(row, group);
      for (int64_t index : {nibble & 3, nibble >> 2})
        llvm::append_range(values, getElement(row, group * kGroup + index));
      auto [word, shift] =
          findNibble(row, group, element.getIntOrFloatBitWidth() / 8);
      char &byte =
          metadata[((word[0] * blocks[1] + word[1]) * blocks[2] + word[2]) * 4 +
                   shift / 8];
      byte = char(byte | (nibble ^ kFirstTwo) << shift % 8);
    }
  }
  return {array.derive(b, "_values",
                       MemRefType::get({shape.row, shape.column / 2}, element),
                       values),
          array.derive(b, "_positions", MemRefType::get(blocks, b.getI32Type()),
                       metadata)};
}
