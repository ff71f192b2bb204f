//===- Weights.h - From the accumulators of a step to P and dS ------------===//

#ifndef TENSORCORE_KERNELS_ATTENTIONGRAD_EMIT_WEIGHTS_H
#define TENSORCORE_KERNELS_ATTENTIONGRAD_EMIT_WEIGHTS_H

#include "Kernels/AttentionGrad/Emit/Launch.h"

namespace mlir::tensorcore::attention_grad {

/// One thread's f32s of P^T, after any dropout, and of dS^T. They still lack
/// the factor of the dropout and the scale.
struct Weights {
  Fragment p, dS;
};

/// What a step computes its weights from.
struct WeightSources {
  /// The accumulator of S^T, and the buffer of statistics.
  Value scores, rows;
  /// Gives the accumulator of dP^T, and is called as late as it can be.
  function_ref<Value()> getProducts;
  /// The buffers of the staged inputs, which `acquire` gives once they are
  /// full.
  function_ref<SmallVector<Value>()> acquire = {};
  function_ref<void()> release = {};
};

/// Also stores the step's part of `bias_grad`.
Weights computeWeights(const Launch &launch, const KeyTile &tile,
                       const Step &step, const WeightSources &sources);

} // namespace mlir::tensorcore::attention_grad

#endif // TENSORCORE_KERNELS_ATTENTIONGRAD_EMIT_WEIGHTS_H
