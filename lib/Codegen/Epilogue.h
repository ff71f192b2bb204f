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

/// Stores tiles of a result. Each warp passes its part of a tile through its
/// own staging buffers, a subtile at a time, so no warp waits for another.
class Epilogue {
public:
  /// What one element of the result is computed from.
  struct Element {
    /// One accumulator, or two for a gated GEMM.
    SmallVector<Value, 2> accumulators;
    /// The element's place, which is moved inside the result.
    BasicCoord<Int> at;
    /// The element of each of `auxInputs`.
    ValueRange inputs;
  };

  /// Allocates the staging buffers. `map` is null unless TMA stores `result`.
  Epilogue(ImplicitLocOpBuilder &b, const Resources &resources,
           StagedArray result, Value map);

  /// Stores the elements of a tile that lie before `end`. `compute` gives the
  /// element of the result, and then of each of `auxOutputs`.
  void store(Value accumulator, const TileAddress &address, BasicCoord<Int> end,
             function_ref<SmallVector<Value>(const Element &)> compute) const;

  /// Waits for this warp's stores, which read shared memory.
  void finish() const;

  // `tc_tile.store` describes these.
  SmallVector<StagedArray, 2> auxInputs, auxOutputs;
  Segments segments = {};
  bool clipped = false, down = false, gated = false;

private:
  ImplicitLocOpBuilder &b;
  StagedArray result;
  Value map, staging;
  int64_t depth;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_EPILOGUE_H
