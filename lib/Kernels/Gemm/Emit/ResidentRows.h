//===- ResidentRows.h - Recomputed rows in shared memory ------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_EMIT_RESIDENTROWS_H
#define TENSORCORE_KERNELS_GEMM_EMIT_RESIDENTROWS_H

#include "Codegen/WarpTotals.h"
#include "Kernels/Gemm/Emit/Launch.h"

namespace mlir::tensorcore::gemm {

/// Every k-tile of the op's `a`, which the consumers compute once. Each lies as
/// it would in a stage, so the K loops read it alike.
class ResidentRows {
public:
  explicit ResidentRows(const Launch &launch);

  /// Writes the zeros past the ends of M and K, which needs no wait.
  void clear();

  /// Computes the rows. The consumers can read them afterward.
  void fill();

  Value getKTile(Int kTile) const {
    return tile::IndexOp::create(b, kTiles, kTile);
  }

private:
  void asConsumers(function_ref<void(Int thread)> body) const;

  ImplicitLocOpBuilder &b;
  const Launch &launch;
  const Config &config;
  SharedTile tile;
  Type element;
  int64_t count, threads;
  Value kTiles;
  WarpTotals totals;
};

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_GEMM_EMIT_RESIDENTROWS_H
