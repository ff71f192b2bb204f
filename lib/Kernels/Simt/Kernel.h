//===- Kernel.h - What the SIMT kernels share -----------------------------===//
//
// These classes are constructed in host code, before the launch, and used
// inside the kernel. A kernel never runs on a nest with an empty loop.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_SIMT_KERNEL_H
#define TENSORCORE_KERNELS_SIMT_KERNEL_H

#include "Dialect/Host/IR/Host.h"
#include "Kernels/Passes.h"
#include "Kernels/Simt/Nest.h"

namespace mlir::tensorcore::simt {

inline constexpr int64_t kLogThreads = 8;
inline constexpr int64_t kThreads = 1 << kLogThreads;

/// One thread takes this many terms in about the time of a launch, so a kernel
/// that takes no more in order needs no remark.
inline constexpr int64_t kMaxTermsInOrder = 64;

/// A row of this length keeps a block busy for several steps.
inline constexpr int64_t kMinLongRow = 1 << 15;

/// The floor and the ceiling of log2 of an i64, up to `max`.
Int getLog(Int value, int64_t max = kLogThreads);
inline Int getLogCeil(Int value, int64_t max = kLogThreads) {
  return getLog(value * 2 - 1, max);
}

/// A point of the iteration space: an i64 index for each loop.
using Position = SmallVector<Int>;

/// Maps linear indices to points of the iteration space, in a mixed radix.
class Grid {
public:
  struct Digit {
    unsigned loop;
    Int radix;
    /// The distance along the loop for one unit of this digit.
    int64_t weight = 1;
  };

  /// `digits` start with the fastest. Linear indices have `bits` bits.
  Grid(ImplicitLocOpBuilder &b, ArrayRef<Digit> digits, unsigned bits);

  /// The number of points, as an i64.
  Int getCount() const { return count; }

  /// Returns `from`, advanced by the digits of `number`, which is below the
  /// count.
  Position locate(Int number, Position from) const;

private:
  ImplicitLocOpBuilder &b;
  SmallVector<Digit> digits;
  SmallVector<Int> reciprocals;
  Int count;
};

/// The elements that a thread takes at a time: a run along the last loop, or
/// several runs side by side. Elements are numbered run by run.
struct PatchShape {
  int64_t length;
  int64_t rows = 1;
  /// The loop along which the rows lie.
  unsigned across = 0;
  /// The operands that are read along `across`, and so are transposed.
  SmallVector<unsigned> crosswise = {};
};

struct Patch {
  /// The patch's first element, which is inside the nest.
  Position at;
  /// Where the patch's runs end, if that may be before the last loop ends.
  std::optional<Int> end = {};
  /// Whether the run is one of its row's `InnerRuns`.
  bool isInner = false;
};

/// Loads can be realigned in registers, but stores cannot. If the rows of a
/// result are misaligned, each row therefore starts with a short run.
class Skew {
public:
  Skew(ImplicitLocOpBuilder &b, const Nest &nest, const NestOperand &result,
       int64_t length);

  /// Emits an i1: whether no run needs to move.
  Int isNone() const { return mask == 0; }

  /// The number of runs that cover the last loop.
  Int countRuns() const;

  /// Moves `patch` back to where the result is aligned. Returns an i1: whether
  /// it has any element.
  Int apply(Patch &patch) const;

private:
  const Nest &nest;
  const NestOperand &result;
  int64_t length;
  /// The address of the result in elements, and the bits of it that matter.
  Int origin, mask;
};

/// The runs of a long row that are far from both ends, even after a skew. They
/// need no tests for an end, which take more instructions than a realignment.
struct InnerRuns {
  /// The row has `runs` runs of `length`.
  InnerRuns(Int runs, int64_t length)
      : first(llvm::alignTo(kVectorBytes / length + 3, 8)),
        count(runs - 2 * first) {}

  /// An i1: whether there is an outer run `number`.
  Int hasOuter(Int number) const { return number < 2 * first; }
  /// Its place in the row, or the row's last run if there is none.
  Int locateOuter(Int number) const {
    return (number < first).select(number, number.min(2 * first - 1) + count);
  }

  int64_t first;
  Int count;
};

/// For each element of a patch, a scalar of each operand.
using PatchValues = SmallVector<SmallVector<Value>>;

/// Moves patches between memory and registers. Elements past the end of a loop
/// repeat the last valid one, so the body sees only values that the op would.
class PatchAccess {
public:
  PatchAccess(ImplicitLocOpBuilder &b, const Nest &nest, PatchShape shape);

  /// Reads the chosen operands, with all the loads in flight together.
  SmallVector<PatchValues> read(ArrayRef<Patch> patches,
                                function_ref<bool(unsigned)> isWanted) const;

  /// Emits a host i1: whether every run of the inputs is whole, contiguous and
  /// aligned, provided that its patch has no end of its own.
  Int areInputsAligned() const;

  /// Calls `emit` for the kernel that runs if `aligned` holds, with `promised`
  /// set, and then for the one that runs otherwise.
  void emitByAlignment(Int aligned, function_ref<void()> emit);

  /// Whether `read` may assume that `areInputsAligned` holds, and skip its
  /// tests.
  bool promised = false;

  /// `place` has the indices of the operand's `Place`, if it has one.
  void write(const Patch &patch, unsigned operand, ArrayRef<Value> elements,
             ArrayRef<Value> place = {}) const;

  Position getPosition(const Patch &patch, int64_t element) const;

  /// The index along the loop whose origin is `loop`.
  Int getOriginalIndex(const Position &at, unsigned loop) const;

  const Nest &getNest() const { return nest; }
  const PatchShape &getShape() const { return shape; }

  /// The memrefs that `write` uses.
  SmallVector<Value> getOutputs() const;

  /// Calls `simt::launch` for a kernel that writes only through this object,
  /// with indices as wide as the nest needs.
  void launch(StringRef kind, Int threads, function_ref<void(Int, Int)> body,
              int64_t sharedBytes = 0, int64_t blockThreads = kThreads) const;

private:
  /// A view of an operand, with a dimension for each of `loops`.
  struct Window {
    Value memref;
    SmallVector<unsigned> loops;
    /// The operand's distinct elements in a patch are `runs` runs of `length`.
    int64_t runs, length;
    bool isCrosswise;
    /// Whether `isAligned` is known at compile time to hold.
    bool isAlwaysAligned = false;
  };

  Window buildWindow(unsigned operand) const;
  Int isAligned(unsigned operand) const;
  SmallVector<Value> getIndices(unsigned operand, const Position &at) const;

  ImplicitLocOpBuilder &b;
  const Nest &nest;
  PatchShape shape;
  SmallVector<Window> windows;
};

/// How a kernel is named and launched.
struct Launch {
  StringRef kind;
  /// The memrefs that the kernel writes. The last gives the name its type.
  SmallVector<Value> written;
  /// The min number of threads, as an i64.
  Int threads;
  int64_t sharedBytes = 0, blockThreads = kThreads;
  /// The width of the indices of a block and of a thread.
  unsigned bits = 64;
  /// ptxas limits the registers so that an SM holds this many blocks.
  int64_t blocksPerSM = 1;
};

/// Emits the kernel that `body` generates for `op`, and its launch. `body` gets
/// the block's index and the thread's index within it.
void launch(ImplicitLocOpBuilder &b, Operation *op, const Launch &launch,
            function_ref<void(Int, Int)> body);

/// Replaces independent launches by one, at `b`, in which each has a range of
/// the blocks. All must come from `launch`. One with larger blocks is kept.
void mergeLaunches(ImplicitLocOpBuilder &b, ArrayRef<host::LaunchOp> launches);

/// Emits an i1: whether an element of a run of `length` is before the end of
/// the last loop.
Int isBeforeEnd(const Nest &nest, int64_t length, const Patch &patch,
                int64_t element);

/// Reduces `totals` with butterfly shuffles, over the threads whose indices
/// differ only in `memberBits`. Each combiner has an equal share of `totals`.
SmallVector<Value> shuffleReduce(ImplicitLocOpBuilder &b,
                                 ArrayRef<Combiner> combiners,
                                 SmallVector<Value> totals, Int memberBits,
                                 int64_t blockThreads = kThreads);

/// Scans each of `totals` over the same threads as `shuffleReduce`, of which
/// `thread` is one. Returns what the threads before it have, starting from
/// `start`, and sets `totals` to what all have.
SmallVector<Value> shuffleScan(ImplicitLocOpBuilder &b,
                               function_ref<Value(Value, Value)> combine,
                               Value start, SmallVector<Value> &totals,
                               Int thread, Int memberBits);

/// The shared memory that `shuffleReduce` needs to reduce across warps, if each
/// combiner has `width` totals.
int64_t getShuffleBytes(ArrayRef<Combiner> combiners, int64_t width,
                        int64_t blockThreads = kThreads);

/// The number of elements in one vector access of the widest of `streams`.
int64_t getRunLength(const Nest &nest, ArrayRef<NestOperand> streams);

/// How many threads saturate the GPU's memory, with a few loads each.
int64_t getThreadsToFill(const Nest &nest);

/// Formats the sizes of the parallel or the reduction loops, as in "?x768".
std::string describeLoops(const Nest &nest, bool reductions);

// These functions take a nest whose loops are still in the op's order.
void emitElementwise(ImplicitLocOpBuilder &b, Nest nest);
void emitReduction(ImplicitLocOpBuilder &b, Nest nest,
                   const LinalgToTilePassOptions &options);
/// Emits a reduction of any `body`, with one thread for each result.
void emitReductionInOrder(ImplicitLocOpBuilder &b, Nest nest, const Body &body);

} // namespace mlir::tensorcore::simt

#endif // TENSORCORE_KERNELS_SIMT_KERNEL_H
