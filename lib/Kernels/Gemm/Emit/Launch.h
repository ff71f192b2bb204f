//===- Launch.h - One launch's operands, ready for its kernels ------------===//

#ifndef TENSORCORE_KERNELS_GEMM_EMIT_LAUNCH_H
#define TENSORCORE_KERNELS_GEMM_EMIT_LAUNCH_H

#include "Builder/Int.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Kernels/Gemm/Config.h"

namespace mlir::tensorcore {

/// An op's arrays as the host has them, which kernels use as they are.
/// Everything is as the schedule orients it. No size is zero.
struct Operands {
  /// Emits the host code that repacks them.
  static FailureOr<Operands> prepare(ImplicitLocOpBuilder &b, ContractionOp op,
                                     const Problem &problem,
                                     const Schedule &schedule);

  ImplicitLocOpBuilder &b;
  ContractionOp op;
  const Problem &problem;
  const Schedule &schedule;
  /// For A, B and C, what `getRowView` gives.
  std::array<Value, 3> views;
  /// For A and B, the views of their pieces. The first is the one above.
  std::array<SmallVector<Value, 3>, 2> pieces;
  /// The views of A and B ahead of any repacking.
  std::array<Value, 2> sources;
  /// Of a sparse A, or null; and the view of the second of a pair, or null.
  Value positions, paired;
  /// Whether the rows of C start and end on 16-byte boundaries.
  Int alignedResult;

  /// An array of the result's shape, with a view like that of C.
  struct Twin {
    Value array, view;
    Int aligned;
  };
  /// The epilogue's inputs that lie as C does, and its further results.
  SmallVector<Twin, 2> inputs = {}, others = {};
};

/// A batch of matrix products over those arrays. Each kind of op says where the
/// matrices' elements lie, and the kernels are the same for all.
///
/// An `entry` has an index for each of the batch's dimensions. A place `at` is
/// in a matrix whose rows are those of the operand's view.
class Product : public Operands {
public:
  virtual ~Product() = default;

  /// The indices of `at` in the operand's view. Unless it is windowed, a tile
  /// lies in the last two.
  virtual SmallVector<Value> getIndices(Operand operand, ArrayRef<Int> entry,
                                        BasicCoord<Int> at) const = 0;

  /// What TMA takes for the box that starts at `at`.
  virtual SmallVector<Value> getCoordinates(Operand operand,
                                            ArrayRef<Int> entry,
                                            BasicCoord<Int> at) const {
    return getIndices(operand, entry, at);
  }

  /// Where a step starts in a row of the op's `b`, once that is unpacked.
  struct FactorPoint {
    SmallVector<Int> indices;
    /// The dimension along which the step goes on, and its size.
    unsigned kDim;
    int64_t kSize;
  };
  /// For an op with a prologue. `n` and `k` are those of its own product.
  virtual FactorPoint findFactor(ArrayRef<Int> entry, Int n, Int k) const = 0;

  /// Whether the op's own product has a term at `n` and `k`, where the kernel's
  /// may have a zero. `inside` says whether its `a` has an element there.
  virtual Int hasTerm(ArrayRef<Int> entry, Int n, Int k, Int inside) const {
    return {b, 1, /*bits=*/1};
  }

  /// Emits the element of each result at `at`, that has these `sums`. `given`
  /// has those of the inputs that are read already.
  SmallVector<Value> buildElements(
      ValueRange sums, ArrayRef<Int> entry, BasicCoord<Int> at,
      const DenseMap<Value, Value> &given = DenseMap<Value, Value>()) const;

  /// The views of C and of the other results.
  SmallVector<Value> getResultViews() const;

  /// A name that tells kernels apart in a profiler.
  std::string getName(StringRef kind) const;

  /// Each is an i32.
  SmallVector<Int> batch;
  BasicCoord<Int> shape;
  Int k, groups;
  /// What a ring slot holds a tile of.
  struct Stream {
    /// Nothing for positions.
    std::optional<Operand> operand;
    /// The map is null unless TMA loads it.
    Value view, map;
    tile::BufferType buffer;
    /// The map of the second half of a pair.
    Value pairedMap = {};
  };
  /// The pieces of A, those of B, and the positions of each block of a step.
  SmallVector<Stream, 2> streams;
  /// The tensor map of C, if TMA stores it.
  Value resultMap;
  /// The last index of each dimension, as an i64: of the sources if sums are
  /// repaired, and of C's view and each element input if C is windowed.
  DenseMap<Value, SmallVector<Int>> lastIndices;

protected:
  /// Takes the op's own sizes, as i64s.
  Product(const Operands &operands, Int m, Int n, Int k);

  /// Fills in the streams and the maps. `window` is for `tc_tile.tensor_map`,
  /// if the operand is windowed.
  void buildStreams(function_ref<SmallVector<Value>(Operand)> window = {});

  /// The indices in the op's `c` of what lies at `at` in C. Leading ones that
  /// no extra depends on may be left out.
  virtual SmallVector<Value> getPoint(ArrayRef<Int> entry,
                                      BasicCoord<Int> at) const = 0;
};

/// That of a `gemm` or a `grouped_gemm`.
class MatrixProduct final : public Product {
public:
  explicit MatrixProduct(const Operands &operands);

  SmallVector<Value> getIndices(Operand operand, ArrayRef<Int> entry,
                                BasicCoord<Int> at) const override;

  FactorPoint findFactor(ArrayRef<Int>, Int n, Int k) const override {
    return {{n, k}, 1, problem.most.k};
  }

protected:
  SmallVector<Value> getPoint(ArrayRef<Int> entry,
                              BasicCoord<Int> at) const override {
    return getIndices(Operand::C, entry, schedule.swap ? at.transpose() : at);
  }
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_GEMM_EMIT_LAUNCH_H
