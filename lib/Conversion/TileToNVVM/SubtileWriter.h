//===- SubtileWriter.h - From staging buffers to global memory ------------===//

#ifndef TENSORCORE_CONVERSION_TILETONVVM_SUBTILEWRITER_H
#define TENSORCORE_CONVERSION_TILETONVVM_SUBTILEWRITER_H

#include "Conversion/TileToNVVM/Thread.h"

namespace mlir::tensorcore::tile {

/// An array that passes through a store's staging buffers.
struct StagedArray {
  Value memref;
  /// The tensor map if TMA stores the array, and otherwise null.
  Value map;
  /// Whether its rows start and end on 16-byte boundaries.
  Int aligned;
  SharedTile subtile;
};

class SubtileWriter {
public:
  SubtileWriter(Thread &t, StoreOp op, const StagedArray &array)
      : t(t), op(op), array(array), subtile(array.subtile),
        indices(t.getInts(op.getIndices())),
        end{t.getInt(op.getRows()), t.getInt(op.getColumns())} {}

  /// Writes the subtile in `buffer` to `at`, by the fastest method that the
  /// array's alignment allows.
  void write(Value buffer, BasicCoord<Int> at);

private:
  SmallVector<Int> getIndices(BasicCoord<Int> at) const;
  void move(Value buffer, BasicCoord<Int> at, BasicCoord<Int> local,
            ArrayRef<Coord> distances, int64_t width);
  void writeByTMA(Value buffer, BasicCoord<Int> at);
  void writeVectors(Value buffer, BasicCoord<Int> at);
  void writeElements(Value buffer, BasicCoord<Int> at);

  Thread &t;
  StoreOp op;
  StagedArray array;
  SharedTile subtile;
  SmallVector<Int> indices;
  BasicCoord<Int> end;
};

} // namespace mlir::tensorcore::tile

#endif // TENSORCORE_CONVERSION_TILETONVVM_SUBTILEWRITER_H
