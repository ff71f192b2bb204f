//===- Widening.h - Convolutions that suit tensor cores better ------------===//

#ifndef TENSORCORE_KERNELS_CONV_LAYOUT_WIDENING_H
#define TENSORCORE_KERNELS_CONV_LAYOUT_WIDENING_H

#include "Kernels/Conv/ImplicitGemm.h"

namespace mlir::tensorcore::gemm {

/// Rewrites a convolution on memrefs so that its GEMMs take two neighboring
/// pixels as one, where that pays and its copies fit in `workspaceLimit`.
/// Returns the op, or the one that replaced it.
FailureOr<ContractionOp> mergePixels(const ImplicitGemm &conv,
                                     int64_t workspaceLimit);

/// Gives a convolution on memrefs wider channels or a better filter, where that
/// pays and its copies fit in `workspaceLimit`.
LogicalResult packConvolution(const ImplicitGemm &conv, int64_t workspaceLimit);

/// Whether the op leaves its arrays open to such changes.
bool mayPack(const Convolution &conv);

/// Notes on the temporary under `array`, if there is one, the most `bytes` that
/// the packed arrays of its op take.
void markPacked(Value array, int64_t bytes);

/// The type in which a temporary holds the op's sums. An f64 holds those of
/// integers that exceed an i32.
Type getStoredAccumulatorType(ContractionOp op, const Problem &problem);

/// Emits after `op`, which will give its sums in another form, the code that
/// finishes its result. `unpack` rounds the sums into the array that it gets.
void emitEpilogueAfter(ImplicitLocOpBuilder &b, ContractionOp op, Type sum,
                       StringRef topic,
                       function_ref<Operation *(Value)> unpack);

/// Where the elements of a filter lie in a packed one, which has zeros
/// everywhere else.
class FilterLayout {
public:
  /// With nothing but its order changed, to `ohwi`.
  explicit FilterLayout(const Convolution &conv);

  /// Each `count` groups become one, whose filter is block-diagonal.
  void mergeGroups(int64_t count);

  /// The blocks of that filter, as `Convolution::getFilterSupport` gives them.
  IntegerSet getDiagonal() const;

  /// The last axis becomes part of the channels, `channels` for each tap.
  void foldLastAxis(int64_t channels);

  /// The order becomes `hwio`. It goes with neither of the two above.
  void putOutputsLast();

  FilterOrder getOrder() const { return order; }

  int64_t countBytes(int64_t elementBytes) const;

  /// Emits the packed form of the op's filter. That of a constant is one too.
  Value pack(ImplicitLocOpBuilder &b) const;

  /// Emits a temporary for the packed form, which is returned, and after the op
  /// the code that finishes the op's result from it.
  Value unpackAfter(ImplicitLocOpBuilder &b, Type sum) const;

private:
  /// With rows padded to whole vectors.
  SmallVector<int64_t> getStoredShape() const;
  /// Of the view that `splitGroups` gives, in a buffer of that shape.
  SmallVector<int64_t> getStrides() const;

  /// The filter as merged group, group in that, output, axes..., input.
  Value splitGroups(ImplicitLocOpBuilder &b, Value filter) const;
  /// The same elements in `stored`.
  Value findIn(ImplicitLocOpBuilder &b, Value stored) const;
  /// `stored` without the padding of its rows.
  Value trim(ImplicitLocOpBuilder &b, Value stored) const;
  Value packConstant(ImplicitLocOpBuilder &b) const;

  Convolution conv;
  /// The sizes of the view that `splitGroups` gives.
  SmallVector<int64_t> sizes;
  SmallVector<int64_t> packedShape;
  /// From one tap of the last axis to the next, if that is folded.
  std::optional<int64_t> foldedChannels;
  FilterOrder order = FilterOrder::OHWI;
};

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_CONV_LAYOUT_WIDENING_H
