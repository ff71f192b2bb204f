//===- Balanced.h - Rows of tiles in a planned order ----------------------===//
//
// Only the device knows how long a ragged batch's rows are, so a kernel of one
// block plans the launch. Every block is due an equal share of all k-tiles.
// Whole tiles are dealt out for as many waves as leave every block within its
// share. Those that run together are neighbors, and share their operands in
// L2. The other tiles are laid end to end, as in stream-K, and are cut where
// that fills each share:
//
//   block 0   | tile 0    | tile 3 | tile 4         |
//   block 1   | tile 1 | tile 2  | tile 4 | tile 5  |
//             `----- dealt ------'`--- streamed ----'
//
// A block thus leaves at most two partials, whatever the lengths are.
//
// The plan is for teams of blocks, whose members take adjacent heads. A cache
// that holds a token's heads side by side is then read in long runs.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CODEGEN_TILESCHEDULER_BALANCED_H
#define TENSORCORE_CODEGEN_TILESCHEDULER_BALANCED_H

#include "Codegen/TileScheduler/Rows.h"

namespace mlir::tensorcore {

class BalancedGrid final : public RowGrid {
public:
  struct Shape {
    /// The matrices of a batch entry all have the same rows and k-tiles.
    Int batch;
    int64_t heads;
    /// A bound on the rows of tiles in one head of the whole batch.
    Int maxRowTiles;
    /// Emits the rows of an entry of the batch, in the planning kernel.
    function_ref<Int(Int batch)> countRows;
    CountKTiles countKTiles;
  };

  /// Launches the planning kernel. It cuts rows of tiles only for a schedule
  /// with `streamK`, which is then the number of blocks.
  BalancedGrid(ImplicitLocOpBuilder &b, const Schedule &schedule,
               const Target &target, const Shape &shape);

  /// The most blocks that one plan can serve.
  static int64_t getMaxBlocks(int64_t wanted, int64_t heads);

  /// The bytes of a plan.
  static double getBytes(int64_t blocks, double rowTiles);

  Int hasWork(const Asker &asker) const override;
  Assignment assign(const Asker &asker, CountKTiles count) const override;
  Reduction getReduction(Int index) const override;
  Int findReduction(Int slot) const override;

private:
  class Planner;

  /// What the plan holds for each team, and for the end of the last one's work.
  enum Field : uint8_t {
    /// Where the team's share of the streamed tiles starts.
    StartTile,
    StartKTile,
    /// The number of whole tiles that it takes before those.
    Dealt,
    /// The partials of the tile that its share cuts off, if it starts that one.
    Parts,
    /// The rows of tiles in one head, which is the same for all teams.
    RowTiles,
    kFields
  };

  Int read(Int team, Field field) const;
  RowTile locate(Int block, Int tile) const;

  ImplicitLocOpBuilder &b;
  int64_t teamSize, teams;
  /// The batch entry and the first row of each row of tiles.
  Value rows;
  Value shares;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_TILESCHEDULER_BALANCED_H
