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

/// Whether the op's pinned fields and bounds allow packing its arrays.
bool mayPack(const Convolution &conv);

/// Notes on the temporary under `array`, if there is one, the max `bytes` that
/// the packed arrays of its op take.
void markPacked(Value array, int64_t bytes);

/// The type in which a temporary holds the op's accumulators. Integer ones that
/// may exceed an i32 are stored as f64.
Type getStoredAccumulatorType(ContractionOp op, const Problem &problem);

/// Emits the epilogue after `op`, which will store its accumulators in another
/// layout. `unpack` rounds them into the array that it gets.
void emitEpilogueAfter(ImplicitLocOpBuilder &b, ContractionOp op,
                       Type accumulator, StringRef topic,
                       function_ref<Operation *(Value)> unpack);

/// Where the elements of a filter lie in a packed one, which has zeros
/// everywhere else.
class FilterLayout {
public:
  /// Starts from the op's filter, with only its order changed, to `ohwi`.
  explicit FilterLayout(const Convolution &conv);

  /// Merges every `count` groups into one, whose filter is block-diagonal.
  void mergeGroups(int64_t count);

  /// The blocks of the merged filter, as `Convolution::getFilterSupport` gives
  /// them.
  IntegerSet getDiagonal() const;

  /// Unrolls the last axis into the channels, with `channels` for each tap.
  void unrollLastAxis(int64_t channels);

  /// Changes the order to `hwio`, which excludes merging and unrolling.
  void putOutputsLast();

  FilterOrder getOrder() const { return order; }

  int64_t countBytes(int64_t elementBytes) const;

  /// Emits the packed form of the op's filter. A constant stays a constant.
  Value pack(ImplicitLocOpBuilder &b) const;

  /// Returns a temporary for the packed gradient, and emits after the op the
  /// code that unpacks it and runs the epilogue.
  Value unpackAfter(ImplicitLocOpBuilder &b, Type accumulator) const;

private:
  /// The packed shape, with rows padded to whole vectors.
  SmallVector<int64_t> getStoredShape() const;
  /// The strides of `splitGroups`'s dimensions in a buffer of the stored shape.
  SmallVector<int64_t> getStrides() const;

  /// Views the filter as merged group, group within it, output, axes..., input.
  Value splitGroups(ImplicitLocOpBuilder &b, Value filter) const;
  /// The view of `stored` that holds the elements of `splitGroups`.
  Value findIn(ImplicitLocOpBuilder &b, Value stored) const;
  /// The view of `stored` without the padding of its rows.
  Value trim(ImplicitLocOpBuilder &b, Value stored) const;
  Value packConstant(ImplicitLocOpBuilder &b) const;

  Convolution conv;
  /// The sizes of the view that `splitGroups` gives.
  SmallVector<int64_t> sizes;
  SmallVector<int64_t> packedShape;
  /// The channels of each tap of the last axis, if that axis is unrolled.
  std::optional<int64_t> unrolledChannels;
  FilterOrder order = FilterOrder::OHWI;
};

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_CONV_LAYOUT_WIDENING_H
