//===- Launch.h - One part of a convolution -------------------------------===//

#ifndef TENSORCORE_KERNELS_CONV_LAUNCH_H
#define TENSORCORE_KERNELS_CONV_LAUNCH_H

#include "Kernels/Conv/ImplicitGemm.h"
#include "Kernels/Gemm/Emit/Launch.h"

namespace mlir::tensorcore::gemm {

/// Launches one part of an implicit GEMM. The batch is the image, the group,
/// and the phase or the tap. Along K, each tap's channels are padded to whole
/// k-tiles.
class ConvLaunch final : public Launch {
public:
  ConvLaunch(const Operands &operands, const ImplicitGemm &conv,
             const ImplicitGemm::Part &part);

  SmallVector<Value> getIndices(Operand operand, ArrayRef<Int> batch,
                                BasicCoord<Int> at) const override;
  SmallVector<Value> getCoordinates(Operand operand, ArrayRef<Int> batch,
                                    BasicCoord<Int> at) const override;
  WeightCoord findWeights(ArrayRef<Int> batch, Int n, Int k) const override;
  Int hasTerm(ArrayRef<Int> batch, Int n, Int k, Int inside) const override;

  SmallVector<Value> getPoint(ArrayRef<Int> batch,
                              BasicCoord<Int> at) const override;

private:
  /// An element of the source or the grid. Along each axis, it lies `offsets`
  /// after the start of its window.
  struct DataCoord {
    Int image;
    SmallVector<Int, 3> starts, offsets;
    Int channel;
  };

  struct FilterCoord {
    SmallVector<Int, 3> taps;
    BasicCoord<Int> channels;
  };

  // Both functions take coordinates in the op's own GEMM, before any swap.
  DataCoord findData(Operand own, ArrayRef<Int> batch,
                     BasicCoord<Int> at) const;
  FilterCoord findFilter(ArrayRef<Int> batch, BasicCoord<Int> at) const;

  ImplicitGemm::Side getSide(Operand own) const;
  SmallVector<Value> getWindow(Operand operand) const;

  const ImplicitGemm &conv;
  ImplicitGemm::Part part;
  /// The columns that one tap takes in the source's matrix.
  int64_t tapColumns;
  /// The pixels along each axis.
  SmallVector<Divisor, 3> pixels;
  /// The stride between groups, in elements, of an im2col A or B.
  std::array<Value, 2> groupStrides;
};

/// Whether the grid's pixel at the current indices of a `linalg.generic` over
/// the op's result lies in no part.
Int isInGap(ImplicitLocOpBuilder &b, const ImplicitGemm &conv);

/// Launches a SIMT kernel for one part of an op that `runsOnSimt`. No array is
/// empty, and the part has pixels.
LogicalResult launchDepthwise(ImplicitLocOpBuilder &b, const ImplicitGemm &conv,
                              const ImplicitGemm::Part &part);

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_CONV_LAUNCH_H
