//===- WarpTotals.h - Combining one value of each warp --------------------===//

#ifndef TENSORCORE_CODEGEN_WARPTOTALS_H
#define TENSORCORE_CODEGEN_WARPTOTALS_H

#include "Builder/Int.h"
#include "Schedule/Resources.h"

namespace mlir::tensorcore {

/// A table in shared memory, through which the first warps of a block pass
/// f32s. It has a row for each warp. A column is written only once.
class WarpTotals {
public:
  WarpTotals(ImplicitLocOpBuilder &b, int64_t warps);

  /// Reserves `count` columns, and returns the first.
  int64_t reserve(int64_t count) { return std::exchange(used, used + count); }

  /// Writes this warp's value of `column`. One lane runs this.
  void put(Value value, Int column) const;

  /// Combines the values of all the warps, in their order. A barrier must come
  /// between `put` and this.
  Value combine(Int column, function_ref<Value(Value, Value)> combine) const;

  const int64_t warps;

private:
  ImplicitLocOpBuilder &b;
  Value table;
  int64_t used = 0;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_WARPTOTALS_H
