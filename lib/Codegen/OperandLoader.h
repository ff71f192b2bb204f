//===- OperandLoader.h - Moving streams of tiles to shared memory ---------===//
//
// A loader knows a stream's arrays and its copy engine. The kernel gives it an
// address for each tile, so tiled, im2col and gathered operands load alike.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CODEGEN_OPERANDLOADER_H
#define TENSORCORE_CODEGEN_OPERANDLOADER_H

#include "Builder/Int.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Schedule/Resources.h"

namespace mlir::tensorcore {

/// Where a tile lies in an array.
struct TileAddress {
  /// With tiled addressing these are the indices of the tile's first element,
  /// and the tile lies in the array's last two dimensions. With `indexing` they
  /// are the tile's first row and column in a matrix that is never stored.
  SmallVector<Value> indices;
  /// Turns a row and a column of that matrix into the array's indices, as for
  /// im2col or a gather. The indices may be out of bounds.
  std::function<SmallVector<Value>(BasicCoord<Int>)> indexing = {};
  /// Whether the tile is certain to lie inside the array, along each axis.
  bool rowsInside = false, columnsInside = false;

  /// Fills the `indexing` region of a load, a copy or a store.
  void emitIndexing(ImplicitLocOpBuilder &b, Region &region) const;
};

/// Emits the host code that describes `view` to TMA, in boxes of `box`.
Value emitTensorMap(ImplicitLocOpBuilder &b, Value view, tile::BufferType box,
                    Value usable = {}, ValueRange window = {});

/// Fills the buffers of one stream, with one copy engine.
class OperandLoader {
public:
  /// Emits the host code. With two `views`, each fills half of a tile's rows.
  /// `multicast` blocks of a cluster share each load. `window` asks TMA for
  /// im2col, as in `tc_tile.tensor_map`. TMA fills a tile in `bands` of rows,
  /// each of which has an address of its own, as pages do.
  OperandLoader(ImplicitLocOpBuilder &b, const Stream &stream, CopyKind engine,
                ArrayRef<Value> views, Type element, int64_t multicast = 1,
                ValueRange window = {}, int64_t bands = 1);

  /// Fetches any tensor maps ahead of their first use. One thread runs this.
  void prefetch() const;

  /// Starts to fill `buffer`. One thread runs this for TMA, whose `parts` are
  /// the bands. Otherwise the whole block does, in any number of `parts`.
  void load(Value buffer, const TileAddress &address, int64_t part = 0,
            int64_t parts = 1) const;

  tile::BufferType bufferType;
  /// The memrefs, or for TMA their tensor maps.
  SmallVector<Value, 2> sources;

private:
  ImplicitLocOpBuilder *b;
  CopyKind engine;
  int64_t multicast, filledRows;
};

/// Allocates a `tc_tile.pipeline`, with a loader for each of the plan's
/// streams.
Value allocatePipeline(ImplicitLocOpBuilder &b, const PipelinePlan &plan,
                       ArrayRef<OperandLoader> loaders);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_OPERANDLOADER_H
