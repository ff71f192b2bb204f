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
        perPiece(pieceLayout.getSize(Index::Register)), depth(op.getDepth()) {}

  void run() {
    Layout layout = op.getValue().getType().getLayout();
    SmallVector<Value> registers = unpackRegisters(t.b, t.get(op.getValue()));
    int64_t pieces = int64_t(registers.size()) / perPiece;
    BasicCoord<Int> origin =
        BasicCoord<Int>{t.getInt(op.getRow()), t.getInt(op.getColumn())} +
        layout.apply(Index::Warp, t.getTeamWarp(op));
    Value buffers =
        t.advance(t.get(op.getStaging()), (t.warp - getRole(op).firstWarp) *
                                              (depth * piece.getBytes()));
    bool usesTMA = isa<TensorMapType>(op.getDestination().getType());
    for (int64_t index : llvm::seq(pieces)) {
      Value buffer = t.advance(buffers, index % depth * piece.getBytes());
      if (usesTMA)
        emitIf(t.b, t.elect(), [&] {
          waitForBulkReads(t, countStoresSinceLastUse(index, pieces));
        });
      t.syncWarp();
      stage(ArrayRef(registers).slice(index * perPiece, perPiece), buffer);
      BasicCoord<Int> at =
          origin + layout.apply(Index::Register, index * perPiece);
      usesTMA ? writeByTMA(buffer, at) : writeByThreads(buffer, at);
    }
  }

private:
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

  void writeByTMA(Value buffer, BasicCoord<Int> at) {
    NVVM::FenceProxyOp::create(
        t.b, NVVM::ProxyKind::async_shared,
        NVVM::SharedSpaceAttr::get(op.getContext(),
                                   NVVM::SharedSpace::shared_cta));
    t.syncWarp();
    emitIf(t.b, t.elect(), [&] {
      NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
          t.b, t.get(op.getDestination()), buffer,
          ValueRange{at.column, at.row}, /*l2CacheHint=*/Value(),
          NVVM::TMAStoreMode::TILE, /*predicate=*/Value());
      NVVM::CpAsyncBulkCommitGroupOp::create(t.b);
    });
  }

  /// Adjacent lanes take adjacent vectors, so the stores coalesce.
  void writeByThreads(Value buffer, BasicCoord<Int> at) {
    t.syncWarp();
    auto matrix = cast<MemRefType>(op.getDestination().getType());
    int64_t bytes = op.getVectorBytes(), width = bytes / piece.elementBytes;
    int64_t perRow = piece.shape.column / width;
    Int vectors(t.b, piece.shape.row * perRow);
    auto write = [&](Int vector) {
      BasicCoord<Int> local{vector / perRow, vector % perRow * width};
      BasicCoord<Int> global = at + local;
      emitIf(t.b, isInside(matrix, global), [&] {
        Value data = LLVM::LoadOp::create(
            t.b, t.getVectorType(bytes),
            SharedAddresses(t, piece, local).get(buffer, {0, 0}), bytes);
        LLVM::StoreOp::create(t.b, data,
                              t.getAddress(op.getDestination(), global), bytes);
      });
    };
    // Narrow vectors are many, and unrolled they would spill.
    if (bytes < kVectorBytes || piece.shape.row * perRow < kWarpSize)
      return emitLoop(t.b, t.lane, vectors, kWarpSize, write);
    for (int64_t first = 0; first < piece.shape.row * perRow;
         first += kWarpSize)
      write(t.lane + first);
  }

  Thread &t;
  StoreOp op;
  SharedTile piece;
  Layout pieceLayout;
  int64_t perPiece, depth;
};
} // namespace

LogicalResult tile::lower(Thread &t, StoreOp op) {
  // Hoisted out of the loop over tiles, the store's addresses would be live all
  // through the products. Nothing that follows from a shuffle is hoisted, so
  // warps that also hold factors pass their lane through one.
  llvm::SaveAndRestore lane(t.lane, op->getParentOfType<RolesOp>()
                                        ? t.lane
                                        : t.shuffle(t.lane, t.lane));
  PieceWriter(t, op).run();
  return success();
}

LogicalResult tile::lower(Thread &t, StoreWaitOp) {
  emitIf(t.b, t.elect(), [&] { waitForBulkReads(t, 0); });
  return success();
}
