//===- Pairs.h - Computing on pairs of a query and a key ------------------===//
//
// The forward kernel has queries in the rows of its fragments, and the
// gradient's has keys there. These functions serve both.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_PAIRS_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_PAIRS_H

#include "Codegen/Fragment.h"
#include "Dialect/TensorCore/IR/Dropout.h"
#include "Kernels/Attention/Problem.h"

namespace mlir::tensorcore::attention {

/// The place of a thread's first element, within a tile of `type`.
BasicCoord<Int> findOrigin(ImplicitLocOpBuilder &b, tile::FragmentType type);

/// Sets one of the thread's rows to minus infinity outside the `visible`
/// columns. `first` is the thread's first column. Columns that are less than
/// `untested` from it stay as they are.
void hideColumns(Fragment &scores, size_t row, Int first,
                 Attention::KeyRange visible, int64_t untested = 0);

/// Returns `value`, in a form that LLVM knows nothing about. It could otherwise
/// prove that hidden scores are never used. ptxas would reuse their registers,
/// and then serialize the MMAs that write them.
Int conceal(ImplicitLocOpBuilder &b, Int value);

/// Multiplies pairs of f32s and adds the products. So one `fma` tests two of
/// them for an Inf or a NaN.
Real sumProducts(ImplicitLocOpBuilder &b, ArrayRef<Value> elements);

/// Emits the dropout of a head of a sequence.
Dropout loadDropout(ImplicitLocOpBuilder &b, const Problem &problem, Int batch,
                    Int head);

/// An i1 for each element of `tile`: whether `dropout` keeps it. `first` is the
/// place of the thread's first element, in a tile that starts at a multiple of
/// 16. The rows are queries, unless they are `transposed`.
SmallVector<Int> findKept(const Dropout &dropout, const Fragment &tile,
                          BasicCoord<Int> first, bool transposed);

inline constexpr int64_t kChannelsAtOnce = 8;

/// Reads so many channels from `channel` on, of a row of an array that has
/// aligned rows.
SmallVector<Real> loadChannels(ImplicitLocOpBuilder &b, Value array,
                               ArrayRef<Int> row, Int channel);

/// The dot product of the first `channels` of two such rows.
Real multiplyRows(ImplicitLocOpBuilder &b, Value x, ArrayRef<Int> ofX, Value y,
                  ArrayRef<Int> ofY, int64_t channels);

/// Computes the score at `at` from its `product`, and from score inputs in
/// global memory. It leaves out the checks of the `scores` region.
Attention::Score recomputeScore(ImplicitLocOpBuilder &b, const Problem &problem,
                                Real product, Value keyScale, ArrayRef<Int> at);

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_PAIRS_H
