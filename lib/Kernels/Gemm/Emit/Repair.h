//===- Repair.h - Sums that a fast path cannot give -----------------------===//
//
// Two kinds of fast path are right only while a sum stays finite. One
// multiplies by zeros that the op does not have, which make a NaN of an Inf.
// The other scales the pieces of an f32, which may then overflow. A thread
// computes again, term by term, each of its sums that came out not finite.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_EMIT_REPAIR_H
#define TENSORCORE_KERNELS_GEMM_EMIT_REPAIR_H

#include "Codegen/TileScheduler.h"

namespace mlir::tensorcore {

/// Whether the op's kernel takes such a path.
bool needsRepair(ContractionOp op, const Problem &problem);

/// Emits the op's sums for those that a thread `accumulated` over all of K.
/// `locate` gives the row and the column of one in the tile, by its index.
SmallVector<Value> repairSums(const Product &product, const Place &tile,
                              ValueRange accumulated,
                              function_ref<BasicCoord<Int>(Int)> locate);

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_GEMM_EMIT_REPAIR_H
