//===- Write.cpp - From registers to shared memory ------------------------===//

#include "Conversion/TileToNVVM/Lowerings.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static void writeMatrices(Thread &t, ArrayRef<Value> registers,
                          const Layout &layout, const SharedTile &tile,
                          Value buffer, BasicCoord<Int> origin) {
  int64_t perWord = kWordBytes / tile.getElementBytes(),
          size = llvm::size(registers);
  int64_t count = std::gcd<int64_t>(4, size / perWord);
  // Lane i gives the address of row i % 8 of matrix i / 8.
  BasicCoord<Int> corner =
      origin + layout.apply(Index::Register, t.lane / 8 % count * perWord);
  SharedAddresses addresses(t, tile, {corner.row + t.lane % 8, corner.column});
  for (int64_t i = 0; i < size; i += count * perWord) {
    SmallVector<Value> words;
    for (int64_t word : llvm::seq(count))
      words.push_back(LLVM::BitcastOp::create(
          t.b, t.b.getI32Type(),
          t.pack(registers.slice(i + word * perWord, perWord))));
    NVVM::StMatrixOp::create(
        t.b, addresses.get(buffer, layout.apply(Index::Register, i)), words,
        NVVM::MMALayout::row,
        NVVM::LdStMatrixShapeAttr::get(t.b.getContext(), 8, 8),
        NVVM::LdStMatrixEltType::B16);
  }
}

void tile::writeToShared(Thread &t, ArrayRef<Value> registers,
                         const Layout &layout, const SharedTile &tile,
                         Value buffer, BasicCoord<Int> origin) {
  if (t.chip.has(Feature::StoreMatrix) &&
      holdsMatrices(layout, tile.elementBits))
    return writeMatrices(t, registers, layout, tile, buffer, origin);
  SharedAddresses addresses(t, tile,
                            origin + layout.apply(Index::Lane, t.lane));
  int64_t width = getVectorWidth(layout);
  for (int64_t i = 0; i < llvm::size(registers); i += width)
    LLVM::StoreOp::create(
        t.b, t.pack(registers.slice(i, width)),
        addresses.get(buffer, layout.apply(Index::Register, i)),
        width * tile.getElementBytes());
}

LogicalResult tile::lower(Thread &t, WriteFragmentOp op) {
  Layout layout = op.getValue().getType().getLayout();
  writeToShared(t, t.getRegisters(op.getValue()), layout,
                op.getBuffer().getType().getTile(), t.get(op.getBuffer()),
                layout.apply(Index::Warp, t.getGroupWarp(op)));
  return success();
}
