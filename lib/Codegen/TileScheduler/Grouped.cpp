//===- Grouped.cpp - The scheduler of a grouped GEMM ----------------------===//

#include "Codegen/TileScheduler/Raster.h"
#include "Dialect/Host/IR/Host.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// The tail is the rows after the last group, whose tiles take one k-tile each.
class GroupedScheduler final : public RasterScheduler {
public:
  explicit GroupedScheduler(const TileGrid &grid)
      : RasterScheduler(grid), groups(grid.shape.groups),
        size(grid.groupsFirst(grid.shape.size)),
        columnTiles(grid.groupsFirst(grid.matrixTiles).column),
        height(grid.groupsFirst(schedule.getClusterTile()).row) {
    // Every block waits for these loads, so many are in flight at once.
    int64_t atOnce =
        std::clamp<int64_t>(groups.getConstant().value_or(16), 1, 32);
    Int zero(b, 0);
    auto count = [&](Int first, ValueRange state) -> SmallVector<Value> {
      Int left(b, state[0]), rowTiles(b, state[1]), lost(b, state[2]);
      for (auto [index, stored] : llvm::enumerate(read(first, atOnce))) {
        Int given = (first + int64_t(index) < groups).select({b, stored}, zero);
        Int taken = given.maxSigned(0).min(left);
        lost = lost | (given ^ taken);
        left = left - taken;
        rowTiles = rowTiles + taken.divideCeil(height);
      }
      return {left, rowTiles, lost};
    };
    SmallVector<Value> counted =
        emitLoop(b, zero, groups, atOnce, {size.row, zero, zero}, count);
    clamped = Int(b, counted[2]) != 0;
    Int rowTiles(b, counted[1]);
    wholeTiles = getShare(rowTiles * columnTiles);
    tailTiles = getShare((rowTiles + Int(b, counted[0]).divideCeil(height)) *
                         columnTiles) -
                wholeTiles;
    tailKTiles = tailTiles;
    tailStride = zero.like(1);
  }

  State getInitialState() const override {
    return State(EndTile + 1, Int(b, 0));
  }

  WorkTile getWork(Int iteration, State &state) const override {
    Progress now = getProgress(iteration);
    WorkTile work{locate(now.number, state), Int(b, 0),
                  now.inTail.select(tailStride, grid.kTiles), now.position};
    work.isPadding = now.inTail;
    return work;
  }

  void check() const override {
    auto checkOne = [&](Int group, ValueRange state) -> SmallVector<Value> {
      Int left(b, state[0]), rows(b, read(group, 1)[0]);
      host::RequireOp::create(
          b, rows <= left,
          "the size of group {} is {}, and must be from 0 to the {} rows that "
          "are left",
          ValueRange{group.cast(64),
                     arith::ExtSIOp::create(b, b.getI64Type(), rows),
                     left.cast(64)});
      return {left - rows.min(left)};
    };
    emitIf(b, clamped, [&] {
      emitLoop(b, Int(b, 0), groups, 1, Value(size.row), checkOne);
    });
  }

private:
  /// The state is the next group, and the rows and the tiles of the one before.
  enum : uint8_t { Next, FirstRow, EndRow, FirstTile, EndTile };

  /// The sizes of `count` groups from `first` on, as they are stored.
  SmallVector<Value> read(Int first, int64_t count) const {
    return tile::GetOp::create(b, SmallVector<Type>(count, b.getI32Type()),
                               grid.shape.groupSizes, Value(first.cast(64)))
        .getElements();
  }

  TileCoord locate(Int number, State &state) const {
    state = emitWhile(
        b, state, [&](ValueRange at) { return Int(b, at[EndTile]) <= number; },
        [&](ValueRange at) -> SmallVector<Value> {
          Int group(b, at[Next]), row(b, at[EndRow]), tile(b, at[EndTile]);
          Int stored(b, read(group.min(groups - 1), 1)[0]);
          // The rows that are left over form one more group.
          Int left = size.row - row;
          Int rows =
              (group < groups).select(stored.maxSigned(0).min(left), left);
          return {group + 1, row, row + rows, tile,
                  tile + rows.divideCeil(height) * columnTiles};
        });
    Int firstRow(b, state[FirstRow]), endRow(b, state[EndRow]);
    BasicCoord<Int> extent{(endRow - firstRow).divideCeil(height), columnTiles};
    BasicCoord<Int> origin = grid.rasterize(number - Int(b, state[FirstTile]),
                                            rank, grid.groupsFirst(extent));
    return {{Int(b, state[Next]).min(groups) - 1},
            origin +
                grid.groupsFirst(BasicCoord<Int>{firstRow, firstRow.like(0)}),
            grid.groupsFirst(BasicCoord<Int>{endRow, size.column})};
  }

  Int groups;
  /// In `size`, `columnTiles` and `height`, rows are the axis of the groups.
  BasicCoord<Int> size;
  Int columnTiles;
  int64_t height;
  /// An i1: whether some group's size was impossible.
  Value clamped;
};
} // namespace

std::unique_ptr<RasterScheduler>
tensorcore::createGroupedScheduler(const TileGrid &grid) {
  return std::make_unique<GroupedScheduler>(grid);
}
