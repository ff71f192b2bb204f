//===- ImplicitGemm.h - A convolution as a batch of GEMMs -----------------===//
//
//                     batch           M           N          K
//   conv              group           pixels      outputs    taps, inputs
//   conv_data_grad    group, phase    pixels      inputs     taps, outputs
//   conv_filter_grad  group, tap      outputs     inputs     pixels
//
// The pixels are those of one array, the grid. Each pixel reads a window of
// another array, the source. Neither array has to be stored as a matrix.
//
// In a data gradient with a stride, a pixel of the image meets only some of the
// taps. Pixels that meet the same taps form a phase, which is a convolution
// with a stride of 1. With 3 taps, a stride of 2 and a padding of 1:
//
//   image pixel   0     1      2     3
//   taps          1     0, 2   1     0, 2
//   output pixel  0     1, 0   1     2, 1
//
// Phases with as many taps as each other read the same windows, and so form a
// part, which is one launch. An axis has at most two kinds of phase.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_CONV_IMPLICITGEMM_H
#define TENSORCORE_KERNELS_CONV_IMPLICITGEMM_H

#include "Analysis/Alignment.h"
#include "Dialect/TensorCore/IR/Convolution.h"
#include "Kernels/Gemm/Problem.h"
#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"

namespace mlir::tensorcore::gemm {

/// On the temporary that holds a packed array of one op, this attribute has the
/// max bytes that packing takes for that op.
inline constexpr StringLiteral kPackedBytesName = "packed_bytes";

/// Requires that the output has a pixel for each window of the image.
LogicalResult checkGeometry(ImplicitLocOpBuilder &b, const Convolution &conv);

/// A convolution, viewed as a batch of GEMMs. An `Operand` here is the op's
/// own, even if the schedule swaps A and B.
class ImplicitGemm : public Convolution {
public:
  /// Along one axis of an array, tap t of pixel p lies at
  /// `p * stride + t * dilation + offset`. The taps of the grid are its phases.
  struct Walk {
    int64_t taps = 1, stride = 1, dilation = 1, offset = 0;
  };

  struct PartAxis {
    Walk source, grid;
    /// The filter's tap is `firstTap + phase + t * tapStep`.
    int64_t firstTap = 0, tapStep = 1;

    int64_t countPixels(int64_t gridSize) const;
  };

  /// Selects the walk of the source or that of the grid.
  using Side = Walk PartAxis::*;

  struct Part {
    SmallVector<PartAxis, 3> axes;

    int64_t countTaps() const;
    int64_t countPhases() const;

    /// The index along each axis of a tap, or of a phase.
    SmallVector<Int, 3> splitTap(Int tap, Side side) const;
  };

  static std::optional<ImplicitGemm> get(Operation *op);

  Role getRole(Operand operand) const { return roles[int(operand)]; }
  bool reducesPixels() const { return getRole(Operand::C) == Filter; }
  Role getGrid() const {
    return reducesPixels() ? Output : getRole(Operand::C);
  }
  Role getSource() const { return getGrid() == Image ? Output : Image; }

  /// The element size of `a` and `b`. The result may have another width.
  int64_t getOperandBytes() const;

  /// The fewest channels that fill a k-tile.
  int64_t getMinTileK() const {
    return kMinTileK * (getOperandBytes() == 1 ? 2 : 1);
  }

  /// Whether the op gets a SIMT kernel and no schedule, since each GEMM would
  /// be one column wide and one channel deep. Any pinned field asks for a GEMM.
  bool runsOnSimt() const;

  SmallVector<Part> getParts() const;

  /// A part that is as large as any, in each of its sizes.
  Part getLargestPart() const;

  /// Whether some pixels of the grid are in no part.
  bool hasGaps() const;

  /// The extent that counts the pixels of an image, and the one that counts the
  /// images.
  Extent getPixelExtent() const {
    return reducesPixels() ? &Sizes::k : &Sizes::m;
  }
  Extent getImageExtent() const {
    return perImage ? &Sizes::batch : getPixelExtent();
  }

  /// The GEMM's sizes for one image of one pixel.
  Sizes getFixedSizes(const Part &part) const;

  // `countPixels` and `getExtent` emit host code, and return i64s.
  Int countPixels(ImplicitLocOpBuilder &b, const Part &part,
                  int64_t axis) const;
  Int getExtent(ImplicitLocOpBuilder &b, const Part &part, Extent extent) const;

  /// Whether the operand's rows must be gathered from an image, by im2col.
  bool isIm2col(Operand operand) const;

  /// The view of `memref`, which stands for `operand`, that kernels use:
  ///
  ///   im2col                   image, axes..., group, channel
  ///   other data               [image,] group, pixel, channel
  ///   filter                   [group,] axes..., output, input
  ///   with `tapsInColumns`     [group,] output, tap and input
  ///
  /// The image is there if `perImage`, and a filter's group if it has several.
  Value getView(ImplicitLocOpBuilder &b, Operand operand, Value memref) const;
  MemRefType getViewType(Operand operand) const;

  /// Whether the rows of `getView` are aligned, as far as the types tell.
  bool isAligned(Operand operand) const;

  /// Whether K runs along the last dimension of `getView`.
  bool hasKLast(Operand operand) const {
    return !reducesPixels() && (operand == Operand::A || getGrid() == Output);
  }

  /// How often the largest part's GEMMs read each element of `operand`.
  double getReuse(Operand operand) const;

  /// Whether im2col, which knows no groups, would put the next group's channels
  /// into a k-tile that is not full.
  bool readsPastGroups() const {
    return groups > 1 && !reducesPixels() && isIm2col(Operand::A);
  }

  /// Why TMA cannot load the operands. Empty if it can.
  StringRef findTMAObstacle() const;

  /// Whether each image is a GEMM of its own. That makes a matrix of a
  /// result whose images are not evenly spaced rows, as with channels first.
  bool perImage = false;
  /// Whether a filter gradient's taps lie side by side along N, so that a wide
  /// tile reads the output's gradient once for several.
  bool tapsInColumns = false;

private:
  explicit ImplicitGemm(const Convolution &conv);

  SmallVector<PartAxis, 2> getPartAxes(const Axis &axis) const;

  /// The reassociation that joins the dimensions from `first` to `last`, if
  /// they are certain to be adjacent in memory.
  std::optional<SmallVector<ReassociationIndices>>
  findJoin(Role role, int64_t first, int64_t last) const;
};

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_CONV_IMPLICITGEMM_H
