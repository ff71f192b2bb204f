//===- Problem.h - A product as the search sees it ------------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_PROBLEM_H
#define TENSORCORE_KERNELS_GEMM_PROBLEM_H

#include "ABI/Limits.h"
#include "Analysis/Alignment.h"
#include "Hardware/Layout.h"
#include "Kernels/Gemm/Arithmetic.h"

namespace mlir::tensorcore {

/// Each buffer in the workspace takes a multiple of this many bytes.
inline constexpr int64_t kWorkspaceAlignment = runtime::kWorkspaceAlignment;

/// What a buffer of `bytes` takes there. The result is capped, which leaves
/// room to add several.
inline int64_t alignWorkspace(double bytes) {
  return llvm::alignTo(int64_t(std::min(0x1p58, bytes)), kWorkspaceAlignment);
}

/// The least K that the search gives a tile.
inline constexpr int64_t kShortestStep = 16;

/// On the temporary that holds a packed array of one op, the most bytes that
/// packing takes for that op.
inline constexpr StringLiteral kPackedBytesName = "packed_bytes";

enum class Operand : uint8_t { A, B, C };

/// An operand as it lies in global memory.
struct Matrix {
  /// As the kernel reads it, which is after any repacking.
  ElementType type;
  /// Whether its rows run along the second last dimension of the op's operand.
  /// Those of C always run along N.
  bool transposed = false;
  /// Whether rows run along K.
  bool kMajor = false;
  /// Whether rows are contiguous and start on 16-byte boundaries, as far as the
  /// types tell. Those of C must end on one too.
  bool aligned = false;
  /// Whether one matrix serves the whole batch.
  bool shared = false;
  /// Whether the elements of a row are certain to be adjacent.
  bool contiguous = false;
  /// Of C, the length of rows that lie end to end, if it is static. Else zero.
  int64_t denseRow = 0;
  /// The bytes, up to a line, on whose multiples TMA will find the rows.
  int64_t rowAlignment = kLineBytes;
  /// Whether it is never stored as a matrix. Its rows are a convolution's
  /// pixels, each of which is looked up in an image.
  bool windowed = false;
  /// How often the batch's matrices hold each element of the array.
  double reuse = 1;
  /// What a copy of the array takes, where the matrices' sizes do not tell.
  std::optional<int64_t> repackBytes = std::nullopt;

  /// What the array holds, and what the instruction takes an element for.
  ElementType source = type, factor = type;
  /// Whether it is taken with K along its rows only as the instruction insists.
  bool turned = false;
  /// Whether threads read it into registers for an asynchronous instruction,
  /// which otherwise reads shared memory itself. Only its A can be.
  bool held = false;
  /// Whether it holds two of each four elements along K.
  bool sparse = false;
  /// How many elements along K one that is stored stands for.
  int64_t packing = 1;
  /// If a prologue makes its factors, the instructions that each takes.
  double prologueWork = 0;
  /// With 2, it is a pair, whose tile has the rows of one matrix and then the
  /// same rows of the other.
  int64_t halves = 1;
  /// If it has block scales, a block's extent along M or N.
  int64_t scaleBlock = 0;

  /// Whether repacking must change its type. It is then not `aligned`.
  bool converts() const { return type != source; }
};

struct Sizes {
  int64_t batch, m, n, k;
};

/// A member of `Sizes`.
using Extent = int64_t Sizes::*;
inline constexpr Extent kExtents[] = {&Sizes::batch, &Sizes::m, &Sizes::n,
                                      &Sizes::k};

/// What the op does to each element of its result, beyond rounding it.
struct FinishWork {
  double instructions = 0;
  /// The arrays of the result's shape that it reads: those that can pass
  /// through the staging buffers, and the rest. Then those that it also writes.
  int64_t stagedInputs = 0, scatteredInputs = 0, others = 0;
  /// Of an element of all of these, and of the narrowest that is written.
  int64_t bytes = 0, narrowestBytes = 8;
};

/// The arrays that the op reads, and that lie as its result does.
SmallVector<Value> getStagedInputs(ContractionOp op);

/// Everything about a product that matters to its schedule.
struct Problem {
  /// What calls may bring. The two are equal where a size is static.
  Sizes least, most;
  std::array<Matrix, 3> matrices;
  Target target;
  Arithmetic arithmetic;
  /// The number of groups, or a likely one if that is dynamic. Else zero.
  int64_t groups = 0;
  int64_t mostGroups = 0;
  /// A, B and C of the other orientation.
  std::array<Matrix, 3> otherMatrices = {};
  /// Whether the batch is taken as more rows of one product.
  bool foldsBatch = false;
  /// Whether this is the transpose of the op's product.
  bool swapped = false;

  /// Of a convolution, the size of the op's own product that counts pixels.
  Extent pixels = nullptr;
  /// K is this many equal runs, and each starts a step of its own.
  int64_t taps = 1;
  /// Whether TMA would read another group's channels past the end of a run.
  bool wholeStepsOnly = false;
  /// Why TMA cannot serve, whatever the chip. Empty if it can.
  StringRef tmaObstacle = {};

  /// What the op's packed arrays already take of its workspace.
  int64_t packedBytes = 0;

  FinishWork finish = {};

  /// Whether those inputs do pass through the staging buffers.
  bool stagesInputs() const {
    const Matrix &result = (*this)[Operand::C];
    return finish.stagedInputs > 0 && result.aligned && !result.windowed;
  }

  bool hasPrologue() const {
    return matrices[0].prologueWork > 0 || matrices[1].prologueWork > 0;
  }

  /// Whether some call may have a sum that must be exact, and exceeds an i32.
  bool mayOverflow() const {
    return arithmetic.exactK && most.k > arithmetic.exactK;
  }

  bool mayUseTMA() const {
    return target.chip->has(Feature::TMA) && tmaObstacle.empty();
  }

  int64_t countSteps(int64_t k, int64_t tileK) const {
    return taps * llvm::divideCeilSigned(k / taps, tileK);
  }

  const Matrix &operator[](Operand operand) const {
    return matrices[int(operand)];
  }

  /// What the kernel reads of A or B for each element, zeros included.
  double getElementBytes(Operand operand) const {
    const Matrix &matrix = (*this)[operand];
    return double(getByteWidth(matrix.type) * arithmetic.pieces *
                  matrix.halves) /
           double(matrix.packing);
  }

  /// What `operand` is in the op's own product.
  Operand getOwn(Operand operand) const {
    return operand == Operand::C ? operand
                                 : Operand(int(operand) ^ int(swapped));
  }

  /// The op's own product, or with `swap` its transpose.
  Problem orient(bool swap) const;

  bool isStatic(Extent extent) const { return least.*extent == most.*extent; }
  bool isStatic() const;

  /// Gives the dynamic sizes the ends `from` and `to`.
  BoundsAttr getBounds(MLIRContext *context, Sizes from, Sizes to) const;

  /// Up to `count` sizes that stand for the calls, spread evenly on a log
  /// scale, of which a third are powers of two. None is zero.
  SmallVector<Sizes> sample(int64_t count) const;

  /// The most that a copy of A or B with aligned rows can take.
  int64_t getRepackBytes(Operand operand) const;
};

/// Describes `op`, or reports why no kernel can be generated for it.
FailureOr<Problem> getProblem(ContractionOp op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_GEMM_PROBLEM_H
