//===- Store.cpp - From registers to global memory ------------------------===//

#include "PieceWriter.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static void waitForBulkReads(Thread &t, int64_t pending) {
  NVVM::CpAsyncBulkWaitGroupOp::create(t.b, pending, t.b.getUnitAttr());
}

namespace {
/// Moves one warp's part of a fragment out, a staging buffer at a time.
class Stager {
public:
  Stager(Thread &t, StoreOp op)
      : t(t), op(op), piece(op.getStaging().getType().getBuffer().getTile()),
        pieceLayout(getAccumulatorLayout(piece.shape, {1, 1}, 1)),
        perPiece(pieceLayout.getSize(Index::Register)), depth(op.getDepth()),
        indices(t.getInts(op.getIndices())),
        end{t.getInt(op.getRows()), t.getInt(op.getColumns())}, writer(t, op) {}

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

    // No load moves up past a piece's staging. Those of scales are few, so they
    // all go first, and are in flight together.
    int64_t ahead = hasFewLoads() ? pieces : 1, computed = 0;
    auto getElements = [&](int64_t index) {
      return MutableArrayRef(sums).slice(index * perPiece, perPiece);
    };
    for (int64_t index : llvm::seq(pieces)) {
      for (; computed < std::min(pieces, index + ahead); ++computed)
        if (failed(compute(
                getElements(computed),
                origin + layout.apply(Index::Register, computed * perPiece),
                lowerBody)))
          return failure();
      Coord place = layout.apply(Index::Register, index * perPiece);
      BasicCoord<Int> at = origin + place;
      ArrayRef<Value> elements = getElements(index);

      Value buffer = t.advance(buffers, index % depth * piece.getBytes());
      if (op.getMap())
        emitIf(t.b, t.elect(), [&] {
          waitForBulkReads(t, countStoresSinceLastUse(index, pieces));
        });
      t.syncWarp();
      stage(elements, buffer);
      Value previous =
          t.advance(buffers, (index + depth - 1) % depth * piece.getBytes());
      writer.write({buffer, previous, at, place.column});
    }
    return success();
  }

private:
  /// Whether the region reads, but nothing that varies along both axes.
  bool hasFewLoads() {
    auto loads = op.getBody().getOps<GetOp>();
    return !loads.empty() && llvm::all_of(loads, [](GetOp get) {
      return get.getIndices().size() < 2;
    });
  }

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
      // LLVM has no vectors of the 8-bit types.
      if (piece.elementBytes == 1)
        element = t.toStored(element);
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

  Thread &t;
  StoreOp op;
  SharedTile piece;
  Layout pieceLayout;
  int64_t perPiece, depth;
  SmallVector<Int> indices;
  BasicCoord<Int> end;
  PieceWriter writer;
};
} // namespace

/// Hoisted out of the loop over tiles, a store's addresses would be live all
/// through the products. Nothing that follows from a shuffle is hoisted.
static Int getUnhoistedLane(Thread &t) {
  return t.shuffle(t.lane, t.lane) % kWarpSize;
}

LogicalResult tile::lower(Thread &t, StoreOp op,
                          function_ref<LogicalResult(Block &)> lowerBody) {
  llvm::SaveAndRestore lane(t.lane, getUnhoistedLane(t));
  return Stager(t, op).run(lowerBody);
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
