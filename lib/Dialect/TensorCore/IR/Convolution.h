//===- Convolution.h - The geometry that three ops share ------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_CONVOLUTION_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_CONVOLUTION_H

#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/IR/IntegerSet.h"

namespace mlir::tensorcore {

/// A convolution or one of its gradients, with defaults filled in. Each of the
/// three ops computes one of the same three arrays from the other two.
///
/// Dimensions are numbered in a canonical order, whatever the layouts: the
/// batch or the output channel, then the spatial axes, then the channel.
struct Convolution {
  enum Role : uint8_t { Image, Filter, Output };

  /// The attribute of an op whose filter was merged from smaller ones. It is
  /// the set of filter indices, with the output channel counted within its
  /// group, outside which the filter holds only the zeros that merging added.
  static constexpr StringLiteral kSupportName = "tensorcore.filter_support";
  /// The attribute of a `conv` that was rewritten from a data gradient.
  static constexpr StringLiteral kSkipsPaddingName = "tensorcore.skips_padding";

  struct Axis {
    int64_t taps, stride, dilation, before, after;

    /// How much of the padded image one window covers.
    int64_t getSpan() const { return (taps - 1) * dilation + 1; }
    int64_t getMinImageSize() const { return getSpan() - before - after; }
    int64_t getOutputSize(int64_t image) const {
      return (image - getMinImageSize()) / stride + 1;
    }
  };

  /// Returns nothing if `op` is not a convolution or one of its gradients.
  static std::optional<Convolution> get(Operation *op);

  /// Maps each dimension in canonical order to the array's own dimension.
  SmallVector<int64_t> getOrder(Role role) const;

  /// Permutes a list from canonical order to the array's own order.
  template <typename T>
  SmallVector<T> toOwnOrder(Role role, ArrayRef<T> ours) const {
    SmallVector<T> own(ours);
    for (auto [value, dim] : llvm::zip_equal(ours, getOrder(role)))
      own[dim] = value;
    return own;
  }

  OperandDim getDim(Role role, int64_t dim) const {
    return {arrays[role], getOrder(role)[dim]};
  }

  /// The channels of the image or of the output, in one group.
  int64_t getGroupChannels(Role role) const {
    return role == Image
               ? getDim(Filter, getRank() - 1).getSize() * filterPacking
               : getDim(Filter, 0).getSize() / groups;
  }

  int64_t getRank() const { return int64_t(axes.size()) + 2; }
  int64_t countTaps() const;

  /// Whether each channel of the result depends on one channel of the data, so
  /// that an MMA would be one column wide and one channel deep.
  bool isDepthwise() const {
    return roles[2] != Filter && groups > 1 && getGroupChannels(Image) == 1 &&
           getGroupChannels(Output) == 1;
  }

  /// Whether a kernel's rows are the result's pixels in order, and its columns
  /// the last dimension, if the result is dense.
  bool hasPixelRows() const {
    return roles[2] != Filter && dataOrder == DataOrder::ChannelsLast &&
           !isDepthwise() &&
           (roles[2] == Output ||
            llvm::all_of(axes, [](Axis axis) { return axis.stride == 1; }));
  }

  /// The set under `kSupportName`, or null if the filter is not merged.
  IntegerSet getFilterSupport() const;

  /// Whether out-of-bounds pixels are skipped. Otherwise they are multiplied as
  /// zeros, so an infinite tap gives a NaN.
  bool skipsPadding() const {
    return roles[2] == Image || op->hasAttr(kSkipsPaddingName);
  }

  /// The geometry attribute for the current values of the fields.
  GeometryAttr getAttr() const;

  mutable ContractionOp op;
  /// The roles of the op's `a`, `b` and `c`.
  std::array<Role, 3> roles;
  /// The arrays, indexed by `Role`.
  std::array<Value, 3> arrays;
  SmallVector<Axis, 3> axes;
  int64_t groups;
  DataOrder dataOrder;
  FilterOrder filterOrder;
  /// How many input channels an element of the filter holds.
  int64_t filterPacking;
};

/// Verifies the preconditions of `Convolution::get`, and then the sizes.
LogicalResult verifyConvolution(ContractionOp op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_CONVOLUTION_H
