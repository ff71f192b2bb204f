//===- SegmentWriter.cpp - Misaligned rows, in aligned vectors ------------===//

#include "Conversion/TileToNVVM/SegmentWriter.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static constexpr int64_t kSectorBytes = Segments::kSectorBytes;

SegmentWriter::SegmentWriter(Thread &t, StoreOp op, Value buffer,
                             BasicCoord<Int> at, int64_t columns)
    : t(t), segments(op.getSegments()),
      stride(t.getView(op.getDestination()).strides.end()[-2] *
             segments.elementBytes),
      pitch(stride.cast(32)), low(pitch),
      runs((t.getInt(op.getRows()) - at.row).maxSigned(0).min(Segments::kRows)),
      length((t.getInt(op.getColumns()) - at.column).maxSigned(0).min(columns) *
             segments.elementBytes) {
  SmallVector<Int> indices = t.getInts(op.getIndices());
  std::tie(indices.end()[-2], indices.back()) = std::tie(at.row, at.column);
  corner = t.getElementAddress(op.getDestination(), indices);
  low = {t.b, LLVM::PtrToIntOp::create(t.b, t.b.getI32Type(), corner)};
  staged = t.advance(buffer, low % kVectorBytes);
  if (segments.joined)
    length = length * std::exchange(runs, runs.like(1));
  else
    pitch = pitch % kVectorBytes + segments.getMinPitch();
}

Value SegmentWriter::getStaged(Int run, Int offset) const {
  return t.advance(t.advance(staged, offset), run * pitch);
}

void SegmentWriter::stage(ArrayRef<Value> elements, const Layout &layout,
                          int64_t column) {
  int64_t bytes = segments.elementBytes;
  BasicCoord<Int> lane = layout.apply(Index::Lane, t.lane);
  int64_t reach = layout.apply(Index::Lane, kWarpSize - 1).column;
  Value first = getStaged(lane.row, lane.column * bytes);
  Value pair;
  for (int64_t index : llvm::seq(int64_t(elements.size()))) {
    Coord at = layout.apply(Index::Register, index) + Coord{0, column};
    // Elements are stored one by one, but must be rounded in pairs.
    if (index % 2 == 0)
      pair = t.pack(elements.slice(index, 2));
    int64_t room = segments.columns - at.column;
    if (room <= 0)
      continue;
    Value to = t.advance(t.advance(first, pitch * at.row), at.column * bytes);
    Value element =
        LLVM::ExtractElementOp::create(t.b, pair, Int(t.b, index % 2));
    emitIf(t.b, room > reach ? Int(t.b, 1, /*bits=*/1) : lane.column < room,
           [&] { LLVM::StoreOp::create(t.b, element, to, bytes); });
  }
}

void SegmentWriter::move(Int wanted, Int run, Int offset, int64_t distance,
                         int64_t bytes) {
  Value from = t.advance(getStaged(run, offset), distance);
  Value to = t.advance(
      t.advance(t.advance(corner, offset), run.cast(64) * stride), distance);
  emitIf(t.b, wanted,
         [&] { LLVM::StoreOp::create(t.b, t.load(from, bytes), to, bytes); });
}

/// Writes the whole sectors of each run. A lane stays with one run, so that the
/// run's address arithmetic is done once.
void SegmentWriter::writeVectors() {
  int64_t lanes = segments.joined ? kWarpSize : kLineBytes / kVectorBytes;
  for (int64_t first = 0; first < segments.getRuns();
       first += kWarpSize / lanes) {
    Int run = t.lane / lanes + first, address = getAddress(run);
    // `lead`, `begin` and `end` count from the start of the run's first chunk.
    Int lead = address % kWriteChunkBytes;
    Int begin = lead.divideCeil(kSectorBytes) * kSectorBytes;
    Int end = (run < runs).select((lead + length) & -kSectorBytes, begin);
    Int own = t.lane % lanes * kVectorBytes;
    for (int64_t distance = 0;
         distance < segments.getRunBytes() + kWriteChunkBytes - kSectorBytes;
         distance += lanes * kVectorBytes) {
      Int wanted = own + distance < end;
      move(distance ? wanted : wanted & (begin <= own), run, own - lead,
           distance, kVectorBytes);
    }
  }
}

/// Writes the partial sectors at both ends of each run. Half of the lanes count
/// from its start, and half back from its end. A run within one sector is
/// written by both halves.
void SegmentWriter::writeEnds() {
  constexpr int64_t kHalf = kWarpSize / 2;
  int64_t bytes = segments.elementBytes;
  Int isHead = t.lane < kHalf, zero(t.b, 0), step = stride.cast(32);
  Int first = isHead.select(zero - low, low + length);
  step = isHead.select(zero - step, step);
  for (int64_t done = 0; done < kSectorBytes; done += kHalf * bytes) {
    Int inward = t.lane % kHalf * bytes + done;
    Int offset = isHead.select(inward, length - bytes - inward);
    Int rows = (inward < length).select(runs, zero);
    for (int64_t run : llvm::seq(segments.getRuns()))
      move((zero + run < rows) & (inward < (first + step * run) % kSectorBytes),
           zero + run, offset, 0, bytes);
  }
}

void SegmentWriter::write() {
  t.syncWarp();
  writeVectors();
  writeEnds();
  t.syncWarp();
}
