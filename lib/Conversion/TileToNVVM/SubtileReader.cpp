//===- SubtileReader.cpp - From global memory to an epilogue --------------===//

#include "Conversion/TileToNVVM/SubtileReader.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

int64_t SubtileReader::countVectors() const {
  return llvm::divideCeilSigned(input.subtile.getBytes(),
                                kVectorBytes * kWarpSize);
}

/// The coordinate of this lane's vector `index`. If a subtile has fewer vectors
/// than lanes, two lanes load each vector.
BasicCoord<Int> SubtileReader::getVectorCoord(int64_t index) const {
  const SharedTile &subtile = input.subtile;
  int64_t width = kVectorBytes / subtile.getElementBytes();
  int64_t perRow = subtile.shape.column / width;
  return {t.lane / perRow % subtile.shape.row + index * kWarpSize / perRow,
          t.lane % perRow * width};
}

/// A subtile that starts outside is zeros. Clamped, it would read another
/// warp's elements, which that warp may be writing.
Int SubtileReader::startsInside(BasicCoord<Int> at) {
  return (at.row < t.getInt(op.getRows())) &
         (at.column < t.getInt(op.getColumns()));
}

/// The address of `at`, clamped to the last row and the last `width` columns.
Value SubtileReader::locate(BasicCoord<Int> at, int64_t width) {
  SmallVector<Int> indices = t.getInts(op.getIndices());
  indices.end()[-2] = at.row.min(t.getInt(op.getRows()) - 1);
  indices.back() = at.column.min(t.getInt(op.getColumns()) - width);
  return t.getElementAddress(input.memref, indices);
}

void SubtileReader::fetch(BasicCoord<Int> at) {
  int64_t width = kVectorBytes / input.subtile.getElementBytes();
  auto load = [&] {
    return llvm::map_to_vector(llvm::seq(countVectors()), [&](int64_t index) {
      return t.load(locate(at + getVectorCoord(index), width), kVectorBytes);
    });
  };
  auto zeros = [&] {
    Value zero = LLVM::ZeroOp::create(t.b, t.getVectorType(kVectorBytes));
    return SmallVector<Value>(countVectors(), zero);
  };
  fetched.push_back(
      {at, emitIfElse(t.b, input.aligned & startsInside(at), load, zeros)});
}

void SubtileReader::copyElements(Value buffer, BasicCoord<Int> at) {
  const SharedTile &subtile = input.subtile;
  int64_t bytes = subtile.getElementBytes(), columns = subtile.shape.column;
  Int count(t.b, subtile.shape.row * columns);
  emitLoop(t.b, t.lane, count, kWarpSize, [&](Int number) {
    BasicCoord<Int> local{number / columns, number % columns};
    Value element = t.load(locate(at + local, 1), bytes);
    Value to = SharedAddresses(t, subtile, local).get(buffer, {0, 0});
    LLVM::StoreOp::create(t.b, element, to, bytes);
  });
}

SmallVector<Value> SubtileReader::take(Value buffer, const Layout &layout) {
  const SharedTile &subtile = input.subtile;
  Fetched oldest = std::move(fetched.front());
  fetched.pop_front();
  auto putVectors = [&] {
    for (auto [index, vector] : llvm::enumerate(oldest.vectors))
      LLVM::StoreOp::create(
          t.b, vector,
          SharedAddresses(t, subtile, getVectorCoord(int64_t(index)))
              .get(buffer, {0, 0}),
          kVectorBytes);
  };
  int64_t lanes = subtile.getBytes() / kVectorBytes;
  emitIf(
      t.b, input.aligned | (startsInside(oldest.at) == 0),
      [&] {
        lanes < kWarpSize ? emitIf(t.b, t.lane < lanes, putVectors)
                          : putVectors();
      },
      [&] { copyElements(buffer, oldest.at); });
  t.syncWarp();

  SharedAddresses addresses(t, subtile, layout.apply(Index::Lane, t.lane));
  int64_t width = getVectorWidth(layout);
  Type type =
      VectorType::get(width, t.b.getIntegerType(8 * subtile.getElementBytes()));
  SmallVector<Value> elements;
  for (int64_t first = 0; first < layout.getSize(Index::Register);
       first += width)
    for (Value stored : t.unpack(LLVM::LoadOp::create(
             t.b, type,
             addresses.get(buffer, layout.apply(Index::Register, first)),
             width * subtile.getElementBytes())))
      elements.push_back(
          t.fromStored(stored, getElementTypeOrSelf(input.memref)));
  t.syncWarp();
  return elements;
}
