//===- Epilogue.h - From accumulators to global memory --------------------===//

#ifndef TENSORCORE_CODEGEN_EPILOGUE_H
#define TENSORCORE_CODEGEN_EPILOGUE_H

#include "Codegen/Fragment.h"
#include "Codegen/OperandLoader.h"

namespace mlir::tensorcore {

/// An array of the result's shape that passes through the staging buffers.
struct StagedArray {
  Value view;
  /// An i1: whether its rows start and end on 16-byte boundaries.
  Int aligned;
};

/// The 16 rows of a tile, and the columns, that one warp stores at a time. They
/// are few, so that an epilogue's temporaries take few registers.
struct Subtile {
  /// The row and column of the thread's element `index`. An element past the
  /// result's end gets coordinates inside it, so that it may read there.
  BasicCoord<Int> locate(size_t index) const;

  ImplicitLocOpBuilder &b;
  /// The subtile's first element, the distance from there to the thread's
  /// first, and the result's end.
  BasicCoord<Int> origin, lane, end;
  /// One fragment, or two for a gated GEMM.
  SmallVector<Fragment, 2> accumulators = {};
  SmallVector<Fragment, 2> auxInputs = {};
};

/// Stores tiles of a result. Each warp passes its part of a tile through its
/// own staging buffers, a subtile at a time, so no warp waits for another.
class Epilogue {
public:
  /// Gives a subtile of the result, and then of each of `auxOutputs`.
  using Compute = function_ref<SmallVector<Fragment, 1>(const Subtile &)>;

  /// Allocates the staging buffers. `map` is null unless TMA stores `result`.
  Epilogue(ImplicitLocOpBuilder &b, const Resources &resources,
           StagedArray result, Value map);

  /// A copy that shares the staging buffers, and stores to another result.
  Epilogue withResult(StagedArray other, Value otherMap) const {
    Epilogue copy = *this;
    std::tie(copy.result, copy.map) = std::tie(other, otherMap);
    return copy;
  }

  /// Stores the elements of a tile that lie before `end`.
  void store(Value accumulator, const TileAddress &address, BasicCoord<Int> end,
             Compute compute) const;

  /// Waits for this warp's stores, which read shared memory.
  void finish() const;

  // These fields become the operands and attributes of `tc_tile.store`.
  SmallVector<StagedArray, 2> auxInputs, auxOutputs;
  Segments segments = {};
  bool clipped = false, down = false, gated = false;
  /// How many subtiles, side by side, `Compute` takes as one.
  int64_t together = 1;

private:
  ImplicitLocOpBuilder &b;
  StagedArray result;
  Value map, staging;
  int64_t depth;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_EPILOGUE_H
