//===- Store.cpp - From registers to global memory ------------------------===//

#include "Thread.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static void waitForBulkReads(Thread &t, int64_t pending) {
  NVVM::CpAsyncBulkWaitGroupOp::create(t.b, pending, t.b.getUnitAttr());
}

namespace {
/// Moves one warp's part of a fragment out, a staging buffer at a time.
class PieceWriter {
public:
  PieceWriter(Thread &t, StoreOp op)
      : t(t), op(op), piece(op.getStaging().getType().getBuffer().getTile()),
        pieceLayout(getAccumulatorLayout(piece.shape, {1, 1}, 1)),
        perPiece(pieceLayout.getSize(Index::Register)), depth(op.getDepth()),
        indices(t.getInts(op.getIndices())),
        end{t.getInt(op.getRows()), t.getInt(op.getColumns())} {}

  LogicalResult run(function_ref<LogicalResult(Block &)> lowerBody) {
    Layout layout = op.getValue().getType().getLayout();
    SmallVector<Value> sums = unpackRegisters(t.b, t.get(op.getValue()));
    int64_t pieces = int64_t(sums.size()) / perPiece;
    BasicCoord<Int> origin =
        BasicCoord<Int>{indices.end()[-2], indices.back()} +
        layout.apply(Index::Warp, t.getTeamWarp(op));
    Value buffers =
        t.advance(t.get(op.getStaging()), (t.warp - getRole(op).firstWarp) *
                                              (depth * piece.getBytes()));

    for (int64_t index : llvm::seq(pieces)) {
      BasicCoord<Int> at =
          origin + layout.apply(Index::Register, index * perPiece);
      auto elements = MutableArrayRef(sums).slice(index * perPiece, perPiece);
      if (failed(compute(elements, at, lowerBody)))
        return failure();

      Value buffer = t.advance(buffers, index % depth * piece.getBytes());
      if (op.getMap())
        emitIf(t.b, t.elect(), [&] {
          waitForBulkReads(t, countStoresSinceLastUse(index, pieces));
        });
      t.syncWarp();
      stage(elements, buffer);
      write(buffer, at);
    }
    return success();
  }

private:
  /// Replaces the sums of the piece at `at` by the region's results. Past the
  /// ends the region gets the last row or column, so that it can read there.
  LogicalResult compute(MutableArrayRef<Value> elements, BasicCoord<Int> at,
                        function_ref<LogicalResult(Block &)> lowerBody) {
    Block &body = op.getBody().front();
    BasicCoord<Int> first = at + pieceLayout.apply(Index::Lane, t.lane);
    for (auto [index, element] : llvm::enumerate(elements)) {
      Coord distance = pieceLayout.apply(Index::Register, int64_t(index));
      t.set(body.getArgument(0), element);
      if (!body.getArgument(1).use_empty())
        t.set(body.getArgument(1), (first.row + distance.row).min(end.row - 1));
      if (!body.getArgument(2).use_empty())
        t.set(body.getArgument(2),
              (first.column + distance.column).min(end.column - 1));
      if (failed(lowerBody(body)))
        return failure();
      element = t.get(body.getTerminator()->getOperand(0));
    }
    return success();
  }

  /// A tile's first pieces reuse the buffers of the last pieces of the tile
  /// before, which are further back when `depth` does not divide `pieces`.
  int64_t countStoresSinceLastUse(int64_t index, int64_t pieces) const {
    return index >= depth ? depth - 1 : index + (pieces - 1 - index) % depth;
  }

  void stage(ArrayRef<Value> registers, Value buffer) {
    if (t.chip.has(Feature::StoreMatrix) &&
        holdsMatrices(pieceLayout, piece.elementBytes))
      return stageMatrices(registers, buffer);
    SharedAddresses addresses(t, piece, pieceLayout.apply(Index::Lane, t.lane));
    int64_t width = getVectorWidth(pieceLayout);
    for (int64_t i = 0; i < perPiece; i += width)
      LLVM::StoreOp::create(
          t.b, t.pack(registers.slice(i, width)),
          addresses.get(buffer, pieceLayout.apply(Index::Register, i)),
          width * piece.elementBytes);
  }

  void stageMatrices(ArrayRef<Value> registers, Value buffer) {
    int64_t perWord = 4 / piece.elementBytes;
    int64_t count = std::min<int64_t>(4, perPiece / perWord);
    // Lane i gives the address of row i % 8 of matrix i / 8.
    BasicCoord<Int> row =
        pieceLayout.apply(Index::Register, t.lane / 8 % count * perWord);
    SharedAddresses addresses(t, piece, {row.row + t.lane % 8, row.column});
    for (int64_t i = 0; i < perPiece; i += count * perWord) {
      SmallVector<Value> words;
      for (int64_t word : llvm::seq(count))
        words.push_back(LLVM::BitcastOp::create(
            t.b, t.b.getI32Type(),
            t.pack(registers.slice(i + word * perWord, perWord))));
      NVVM::StMatrixOp::create(
          t.b, addresses.get(buffer, pieceLayout.apply(Index::Register, i)),
          words, NVVM::MMALayout::row,
          NVVM::LdStMatrixShapeAttr::get(op.getContext(), 8, 8),
          NVVM::LdStMatrixEltType::B16);
    }
  }

  void write(Value buffer, BasicCoord<Int> at) {
    Int whole = t.getInt(op.getAligned());
    if (op.getMap()) {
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
        [&] {
          op.getMap() ? writeByTMA(buffer, at) : writeVectors(buffer, at);
        },
        [&] { writeElements(buffer, at); });
    // An empty group keeps the count that the waits rely on.
    if (op.getMap())
      emitIf(t.b, t.elect(),
             [&] { NVVM::CpAsyncBulkCommitGroupOp::create(t.b); });
  }

  SmallVector<Int> getIndices(BasicCoord<Int> at) const {
    SmallVector<Int> all = indices;
    std::tie(all.end()[-2], all.back()) = std::tie(at.row, at.column);
    return all;
  }

  void writeByTMA(Value buffer, BasicCoord<Int> at) {
    emitIf(t.b, t.elect(), [&] {
      NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
          t.b, t.get(op.getMap()), buffer,
          llvm::to_vector_of<Value>(llvm::reverse(getIndices(at))),
          /*l2CacheHint=*/Value(), NVVM::TMAStoreMode::TILE,
          /*predicate=*/Value());
    });
  }

  /// Each lane moves `width` elements from `local` in the piece at `at`, and
  /// from each of `distances` after that. All loads come first, so that they
  /// are in flight together.
  void move(Value buffer, BasicCoord<Int> at, BasicCoord<Int> local,
            ArrayRef<Coord> distances, int64_t width) {
    int64_t bytes = width * piece.elementBytes;
    SharedAddresses addresses(t, piece, local);
    SmallVector<Value> loaded;
    for (Coord distance : distances)
      loaded.push_back(LLVM::LoadOp::create(
          t.b, t.getVectorType(bytes), addresses.get(buffer, distance), bytes));

    BasicCoord<Int> first = at + local;
    Value address = t.getElementAddress(op.getDestination(), getIndices(first));
    ArrayRef<Int> strides = t.getView(op.getDestination()).strides;
    for (auto [distance, data] : llvm::zip_equal(distances, loaded)) {
      BasicCoord<Int> global = first + distance;
      Value to = t.advance(address, (strides.end()[-2] * distance.row +
                                     strides.back() * distance.column) *
                                        piece.elementBytes);
      emitIf(t.b, (global.row < end.row) & (global.column < end.column),
             [&, data = data] { LLVM::StoreOp::create(t.b, data, to, bytes); });
    }
  }

  /// Adjacent lanes take adjacent vectors, so the stores coalesce.
  void writeVectors(Value buffer, BasicCoord<Int> at) {
    int64_t width = kVectorBytes / piece.elementBytes;
    int64_t perRow = piece.shape.column / width;
    int64_t lanes = std::min(kWarpSize, piece.shape.row * perRow);
    emitIf(
        t.b, lanes < kWarpSize ? t.lane < lanes : Int(t.b, 1, /*bits=*/1), [&] {
          for (int64_t row = 0; row < piece.shape.row; row += lanes / perRow)
            move(buffer, at, {t.lane / perRow + row, t.lane % perRow * width},
                 Coord{0, 0}, width);
        });
  }

  /// Lanes run along whichever dimension is contiguous. Unrolled, the many
  /// accesses would spill, so they go round a loop a few at a time.
  void writeElements(Value buffer, BasicCoord<Int> at) {
    constexpr int64_t kAccessesAtOnce = 8;
    ArrayRef<Int> strides = t.getView(op.getDestination()).strides;
    bool down = strides.end()[-2].getConstant() == 1;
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

  Thread &t;
  StoreOp op;
  SharedTile piece;
  Layout pieceLayout;
  int64_t perPiece, depth;
  SmallVector<Int> indices;
  BasicCoord<Int> end;
};
} // namespace

/// Hoisted out of the loop over tiles, a store's addresses would be live all
/// through the products. Nothing that follows from a shuffle is hoisted.
static Int getUnhoistedLane(Thread &t) { return t.shuffle(t.lane, t.lane); }

LogicalResult tile::lower(Thread &t, StoreOp op,
                          function_ref<LogicalResult(Block &)> lowerBody) {
  llvm::SaveAndRestore lane(t.lane, getUnhoistedLane(t));
  return PieceWriter(t, op).run(lowerBody);
}

LogicalResult tile::lower(Thread &t, SpillOp op) {
  FragmentType type = op.getValue().getType();
  Layout layout = type.getLayout();
  BasicCoord<Int> origin = layout.apply(Index::Warp, t.getTeamWarp(op)) +
                           layout.apply(Index::Lane, getUnhoistedLane(t));
  Value first = t.getElementAddress(
      op.getSlots(), {t.getInt(op.getSlot()), origin.row, origin.column});
  SmallVector<Value> sums = unpackRegisters(t.b, t.get(op.getValue()));
  // The four lanes of a row fill a sector, so there is no need to stage.
  int64_t width = getVectorWidth(layout);
  int64_t bytes = t.getView(op.getSlots()).elementBytes;
  for (size_t index = 0; index < sums.size(); index += width) {
    Coord at = layout.apply(Index::Register, int64_t(index));
    LLVM::StoreOp::create(
        t.b, t.pack(ArrayRef(sums).slice(index, width)),
        t.advance(first, (at.row * type.getColumns() + at.column) * bytes),
        width * bytes);
  }
  return success();
}

LogicalResult tile::lower(Thread &t, StoreWaitOp) {
  emitIf(t.b, t.elect(), [&] { waitForBulkReads(t, 0); });
  return success();
}
