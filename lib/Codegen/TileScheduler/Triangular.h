//===- Triangular.h - Rows of tiles in a fixed order ----------------------===//
//
// Under a causal mask a row's length grows with its index. The matrices go in
// sections that share L2, and within a section the rows are sorted by length.
// Sections rise and fall in turn, and the last falls. The lengths thus change
// slowly and end with the shortest, so dealing them balances the load with no
// counter in memory.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CODEGEN_TILESCHEDULER_TRIANGULAR_H
#define TENSORCORE_CODEGEN_TILESCHEDULER_TRIANGULAR_H

#include "Codegen/TileScheduler/Rows.h"

namespace mlir::tensorcore {

class TriangularGrid final : public RowGrid {
public:
  struct Shape {
    Int batch, heads, rows;
    /// The rows that a cluster takes at once.
    int64_t tileRows;
    /// The parts that each row's K is cut into.
    Int splits;
    /// If later rows have more of K, how many matrices L2 holds the operands
    /// of. Otherwise 1.
    Int section;
  };

  /// Emits the host's arithmetic, in i32s.
  TriangularGrid(const Schedule &schedule, const Shape &shape);

  Int hasWork(const Asker &asker) const override {
    return deal(asker) < clusters;
  }
  Assignment assign(const Asker &asker, CountKTiles count) const override;
  Reduction getReduction(Int index) const override;
  Int findReduction(Int slot) const override { return slot / shape.splits; }

private:
  RowTile locate(Int matrix, Int rowTile) const {
    return {matrix / shape.heads, matrix % shape.heads,
            rowTile * shape.tileRows};
  }

  Shape shape;
  /// Each split of a matrix counts as one of the `parts`.
  Int rowTiles, parts, lastSection;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_TILESCHEDULER_TRIANGULAR_H
