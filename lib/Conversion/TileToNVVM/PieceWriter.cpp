//===- PieceWriter.cpp - From staging buffers to global memory ------------===//

#include "PieceWriter.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

void PieceWriter::write(const StagedPiece &staged) {
  Value buffer = staged.buffer;
  BasicCoord<Int> at = staged.at;
  Int whole = array.aligned;
  if (array.map) {
    NVVM::FenceProxyOp::create(
        t.b, NVVM::ProxyKind::async_shared,
        NVVM::SharedSpaceAttr::get(op.getContext(),
                                   NVVM::SharedSpace::shared_cta));
    // TMA knows only where the memref ends.
    if (op.getClipped())
      whole = whole & (at.row + piece.shape.row <= end.row);
  }
  // The other side is long, so it goes out of the instruction cache's way.
  if (!whole.getConstant())
    whole = {t.b, LLVM::ExpectOp::create(t.b, whole, whole.like(1))};
  t.syncWarp();
  emitIf(
      t.b, whole,
      [&] { array.map ? writeByTMA(buffer, at) : writeVectors(buffer, at); },
      [&] { realigns() ? writeRealigned(staged) : writeElements(buffer, at); });
  // An empty group keeps the count that the waits rely on.
  if (array.map)
    emitIf(t.b, t.elect(),
           [&] { NVVM::CpAsyncBulkCommitGroupOp::create(t.b); });
}

SmallVector<Int> PieceWriter::getIndices(BasicCoord<Int> at) const {
  SmallVector<Int> all = indices;
  std::tie(all.end()[-2], all.back()) = std::tie(at.row, at.column);
  return all;
}

void PieceWriter::writeByTMA(Value buffer, BasicCoord<Int> at) {
  emitIf(t.b, t.elect(), [&] {
    NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
        t.b, t.get(array.map), buffer,
        llvm::to_vector_of<Value>(llvm::reverse(getIndices(at))),
        /*l2CacheHint=*/Value(), NVVM::TMAStoreMode::TILE,
        /*predicate=*/Value());
  });
}

/// Each lane moves `width` elements from `local` in the piece at `at`, and
/// from each of `distances` after that. All loads come first, so that they
/// are in flight together.
void PieceWriter::move(Value buffer, BasicCoord<Int> at, BasicCoord<Int> local,
                       ArrayRef<Coord> distances, int64_t width) {
  int64_t bytes = width * piece.elementBytes;
  SharedAddresses addresses(t, piece, local);
  SmallVector<Value> loaded;
  for (Coord distance : distances)
    loaded.push_back(LLVM::LoadOp::create(
        t.b, t.getVectorType(bytes), addresses.get(buffer, distance), bytes));

  BasicCoord<Int> first = at + local;
  Value destination = array.memref;
  bool windowed = !op.getLookUp().empty();
  Value address =
      windowed ? Value() : t.getElementAddress(destination, getIndices(first));
  ArrayRef<Int> strides = t.getView(destination).strides;
  for (auto [distance, data] : llvm::zip_equal(distances, loaded)) {
    BasicCoord<Int> global = first + distance;
    SmallVector<Int> found;
    if (windowed)
      found = t.lookUp(op.getLookUp(), global);
    Value to = windowed
                   ? t.getElementAddress(destination, found)
                   : t.advance(address, (strides.end()[-2] * distance.row +
                                         strides.back() * distance.column) *
                                            piece.elementBytes);
    emitIf(t.b,
           (global.row < end.row) & (global.column < end.column) &
               t.isInside(destination, found),
           [&, data = data] { LLVM::StoreOp::create(t.b, data, to, bytes); });
  }
}

/// Adjacent lanes take adjacent vectors, so the stores coalesce.
void PieceWriter::writeVectors(Value buffer, BasicCoord<Int> at) {
  int64_t width = kVectorBytes / piece.elementBytes;
  int64_t perRow = piece.shape.column / width;
  int64_t lanes = std::min(kWarpSize, piece.shape.row * perRow);
  emitIf(t.b, lanes < kWarpSize ? t.lane < lanes : Int(t.b, 1, /*bits=*/1),
         [&] {
           for (int64_t row = 0; row < piece.shape.row; row += lanes / perRow)
             move(buffer, at, {t.lane / perRow + row, t.lane % perRow * width},
                  Coord{0, 0}, width);
         });
}

/// Lanes run along whichever dimension is contiguous. Unrolled, the many
/// accesses would spill, so they go round a loop a few at a time.
void PieceWriter::writeElements(Value buffer, BasicCoord<Int> at) {
  constexpr int64_t kAccessesAtOnce = 8;
  ArrayRef<Int> strides = t.getView(array.memref).strides;
  bool down = op.getLookUp().empty() ? strides.end()[-2].getConstant() == 1
                                     : op.getDown();
  auto orient = [&](auto coord) { return down ? coord.transpose() : coord; };

  Coord shape = orient(piece.shape);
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

bool PieceWriter::realigns() {
  return array.memref == op.getDestination() && !array.map &&
         op.getLookUp().empty() && op.getDepth() > 1 &&
         piece.swizzle > kVectorBytes && piece.elementBytes > 1 &&
         t.getView(array.memref).strides.back().getConstant() == 1;
}

/// A part of a chunk takes L2 as long as a whole one. So each row's window is
/// moved back to a chunk's start, into the piece before, and only the two ends
/// of the warp's row are left as parts.
///
///   pieces    |       0       |       1       |
///   chunks      |       |       |       |       |
///   written   head with 0|    with 1     |tail
void PieceWriter::writeRealigned(const StagedPiece &staged) {
  int64_t bytes = piece.elementBytes, columns = piece.shape.column;
  int64_t width = kVectorBytes / bytes;
  int64_t chunk = std::min(kWriteChunkBytes, piece.swizzle) / bytes;
  FragmentType type = op.getValue().getType();
  // Columns count from the start of the warp's part.
  Int first = staged.at.column - staged.column;
  Int length = (end.column - first)
                   .maxSigned(0)
                   .min(type.getColumns() / type.getWarpColumns());
  Value corner =
      t.getElementAddress(array.memref, getIndices({staged.at.row, first}));
  Int pitch = t.getView(array.memref).strides.end()[-2];

  // The elements of a row's first chunk that lie before the row.
  auto getLead = [&](Int row) {
    Int low(t.b, LLVM::PtrToIntOp::create(t.b, t.b.getI32Type(), corner));
    return (low / bytes + row * pitch.cast(32)) % chunk;
  };
  // Volatile loads stay ahead of the stores' branches, and so overlap.
  auto load = [&](BasicCoord<Int> from, int64_t down, int64_t size) -> Value {
    Value buffer = staged.buffer;
    if (staged.column > 0)
      buffer = arith::SelectOp::create(t.b, from.column < staged.column,
                                       staged.previous, buffer);
    SharedAddresses addresses(t, piece, {from.row, from.column % columns});
    return LLVM::LoadOp::create(t.b, t.getVectorType(size),
                                addresses.get(buffer, {down, 0}), size,
                                /*isVolatile=*/true);
  };
  Int rows = (end.row - staged.at.row).maxSigned(0);
  auto store = [&](Int wanted, Value data, BasicCoord<Int> at, int64_t down,
                   int64_t size) {
    Value to = t.advance(
        t.advance(corner,
                  (at.row.cast(64) * pitch + at.column.cast(64)) * bytes),
        pitch * (down * bytes));
    emitIf(t.b, wanted & (at.row + down < rows),
           [&] { LLVM::StoreOp::create(t.b, data, to, size); });
  };

  int64_t perRow = columns / width;
  Int row = t.lane / perRow, window = t.lane % perRow * width + staged.column;
  auto getColumn = [&](int64_t down) {
    return (window - getLead(row + down)).maxSigned(0);
  };
  SmallVector<std::pair<int64_t, SmallVector<Value>>> vectors;
  for (int64_t down = 0; down < piece.shape.row; down += kWarpSize / perRow) {
    SmallVector<Value> words;
    for (Int held : {getColumn(down), getColumn(down) + (width - 1)})
      words.append(
          t.unpack(load({row, held / width * width}, down, kVectorBytes)));
    vectors.push_back({down, words});
  }
  for (auto &[down, words] : vectors) {
    Int lead = getLead(row + down), column = getColumn(down),
        start = window / chunk * chunk;
    store(
        (lead <= start) & (start + chunk <= length + lead),
        t.pack(t.dropBytes(words, column % width * bytes, kVectorBytes, bytes)),
        {row, column}, down, kVectorBytes);
  }

  // Adjacent lanes take adjacent elements, which makes one access of each end.
  auto writeEnds = [&](bool heads) {
    Int element = t.lane % chunk;
    Int column = heads ? element : (length - 1 - element).maxSigned(0);
    element = (element < length).select(element, element.like(chunk));
    emitLoop(t.b, Int(t.b, 0), Int(t.b, piece.shape.row / kSwizzleRows), 1,
             [&](Int turn) {
               BasicCoord<Int> at{turn * kSwizzleRows + t.lane / chunk, column};
               SmallVector<std::pair<int64_t, Value>> loaded;
               for (int64_t down = 0; down < kSwizzleRows;
                    down += kWarpSize / chunk)
                 loaded.push_back({down, load(at, down, bytes)});
               for (auto [down, data] : loaded) {
                 Int lead = getLead(at.row + down);
                 Int count = heads ? lead.like(chunk) - lead : length + lead;
                 store(element < count % chunk, data, at, down, bytes);
               }
             });
  };
  if (staged.column == 0)
    writeEnds(/*heads=*/true);
  emitIf(t.b, length - (staged.column + 1) < columns,
         [&] { writeEnds(/*heads=*/false); });
}
