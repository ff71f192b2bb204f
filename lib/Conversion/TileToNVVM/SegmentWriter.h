//===- SegmentWriter.h - Misaligned rows, in aligned vectors --------------===//

#ifndef TENSORCORE_CONVERSION_TILETONVVM_SEGMENTWRITER_H
#define TENSORCORE_CONVERSION_TILETONVVM_SEGMENTWRITER_H

#include "Conversion/TileToNVVM/Thread.h"

namespace mlir::tensorcore::tile {

/// Stages one of a store's `Segments` element by element, and writes it. L2
/// takes as long to write part of a sector as a whole one, so only the two ends
/// of a run are written as partial sectors.
///
///   run         |xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx|
///   sectors   |       |       |       |       |       |
///   written      head |        vectors        | tail
class SegmentWriter {
public:
  /// `at` is the segment's coordinate in the result, and `columns` its max
  /// width.
  SegmentWriter(Thread &t, StoreOp op, Value buffer, BasicCoord<Int> at,
                int64_t columns);

  /// Stages a lane's elements of the subtile that starts at the segment's
  /// `column`.
  void stage(ArrayRef<Value> elements, const Layout &layout, int64_t column);

  void write();

private:
  /// The low bits of the address of a run's start.
  Int getAddress(Int run) const { return low + run * stride.cast(32); }
  Value getStaged(Int run, Int offset) const;
  /// Copies `bytes` that lie `offset + distance` into a run.
  void move(Int wanted, Int run, Int offset, int64_t distance, int64_t bytes);
  void writeVectors();
  void writeEnds();

  Thread &t;
  Segments segments;
  /// Where the segment starts, in shared and in global memory.
  Value staged, corner;
  /// The bytes from one row to the next, in global and in shared memory.
  Int stride, pitch;
  Int low, runs, length;
};

} // namespace mlir::tensorcore::tile

#endif // TENSORCORE_CONVERSION_TILETONVVM_SEGMENTWRITER_H
