//===- Geometry.h - Where an attention's sequences lie --------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_GEOMETRY_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_GEOMETRY_H

#include "Codegen/TileScheduler/Rows.h"
#include "Kernels/Attention/Problem.h"

namespace mlir::tensorcore::attention {

struct Sequence {
  Int batch;
  Attention::Span queries, keys;
};

/// The queries that a cluster takes at once, and the keys that they see.
struct QueryRange {
  Int first, last;
  /// The keys that any of the queries sees, and that all of them see.
  Attention::KeyRange visible, common;
};

/// The host's sizes, and the arithmetic that every kernel of the op shares. All
/// values are i32. The rows of a sequence are its queries, in each of the heads
/// that share a tile.
class Geometry {
public:
  /// `tile` counts queries and keys, and a cluster takes `clusterRows` at once.
  Geometry(ImplicitLocOpBuilder &b, const Problem &problem, Coord tile,
           int64_t clusterRows, Int batch, Int keys);

  /// With `query_offsets`, one more sequence holds the rows after the last.
  Int countSequences() const {
    return batch + int64_t(problem.op.getQueryOffsets() != nullptr);
  }

  Sequence findSequence(Int index) const;

  /// Reports a length or an offset of a sequence that is out of range.
  void checkSequence(Int index) const;

  Int countRows(const Sequence &sequence) const {
    return sequence.queries.room * problem.packedHeads;
  }

  /// The head and the query of a row, in a group of heads.
  std::pair<Int, Int> locate(const Sequence &sequence, Int group,
                             Int row) const;

  /// The batch, head and row at which `query`, `output` and `lse` hold it.
  SmallVector<Int> locateQuery(const Sequence &sequence, Int group,
                               Int row) const;

  /// The same for a key, in `key` and `value`. It reads the page table.
  SmallVector<Int> locateKey(const Sequence &sequence, Int keyHead,
                             Int key) const;

  Int findKeyHead(Int group) const {
    return group / (problem.getHeadGroups() / problem.keyHeads);
  }

  /// The queries of the rows of a cluster's tile, which start at `row`.
  QueryRange findRange(const Sequence &sequence, Int row) const;

  /// The number of the k-tile after the last one that holds some of `keys`.
  Int findEndKTile(Attention::KeyRange keys) const {
    return keys.end.divideCeil(tile.column);
  }
  Int countKTiles(Attention::KeyRange keys) const;

  /// A launch's `mmaWork`, if each score takes so many multiply-adds.
  SmallVector<Value> describeWork(int64_t depth, const Mma &mma) const;

  ImplicitLocOpBuilder &b;
  const Problem &problem;
  Coord tile;
  int64_t clusterRows;
  /// The sequences, the rows of `query`, and the keys that one has room for.
  Int batch, queries, keys;
  /// The first size of `key`.
  Int pages;
};

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_GEOMETRY_H
