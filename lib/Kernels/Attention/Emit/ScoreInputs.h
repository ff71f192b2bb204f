//===- ScoreInputs.h - Addressing a bias and the extras -------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_SCOREINPUTS_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_SCOREINPUTS_H

#include "Builder/Dims.h"
#include "Codegen/OperandLoader.h"

namespace mlir::tensorcore::attention {

/// The indices of the element of `input` for the score at `at`, as i64s.
SmallVector<Value> locateInput(ImplicitLocOpBuilder &b, ElementInput input,
                               ArrayRef<Int> at);

/// Converts the indices of a score to the `index` values that its region takes.
SmallVector<Value> toIndices(ArrayRef<Int> at);

/// A view of `input` with the four dimensions of the scores, in their order. It
/// has a size of 1 in those that it does not follow.
ElementInput orderInput(ImplicitLocOpBuilder &b, ElementInput input);

/// Emits the host code of a loader for tiles of `input`. It adds the view that
/// the loader reads to `aliases`.
OperandLoader makeInputLoader(ImplicitLocOpBuilder &b, const Stream &stream,
                              CopyKind engine, ElementInput input,
                              SmallVectorImpl<Value> &aliases);

/// That loader's indices for the tile whose first score is at `at`.
SmallVector<Value> locateInputTile(ElementInput input, ArrayRef<Int> at);

/// The thread's elements of such a tile, in the layout of `scores`.
SmallVector<Value> readInputTile(ImplicitLocOpBuilder &b, ElementInput input,
                                 Value buffer, tile::FragmentType scores,
                                 bool transposed);

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_SCOREINPUTS_H
