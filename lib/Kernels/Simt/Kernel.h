//===- Kernel.h - What the plain kernels share ----------------------------===//
//
// The classes are built in host code, ahead of the launch, and used in the
// kernel. A kernel never runs on a nest with an empty loop.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_SIMT_KERNEL_H
#define TENSORCORE_KERNELS_SIMT_KERNEL_H

#include "Kernels/Passes.h"
#include "Kernels/Simt/Nest.h"

namespace mlir::tensorcore::plain {

inline constexpr int64_t kLogThreads = 8;
inline constexpr int64_t kThreads = 1 << kLogThreads;

/// An i64 for each loop.
using Position = SmallVector<Int>;

/// Numbers positions in a mixed radix.
class Grid {
public:
  struct Digit {
    unsigned loop;
    Int radix;
    /// How far along the loop one unit of it goes.
    int64_t weight = 1;
  };

  /// The digits start with the fastest. Numbers have `bits` bits.
  Grid(ImplicitLocOpBuilder &b, ArrayRef<Digit> digits, unsigned bits);

  /// An i64.
  Int getCount() const { return count; }

  /// Returns `from`, moved by the digits of a number that is below the count.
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
  /// The operands that are read along that loop.
  SmallVector<unsigned> crosswise = {};
};

struct Patch {
  /// Its first element, which is inside the nest.
  Position at;
  /// Where its runs end, if that may be before the last loop does.
  std::optional<Int> end = {};
};

/// For each element of a patch, a scalar of each operand.
using PatchValues = SmallVector<SmallVector<Value>>;

/// Moves patches between memory and registers. Elements that lie past an end
/// repeat the last one inside, so the body sees no value that the op would not.
class PatchAccess {
public:
  PatchAccess(ImplicitLocOpBuilder &b, const Nest &nest, PatchShape shape);

  /// Reads the chosen operands, with all the loads in flight together.
  SmallVector<PatchValues> read(ArrayRef<Patch> patches,
                                function_ref<bool(unsigned)> isWanted) const;

  /// An i1 of the host: whether every run of the chosen operands is contiguous
  /// and aligned. Runs must divide the last loop.
  Int areAligned(function_ref<bool(unsigned)> isWanted) const;

  /// Whether `read` may take that for granted, and save looking.
  bool promised = false;

  /// Runs the nest's body on one element.
  SmallVector<Value> evaluate(const Patch &patch, int64_t element,
                              ArrayRef<Value> operands) const;

  void write(const Patch &patch, unsigned operand,
             ArrayRef<Value> elements) const;

  Position getPosition(const Patch &patch, int64_t element) const;

  /// The memrefs that `write` uses.
  SmallVector<Value> getOutputs() const;

  /// `plain::launch`, for a kernel that writes only through this.
  void launch(StringRef kind, Int threads, int64_t sharedBytes,
              function_ref<void(Int, Int)> body) const;

private:
  /// An operand with a dimension for each of `loops`.
  struct Window {
    Value memref;
    SmallVector<unsigned> loops;
    /// The elements of a patch that differ: `runs` runs of `length`.
    int64_t runs, length;
    bool isCrosswise;
  };

  Window buildWindow(unsigned operand) const;
  SmallVector<Value> getIndices(unsigned operand, const Position &at) const;
  Int getOriginalIndex(const Position &at, unsigned loop) const;

  ImplicitLocOpBuilder &b;
  const Nest &nest;
  PatchShape shape;
  SmallVector<Window> windows;
};

/// Emits the kernel that `body` emits, and its launch on at least `threads`
/// threads. The body gets the block's number and the thread's within it.
void launch(ImplicitLocOpBuilder &b, const Nest &nest, StringRef kind,
            Int threads, int64_t sharedBytes, ArrayRef<Value> written,
            function_ref<void(Int, Int)> body);

/// An i1: whether an element of a run of `length` is before the end of the last
/// loop.
Int isBeforeEnd(const Nest &nest, int64_t length, const Patch &patch,
                int64_t element);

/// Combines what the threads hold whose numbers differ only in `memberBits`.
/// Each combiner has an equal share of `totals`.
SmallVector<Value> exchangeTotals(ImplicitLocOpBuilder &b,
                                  ArrayRef<Combiner> combiners,
                                  SmallVector<Value> totals, Int memberBits);

/// The shared memory that this takes between warps, for a share of `width`.
int64_t getExchangeBytes(ArrayRef<Combiner> combiners, int64_t width);

/// The length of a run that is one access of the widest of `streams`.
int64_t getRunLength(const Nest &nest, ArrayRef<Stream> streams);

/// The threads that keep a GPU's memory busy, with a few loads each.
int64_t getThreadsToFill(const Nest &nest);

/// The sizes of the parallel loops or of the others, such as "?x768".
std::string describeLoops(const Nest &nest, bool reductions);

// Each takes a nest as its op has it.
void emitElementwise(ImplicitLocOpBuilder &b, Nest nest);
void emitReduction(ImplicitLocOpBuilder &b, Nest nest,
                   const LinalgToTilePassOptions &options);

/// What the ops of a `tc_host.fused` need not move through memory.
struct RowBuffers {
  /// Temporaries that nothing else uses.
  DenseSet<Value> inner;
  /// The scalar that a reduction's result starts as.
  DenseMap<Value, Value> fills;
};

LogicalResult emitRows(ImplicitLocOpBuilder &b, Operation *op,
                       ArrayRef<Nest> nests, const RowBuffers &buffers);

} // namespace mlir::tensorcore::plain

#endif // TENSORCORE_KERNELS_SIMT_KERNEL_H
