//===- Exponentials.h - The scalar functions of a softmax -----------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_EXPONENTIALS_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_EXPONENTIALS_H

#include "Kernels/Attention/Problem.h"

namespace mlir::tensorcore::attention {

inline constexpr double kLog2E = llvm::numbers::log2e;

/// 2 to the power of `x`, with no approximate instruction.
Real raiseTwoExactly(Real x);

/// Replaces a pivot of minus infinity by 0.
Real makeFinite(Real pivot);

/// 2 to the power of `x`, by the instruction that the op allows.
Real raiseTwo(const Problem &problem, Real x);

/// 1 over `x`, likewise.
Real invert(const Problem &problem, Real x);

/// e to the power of `x - pivot`, where a pivot of minus infinity counts as 0.
Real exponentiate(const Problem &problem, Real x, Real pivot);

Real getLogarithm(Real x);

/// Skips a NaN, which reaches the result through its own exponential.
Real getLarger(Real x, Real y);

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_EXPONENTIALS_H
