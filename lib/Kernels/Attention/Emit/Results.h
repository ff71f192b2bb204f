//===- Results.h - The end of a row's softmax -----------------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_RESULTS_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_RESULTS_H

#include "Kernels/Attention/Emit/Softmax.h"

namespace mlir::tensorcore::attention {

/// Writes a work tile's results, or its partials. `output` is the accumulator
/// of PV, and `state` is that of the softmax.
void writeResults(const ScoreReader &reader, const Softmax &softmax,
                  Value output, ValueRange state, const Epilogue &epilogue);

/// Recomputes the NaNs in the normalized `output`. Each row has its total.
void repair(const ScoreReader &reader, const Softmax &softmax, Fragment &output,
            ArrayRef<Softmax::Total> totals);

/// Ends the softmax of a row that has seen all its keys, from its pivot and its
/// relative sum. Where `writes` holds, it stores the row's `lse`. It returns
/// the factor of the normalized result, or null if that is 1.
Value closeRow(const Launch &launch, const Sequence &sequence, Int group,
               Int row, Real pivot, Real sum, Int writes);

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_RESULTS_H
