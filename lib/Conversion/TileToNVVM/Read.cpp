//===- Read.cpp - From shared memory to registers -------------------------===//

#include "Thread.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

namespace {
/// Reads one thread's elements of a slice. Coordinates are in storage order.
class SliceReader {
public:
  SliceReader(Thread &t, ReadOp op)
      : t(t), op(op), tile(op.getBuffer().getType().getTile()),
        layout(op.getType().getLayout()), start{0, op.getK()} {
    if (op.getTransposed()) {
      layout = layout.transpose();
      start = start.transpose();
    }
  }

  SmallVector<Value> readMatrices() {
    int64_t perWord = 4 / tile.elementBytes;
    int64_t words = layout.getSize(Index::Register) / perWord;
    int64_t count = std::gcd<int64_t>(4, words);
    // Lane i gives the address of row i % 8 of matrix i / 8.
    BasicCoord<Int> corner =
        getWarpOrigin() +
        layout.apply(Index::Register, t.lane / 8 % count * perWord);
    SharedAddresses addresses(t, tile,
                              {corner.row + t.lane % 8, corner.column});
    Type word = t.b.getI32Type(), type = word;
    if (count > 1)
      type = LLVM::LLVMStructType::getLiteral(op.getContext(),
                                              SmallVector<Type>(count, word));

    SmallVector<Value> elements;
    for (int64_t first = 0; first < words; first += count) {
      Value loaded = NVVM::LdMatrixOp::create(
          t.b, type, getAddress(addresses, first * perWord), count,
          op.getTransposed() ? NVVM::MMALayout::col : NVVM::MMALayout::row,
          NVVM::LdStMatrixShapeAttr::get(op.getContext(), 8, 8),
          NVVM::LdStMatrixEltType::B16);
      elements.append(count > 1 ? unpackRegisters(t.b, loaded)
                                : SmallVector<Value>{loaded});
    }
    return elements;
  }

  SmallVector<Value> readScalars() {
    SharedAddresses addresses(
        t, tile, getWarpOrigin() + layout.apply(Index::Lane, t.lane));
    int64_t width =
        std::min(getVectorWidth(layout), kVectorBytes / tile.elementBytes);
    Type type = VectorType::get(width, op.getType().getElementType());
    SmallVector<Value> elements;
    for (int64_t first = 0; first < layout.getSize(Index::Register);
         first += width) {
      Value loaded = LLVM::LoadOp::create(
          t.b, type, getAddress(addresses, first), width * tile.elementBytes);
      for (int64_t index : llvm::seq(width))
        elements.push_back(
            LLVM::ExtractElementOp::create(t.b, loaded, Int(t.b, index)));
    }
    return elements;
  }

private:
  BasicCoord<Int> getWarpOrigin() const {
    return layout.apply(Index::Warp, t.getTeamWarp(op));
  }

  Value getAddress(const SharedAddresses &addresses, int64_t element) {
    return addresses.get(t.get(op.getBuffer()),
                         start + layout.apply(Index::Register, element));
  }

  Thread &t;
  ReadOp op;
  SharedTile tile;
  Layout layout;
  Coord start;
};
} // namespace

LogicalResult tile::lower(Thread &t, ReadOp op) {
  bool matrices =
      holdsMatrices(op.getType().getLayout(),
                    op.getBuffer().getType().getTile().elementBytes);
  if (matrices && !t.chip.has(Feature::MmaSync))
    return op.emitOpError("needs ldmatrix, which ") << t.chip.name << " lacks";
  SliceReader reader(t, op);
  t.set(op, packRegisters(t.b, matrices ? reader.readMatrices()
                                        : reader.readScalars()));
  return success();
}
