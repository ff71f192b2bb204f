//===- Classify.h - The tiles that a mask leaves visible ------------------===//
//
// One kernel summarizes the mask in blocks of 16 queries and 16 keys, whatever
// the schedule is. It covers only the dimensions that the mask follows, so
// heads share it. A second kernel lists the tiles that each row of tiles must
// visit.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_CLASSIFY_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_CLASSIFY_H

#include "Kernels/Attention/Emit/Geometry.h"

namespace mlir::tensorcore::attention {

/// One tile of keys, for a tile of queries.
struct KTile {
  Int firstKey;
  /// An i1: whether the mask must be applied to it.
  Int isMasked;
  /// An i1: whether the positions hide some of its keys from some query.
  Int crossesEdge = isMasked.like(1);
};

class TileLists {
public:
  /// Launches the two kernels.
  explicit TileLists(const Geometry &geometry);

  // These read the list of a row of tiles, in a later kernel.
  Int count(const RowTile &at) const;
  /// The last keys come first. An index of -1 gives a meaningless tile.
  KTile get(const RowTile &at, Int index) const;

private:
  Int read(const RowTile &at, Int index) const;

  const Geometry &geometry;
  /// Each list has its length, and then twice each tile's number, plus 1 if it
  /// is masked.
  Value lists;
};

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_CLASSIFY_H
