//===- Store.cpp - From registers to global memory ------------------------===//

#include "Conversion/TileToNVVM/Lowerings.h"
#include "Conversion/TileToNVVM/SegmentWriter.h"
#include "Conversion/TileToNVVM/SubtileReader.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

/// Hoisted out of the loop over tiles, a store's addresses would be live all
/// through the mainloop. Nothing that follows from a shuffle is hoisted.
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
  Stager(Thread &t, StoreOp op, function_ref<LogicalResult(Block &)> lowerBody)
      : t(t), op(op), lowerBody(lowerBody),
        subtile(op.getStaging().getType().getBuffer().getTile()),
        subtileLayout(getAccumulatorLayout(subtile.shape, {1, 1}, 1)),
        perSubtile(subtileLayout.getSize(Index::Register)),
        depth(op.getDepth()),
        together(op.getSubtileType(op.getValue()).getColumns() /
                 subtile.shape.column) {
    outputs.push_back(
        {op.getDestination(), op.getMap(), t.getInt(op.getAligned()), subtile});
    for (auto [aux, aligned] : llvm::zip_equal(
             llvm::concat<Value>(op.getAuxInputs(), op.getAuxOutputs()),
             op.getAuxAligned())) {
      int64_t bytes = t.getView(aux).elementBytes;
      StagedArray array{
          aux,
          nullptr,
          t.getInt(aligned),
          {subtile.shape, 8 * bytes, subtile.shape.column * bytes}};
      if (readers.size() < op.getAuxInputs().size())
        readers.emplace_back(t, op, array);
      else
        outputs.push_back(array);
    }
  }

  LogicalResult run() {
    Layout layout = op.getElementsType().getLayout();
    SmallVector<SmallVector<Value>, 2> halves = unpackAccumulators();
    int64_t subtiles = int64_t(halves[0].size()) / perSubtile;
    SmallVector<Int> indices = t.getInts(op.getIndices());
    BasicCoord<Int> origin =
        BasicCoord<Int>{indices.end()[-2], indices.back()} +
        layout.apply(Index::Warp, t.getGroupWarp(op));
    auto getOffset = [&](int64_t index) {
      return layout.apply(Index::Register, index * perSubtile);
    };
    Value buffers =
        t.advance(t.get(op.getStaging()), (t.warp - getRole(op).firstWarp) *
                                              (depth * subtile.getBytes()));
    // No load moves up past a subtile's staging. The loads of scales are few,
    // so where there are registers they all go first, and are in flight
    // together.
    bool hasRoom =
        halves.size() * halves[0].size() <= 96 && t.kernel.getWarps() <= 16;
    int64_t ahead = hasRoom && hasFewLoads() ? subtiles : 1, fetched = 0;
    SmallVector<Results> computed;
    std::optional<SegmentWriter> segment;

    for (int64_t index : llvm::seq(subtiles)) {
      for (; fetched < subtiles && mayFetch(fetched, index); ++fetched)
        for (SubtileReader &reader : readers)
          reader.fetch(origin + getOffset(fetched));
      // Segments leave the last buffer to the auxiliary outputs.
      Value buffer =
          t.advance(buffers, (op.getSegment() ? depth - 1 : index % depth) *
                                 subtile.getBytes());
      auto claimBuffer = [&] {
        if (op.getMap())
          waitForBulkReads(t, countStoresSinceLastUse(index, subtiles));
        t.syncWarp();
      };

      if (!readers.empty())
        claimBuffer();
      // What one subtile reads would otherwise stay in registers for the next.
      if (ahead == 1 && index > 0 && !op.getBody().getOps<GetOp>().empty())
        t.lane = getUnhoistedLane(t);
      for (auto next = int64_t(computed.size());
           next < std::min(subtiles, index + ahead); next += together)
        if (failed(compute(halves, next, origin + getOffset(next), buffer,
                           computed)))
          return failure();
      if (readers.empty())
        claimBuffer();

      // The destination goes last, as its store may keep the buffer.
      for (auto [output, elements] :
           llvm::reverse(llvm::zip_equal(outputs, computed[index]))) {
        if (op.getSegment() && &output == outputs.begin()) {
          stageInSegment(segment, elements, buffers, origin, getOffset(index));
          continue;
        }
        writeToShared(t, elements, subtileLayout, output.subtile, buffer,
                      {Int(t.b, 0), Int(t.b, 0)});
        SubtileWriter(t, op, output).write(buffer, origin + getOffset(index));
        if (&output != outputs.begin())
          t.syncWarp();
      }
    }
    return success();
  }

private:
  /// A lane's elements of one subtile of each output.
  using Results = SmallVector<SmallVector<Value>, 1>;

  /// The thread's accumulators. A gated GEMM has a list for each weight.
  SmallVector<SmallVector<Value>, 2> unpackAccumulators() {
    Layout layout = op.getValue().getType().getLayout();
    int64_t columns = op.getElementsType().getColumns();
    SmallVector<SmallVector<Value>, 2> halves(op.getGated() ? 2 : 1);
    for (auto [index, element] : llvm::enumerate(t.getRegisters(op.getValue())))
      halves[layout.apply(Index::Register, int64_t(index)).column / columns]
          .push_back(element);
    return halves;
  }

  /// Whether the region reads only vectors, such as scales and a bias, and
  /// takes few operations for each element.
  bool hasFewLoads() {
    Block &body = op.getBody().front();
    auto loads = body.getOps<GetOp>();
    auto result = body.back().getOperand(0).getDefiningOp<FromElementsOp>();
    if (loads.empty() || !op.getAuxAligned().empty() || !result)
      return false;
    BackwardSliceOptions options([&](Operation *inner) {
      return body.findAncestorOpInBlock(*inner) && !isa<ElementsOp>(inner);
    });
    options.inclusive = options.omitBlockArguments = true;
    SetVector<Operation *> slice;
    (void)getBackwardSlice(result.getOperand(0), &slice, options);
    auto isFloatOp = [](Operation *inner) {
      return llvm::any_of(inner->getResultTypes(), llvm::IsaPred<FloatType>);
    };
    return llvm::count_if(slice, isFloatOp) <= 8 &&
           llvm::all_of(loads,
                        [](GetOp get) { return get.getIndices().size() < 2; });
  }

  /// Whether there are registers for the inputs of subtile `wanted`, once
  /// `done` subtiles have given up theirs.
  bool mayFetch(int64_t wanted, int64_t done) const {
    int64_t words = 0;
    for (const SubtileReader &reader : readers)
      words += reader.getWords();
    return wanted / together == done / together ||
           (wanted - done + 1) * words <=
               StoreOp::kFetchedRegisters + done * perSubtile;
  }

  /// Runs the region on the subtiles from `index` on, which start at `at`, and
  /// appends their results.
  LogicalResult compute(ArrayRef<SmallVector<Value>> halves, int64_t index,
                        BasicCoord<Int> at, Value buffer,
                        SmallVectorImpl<Results> &computed) {
    Block &body = op.getBody().front();
    t.values.map(body.getArguments(), ValueRange{at.row, at.column, t.lane});
    for (auto [argument, half] :
         llvm::zip(body.getArguments().drop_front(3), halves))
      t.setRegisters(argument, ArrayRef(half).slice(index * perSubtile,
                                                    together * perSubtile));
    for (auto [argument, reader] : llvm::zip_equal(
             body.getArguments().take_back(readers.size()), readers)) {
      SmallVector<Value> elements;
      for (int64_t count = 0; count < together; ++count)
        elements.append(reader.take(buffer, subtileLayout));
      t.setRegisters(argument, elements);
    }
    if (failed(lowerBody(body)))
      return failure();
    computed.resize(index + together);
    for (Value yielded : body.getTerminator()->getOperands()) {
      SmallVector<Value> elements = t.getRegisters(yielded);
      for (int64_t part : llvm::seq(together))
        computed[index + part].emplace_back(
            ArrayRef(elements).slice(part * perSubtile, perSubtile));
    }
    return success();
  }

  /// A tile's first subtiles reuse the buffers of the last subtiles of the tile
  /// before, which are further back when `depth` does not divide `subtiles`.
  int64_t countStoresSinceLastUse(int64_t index, int64_t subtiles) const {
    return index >= depth ? depth - 1 : index + (subtiles - 1 - index) % depth;
  }

  /// Subtiles come row by row. `offset` is from the start of the warp's part.
  void stageInSegment(std::optional<SegmentWriter> &segment,
                      ArrayRef<Value> elements, Value buffers,
                      BasicCoord<Int> origin, Coord offset) {
    FragmentType type = op.getElementsType();
    int64_t width = llvm::alignTo(op.getSegment(), subtile.shape.column);
    int64_t column = offset.column % width;
    int64_t rest = type.getColumns() / type.getWarpColumns() - offset.column;
    if (op.getJoined() && offset.column >= width)
      return;
    if (column == 0)
      segment.emplace(t, op, buffers, origin + offset, std::min(width, rest));
    segment->stage(elements, subtileLayout, column);
    if (std::min(width - column, rest) == subtile.shape.column)
      segment->write();
  }

  Thread &t;
  StoreOp op;
  function_ref<LogicalResult(Block &)> lowerBody;
  SharedTile subtile;
  Layout subtileLayout;
  int64_t perSubtile, depth;
  /// How many subtiles the region takes as one.
  int64_t together;
  SmallVector<SubtileReader, 0> readers;
  /// The destination, and then the auxiliary outputs.
  SmallVector<StagedArray, 1> outputs;
};
} // namespace

LogicalResult tile::lower(Thread &t, StoreOp op,
                          function_ref<LogicalResult(Block &)> lowerBody) {
  llvm::SaveAndRestore lane(t.lane, getUnhoistedLane(t));
  return Stager(t, op, lowerBody).run();
}

LogicalResult tile::lower(Thread &t, StorePartialsOp op) {
  FragmentType type = op.getValue().getType();
  Layout layout = type.getLayout();
  BasicCoord<Int> origin = layout.apply(Index::Warp, t.getGroupWarp(op)) +
                           layout.apply(Index::Lane, getUnhoistedLane(t));
  Value first = t.getElementAddress(
      op.getSlots(), {t.getInt(op.getSlot()), origin.row, origin.column});
  SmallVector<Value> partials = t.getRegisters(op.getValue());
  // The four lanes of a row fill a sector, so there is no need to stage.
  int64_t width = getVectorWidth(layout);
  int64_t bytes = t.getView(op.getSlots()).elementBytes;
  auto storeRow = [&](int64_t row) {
    for (size_t index = 0; index < partials.size(); index += width)
      if (Coord at = layout.apply(Index::Register, int64_t(index));
          at.row == row)
        LLVM::StoreOp::create(
            t.b, t.pack(ArrayRef(partials).slice(index, width)),
            t.advance(first, (row * type.getColumns() + at.column) * bytes),
            width * bytes);
  };
  SetVector<int64_t> rows;
  for (int64_t index : llvm::seq(int64_t(partials.size())))
    rows.insert(layout.apply(Index::Register, index).row);
  for (int64_t row : rows)
    emitIf(t.b,
           op.getRows() ? origin.row + row < t.getInt(op.getRows())
                        : Int(t.b, 1, /*bits=*/1),
           [&] { storeRow(row); });
  return success();
}

LogicalResult tile::lower(Thread &t, StoreBufferOp op) {
  Int slot = t.getInt(op.getSlot());
  Value address = t.getElementAddress(op.getSlots(), {slot, slot.like(0)});
  auto start = [&](bool add) {
    BulkStoreOp::create(t.b, t.get(op.getBuffer()), address,
                        op.getBuffer().getType().getTile().getBytes(), add);
  };
  emitIf(t.b, t.get(op.getAdd()), [&] { start(true); }, [&] { start(false); });
  NVVM::CpAsyncBulkCommitGroupOp::create(t.b);
  return success();
}

LogicalResult tile::lower(Thread &t, StoreWaitOp op) {
  if (op.getWritten())
    NVVM::CpAsyncBulkWaitGroupOp::create(t.b, 0, /*read=*/UnitAttr());
  else
    waitForBulkReads(t, 0);
  return success();
}
