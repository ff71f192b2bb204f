//===- SubtileWriter.cpp - From staging buffers to global memory ----------===//

#include "Conversion/TileToNVVM/SubtileWriter.h"

#include "Conversion/TileToNVVM/Lowerings.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

void SubtileWriter::write(Value buffer, BasicCoord<Int> at) {
  Int whole = array.aligned;
  if (array.map) {
    emitProxyFence(t);
    // TMA clips only to the memref's bounds, not to the op's `rows`.
    if (op.getClipped())
      whole = whole & (at.row + subtile.shape.row <= end.row);
  }
  // The element-wise fallback is long, so mark it unlikely to keep it out of
  // the instruction cache.
  if (!whole.getConstant())
    whole = {t.b, LLVM::ExpectOp::create(t.b, whole, whole.like(1))};
  t.syncWarp();
  emitIf(
      t.b, whole,
      [&] { array.map ? writeByTMA(buffer, at) : writeVectors(buffer, at); },
      [&] { writeElements(buffer, at); });
  // Commit even an empty group, because the waits count groups. All lanes
  // commit and wait, which takes less time than to elect one.
  if (array.map)
    NVVM::CpAsyncBulkCommitGroupOp::create(t.b);
}

SmallVector<Int> SubtileWriter::getIndices(BasicCoord<Int> at) const {
  SmallVector<Int> all = indices;
  std::tie(all.end()[-2], all.back()) = std::tie(at.row, at.column);
  return all;
}

void SubtileWriter::writeByTMA(Value buffer, BasicCoord<Int> at) {
  emitIf(t.b, t.elect(), [&] {
    NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
        t.b, t.get(array.map), buffer,
        llvm::to_vector_of<Value>(llvm::reverse(getIndices(at))),
        /*l2CacheHint=*/Value(), NVVM::TMAStoreMode::TILE,
        /*predicate=*/Value());
  });
}

/// Each lane moves `width` elements from `local` in the subtile at `at`, and
/// from each of `distances` after that. All loads come first, so that they are
/// in flight together.
void SubtileWriter::move(Value buffer, BasicCoord<Int> at,
                         BasicCoord<Int> local, ArrayRef<Coord> distances,
                         int64_t width) {
  int64_t bytes = width * subtile.getElementBytes();
  SharedAddresses addresses(t, subtile, local);
  SmallVector<Value> loaded;
  for (Coord distance : distances)
    loaded.push_back(t.load(addresses.get(buffer, distance), bytes));

  BasicCoord<Int> first = at + local;
  Value destination = array.memref;
  bool indexed = !op.getIndexing().empty();
  Value address =
      indexed ? Value() : t.getElementAddress(destination, getIndices(first));
  ArrayRef<Int> strides = t.getView(destination).strides;
  for (auto [distance, data] : llvm::zip_equal(distances, loaded)) {
    BasicCoord<Int> global = first + distance;
    SmallVector<Int> found;
    if (indexed)
      found = t.emitIndexing(op.getIndexing(), global);
    Value to = indexed ? t.getElementAddress(destination, found)
                       : t.advance(address, (strides.end()[-2] * distance.row +
                                             strides.back() * distance.column) *
                                                subtile.getElementBytes());
    emitIf(t.b,
           (global.row < end.row) & (global.column < end.column) &
               t.isInside(destination, found),
           [&, data = data] { LLVM::StoreOp::create(t.b, data, to, bytes); });
  }
}

/// Adjacent lanes take adjacent vectors, so the stores coalesce.
void SubtileWriter::writeVectors(Value buffer, BasicCoord<Int> at) {
  int64_t width = kVectorBytes / subtile.getElementBytes();
  int64_t perRow = subtile.shape.column / width;
  int64_t lanes = std::min(kWarpSize, subtile.shape.row * perRow);
  emitIf(t.b, lanes < kWarpSize ? t.lane < lanes : Int(t.b, 1, /*bits=*/1),
         [&] {
           for (int64_t row = 0; row < subtile.shape.row; row += lanes / perRow)
             move(buffer, at, {t.lane / perRow + row, t.lane % perRow * width},
                  Coord{0, 0}, width);
         });
}

/// Lanes run along whichever dimension is contiguous. Fully unrolled, the many
/// accesses would spill registers, so a loop does a few at a time.
void SubtileWriter::writeElements(Value buffer, BasicCoord<Int> at) {
  constexpr int64_t kAccessesAtOnce = 8;
  ArrayRef<Int> strides = t.getView(array.memref).strides;
  bool down = op.getIndexing().empty() ? strides.end()[-2].getConstant() == 1
                                       : op.getDown();
  auto orient = [&](auto coord) { return down ? coord.transpose() : coord; };

  Coord shape = orient(subtile.shape);
  int64_t across = std::min(kWarpSize, shape.column);
  int64_t rows =
      std::min(shape.row, kAccessesAtOnce * kWarpSize / shape.column);
  SmallVector<Coord> distances;
  for (int64_t row = 0; row < rows; row += kWarpSize / across)
    for (int64_t column = 0; column < shape.column; column += across)
      distances.push_back(orient(Coord{row, column}));

  BasicCoord<Int> corner = orient(at), limit = orient(end);
  Int inside = (limit.row - corner.row).maxSigned(0).min(shape.row);
  emitLoop(t.b, Int(t.b, 0), inside, rows, [&](Int row) {
    move(buffer, at,
         orient(BasicCoord<Int>{row + t.lane / across, t.lane % across}),
         distances, 1);
  });
}
