//===- SubtileReader.cpp - From global memory to an epilogue --------------===//

#include "Conversion/TileToNVVM/SubtileReader.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

int64_t SubtileReader::countVectors() const {
  return llvm::divideCeilSigned(input.piece.getBytes(),
                                kVectorBytes * kWarpSize);
}

/// In a piece of fewer vectors than lanes, two lanes move each.
BasicCoord<Int> SubtileReader::getVectorPlace(int64_t index) const {
  const SharedTile &piece = input.piece;
  int64_t width = kVectorBytes / piece.getElementBytes();
  int64_t perRow = piece.shape.column / width;
  return {t.lane / perRow % piece.shape.row + index * kWarpSize / perRow,
          t.lane % perRow * width};
}

/// Past the ends it finds the last row, or the last `width` columns.
Value SubtileReader::locate(BasicCoord<Int> at, int64_t width) {
  SmallVector<Int> indices = t.getInts(op.getIndices());
  indices.end()[-2] = at.row.min(t.getInt(op.getRows()) - 1);
  indices.back() = at.column.min(t.getInt(op.getColumns()) - width);
  return t.getElementAddress(input.memref, indices);
}

void SubtileReader::fetch(BasicCoord<Int> at) {
  Type type = t.getVectorType(kVectorBytes);
  auto load = [&] {
    return llvm::map_to_vector(
        llvm::seq(countVectors()), [&](int64_t index) -> Value {
          return LLVM::LoadOp::create(
              t.b, type,
              locate(at + getVectorPlace(index),
                     kVectorBytes / input.piece.getElementBytes()),
              kVectorBytes);
        });
  };
  fetched.push_back({at, emitIfElse(t.b, input.aligned, load, [&] {
                       return SmallVector<Value>(
                           countVectors(), LLVM::ZeroOp::create(t.b, type));
                     })});
}

void SubtileReader::copyElements(Value buffer, BasicCoord<Int> at) {
  const SharedTile &piece = input.piece;
  emitLoop(t.b, t.lane, Int(t.b, piece.shape.row * piece.shape.column),
           kWarpSize, [&](Int number) {
             BasicCoord<Int> local{number / piece.shape.column,
                                   number % piece.shape.column};
             Value element = LLVM::LoadOp::create(
                 t.b, t.getVectorType(piece.getElementBytes()),
                 locate(at + local, 1), piece.getElementBytes());
             LLVM::StoreOp::create(
                 t.b, element,
                 SharedAddresses(t, piece, local).get(buffer, {0, 0}),
                 piece.getElementBytes());
           });
}

SmallVector<Value> SubtileReader::take(Value buffer, const Layout &layout) {
  const SharedTile &piece = input.piece;
  Fetched oldest = std::move(fetched.front());
  fetched.pop_front();
  auto putVectors = [&] {
    for (auto [index, vector] : llvm::enumerate(oldest.vectors))
      LLVM::StoreOp::create(
          t.b, vector,
          SharedAddresses(t, piece, getVectorPlace(int64_t(index)))
              .get(buffer, {0, 0}),
          kVectorBytes);
  };
  int64_t lanes = piece.getBytes() / kVectorBytes;
  emitIf(
      t.b, input.aligned,
      [&] {
        lanes < kWarpSize ? emitIf(t.b, t.lane < lanes, putVectors)
                          : putVectors();
      },
      [&] { copyElements(buffer, oldest.at); });
  t.syncWarp();

  SharedAddresses addresses(t, piece, layout.apply(Index::Lane, t.lane));
  int64_t width = getVectorWidth(layout);
  Type type =
      VectorType::get(width, t.b.getIntegerType(8 * piece.getElementBytes()));
  SmallVector<Value> elements;
  for (int64_t first = 0; first < layout.getSize(Index::Register);
       first += width)
    for (Value stored : t.unpack(LLVM::LoadOp::create(
             t.b, type,
             addresses.get(buffer, layout.apply(Index::Register, first)),
             width * piece.getElementBytes())))
      elements.push_back(
          t.fromStored(stored, getElementTypeOrSelf(input.memref)));
  t.syncWarp();
  return elements;
}
