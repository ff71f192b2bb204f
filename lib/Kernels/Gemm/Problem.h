//===- Problem.h - A GEMM as the search sees it ---------------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_PROBLEM_H
#define TENSORCORE_KERNELS_GEMM_PROBLEM_H

#include "Schedule/Sizes.h"

namespace mlir::tensorcore::gemm {

/// The smallest K that the search gives a tile.
inline constexpr int64_t kMinTileK = 16;

enum class Operand : uint8_t { A, B, C };
inline constexpr Operand kInputs[] = {Operand::A, Operand::B};

/// An operand as it lies in global memory.
struct Matrix {
  /// The type that the kernel sees, which is after any repacking.
  ElementType type;
  /// Whether rows run along the second last dimension of the op's operand. The
  /// rows of C always run along N.
  bool transposed = false;
  /// Whether rows run along K.
  bool kMajor = false;
  /// Whether rows are contiguous and start on 16-byte boundaries, as far as the
  /// types tell. The rows of C must end on one too.
  bool aligned = false;
  /// Whether the matrix is never stored, and each row is looked up in an image.
  bool im2col = false;
};

struct InputMatrix : Matrix {
  /// The type that the array holds, and the type that the MMA takes.
  ElementType source = type, mmaType = type;
  /// Whether one matrix serves the whole batch.
  bool broadcast = false;
  /// Rows start on multiples of this many bytes, which is at most a line.
  int64_t rowAlignment = kLineBytes;
  /// How often the batch's matrices hold each element of the array.
  double reuse = 1;
  /// The size of a repacked copy, where the matrices' sizes do not tell it.
  std::optional<int64_t> repackBytes = std::nullopt;
  /// Whether it holds two of each four elements along K.
  bool sparse = false;
  /// How many elements along K one stored element stands for.
  int64_t kPerElement = 1;
  /// With 2, this is the two weights of a gated GEMM. A tile has the rows of
  /// the first matrix and then the same rows of the second.
  int64_t count = 1;
  /// If it has block scales, a block's extent along M or N.
  int64_t scaleBlock = 0;
  bool hasPrologue = false;

  // The instruction decides these two.

  /// True if the MMA needs a K-major operand and this one would be MN-major.
  bool forcedKMajor = false;
  /// Whether an MMA that could read it from shared memory takes it from
  /// registers instead, as the RS form of wgmma does.
  bool viaRegisters = false;

  /// Whether repacking must change its type. It is then not `aligned`.
  bool converts() const { return type != source; }
};

struct ResultMatrix : Matrix {
  /// Whether the elements of a row are certain to be adjacent.
  bool contiguous = false;
  /// The length of rows that lie end to end, if it is static. Otherwise zero.
  int64_t denseRow = 0;
};

/// How a kernel carries out an op's precision.
struct Arithmetic {
  const Mma *mma = nullptr;
  /// Each element of A and of B is split into this many terms: 3 for bf16x3.
  int64_t terms = 1;
  /// The most K that is accumulated before the partial accumulator is promoted
  /// into the total. Zero if there is no promotion.
  int64_t promotionK = 0;
  /// Whether the MMA's type is wider than the one that was asked for.
  bool widens = false;
  /// Where integers must add up exactly, the most K that cannot overflow an
  /// i32. Otherwise zero.
  int64_t exactK = 0;

  /// The terms of A and of B in each of some MMAs.
  using Round = ArrayRef<std::pair<int, int>>;

  /// The MMAs of a k-tile. Each round is promoted on its own.
  SmallVector<Round, 2> getRounds() const;
  int64_t countMmas() const { return terms * (terms + 1) / 2; }
};

/// What the op does to each element of its result, beyond rounding it.
struct EpilogueWork {
  double instructions = 0;
  /// The arrays of the result's shape that it reads: those that can pass
  /// through the staging buffers, and the rest. Then those that it also writes.
  int64_t stagedInputs = 0, scatteredInputs = 0, auxOutputs = 0;
  /// Bytes per element of the result over all those arrays, and the element
  /// size of the narrowest auxiliary output.
  int64_t bytes = 0, narrowestBytes = 8;

  /// The arrays that it stores to element by element, from registers.
  int64_t scatteredOutputs = 0;
  /// If it exchanges values between elements, the columns that a warp must hold
  /// together. Otherwise zero.
  int64_t span = 0;

  /// Whether ptxas interleaves the elements of a subtile, and no more.
  bool isLong() const { return instructions > 12; }

  /// Grows to what the more demanding of this and `other` needs, in each field.
  void cover(const EpilogueWork &other);
};

/// What each block does to compute the op's `a`, if that is recomputed.
struct RecomputedRows {
  int64_t reductions, passes, ops;
};

/// Everything about a batch of GEMMs that matters to its schedule, in one
/// orientation: that of the op, or with `swapped` its transpose.
struct Problem : SizeBounds {
  std::array<InputMatrix, 2> inputs;
  ResultMatrix result;
  Target target;
  Arithmetic arithmetic;
  EpilogueWork epilogue;
  bool swapped;
  /// The instructions that a prologue takes for each element that it makes.
  double prologueInstructions;
  /// Whether the result is `aligned` in the op's own orientation.
  bool hasAlignedResult;
  /// The number of groups, or a likely one if that is dynamic. Otherwise zero.
  int64_t groups, maxGroups;
  /// Whether the batch is taken as more rows of one GEMM.
  bool mergesBatch;
  /// If sibling GEMMs share the launch, the N of each. They lie side by side
  /// along the op's N, and each starts a tile of its own.
  SmallVector<int64_t, 4> siblingWidths = {};
  /// Whether it follows another kernel of its function, on a chip where it can
  /// load its weights meanwhile.
  bool isChained = false;
  std::optional<RecomputedRows> recomputed = {};

  // An implicit GEMM departs from the defaults of these.

  /// K is this many equal runs, and each starts a k-tile of its own.
  int64_t taps = 1;
  /// Whether TMA would read other data, and not zeros, past the end of a run.
  bool needsWholeKTiles = false;
  /// Whether K counts the samples of a batch, as in a filter's gradient.
  bool reducesBatch = false;
  /// Whether the kernel multiplies by zeros that are no terms of the op.
  bool addsZeros = false;
  /// Why TMA cannot serve, whatever the chip. Empty if it can.
  StringRef tmaObstacle;
  /// The workspace that rewrites of the op have taken already.
  int64_t packedBytes = 0;

  const InputMatrix &operator[](Operand operand) const {
    return inputs[int(operand)];
  }
  const Matrix &get(Operand operand) const {
    return operand == Operand::C ? static_cast<const Matrix &>(result)
                                 : (*this)[operand];
  }

  /// Turns an operand of the op into one of this orientation, and back.
  Operand getOwn(Operand operand) const {
    return operand == Operand::C ? operand
                                 : Operand(int(operand) ^ int(swapped));
  }

  /// The most rows that the op's own `a` has.
  int64_t getMaxRows() const { return swapped ? max.n : max.m; }

  /// Whether those are so few that loading the weights can take all the time.
  bool hasFewRows() const { return getMaxRows() <= 128; }

  /// Whether the epilogue's inputs do pass through the staging buffers.
  bool stagesInputs() const {
    return epilogue.stagedInputs > 0 && result.aligned && !result.im2col;
  }
  bool hasPrologue() const {
    return inputs[0].hasPrologue || inputs[1].hasPrologue;
  }
  bool mayUseTMA() const {
    return target.chip->has(Feature::TMA) && tmaObstacle.empty();
  }

  /// Whether some call may need an exact total that exceeds an i32.
  bool mayOverflow() const {
    return arithmetic.exactK && max.k > arithmetic.exactK;
  }

  int64_t countKTiles(int64_t k, int64_t tileK) const {
    return taps * llvm::divideCeilSigned(k / taps, tileK);
  }

  /// What the kernel reads of A or B for each element, zeros included.
  double getElementBytes(Operand operand) const {
    const InputMatrix &matrix = (*this)[operand];
    return double(getBitWidth(matrix.type) * arithmetic.terms * matrix.count) /
           double(8 * matrix.kPerElement);
  }

  /// The most that a copy of A or B with aligned rows can take.
  int64_t getRepackBytes(Operand operand) const;
};

// These two describe `array`, as a view of it of type `view` shows it.

InputMatrix describeInput(Value array, MemRefType view, bool kIsLast,
                          bool mayTranspose, bool needsKMajor = false);
ResultMatrix describeResult(Value array, MemRefType view, bool transposed);

/// Describes the op's own `a` or `b` as the problem's arithmetic wants it.
/// `mayUseRegisters` says that it may go through registers if that is cheaper.
InputMatrix describeOperand(ContractionOp op, const Arithmetic &arithmetic,
                            Operand own, MemRefType view, bool kIsLast,
                            bool mayTranspose, bool mayUseRegisters = false);

/// Fills in the problem's `epilogue` and `prologueInstructions`.
void describeRegions(ContractionOp op, Problem &problem);

/// The best for the problem's chip and the op's precision and pinned fields. If
/// there is none, the error lists the chips that have one.
FailureOr<Arithmetic> findArithmetic(ContractionOp op, const Problem &problem);

/// The arrays that the op reads, and that lie as its result does.
SmallVector<Value> getStagedInputs(ContractionOp op);

/// The bytes that repacking pads a row of `bytes` to.
int64_t padRow(int64_t bytes);

/// Whether the op multiplies in the 16-bit type of its `a`, with no promotion.
bool multipliesIn16Bits(ContractionOp op);

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_GEMM_PROBLEM_H
