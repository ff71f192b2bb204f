//===- Copy.cpp - cp.async and synchronous copies -------------------------===//

#include "Conversion/TileToNVVM/Lowerings.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

/// The patch of `tile` that `threads` copy at once, with one vector each.
/// Threads go along a panel's rows and then down the panel, so their writes to
/// shared memory are contiguous.
static Coord getCopyPatch(const SharedTile &tile, int64_t threads) {
  int64_t room = threads / (tile.swizzle / kVectorBytes);
  int64_t rows = std::gcd(tile.shape.row, room);
  // Patches must not straddle swizzle patterns.
  if (rows % kSwizzleRows != 0)
    rows = std::gcd(rows, kSwizzleRows);
  int64_t panels =
      std::gcd(tile.shape.column / tile.getPanelWidth(), room / rows);
  return {rows, panels * tile.getPanelWidth()};
}

namespace {
class TileCopier {
public:
  TileCopier(Thread &t, CopyOp op)
      : t(t), op(op), view(t.getView(op.getSource())),
        tile(op.getBuffer().getType().getTile()),
        width(kVectorBytes / tile.getElementBytes()) {}

  void run() {
    int64_t threads = t.kernel.getWarps() * kWarpSize;
    Coord patch = getCopyPatch(tile, threads);
    int64_t perRow = tile.getPanelWidth() / width;
    int64_t vectors = patch.row * patch.column / width;
    // Surplus threads skip a `cp.async`, and duplicate another thread's work in
    // a synchronous copy.
    Int id = t.id % vectors;
    BasicCoord<Int> local{id / perRow % patch.row,
                          id / (perRow * patch.row) * tile.getPanelWidth() +
                              id % perRow * width};
    SmallVector<Int> indices = t.getInts(op.getIndices());
    BasicCoord<Int> origin{indices.end()[-2], indices.back()};
    SharedAddresses addresses(t, tile, local);
    // An address is the sum of three offsets: the thread's is loop-invariant,
    // the tile's is uniform across threads, and the patch's is a constant.
    indices.back() = indices.end()[-2] = Int(t.b, 0);
    bool indexed = !op.getIndexing().empty();
    Value matrix =
        indexed ? view.pointer : t.getElementAddress(op.getSource(), indices);
    Value first =
        t.advance(t.advance(matrix, getBytes(local)), getBytes(origin));

    int64_t across = tile.shape.column / patch.column;
    int64_t patches = tile.shape.row / patch.row * across;
    auto startOf = [&](int64_t part) {
      return llvm::divideCeilSigned(patches * part, int64_t(op.getParts()));
    };
    auto locate = [&](int64_t index) {
      return Coord{index / across * patch.row, index % across * patch.column};
    };
    auto copyPart = [&] {
      auto own = llvm::seq(startOf(op.getPart()), startOf(op.getPart() + 1));
      // No load moves up past a copy, so a region's loads all go first.
      DenseMap<int64_t, SmallVector<Int>> found;
      auto find = [&](int64_t index) -> ArrayRef<Int> {
        if (!found.contains(index))
          found[index] =
              t.emitIndexing(op.getIndexing(), origin + local + locate(index));
        return found[index];
      };
      if (!op.getIndexing().getOps<GetOp>().empty())
        llvm::for_each(own, find);
      for (int64_t index : own) {
        Coord at = locate(index);
        Value from =
            t.advance(first, getBytes({Int(t.b, at.row), Int(t.b, at.column)}));
        Value to = addresses.get(t.get(op.getBuffer()), at);
        if (indexed)
          copyIndexed(find(index), to);
        else if (op.getGather())
          t.pending.push_back({gather(matrix, origin + local + at), to});
        else
          copyVector(from, to, countBytesInside(origin + local, at));
      }
    };
    if (op.getAsynchronous() && vectors < threads)
      return emitIf(t.b, t.id < vectors, copyPart);
    copyPart();
  }

private:
  void copyVector(Value from, Value to, std::optional<Int> bytes) {
    if (op.getAsynchronous())
      NVVM::CpAsyncOp::create(t.b, to, from, kVectorBytes,
                              NVVM::LoadCacheModifierKind::CG,
                              bytes ? Value(*bytes) : Value());
    else
      t.pending.push_back(
          {bytes ? loadClipped(from, *bytes) : t.load(from, kVectorBytes), to});
  }

  void copyIndexed(ArrayRef<Int> indices, Value to) {
    Int inside = t.isInside(op.getSource(), indices), none(t.b, 0);
    Int left = inside.select(getShape().column - indices.back(), none);
    Value from = t.getElementAddress(op.getSource(), indices);
    if (!op.getGather())
      return copyVector(from, to,
                        getRest().getConstant() == 0
                            ? inside.select(none.like(kVectorBytes), none)
                            : left.min(width) * tile.getElementBytes());
    from = LLVM::SelectOp::create(t.b, inside, from, view.pointer);
    t.pending.push_back({gatherRun(from, left), to});
  }

  Int getBytes(BasicCoord<Int> at) const {
    Int column = at.column.cast(64);
    return (at.row.cast(64) * view.strides.end()[-2] +
            (CopyOp(op).getGather() ? column * view.strides.back() : column)) *
           tile.getElementBytes();
  }

  BasicCoord<Int> getShape() const {
    return {view.sizes.end()[-2].cast(32), view.sizes.back().cast(32)};
  }

  /// The number of elements in a row after its last whole vector.
  Int getRest() const { return getShape().column % width; }

  /// How many bytes of the vector at `first + distance` lie inside the matrix,
  /// or nothing if all of them always do. The distance is subtracted from the
  /// uniform bounds, so a thread keeps one coordinate for all its vectors.
  std::optional<Int> countBytesInside(BasicCoord<Int> first, Coord distance) {
    if (op.getRowsInside() && op.getColumnsInside())
      return std::nullopt;
    Int none(t.b, 0), bytes(t.b, kVectorBytes);
    if (!op.getColumnsInside()) {
      Int end = getShape().column - getRest() - distance.column;
      Int rest = (first.column == end)
                     .select(getRest() * tile.getElementBytes(), none);
      bytes = (first.column < end.maxSigned(0)).select(bytes, rest);
    }
    if (!op.getRowsInside()) {
      Int end = getShape().row - distance.row;
      bytes = (first.row < end.maxSigned(0)).select(bytes, none);
    }
    return bytes;
  }

  /// Loads a vector of the first `count` elements at `locate`, padded with
  /// zeros. Each padding element reads element 0 instead, to avoid a branch.
  Value loadElements(Int count, function_ref<Value(Int)> locate) const {
    SmallVector<Value> elements;
    for (int64_t index : llvm::seq(width)) {
      Int counts = count.like(index) < count;
      Int element(t.b,
                  LLVM::LoadOp::create(
                      t.b, t.b.getIntegerType(8 * tile.getElementBytes()),
                      locate(counts.select(count.like(index), count.like(0))),
                      tile.getElementBytes()));
      elements.push_back(counts.select(element, element.like(0)));
    }
    return LLVM::BitcastOp::create(t.b, t.getVectorType(kVectorBytes),
                                   t.pack(elements));
  }

  Value gather(Value matrix, BasicCoord<Int> at) const {
    BasicCoord<Int> shape = getShape();
    Int inside = (at.row < shape.row) & (at.column < shape.column);
    Value first =
        t.advance(matrix, inside.select(getBytes(at), Int(t.b, 0, 64)));
    return gatherRun(first,
                     inside.select(shape.column - at.column, Int(t.b, 0)));
  }

  Value gatherRun(Value first, Int count) const {
    return loadElements(count, [&](Int index) {
      return t.advance(first, getBytes({index.like(0), index}));
    });
  }

  Value loadClipped(Value address, Int bytes) const {
    Value data = LLVM::ZeroOp::create(t.b, t.getVectorType(kVectorBytes));
    auto replaceIf = [&](Int condition, function_ref<Value()> load) {
      data = emitIfElse(
          t.b, condition, [&] { return SmallVector<Value>{load()}; },
          [&] { return SmallVector<Value>{data}; })[0];
    };
    // A row's last elements are loaded singly, as the buffer may end there.
    replaceIf((getRest() != 0) & (bytes == getRest() * tile.getElementBytes()),
              [&] {
                return loadElements(getRest(), [&](Int index) {
                  return t.advance(address, index * tile.getElementBytes());
                });
              });
    replaceIf(bytes == kVectorBytes,
              [&] { return t.load(address, kVectorBytes); });
    return data;
  }

  Thread &t;
  CopyOp op;
  const View &view;
  SharedTile tile;
  /// The number of elements in a vector.
  int64_t width;
};
} // namespace

LogicalResult tile::lower(Thread &t, CopyOp op) {
  if (op.getAsynchronous() && !t.chip.has(Feature::AsyncCopy))
    return op.emitOpError("needs cp.async, which ") << t.chip.name << " lacks";
  TileCopier(t, op).run();
  return success();
}

LogicalResult tile::lower(Thread &t, CopyCommitOp op) {
  for (auto [data, address] : std::exchange(t.pending, {}))
    LLVM::StoreOp::create(t.b, data, address, kVectorBytes);
  if (op.getAsynchronous())
    NVVM::CpAsyncCommitGroupOp::create(t.b);
  return success();
}

LogicalResult tile::lower(Thread &t, CopyWaitOp op) {
  NVVM::CpAsyncWaitGroupOp::create(t.b, op.getPending());
  return success();
}
