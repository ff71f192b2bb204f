//===- Cost.h - The time of a formula's kernel ----------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_COST_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_COST_H

#include "Dialect/TensorCore/Transforms/Formula/Emit.h"
#include "Hardware/Chip.h"

namespace mlir::tensorcore::fusion {

/// Adds up a SIMT kernel's launch, its memory traffic and its arithmetic. Times
/// are in cycles.
class CostModel {
public:
  /// With `batchInvariant`, only what grows with the arrays has a cost, so that
  /// the size of the batch decides nothing.
  CostModel(const Card &card, bool batchInvariant);

  double estimate(OpFormula &formula) const;

  /// The time of copying the parts of `op`.
  double estimate(Extents &extents, tensor::ConcatOp op) const;

  /// Whether a kernel can read all `parts` of a concat along `dim` for each
  /// element, and find the repeated ones in L1.
  static bool keepsPartsClose(ShapedType type, int64_t dim, int64_t parts);

private:
  double bytesPerCycle, instructionsPerCycle, launch, latency;
};

/// Whether computing the op a second time takes few instructions, and no more
/// memory traffic than reading its result.
bool isWorthRepeating(OpFormula &formula);

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_COST_H
