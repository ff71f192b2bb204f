//===- Store.cpp - From registers to global memory ------------------------===//

#include "Conversion/TileToNVVM/Lowerings.h"
#include "Conversion/TileToNVVM/SegmentWriter.h"
#include "Conversion/TileToNVVM/SubtileReader.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

/// Hoisted out of the loop over tiles, a store's addresses would be live all
/// through the products. Nothing that follows from a shuffle is hoisted.
static Int getUnhoistedLane(Thread &t) {
  return t.shuffle(t.lane, t.lane) % kWarpSize;
}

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
        end{t.getInt(op.getRows()), t.getInt(op.getColumns())} {
    outputs.push_back(
        {op.getDestination(), op.getMap(), t.getInt(op.getAligned()), piece});
    for (auto [twin, aligned] :
         llvm::zip_equal(llvm::concat<Value>(op.getInputs(), op.getOthers()),
                         op.getTwinsAligned())) {
      int64_t bytes = t.getView(twin).elementBytes;
      StagedArray array{twin,
                        nullptr,
                        t.getInt(aligned),
                        {piece.shape, 8 * bytes, piece.shape.column * bytes}};
      if (readers.size() < op.getInputs().size())
        readers.emplace_back(t, op, array);
      else
        outputs.push_back(array);
    }
  }

  LogicalResult run(function_ref<LogicalResult(Block &)> lowerBody) {
    Layout layout = op.getElementsType().getLayout();
    auto [sums, partners] = unpackSums();
    int64_t pieces = int64_t(sums.size()) / perPiece;
    BasicCoord<Int> origin =
        BasicCoord<Int>{indices.end()[-2], indices.back()} +
        layout.apply(Index::Warp, t.getGroupWarp(op));
    auto getPlace = [&](int64_t index) {
      return layout.apply(Index::Register, index * perPiece);
    };
    Value buffers =
        t.advance(t.get(op.getStaging()), (t.warp - getRole(op).firstWarp) *
                                              (depth * piece.getBytes()));
    // No load moves up past a piece's staging. Those of scales are few, so
    // where there are registers they all go first, and are in flight together.
    bool hasRoom =
        sums.size() + partners.size() <= 96 && t.kernel.getWarps() <= 16;
    int64_t ahead = hasRoom && hasFewLoads() ? pieces : 1, fetched = 0;
    SmallVector<Results> computed;
    std::optional<SegmentWriter> segment;

    for (int64_t index : llvm::seq(pieces)) {
      for (; fetched < pieces && mayFetch(fetched, index); ++fetched)
        for (SubtileReader &reader : readers)
          reader.fetch(origin + getPlace(fetched));
      // Segments leave the last buffer to the others.
      Value buffer =
          t.advance(buffers, (op.getSegment() ? depth - 1 : index % depth) *
                                 piece.getBytes());
      auto claimBuffer = [&] {
        if (op.getMap())
          emitIf(t.b, t.elect(), [&] {
            waitForBulkReads(t, countStoresSinceLastUse(index, pieces));
          });
        t.syncWarp();
      };

      if (!readers.empty())
        claimBuffer();
      // What one piece reads would otherwise stay in registers for the next.
      if (ahead == 1 && index > 0 && !op.getBody().getOps<GetOp>().empty())
        t.lane = getUnhoistedLane(t);
      for (auto next = int64_t(computed.size());
           next < std::min(pieces, index + ahead); ++next)
        if (failed(compute(ArrayRef(sums).slice(next * perPiece, perPiece),
                           partners.empty() ? ArrayRef<Value>()
                                            : ArrayRef(partners).slice(
                                                  next * perPiece, perPiece),
                           origin + getPlace(next), buffer,
                           computed.emplace_back(), lowerBody)))
          return failure();
      if (readers.empty())
        claimBuffer();

      // The destination goes last, as its store may keep the buffer.
      for (auto [output, elements] :
           llvm::reverse(llvm::zip_equal(outputs, computed[index]))) {
        if (op.getSegment() && &output == outputs.begin()) {
          stageInSegment(segment, elements, buffers, origin, getPlace(index));
          continue;
        }
        stage(elements, output.piece, buffer);
        SubtileWriter(t, op, output).write(buffer, origin + getPlace(index));
        if (&output != outputs.begin())
          t.syncWarp();
      }
    }
    return success();
  }

private:
  /// A lane's elements of one piece of each output.
  using Results = SmallVector<SmallVector<Value>, 1>;

  /// The sums of the result's columns, and those in a pair's other half.
  std::array<SmallVector<Value>, 2> unpackSums() {
    Layout layout = op.getValue().getType().getLayout();
    int64_t columns = op.getElementsType().getColumns();
    std::array<SmallVector<Value>, 2> halves;
    for (auto [index, sum] :
         llvm::enumerate(unpackRegisters(t.b, t.get(op.getValue()))))
      halves[layout.apply(Index::Register, int64_t(index)).column / columns]
          .push_back(sum);
    return halves;
  }

  /// Whether the region is short and reads, but nothing that varies along both
  /// axes.
  bool hasFewLoads() {
    auto loads = op.getBody().getOps<GetOp>();
    auto isFloatOp = [](Operation &inner) {
      return llvm::any_of(inner.getResultTypes(), llvm::IsaPred<FloatType>);
    };
    return !loads.empty() && op.getTwinsAligned().empty() &&
           llvm::count_if(op.getBody().front(), isFloatOp) <= 8 &&
           llvm::all_of(loads,
                        [](GetOp get) { return get.getIndices().size() < 2; });
  }

  /// Whether there are registers for the inputs of piece `wanted`, once `done`
  /// pieces have given up theirs.
  bool mayFetch(int64_t wanted, int64_t done) const {
    int64_t words = 0;
    for (const SubtileReader &reader : readers)
      words += reader.getWords();
    return wanted == done || (wanted - done + 1) * words <=
                                 StoreOp::kFetchedRegisters + done * perPiece;
  }

  /// Runs the region on the sums of the piece at `at`. Past the ends it gets
  /// a place inside, so that it can read there.
  LogicalResult compute(ArrayRef<Value> sums, ArrayRef<Value> partners,
                        BasicCoord<Int> at, Value buffer, Results &results,
                        function_ref<LogicalResult(Block &)> lowerBody) {
    Block &body = op.getBody().front();
    Results inputs =
        llvm::map_to_vector<1>(readers, [&](SubtileReader &reader) {
          return reader.take(buffer, pieceLayout);
        });
    results.resize(outputs.size());
    // Where pieces lie wholly inside or outside, one bound serves all elements.
    auto bound = [&](Int start, Int end, int64_t side, Int lane,
                     int64_t distance) -> Value {
      if (end.getConstant().value_or(1) % side != 0)
        return (start + lane + distance).min(end - 1);
      return arith::AddIOp::create(t.b, start.min(end - side) + lane,
                                   lane.like(distance),
                                   arith::IntegerOverflowFlags::nuw);
    };
    BasicCoord<Int> lane = pieceLayout.apply(Index::Lane, t.lane);
    for (auto [index, sum] : llvm::enumerate(sums)) {
      Coord distance = pieceLayout.apply(Index::Register, int64_t(index));
      t.set(body.getArgument(0), sum);
      if (op.getPaired())
        t.set(body.getArguments().back(), partners[index]);
      if (!body.getArgument(1).use_empty())
        t.set(body.getArgument(1),
              bound(at.row, end.row, piece.shape.row, lane.row, distance.row));
      if (!body.getArgument(2).use_empty())
        t.set(body.getArgument(2),
              bound(at.column, end.column, piece.shape.column, lane.column,
                    distance.column));
      for (auto [argument, input] :
           llvm::zip(body.getArguments().drop_front(3), inputs))
        t.set(argument, input[index]);
      if (failed(lowerBody(body)))
        return failure();
      // LLVM has no vectors of the 8-bit types.
      for (auto [elements, yielded] :
           llvm::zip_equal(results, body.getTerminator()->getOperands()))
        elements.push_back(yielded.getType().getIntOrFloatBitWidth() == 8
                               ? t.toStored(t.get(yielded))
                               : t.get(yielded));
    }
    return success();
  }

  /// A tile's first pieces reuse the buffers of the last pieces of the tile
  /// before, which are further back when `depth` does not divide `pieces`.
  int64_t countStoresSinceLastUse(int64_t index, int64_t pieces) const {
    return index >= depth ? depth - 1 : index + (pieces - 1 - index) % depth;
  }

  /// Pieces come row by row. `place` is one's place in the warp's part.
  void stageInSegment(std::optional<SegmentWriter> &segment,
                      ArrayRef<Value> elements, Value buffers,
                      BasicCoord<Int> origin, Coord place) {
    FragmentType type = op.getElementsType();
    int64_t width = llvm::alignTo(op.getSegment(), piece.shape.column);
    int64_t column = place.column % width;
    int64_t rest = type.getColumns() / type.getWarpColumns() - place.column;
    if (op.getJoined() && place.column >= width)
      return;
    if (column == 0)
      segment.emplace(t, op, buffers, origin + place, std::min(width, rest));
    segment->stage(elements, pieceLayout, column);
    if (std::min(width - column, rest) == piece.shape.column)
      segment->write();
  }

  void stage(ArrayRef<Value> registers, const SharedTile &piece, Value buffer) {
    if (t.chip.has(Feature::StoreMatrix) &&
        holdsMatrices(pieceLayout, piece.elementBits))
      return stageMatrices(registers, piece, buffer);
    SharedAddresses addresses(t, piece, pieceLayout.apply(Index::Lane, t.lane));
    int64_t width = getVectorWidth(pieceLayout);
    for (int64_t i = 0; i < perPiece; i += width)
      LLVM::StoreOp::create(
          t.b, t.pack(registers.slice(i, width)),
          addresses.get(buffer, pieceLayout.apply(Index::Register, i)),
          width * piece.getElementBytes());
  }

  void stageMatrices(ArrayRef<Value> registers, const SharedTile &piece,
                     Value buffer) {
    int64_t perWord = 4 / piece.getElementBytes();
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
  SmallVector<SubtileReader, 0> readers;
  /// The destination, and then the others.
  SmallVector<StagedArray, 1> outputs;
};
} // namespace

LogicalResult tile::lower(Thread &t, StoreOp op,
                          function_ref<LogicalResult(Block &)> lowerBody) {
  llvm::SaveAndRestore lane(t.lane, getUnhoistedLane(t));
  return Stager(t, op).run(lowerBody);
}

LogicalResult tile::lower(Thread &t, StorePartialsOp op) {
  FragmentType type = op.getValue().getType();
  Layout layout = type.getLayout();
  BasicCoord<Int> origin = layout.apply(Index::Warp, t.getGroupWarp(op)) +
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
