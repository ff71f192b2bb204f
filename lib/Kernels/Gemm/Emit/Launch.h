//===- Launch.h - A launch's operands, ready for its kernels --------------===//

#ifndef TENSORCORE_KERNELS_GEMM_EMIT_LAUNCH_H
#define TENSORCORE_KERNELS_GEMM_EMIT_LAUNCH_H

#include "Codegen/Epilogue.h"
#include "Codegen/TileScheduler/Reducers.h"
#include "Kernels/Gemm/Contraction.h"

namespace mlir::tensorcore::simt {
class Recomputation;
} // namespace mlir::tensorcore::simt

namespace mlir::tensorcore::gemm {

/// An op's arrays as the host has them, which kernels use as they are.
/// Everything is in the schedule's orientation. No size is zero.
struct Operands {
  /// Emits the host code that repacks them. A sibling shares the A of `first`.
  static FailureOr<Operands> prepare(ImplicitLocOpBuilder &b,
                                     const ContractionFamily &family,
                                     const Config &config,
                                     const Operands *first = nullptr);

  /// An array of the result's shape, with a view like that of C.
  struct Aux : StagedArray {
    Value array;
  };

  ImplicitLocOpBuilder &b;
  mutable ContractionOp op;
  const Config &config;
  /// An i1: whether the rows of C start and end on 16-byte boundaries.
  Int alignedResult;
  const Problem &problem = config.problem;
  /// The row views of A, B and C.
  std::array<Value, 3> views = {};
  /// The views of each term of A and of B. The first is the one above.
  std::array<SmallVector<Value, 3>, 2> terms = {};
  /// The views of A and B ahead of any repacking.
  std::array<Value, 2> sources = {};
  /// The sparsity metadata of A, and the view of a second B. Each may be null.
  Value metadata = {}, secondB = {};
  /// The epilogue's inputs that lie as C does, and its further results.
  SmallVector<Aux, 2> auxInputs = {}, auxOutputs = {};
  /// What computes the op's `a`, or null if that is loaded.
  std::shared_ptr<simt::Recomputation> rows = {};
};

/// A batch of GEMMs over those arrays. Each kind of op says where the matrices'
/// elements lie, and the kernels are the same for all.
///
/// `batch` has an index for each of the batch's dimensions. The coordinates
/// `at` are in a matrix whose rows are those of the operand's view.
class Launch : public Operands {
public:
  virtual ~Launch() = default;

  /// Emits the kernels and their launches.
  LogicalResult emit() const;

  /// Emits `body` for the sibling that `tile` belongs to, with the tile's place
  /// in that sibling's result.
  void
  forOwner(const TileCoord &tile,
           function_ref<void(const Launch &, const TileCoord &)> body) const;

  /// The indices of `at` in the operand's view. Unless that is an image for
  /// im2col, a tile lies in the last two.
  virtual SmallVector<Value> getIndices(Operand operand, ArrayRef<Int> batch,
                                        BasicCoord<Int> at) const = 0;

  /// The coordinates that TMA takes for the box that starts at `at`.
  virtual SmallVector<Value> getCoordinates(Operand operand,
                                            ArrayRef<Int> batch,
                                            BasicCoord<Int> at) const {
    return getIndices(operand, batch, at);
  }

  /// The indices in the op's `c` of what lies at `at` in C. Leading ones that
  /// no extra depends on may be left out.
  virtual SmallVector<Value> getPoint(ArrayRef<Int> batch,
                                      BasicCoord<Int> at) const = 0;

  /// Where a k-tile starts in a row of the op's `b`, once that is unpacked.
  struct WeightCoord {
    SmallVector<Int> indices;
    /// The dimension along which the k-tile goes on, and its size.
    unsigned kDim;
    int64_t kSize;
  };

  /// Serves an op with a prologue. `n` and `k` are in the op's own orientation.
  virtual WeightCoord findWeights(ArrayRef<Int> batch, Int n, Int k) const = 0;

  /// Whether the op has a term at its own `n` and `k`, where the kernel may
  /// multiply by a zero. `inside` says whether its `a` has an element there.
  virtual Int hasTerm(ArrayRef<Int> batch, Int n, Int k, Int inside) const {
    return {b, 1, /*bits=*/1};
  }

  /// The address of the operand's tile that starts at `at`.
  TileAddress getTileAddress(Operand operand, ArrayRef<Int> batch,
                             BasicCoord<Int> at) const;

  /// What the epilogue has of one element, before it runs.
  struct Element {
    SmallVector<Value, 2> accumulators;
    ArrayRef<Int> batch;
    /// An element past the result's end is computed too, with an `at` inside.
    /// `isInside` emits the i1 that tells it apart.
    BasicCoord<Int> at;
    std::function<Int()> isInside;
    /// The elements of the auxiliary inputs that are read already, and the
    /// results of the exchanges so far.
    DenseMap<Value, Value> given = DenseMap<Value, Value>();
  };

  /// Emits all that the epilogue yields for `element`, or only `wanted`, which
  /// is a value of the epilogue.
  SmallVector<Value> buildElements(const Element &element,
                                   Value wanted = {}) const;

  /// Stores what an element has `yielded` for a scattered array, if there is
  /// one.
  void storeScattered(const Element &element, ValueRange yielded) const;

  /// Stores the total of the block that starts `at`, in the array of blocks
  /// that is destination number `output`.
  void storeTotal(size_t output, Value total, ArrayRef<Int> batch,
                  BasicCoord<Int> at) const;

  /// Whether a fast path can make an accumulator Inf or NaN that the op does
  /// not.
  bool needsRepair() const {
    return problem.arithmetic.terms > 1 || problem.addsZeros;
  }

  /// Gives the op's values for `accumulators` that cover all of K. `locate`
  /// gives the row and the column of one in the tile, by its index.
  SmallVector<Value> repair(const TileCoord &tile, ValueRange accumulators,
                            function_ref<BasicCoord<Int>(Int)> locate) const;

  GemmShape shape;
  /// The sibling whose columns follow this one's, or null.
  const Launch *next = nullptr;
  /// One for each of the config's loaded streams.
  SmallVector<OperandLoader, 2> loaders;
  /// The tensor map of C, if TMA stores it.
  Value resultMap;
  /// The last index of each dimension, as an i64. It has the sources if
  /// `needsRepair`, and C's view and each element input if C is an image.
  /// It also has a scattered array.
  DenseMap<Value, SmallVector<Int>> lastIndices;

protected:
  /// `emitExtent` gives the op's own M, N and K, as i64s.
  Launch(const Operands &operands, function_ref<Int(Extent)> emitExtent);

  /// Fills in the loaders and the result's map. `window` gives the values that
  /// `tc_tile.tensor_map` takes for an im2col operand.
  void buildLoaders(function_ref<SmallVector<Value>(Operand)> window = {});

private:
  /// The columns of whole tiles that this sibling takes, along the op's N.
  int64_t getPaddedWidth() const;
  KernelSpec getSpec(StringRef kind) const;
  void emitMainKernel(const TileGrid &grid, bool widensTotals) const;
  void finishReduction(const ReducedVector &vector) const;
};

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_GEMM_EMIT_LAUNCH_H
