//===- Copy.cpp - Copies that threads make --------------------------------===//

#include "Thread.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

/// The part of `tile` that `threads` copy at once, a vector each. They run
/// along a panel's rows and then down it, so their writes are contiguous.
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
      : t(t), op(op), matrix(op.getSource().getType()),
        tile(op.getBuffer().getType().getTile()),
        width(kVectorBytes / tile.elementBytes) {}

  void run() {
    int64_t threads = t.kernel.getWarps() * kWarpSize;
    Coord patch = getCopyPatch(tile, threads);
    int64_t perRow = tile.getPanelWidth() / width;
    int64_t vectors = patch.row * patch.column / width;
    // Spare threads skip a `cp.async`, and repeat a plain copy of another.
    Int id = t.id % vectors;
    BasicCoord<Int> local{id / perRow % patch.row,
                          id / (perRow * patch.row) * tile.getPanelWidth() +
                              id % perRow * width};
    BasicCoord<Int> origin{t.getInt(op.getRow()), t.getInt(op.getColumn())};
    SharedAddresses addresses(t, tile, local);
    // Three terms: the thread's never changes, the tile's is the same in every
    // thread, and the patch's is a constant.
    Value first = t.advance(
        t.getAddress(op.getSource(), local),
        getBytes(BasicCoord<Int>{origin.row.cast(64), origin.column.cast(64)}));

    int64_t across = tile.shape.column / patch.column;
    int64_t patches = tile.shape.row / patch.row * across;
    auto startOf = [&](int64_t part) {
      return llvm::divideCeilSigned(patches * part, int64_t(op.getParts()));
    };
    auto copyPart = [&] {
      for (int64_t index :
           llvm::seq(startOf(op.getPart()), startOf(op.getPart() + 1))) {
        Coord at{index / across * patch.row, index % across * patch.column};
        Value from = t.advance(first, Int(t.b, getBytes(at), 64));
        Value to = addresses.get(t.get(op.getBuffer()), at);
        std::optional<Int> bytes = countBytesInside(origin + local, at);
        if (op.getAsynchronous())
          NVVM::CpAsyncOp::create(t.b, to, from, kVectorBytes,
                                  NVVM::LoadCacheModifierKind::CG,
                                  bytes ? Value(*bytes) : Value());
        else
          t.held.push_back(
              {bytes ? loadClipped(from, *bytes) : loadWhole(from), to});
      }
    };
    if (op.getAsynchronous() && vectors < threads)
      return emitIf(t.b, t.id < vectors, copyPart);
    copyPart();
  }

private:
  template <typename T>
  T getBytes(BasicCoord<T> at) const {
    return (at.row * matrix.getStridesAndOffset().first[0] + at.column) *
           tile.elementBytes;
  }

  /// The elements that a row has after its last whole vector.
  int64_t getRest() const { return matrix.getDimSize(1) % width; }

  /// How much of the vector at `first + distance` lies inside the matrix, or
  /// nothing if all of it always does. The distance goes into the constant
  /// bounds, so that a thread keeps one coordinate and not one for each vector.
  std::optional<Int> countBytesInside(BasicCoord<Int> first, Coord distance) {
    if (op.getRowsInside() && op.getColumnsInside())
      return std::nullopt;
    Int none(t.b, 0), bytes(t.b, kVectorBytes);
    if (!op.getColumnsInside()) {
      int64_t end = matrix.getDimSize(1) - getRest() - distance.column;
      Int rest = (first.column == end)
                     .select(none.like(getRest() * tile.elementBytes), none);
      bytes = (first.column < std::max<int64_t>(0, end)).select(bytes, rest);
    }
    if (!op.getRowsInside()) {
      int64_t end = matrix.getDimSize(0) - distance.row;
      bytes = (first.row < std::max<int64_t>(0, end)).select(bytes, none);
    }
    return bytes;
  }

  Value loadWhole(Value address) const {
    return LLVM::LoadOp::create(t.b, t.getVectorType(kVectorBytes), address,
                                kVectorBytes);
  }

  /// A row's last elements, one by one: the buffer may end right after them.
  Value loadRest(Value address) const {
    Type element = t.getVectorType(tile.elementBytes);
    SmallVector<Value> elements(width, LLVM::ZeroOp::create(t.b, element));
    for (int64_t index : llvm::seq(getRest()))
      elements[index] = LLVM::LoadOp::create(
          t.b, element, t.advance(address, index * tile.elementBytes),
          tile.elementBytes);
    return LLVM::BitcastOp::create(t.b, t.getVectorType(kVectorBytes),
                                   t.pack(elements));
  }

  Value loadClipped(Value address, Int bytes) const {
    Value data = LLVM::ZeroOp::create(t.b, t.getVectorType(kVectorBytes));
    auto replaceIf = [&](Int condition, function_ref<Value()> load) {
      auto branch = scf::IfOp::create(t.b, data.getType(), condition,
                                      /*withElseRegion=*/true);
      OpBuilder::InsertionGuard guard(t.b);
      t.b.setInsertionPointToStart(branch.thenBlock());
      scf::YieldOp::create(t.b, load());
      t.b.setInsertionPointToStart(branch.elseBlock());
      scf::YieldOp::create(t.b, data);
      data = branch.getResult(0);
    };
    if (getRest() > 0)
      replaceIf(bytes == getRest() * tile.elementBytes,
                [&] { return loadRest(address); });
    replaceIf(bytes == kVectorBytes, [&] { return loadWhole(address); });
    return data;
  }

  Thread &t;
  CopyOp op;
  MemRefType matrix;
  SharedTile tile;
  /// Elements in a vector.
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
  for (auto [data, address] : std::exchange(t.held, {}))
    LLVM::StoreOp::create(t.b, data, address, kVectorBytes);
  if (op.getAsynchronous())
    NVVM::CpAsyncCommitGroupOp::create(t.b);
  return success();
}

LogicalResult tile::lower(Thread &t, CopyWaitOp op) {
  NVVM::CpAsyncWaitGroupOp::create(t.b, op.getPending());
  return success();
}
